//go:build unix

package catalog

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestLoopsAndSpecialFilesAreHarmless(t *testing.T) {
	root := tree(t, map[string]string{"agents/deep/good.md": "Good."})
	at := func(name string) string { return filepath.Join(root, "agents", name) }
	if err := errors.Join(os.Symlink("..", at("deep/up")), os.Symlink("self.md", at("self.md")), os.Symlink("gone", at("dangling.md")),
		os.Symlink("/dev/zero", at("endless.md")), syscall.Mkfifo(at("pipe.md"), 0o644)); err != nil {
		t.Fatal(err)
	}
	c := discover(t, root)
	equal(t, typesOf(c.Entries())[:2], []string{"good", "explorer"})
	equal(t, len(c.Problems()), 4)
}
