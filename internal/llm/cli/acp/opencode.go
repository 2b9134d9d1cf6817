package acp

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	opencodeSignIn = "opencode auth login"
	// opencodeAgent is the agent that workers run as. A built-in one would have the user's permissions mixed in.
	opencodeAgent = "mcp-subagents"
)

// Opencode returns the driver for opencode.
func Opencode() cli.Driver {
	servers := &personalServers{args: []string{"debug", "config"}, env: opencodeIsolation(), field: "mcp"}
	return Driver{
		prepare: func(ctx context.Context, environment *cli.Environment, setup cli.Setup) (launch, error) {
			return prepareOpencode(environment, setup, servers.list(ctx, environment, setup.Tools.Name))
		},
		oldest:    "1.18.34", // Version 1.17 ends a turn before its text has come, and ends a failed one as end_turn.
		signIn:    opencodeSignIn,
		variables: []string{"OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT"},
		usage:     lastModelCall,
	}
}

// opencodeIsolation returns the variables that keep out plugins, skills, and the settings of the folders above its own.
func opencodeIsolation() []string {
	return []string{
		"OPENCODE_PURE=1", "OPENCODE_DISABLE_PROJECT_CONFIG=1", "OPENCODE_DISABLE_CLAUDE_CODE=1",
		"OPENCODE_DISABLE_EXTERNAL_SKILLS=1", "OPENCODE_DISABLE_AUTOUPDATE=1",
	}
}

func prepareOpencode(environment *cli.Environment, setup cli.Setup, servers []string) (launch, error) {
	config, err := opencodeConfig(environment, setup, servers)
	if err != nil {
		return launch{}, err
	}
	api, err := newOpencodeAPI(environment.Program)
	if err != nil {
		return launch{}, err
	}
	env := append(opencodeIsolation(), config, "OPENCODE_SERVER_USERNAME=opencode", "OPENCODE_SERVER_PASSWORD="+api.password)
	if environment.Getenv("OPENCODE_CONFIG_DIR") == "" {
		env = append(env, "OPENCODE_CONFIG_DIR=") // Set and empty, it keeps out the user's AGENTS.md, but not the providers.
	}
	return launch{
		args: []string{"acp", "--hostname=127.0.0.1", "--port=" + api.port, "--no-mdns"}, env: env,
		hasTools: true, mode: opencodeAgent, watch: api.awaitLimit,
		defaultModel: func(ctx context.Context, selected string) (string, error) {
			return opencodeModel(ctx, environment, selected)
		},
	}, nil
}

// opencodeConfig returns the variable with the settings that go on top of the user's.
func opencodeConfig(environment *cli.Environment, setup cli.Setup, servers []string) (string, error) {
	// In the settings themselves, opencode would expand any {env:NAME} and {file:PATH} in the system prompt.
	system, err := environment.WriteFile("system.md", setup.System)
	if err != nil {
		return "", err
	}
	type object = map[string]any
	mcp := object{}
	for _, name := range servers {
		mcp[name] = object{"enabled": false}
	}
	if setup.Tools.URL != "" {
		// For a server that comes with the session, opencode looks for OAuth tokens at each request, under a lock. After a kill
		// that lock can stay behind, and hold up every opencode on the machine.
		mcp[setup.Tools.Name] = object{
			"type": "remote", "url": setup.Tools.URL, "enabled": true, "oauth": false,
			"headers": object{"Authorization": "Bearer " + setup.Tools.Token},
		}
	}
	config, err := text.JSON(object{
		"default_agent": opencodeAgent,
		"agent": object{
			"title": object{"disable": true}, // It would send the task to a second model.
			opencodeAgent: object{
				"mode": "primary", "prompt": "{file:" + filepath.ToSlash(system) + "}",
				// The last rule that fits holds, and * sorts first. The worker detects loops itself, and "invalid" only tells the
				// model what was wrong with a call.
				"permission": object{"*": "deny", "doom_loop": "allow", "invalid": "allow", setup.Tools.Name + "_*": "allow"},
			},
		},
		"mcp": mcp, "share": "disabled", "snapshot": false,
		"experimental": object{"mcp_timeout": 1<<31 - 1},
		// The rest of a longer result goes to a file that only its own tools could read.
		"tool_output": object{"max_lines": maxLine, "max_bytes": maxLine},
	})
	if err != nil {
		return "", err
	}
	if environment.Getenv("OPENCODE_CONFIG_CONTENT") == "" {
		return "OPENCODE_CONFIG_CONTENT=" + string(config), nil
	}
	path, err := environment.WriteFile("opencode.json", string(config))
	return "OPENCODE_CONFIG=" + path, err
}

// opencodeModel returns the model in the user's settings, or else the one that they last picked in opencode. Without one that
// it can use, opencode selects a hosted model of its own provider, which needs no sign-in and which nobody has chosen.
func opencodeModel(ctx context.Context, environment *cli.Environment, selected string) (string, error) {
	if selected != "" && !strings.HasPrefix(selected, "opencode/") {
		return selected, nil
	}
	settings, _ := environment.Output(ctx, []string{"debug", "config"}, opencodeIsolation()) // If that fails, they name no model.
	if model := gjson.Get(settings, "model").Str; model != "" {
		return model, nil
	}
	state := environment.Folder("XDG_STATE_HOME", ".local/state")
	picks, _ := os.ReadFile(filepath.Join(state, "opencode", "model.json")) // Without the file, none was picked.
	if last := gjson.GetBytes(picks, "recent.0"); last.Exists() {
		return last.Get("providerID").Str + "/" + last.Get("modelID").Str, nil
	}
	return "", fault.New(fault.Rejected, "%s has no model of your choosing. Sign in with: %s. Then pick a model in opencode, "+
		"or name one as %s/PROVIDER/NAME", environment.Program.Command, opencodeSignIn, environment.Program.Provider)
}
