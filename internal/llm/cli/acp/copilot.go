package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
)

// copilotEvent is the notification for the events that the client subscribes to. They alone tell Copilot's remarks from the
// model's text, since a turn that fails ends as end_turn, with the usage of the turns before it.
const copilotEvent = "github.com/copilot/sessionEvent"

// Copilot returns the driver for GitHub's Copilot CLI.
func Copilot() cli.Driver {
	servers := &personalServers{args: []string{"--no-auto-update", "mcp", "list", "--json"}, field: "mcpServers"}
	return Driver{
		prepare: func(ctx context.Context, environment *cli.Environment, setup cli.Setup) (launch, error) {
			hideCopilotCustomizations(environment)
			return prepareCopilot(environment, setup, servers.list(ctx, environment, setup.Tools.Name))
		},
		oldest:     "1.0.81", // the first with events
		signIn:     "copilot login",
		variables:  []string{"COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"},
		usage:      wholeProcess,
		extensions: sdk.Meta{"github.com/copilot": json.RawMessage(`{"events":["session.error","session.warning","session.info"]}`)},
	}
}

// hideCopilotCustomizations has the sandbox keep out the user's hooks and instructions, which no option turns off.
func hideCopilotCustomizations(environment *cli.Environment) {
	folder := environment.Folder("COPILOT_HOME", ".copilot")
	for _, name := range []string{"hooks", "extensions", "instructions", "copilot-instructions.md"} {
		environment.Hide(filepath.Join(folder, name))
	}
}

func prepareCopilot(environment *cli.Environment, setup cli.Setup, servers []string) (launch, error) {
	instructions := filepath.Join(".github", "instructions", "worker.instructions.md")
	path, err := environment.WriteFile(instructions, "# Your role\n\n"+setup.System) // The heading rules out front matter.
	if err != nil {
		return launch{}, err
	}
	ours := cmp.Or(setup.Tools.Name, "none") // An empty list would make every tool available.
	args := []string{"--acp", "--no-auto-update", "--disable-builtin-mcps", "--available-tools=" + ours, "--allow-tool=" + ours}
	for _, name := range servers {
		args = append(args, "--disable-mcp-server="+name)
	}
	return launch{args: args, env: []string{
		"COPILOT_CUSTOM_INSTRUCTIONS_DIRS=" + filepath.Clean(strings.TrimSuffix(path, instructions)),
		"COPILOT_ALLOW_ALL=false",
		"COPILOT_PLUGIN_DIR_ONLY=true",
		"COPILOT_LARGE_OUTPUT_THRESHOLD_BYTES=10000000", // A longer result goes to a file that only its own tools could read.
	}}, nil
}

// gotCopilotEvent takes the announcement of a remark, which follows as text.
func (c *client) gotCopilotEvent(event gjson.Result) {
	data := event.Get("data")
	c.turn.remark = data.Get("message").Str
	switch {
	case event.Get("type").Str == "session.error":
		c.turn.failure = &failure{
			code: int(data.Get("statusCode").Int()), message: c.turn.remark + " (" + data.Get("errorType").Str + ")",
		}
	case data.Get("infoType").Str == "model_retry":
		c.newMessage()
	}
}
