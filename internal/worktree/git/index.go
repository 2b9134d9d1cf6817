package git

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// Index records the files under one folder in the store, through an index file that only the server uses.
//
// Git compares file times in whole seconds. So it misses a write that keeps the size and the modification time and falls
// in the same second as the write before. To be safe from most such writes, it also reads again every file that is as
// young as the index, which is most of a new checkout. The time of the last scan, kept as that of a stamp file, settles
// both: git is made to read each file that was written since, and to trust its own comparison for the rest.
type Index struct {
	Git  Git // works on those files, with this index
	path string
}

// OpenIndex returns the index at path for the files under top. The caller must hold the lock that guards it.
func OpenIndex(g Git, top, path string) Index {
	_ = os.Remove(path + ".lock") // So git's own lock can only be left from a process that died.
	return Index{g.WorkTree(top, path), path}
}

func (x Index) stamp() string { return x.path + ".scanned" }

// MarkScanned notes that the index was right about every file at moment.
func (x Index) MarkScanned(moment time.Time) error {
	return errors.Join(disk.WriteFile(x.stamp(), nil), os.Chtimes(x.stamp(), moment, moment))
}

// trusting returns a git that reads no file merely because it is as young as the index. It is good for one command.
func (x Index) trusting() Git {
	_ = os.Chtimes(x.path, time.Time{}, time.Now().Add(time.Second)) // A failure only costs time.
	return x.Git
}

// Scan replaces the entries in old by those of paths that are files or links on disk, and returns the index's tree.
func (x Index) Scan(ctx context.Context, old map[string]Entry, paths []string) (tree string, err error) {
	started := time.Now()
	lastScan := disk.ModTime(x.stamp())
	folder := disk.NewTree(x.Git.dir)
	files := map[string]bool{}
	var resets []Edit // An entry that is staged again loses its times, so git has to read the file.
	for _, path := range paths {
		status, err := folder.Lstat(path)
		if errors.Is(err, fs.ErrNotExist) || (err == nil && !status.IsFileOrLink) || strings.HasSuffix(path, "/") {
			continue
		}
		files[path] = true // After any other error too: git then reports it, and it does not pass for a deletion.
		if e, known := old[path]; known && !disk.CertainlyBefore(status.Changed, lastScan) {
			resets = append(resets, Edit{Path: path, New: e})
		}
	}
	for path, e := range old {
		if !files[path] {
			resets = append(resets, Edit{Path: path, Old: e})
		}
	}
	if err := x.trusting().Stage(ctx, resets); err != nil {
		return "", err
	}
	g := x.trusting().Stdin(slices.Sorted(maps.Keys(files)), "\x00")
	if err := g.Do(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return "", err
	}
	if tree, err = x.trusting().Line(ctx, "write-tree"); err != nil {
		return "", err
	}
	return tree, x.MarkScanned(started)
}
