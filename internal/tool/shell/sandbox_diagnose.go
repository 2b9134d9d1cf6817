package shell

import (
	"context"
	"path/filepath"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Diagnosis says how the user's tools fare in the sandbox.
type Diagnosis struct {
	// Working lists the tools that start there.
	Working []string
	// Broken has a line for each tool that starts only outside, with what it printed.
	Broken []string
}

// Diagnose starts the common toolchains in a read-only sandbox of the worker that g guards. It skips those that are not installed.
func Diagnose(ctx context.Context, options Options, g *policy.Guard) (Diagnosis, error) {
	const limit = 2000
	s := newShell(options)
	box, err := s.newSandbox(ctx, g, true)
	if err != nil {
		return Diagnosis{}, err
	}
	starts := func(command proc.Command, line string) bool {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		command.Argv = s.Host.Shell(line)
		code, err := s.Host.Run(ctx, command)
		return code == 0 && err == nil
	}
	var d Diagnosis
	for _, tool := range []struct{ name, argument string }{
		{"git", "--version"}, {"go", "version"}, {"node", "--version"}, {"python3", "--version"}, {"cargo", "--version"},
		{"java", "-version"}, {"ruby", "--version"},
	} {
		line := tool.name + " " + tool.argument
		output := proc.NewOutput(limit)
		inside := s.newCommand(g, output)
		inside.Sandbox = &box.Sandbox
		inside.Env = append(inside.Env, s.cache.Variables(g, s.user(g), s.Network)...)
		// Outside the sandbox it runs in the root folder, since a project's files can tell a version manager what to run.
		outside := proc.Command{Dir: string(filepath.Separator)}
		if starts(inside, line) {
			d.Working = append(d.Working, tool.name)
		} else if starts(outside, line) {
			d.Broken = append(d.Broken, tool.name+": "+text.Line(output.Text(limit), 300))
		}
	}
	return d, ctx.Err()
}
