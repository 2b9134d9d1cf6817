//go:build unix

package worktree

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	w := newWorld(t, "mkdir x y z; echo x > x/f; echo y > y/f; touch z/f; echo 0 > same; echo 0 > dated; touch -t 200001010000 dated x/f y/f z/f")
	dir := w.worker("a", "echo 1 > same; touch -t 200001010000 dated x/f y/f z/f")
	w.list(w.changed("a"), "same")
	w.sh(dir, "echo 2 > same; echo 2 > dated; touch -t 200001010000 dated; mv x t; mv y x; mv t y; mv z moved; ln -s moved z")
	w.list(w.changed("a"), "dated,moved/f,same,x/f,y/f,z,z/f")
	w.list(w.merge("a"), "dated,moved/f,same,x/f,y/f,z,z/f")
	w.sameFiles(w.files(w.work, ".git"), w.files(dir, ".git"))

	w.base(w.work, "")
	w.sh(w.work, "echo 3 > same")
	w.equal(w.read(w.worker("b", "true"), "same"), "3\n")
}
func TestOnlyAFileThatWasWrittenIsReadAgain(t *testing.T) {
	w := emptyWorld(t)
	w.sh(w.work, "git init -q; echo kept > kept; ln -s kept link; echo rewritten > rewritten")
	status, err := fsx.Lstat(filepath.Join(w.work, "rewritten"))
	w.check(err)
	for !disk.CertainlyBefore(status.Changed, time.Now()) { // until the file system's clock has ticked
		time.Sleep(time.Millisecond)
	}
	w.base(w.work, "")

	// Git renews the time of an object whenever it reads a file with that content.
	w.sh(w.root, "touch -t 200001010000 stores/*/objects/??/*")
	w.sh(w.work, "echo rewritten > rewritten")
	w.base(w.work, "")
	renewed := w.sh(w.root, `cd stores/*/objects; find ?? -type f -mtime -1 | tr -d / | git --git-dir .. cat-file --batch`)
	w.has(renewed, "blob 10\nrewritten", "!\nkept")
}

func TestAnUnreadableFolderIsNoDeletion(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can read every folder")
	}
	for _, file := range []string{"locked/file", "locked/deep/file"} {
		t.Run(file, func(t *testing.T) {
			w := newWorld(t, "mkdir -p locked/deep; touch "+file)
			dir := w.worker("a", "chmod 0 locked")
			defer w.sh(dir, "chmod 755 locked")
			files, err := w.Changed(t.Context(), "a")
			w.list(files, "")
			w.has(fmt.Sprint(err), file, "Permission denied")
		})
	}
}
