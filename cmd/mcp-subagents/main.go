// Command mcp-subagents is an MCP server that gives an IDE a team of durable sub-agents.
//
// Each subcommand has a file of its name, which parses its arguments, calls package app or team, and prints.
// root.go and commands.go assemble them. The packages under internal hold what only this command needs.
package main

import (
	"context"
	"os"

	_ "github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/collector"
)

func main() {
	c := &cli{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr, environ: os.Environ(), dir: "."}
	os.Exit(c.execute(context.Background(), os.Args[1:]))
}
