//go:build linux

package protect

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

func TestMountsAlwaysFit(t *testing.T) {
	var paths []string
	for i := range 3000 {
		paths = append(paths, fmt.Sprintf("/work/packages/%d/deep/a.lock", i), fmt.Sprintf("/flat/%d.lock", i))
	}
	got := fitMounts(append(paths, "/elsewhere/a"), []string{"/work", "/flat"}, func(int) int { return 1000 })
	if !slices.Equal(got, []string{"/flat", "/work/packages"}) {
		t.Errorf("got %d mounts, the first of them %s", len(got), got[0])
	}
}

func TestMovingAsideToAnotherFileSystem(t *testing.T) {
	work := fsx.RealPath(t.TempDir())
	state, err := os.MkdirTemp("/dev/shm", "state") //nolint:usetesting // it has to lie on another file system
	if err != nil {
		t.Skip(err)
	}
	defer func() { _ = os.RemoveAll(state) }()
	run := func(line string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", line)
		cmd.Dir = work
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, output)
		}
		return string(output)
	}
	run("mkdir .vscode; echo kept > .vscode/tasks.json; ln -s /missing .vscode/link")
	destination, err := moveAside([]string{work}, filepath.Join(work, ".vscode"), state)
	if err != nil {
		t.Fatal(err)
	}
	if got := run("ls -A; cd " + destination + "; cat tasks.json; readlink link"); got != "kept\n/missing\n" {
		t.Errorf("got %q", got)
	}
}
