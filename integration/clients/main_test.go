package clients

import (
	"context"
	"flag"
	"log"
	"os"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
)

var (
	npmDir   = flag.String("clients", "", "the absolute path of the `folder` into which npm installed the clients")
	packages = flag.Bool("packages", false, "test the release archive and go install")
	binary   = flag.String("binary", "", "the absolute `path` of a binary for the clients, in place of building one")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *npmDir == "" && !*packages {
		os.Exit(m.Run()) // Each test skips, and names its flag.
	}
	if err := runIsolated(m); err != nil {
		log.Fatal(err)
	}
}

func runIsolated(m *testing.M) error {
	dir, err := os.MkdirTemp("", "mcp-subagents-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if *npmDir != "" && *binary == "" {
		if *binary, err = leader.Build(context.Background(), "../..", dir); err != nil {
			return err
		}
	}
	return outside.Isolate(m, "-binary", *binary)
}
