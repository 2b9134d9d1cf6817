package clients

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

var (
	npmDir   = flag.String("clients", "", "the absolute path of the `folder` into which npm installed the clients")
	packages = flag.Bool("packages", false, "test the release archive and go install")
	binary   = flag.String("binary", "", "the absolute `path` of a binary for the clients, in place of building one")
	isolated = flag.Bool("isolated", false, "set by the tests themselves, once they are cut off from the network")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *npmDir == "" && !*packages {
		os.Exit(m.Run()) // Each test skips, and names its flag.
	}
	if !*isolated {
		if err := runIsolated(); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := onlyLoopback(); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// runIsolated runs these tests again with a network and a process space of their own, so nothing gets out or stays behind.
func runIsolated() error {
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
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command("bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent", "--dev-bind", "/", "/", "--proc", "/proc",
		self, "-isolated", "-binary", *binary)
	cmd.Args = append(cmd.Args, os.Args[1:]...)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err = cmd.Run(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w: these tests need Linux and bubblewrap", err)
	}
	return err
}

func onlyLoopback() error {
	interfaces, err := net.Interfaces()
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network has %s beside loopback: leave out -isolated", each.Name)
		}
	}
	return err
}
