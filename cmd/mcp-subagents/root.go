package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// cli is all that a command knows of its process, so that a test can run one inside its own.
type cli struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	environ        []string
	dir            string // the current directory
}

// exitError ends the program with code. Its err, if there is one, is printed like any other.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

// execute runs one command line and returns its exit code.
func (c *cli) execute(ctx context.Context, arguments []string) int {
	root := c.root()
	root.SetArgs(append([]string{}, arguments...)) // With nil, cobra would read the process's own.
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[exitError](err)
	if !ok {
		exit = exitError{code: 1, err: err}
	}
	if exit.err != nil {
		fmt.Fprintln(c.stderr, "mcp-subagents:", text.Plain(strings.TrimSpace(err.Error())))
	}
	return exit.code
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "mcp-subagents",
		Short: "Give an IDE a team of durable sub-agents",
		Long: `mcp-subagents is an MCP server that gives an IDE a team of durable sub-agents.
With no command, it serves MCP on standard input and output.

Every setting is also a flag: "mcp-subagents help settings" lists them all.`,
		Example: `  mcp-subagents login anthropic
  mcp-subagents install cursor
  mcp-subagents run --type explorer "Where are sessions stored?"`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(c.stdin)
	root.SetOut(c.stdout)
	root.SetErr(c.stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w. See `%s --help`, and `mcp-subagents help settings`", err, cmd.CommandPath())
	})
	variables := config.Variables()
	addSettingFlags(root, variables)
	root.AddCommand(settingsTopic(variables))
	c.addCommands(root)
	return root
}

// addSettingFlags makes each variable a flag of every command. Help shows only those that people use daily.
func addSettingFlags(root *cobra.Command, variables []config.Variable) {
	flags := root.PersistentFlags()
	for _, v := range variables {
		flags.String(v.Flag(), "", v.Help)
		flag := flags.Lookup(v.Flag())
		flag.Hidden = !slices.Contains([]string{"MODEL", "WORKSPACE", "MODE", "CONFIG"}, v.Name)
		if v.Switch {
			flag.NoOptDefVal = "true"
		}
	}
}

func settingsTopic(variables []config.Variable) *cobra.Command {
	var page strings.Builder
	page.WriteString(`Each setting is a flag (--max-depth 3), a variable (MCP_SUBAGENTS_MAX_DEPTH=3) and a key (max_depth: 3).
Flags beat variables, which beat .mcp-subagents/config.yaml in the workspace, which beats
mcp-subagents/config.yaml in your configuration directory.
`)
	for _, v := range variables {
		fmt.Fprintf(&page, "\n  --%-16s %s\n  %18s default: %s", v.Flag(), v.Help, "", v.Default)
	}
	return &cobra.Command{Use: "settings", Short: "Every setting, with its default", Long: page.String()}
}

// sources returns what the settings of cmd are read from.
func (c *cli) sources(cmd *cobra.Command) config.Sources {
	flags := map[string]string{}
	for _, v := range config.Variables() {
		if flag := cmd.Root().PersistentFlags().Lookup(v.Flag()); flag.Changed {
			flags[v.Key()] = flag.Value.String()
		}
	}
	return config.Sources{Flags: flags, Environ: c.environ, Dir: c.dir}
}

// config returns the settings of cmd.
func (c *cli) config(cmd *cobra.Command) (*config.Config, error) {
	return config.Load(c.sources(cmd))
}

// printf writes to standard output, with nothing in it that a terminal would act on.
func (c *cli) printf(format string, a ...any) {
	fmt.Fprint(c.stdout, text.Plain(fmt.Sprintf(format, a...)))
}

// here returns the workspace that a person at a terminal means: with one for each user, the current directory.
func here(cfg *config.Config) string {
	if strings.Contains(cfg.Workspace, "{user}") {
		return "."
	}
	return cfg.Workspace
}
