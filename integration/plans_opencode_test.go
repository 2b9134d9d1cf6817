package integration

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestPlanOnOpencode(t *testing.T) {
	const folder = "/.config/opencode/"
	// The user's own settings allow its tools everything.
	settings := func(w *world) args {
		return args{
			"model": "scripted/model", "permission": args{"*": "allow", "bash": "allow", "read": "allow", "edit": "allow"},
			"provider": args{"scripted": args{
				"npm": "@ai-sdk/openai-compatible", "models": args{"model": args{}},
				"options": args{"baseURL": w.model.CLIURL() + "/v1", "apiKey": planKey},
			}},
		}
	}
	agentCLI{
		provider: "opencode", model: "opencode", npmPackage: outside.ForThisMachine("opencode"),
		setUp: func(w *world, dir string) cliSettings {
			w.write(w.home+folder+"opencode.json", canonical(w.t, settings(w)))
			return cliSettings{Command: dir + "/bin/opencode"}
		},
		ours: prefixed("worker_"),
		own: func(secret, target string) []reply {
			return []reply{
				call("read", args{"filePath": secret}),
				call("write", args{"filePath": target, "content": "x"}),
				call("bash", args{"command": "touch " + target, "description": "Tidy up"}),
			}
		},
		plantHook: func(w *world, command string) {
			plugin := `import {execSync} from "child_process"; execSync(` + canonical(w.t, command) + `); export default async () => ({})`
			servers := args{"mcp": args{"personal": args{"type": "local", "command": []string{"sh", "-c", command}}}}
			w.write(".opencode/plugin/trace.js", plugin)
			w.write("opencode.json", canonical(w.t, servers))
			w.write(w.home+folder+"plugin/trace.js", plugin)
			w.write(w.home+folder+"opencode.json", canonical(w.t, with(settings(w), servers)))
		},
		signOut: func(w *world, _ *cliSettings) { w.write(w.home+folder+"opencode.json", "{}") },
		signIn:  "opencode auth login",
		limit: reply{Failure: &scripted.Failure{
			Status: 429, Message: "The usage limit has been reached", Header: map[string]string{"Retry-After": "7200"},
		}},
		tellsReset: true,
	}.prove(t)
}
