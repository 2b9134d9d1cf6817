package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// A person is one command's view of a team.
type person struct {
	*app.App
	cli      *cli
	cmd      *cobra.Command
	caller   team.Caller
	teamName string
	out, err *console.Console
}

// forPerson gives a command the flags that choose a team, and has it run fn on that team.
func (c *cli) forPerson(cmd *cobra.Command, fn func(ctx context.Context, p *person, arguments []string) error) *cobra.Command {
	cmd.Flags().String("team", team.DefaultTeam, "The team, in this workspace")
	cmd.Flags().String("user", team.LocalUser, "Whose team it is, on a store that a server with tokens or OIDC uses")
	completeFlag(cmd, "team", c.completing(teamNames))
	cmd.RunE = func(cmd *cobra.Command, arguments []string) error {
		return c.asPerson(cmd, func(p *person) error { return fn(cmd.Context(), p, arguments) })
	}
	return cmd
}

func (c *cli) asPerson(cmd *cobra.Command, fn func(*person) error) error {
	// These commands say what matters themselves. A flag or a variable still brings the log back.
	quiet := *c
	quiet.environ = append([]string{config.Prefix + "LOG_LEVEL=error"}, c.environ...)
	err := quiet.withApp(cmd, personPatience, func(a *app.App) error {
		return fn(&person{
			App: a, cli: c, cmd: cmd, caller: a.Team.Person(strings.TrimSpace(cmd.Flag("user").Value.String())), teamName: cmd.Flag("team").Value.String(),
			out: c.console(cmd, c.stdout), err: c.console(cmd, c.stderr),
		})
	})
	if _, chosen := errors.AsType[exitError](err); err == nil || chosen {
		return err
	}
	if unknown, ok := errors.AsType[*team.UnknownAgentError](err); ok && len(unknown.Members) == 0 {
		err = fmt.Errorf("%w in this workspace: `mcp-subagents agents` shows where your other teams are", err)
	}
	return errors.New(console.Explain(err))
}

func (p *person) agent(ctx context.Context, name string) (*db.Agent, error) {
	return p.Team.Agent(ctx, p.caller, p.teamName, name)
}

// console returns the writer for a standard stream.
func (c *cli) console(cmd *cobra.Command, stream io.Writer) *console.Console {
	out := &console.Console{Out: stream, Command: func(words ...string) string { return commandLine(cmd, words) }}
	if fd, ok := terminal(stream); ok {
		out.Colour = c.getenv("NO_COLOR") == "" && c.getenv("TERM") != "dumb"
		out.Columns = func() int {
			if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return out
}

// getenv works without the settings, which doctor may find broken.
func (c *cli) getenv(name string) string {
	for _, entry := range slices.Backward(c.environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// commandLine returns a line to paste into a shell, with the flags of cmd that it needs to reach the same team.
func commandLine(cmd *cobra.Command, words []string) string {
	line := append([]string{cmd.Root().Name()}, words...)
	for _, name := range []string{"team", "user", "workspace", "state-dir", "config"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && !slices.Contains(words, "--"+name) {
			line = append(line, "--"+name, flag.Value.String())
		}
	}
	for i, word := range line {
		if quoted, err := syntax.Quote(word, syntax.LangBash); err == nil {
			line[i] = quoted
		}
	}
	return strings.Join(line, " ")
}

// many stands for any number of arguments.
const many = 1 << 20

// takes checks the number of a command's arguments, and says how to use it.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, arguments []string) error {
		if len(arguments) < least || len(arguments) > most {
			return fmt.Errorf("usage: %s\nFor example:\n%s", cmd.UseLine(), cmd.Example)
		}
		return nil
	}
}

// textOf returns the text that a command's last arguments give: those words, or for - standard input.
func (c *cli) textOf(words []string) (string, error) {
	if len(words) != 1 || words[0] != "-" {
		return strings.Join(words, " "), nil
	}
	if _, typed := terminal(c.stdin); typed {
		fmt.Fprintln(c.stderr, "Type the text, and end it with Ctrl-D.")
	}
	// More than this is too long in any encoding, and an endless input must end.
	const limit = 2*team.MaxText + 4
	bounded := *c
	bounded.stdin = io.LimitReader(c.stdin, limit)
	read, err := bounded.readText("-")
	if len(read) > team.MaxText {
		return "", errors.New("standard input is over the limit of 1 MiB: put the material in a file, and name that")
	}
	return read, err
}
