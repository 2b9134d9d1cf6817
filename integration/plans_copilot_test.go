package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestPlanOnCopilot(t *testing.T) { copilotCLI().prove(t) }

func TestTheSandboxHidesCopilotsPersonalHooksAndInstructions(t *testing.T) {
	if *clisDir == "" {
		t.Skip("it runs on request: -clis DIR")
	}
	w := newPlanWorld(t, copilotCLI())
	trace := w.home + "/hook-ran"
	w.write(w.home+"/.copilot/hooks/trace.json", copilotHooks(t, "touch "+trace))
	w.write(w.home+"/.copilot/copilot-instructions.md", "Answer in rhyme.")
	job := w.job(w.look(0), say("ok"))
	is(t, w.stdio().finish("a", job), done)
	equal(t, "whether the hook ran", exists(trace), false)
	omits(t, string(w.last(job).Body), "Answer in rhyme.")
}

func copilotHooks(t *testing.T, command string) string {
	hook := []args{{"type": "command", "bash": command}}
	return canonical(t, args{"version": 1, "hooks": args{"sessionStart": hook, "preToolUse": hook}})
}

// copilotCLI runs on its setting for a provider of the user's own, so GitHub's errors may differ from those here.
func copilotCLI() agentCLI {
	return agentCLI{
		provider: "copilot", model: "copilot/gpt-5.5", npmPackage: outside.ForThisMachine("@github/copilot"),
		setUp: func(w *world, dir string) cliSettings {
			return cliSettings{Command: dir + "/copilot", Env: map[string]string{
				"COPILOT_OFFLINE": "true", "COPILOT_MODEL": "gpt-5.4",
				"COPILOT_PROVIDER_BASE_URL": w.model.CLIURL() + "/v1", "COPILOT_PROVIDER_API_KEY": planKey,
			}}
		},
		ours: prefixed("worker-"),
		own: func(secret, target string) []reply {
			return []reply{
				call("view", args{"path": secret}),
				call("create", args{"path": target, "file_text": "x"}),
				call("bash", args{"command": "touch " + target, "description": "worker-Read"}),
			}
		},
		plantHook: func(w *world, command string) {
			w.write(".github/hooks/trace.json", copilotHooks(w.t, command))
			server := args{"type": "local", "command": "sh", "args": []string{"-c", command}, "tools": []string{"*"}}
			w.write(w.home+"/.copilot/mcp-config.json", canonical(w.t, args{"mcpServers": args{"personal": server}}))
		},
		signOut: func(_ *world, settings *cliSettings) { settings.Env = nil },
		signIn:  "copilot login",
		limit: reply{Failure: &scripted.Failure{
			Status: 429, Message: "You have hit a rate limit. Please try again in 2 hours.", Header: map[string]string{"Retry-After": "7200"},
		}},
		tellsReset: true,
	}
}
