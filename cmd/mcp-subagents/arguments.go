package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// many stands for any number of arguments.
const many = 1 << 20

// maxInputBytes is over the limit of a text in any encoding, since UTF-16 takes up to twice the bytes.
const maxInputBytes = 2*team.MaxText + 4

var errLongInput = errors.New("standard input is over the limit of 1 MiB: put the material in a file, and name that")

// takes checks the number of a command's arguments, and says how to use it.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, arguments []string) error {
		if len(arguments) < least || len(arguments) > most {
			return fmt.Errorf("usage: %s\nFor example:\n%s", cmd.UseLine(), cmd.Example)
		}
		return nil
	}
}

// isStdin reports whether a command's last arguments stand for standard input.
func isStdin(words []string) bool { return len(words) == 1 && words[0] == "-" }

// textOf returns the text that a command's last arguments give: those words, or for - standard input.
func (c *cli) textOf(words []string) (string, error) {
	if !isStdin(words) {
		return strings.Join(words, " "), nil
	}
	if _, typed := terminal(c.stdin); typed {
		fmt.Fprintln(c.stderr, "Type the text, and end it with Ctrl-D.")
	}
	read, err := decode(io.ReadAll(io.LimitReader(c.stdin, maxInputBytes)))
	if len(read) > team.MaxText {
		return "", errLongInput
	}
	return read, err
}

// readText reads a file that a person saved. The path - is standard input.
func (c *cli) readText(path string) (string, error) {
	if path == "-" {
		return decode(io.ReadAll(c.stdin))
	}
	return decode(os.ReadFile(path))
}

// decode turns the result of a read into text.
func decode(data []byte, err error) (string, error) {
	if err != nil {
		return "", err
	}
	return text.Decode(data)
}
