package main

import (
	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/doctor"
)

func (c *cli) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that workers can run here, and say how to mend what is wrong",
		Long: `Checks the settings, the store, the templates, trust, git and the sandbox, and makes one small model call.
It exits with 1 if a check fails. A warning is no failure.`,
		Example: `  mcp-subagents doctor
  mcp-subagents doctor --model ollama/qwen3`,
		Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := c.console(cmd, c.stdout)
			// A signal must not end the process at once, since the ChatGPT sign-in may be in mid-refresh.
			ctx, stop := untilSignal(cmd.Context())
			defer stop()
			failed := doctor.Run(ctx, c.sources(cmd), out)
			if ctx.Err() != nil {
				return exitError{code: 130}
			}
			if failed > 0 {
				out.Printf("\n%s failed.", console.Count(failed, "check"))
				return exitError{code: 1}
			}
			out.Printf("\nWorkers can run. Try: %s", out.Command("run", "--type", "explorer", "What does this project do?"))
			return nil
		},
	}
}
