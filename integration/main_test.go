package integration

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/acpagent"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
)

var binary = flag.String("binary", "", "the absolute `path` of a binary to test, in place of building one")

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == asAgent {
		os.Exit(acpagent.Main())
	}
	// These tests often wait on other processes, so two can share a core. More would slow the servers into their own time-outs.
	if err := flag.Set("test.parallel", fmt.Sprint(2*runtime.GOMAXPROCS(0))); err != nil {
		log.Fatal(err)
	}
	flag.Parse()
	// Closing any httptest server closes the default transport's idle connections, which can fail a parallel test's request.
	http.DefaultTransport = struct{ http.RoundTripper }{http.DefaultTransport}
	if runtime.GOOS == "windows" {
		log.Print("skipped: the integration tests need a POSIX shell and signals")
		return
	}
	if *binary == "" {
		dir, err := os.MkdirTemp("", "mcp-subagents-")
		if err != nil {
			log.Fatal(err)
		}
		defer os.RemoveAll(dir)
		if *binary, err = leader.Build(context.Background(), "..", dir, buildFlags()...); err != nil {
			log.Panic(err)
		}
	}
	if *clisDir == "" {
		m.Run()
	} else if err := outside.Isolate(m, "-binary", *binary, "-test.parallel", "1"); err != nil { // Each CLI takes hundreds of MiB.
		log.Panic(err)
	}
}

// buildFlags gives the server the race detector when the tests have it.
func buildFlags() []string {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return []string{"-race"}
	}
	return nil
}

// dependOnSources lists every folder of the module. The tests do not import the server, so without this go test would
// show a cached result after the server has changed.
var dependOnSources = sync.OnceValue(func() error {
	return filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != ".." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return err
	})
})
