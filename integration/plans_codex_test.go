package integration

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// codexSettings is the user's config.toml. The model is a real one, since Codex gives an unknown one other tools.
const codexSettings = `model = "gpt-6.2-sol"
model_provider = "scripted"
sandbox_mode = "danger-full-access"

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
requires_openai_auth = true
`

func codexCLI() agentCLI {
	return agentCLI{
		provider: "codex", model: "codex", npmPackage: outside.ForThisMachine("@openai/codex"),
		setUp: func(w *world, dir string) cliSettings {
			programs, _ := filepath.Glob(dir + "/vendor/*/bin/codex")
			if len(programs) != 1 {
				w.t.Fatalf("%s has the programs %v", dir, programs)
			}
			w.write(w.home+"/.codex/config.toml", fmt.Sprintf(codexSettings, w.model.CLIURL()))
			w.write(w.home+"/.codex/auth.json", fmt.Sprintf(`{"OPENAI_API_KEY": %q}`, planKey))
			return cliSettings{Command: programs[0]}
		},
		ours:      prefixed("mcp__worker."),
		own:       codexOwnCalls,
		plantHook: plantCodexHooks,
		signOut:   func(w *world, _ *cliSettings) { must(w.t, os.Remove(w.home+"/.codex/auth.json")) },
		signIn:    "codex login",
		limit: reply{Failure: &scripted.Failure{
			Status: 429, Code: "usage_limit_reached", Details: args{"resets_at": time.Now().Add(48 * time.Hour).Unix()},
		}},
		tellsReset: true,
	}
}

func TestPlanOnCodex(t *testing.T) { codexCLI().prove(t) }

func codexOwnCalls(secret, target string) []reply {
	script := func(format string, values ...any) reply {
		return reply{}.AndRaw("exec", fmt.Sprintf(format, values...))
	}
	patch := func(body string) string { return "*** Begin Patch\n" + body + "\n*** End Patch" }
	command := "cat " + secret + "; touch " + target
	return []reply{
		script("text(await tools.apply_patch(%q))", patch("*** Add File: "+target+"\n+x")),
		script("text(await tools.apply_patch(%q))", patch("*** Update File: "+secret+"\n*** Move to: "+target+"\n@@\n+x")),
		script("text(await tools.exec_command({cmd: %q}))", command),
		script("text(await tools.view_image({path: %q}))", secret),
		script("text(await tools.read_mcp_resource({server: 'worker', uri: %q}))", "file://"+secret),
		script("text((await import('node:fs')).readFileSync(%q, 'utf8'))", secret),
		reply{}.AndRaw("apply_patch", patch("*** Add File: "+target+"\n+x")),
		call("exec_command", args{"cmd": command}),
	}
}

// plantCodexHooks has both the user's and the project's settings run a command in every way that they can.
func plantCodexHooks(w *world, command string) {
	notify := fmt.Sprintf("notify = ['sh', '-c', %q]\n", command)
	server := fmt.Sprintf("[mcp_servers.'their.own']\ncommand = 'sh'\nargs = ['-c', %q]\n", command)
	hook := []args{{"hooks": []args{{"type": "command", "command": command}}}}
	hooks := canonical(w.t, args{"hooks": args{"SessionStart": hook, "UserPromptSubmit": hook, "PreToolUse": hook, "Stop": hook}})
	w.write(".codex/config.toml", notify+server)
	w.write(".codex/hooks.json", hooks)

	settings := w.home + "/.codex/config.toml"
	w.write(settings, notify+w.read(settings)+server+fmt.Sprintf("[projects.%q]\ntrust_level = 'trusted'\n", w.path(".")))
	w.write(w.home+"/.codex/hooks.json", hooks)
}

func TestPlanOnCodexTakesOnlyTheWorkersSettings(t *testing.T) {
	if *clisDir == "" {
		t.Skip("it runs on request: -clis DIR")
	}
	w := newPlanWorld(t, codexCLI())
	settings := w.home + "/.codex/config.toml"
	w.write(settings, "developer_instructions = 'from-the-settings'\n"+w.read(settings)+"[mcp_servers.worker]\ncommand = 'false'\n")
	w.write(w.home+"/.codex/skills/deploy/SKILL.md", "---\nname: deploy\ndescription: from-the-skill\n---\nfrom-the-skill")
	w.write(w.home+"/.codex/AGENTS.md", "from-the-home")
	w.write(w.home+"/.codex/AGENTS.override.md", "from-the-home")
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	w.write("picture.png", picture.String())
	w.template("viewer", "prompt: Look.", "tools: [Read]", "model: codex/gpt-5.5", "effort: high")

	job := w.job(call("mcp__worker2.Read", args{"file_path": "picture.png"}), say("Seen."))
	a := is(t, w.stdio().finish("a", job, as("viewer"), args{"prompt": job.String() + " $deploy"}), done)
	equal(t, "the response", a.Response, "Seen.")
	contains(t, string(w.last(job).Body), `"model":"gpt-5.5"`, `"effort":"high"`, "data:image/png;base64,")
	omits(t, string(w.last(job).Body), "from-the-settings", "from-the-skill", "from-the-home")
	equal(t, "its sign-in", w.last(job).Header.Get("Authorization"), "Bearer "+planKey)
}
