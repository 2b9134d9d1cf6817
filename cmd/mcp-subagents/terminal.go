package main

import (
	"io"
	"os"
	"slices"
	"strings"

	"github.com/caarlos0/env/v11"
	"github.com/spf13/cobra"
	"golang.org/x/term"
	"mvdan.cc/sh/v3/syntax"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
)

// console returns the writer for a standard stream.
func (c *cli) console(cmd *cobra.Command, stream io.Writer) *console.Console {
	out := &console.Console{Out: stream, Command: func(words ...string) string { return commandLine(cmd, words) }}
	if fd, ok := terminal(stream); ok {
		variables := env.ToMap(c.environ) // not through the settings, because doctor runs without them
		out.Colour = variables["NO_COLOR"] == "" && variables["TERM"] != "dumb"
		out.Columns = func() int {
			if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
				return columns
			}
			return 80
		}
	}
	return out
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

// terminal returns the descriptor of a standard stream, if it is a terminal.
func terminal(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	// Unlike Fd, this leaves a pipe's blocking mode alone.
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeCharDevice == 0 {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}
