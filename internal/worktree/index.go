package worktree

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// index records the files under one folder in the store, through an index file that only the server uses.
//
// Git compares file times in whole seconds. So it misses a write that keeps the size and the modification time and falls
// in the same second as the write before. To be safe from most such writes, it also reads again every file that is as
// young as the index, which is most of a new checkout. The time of the last scan, kept as that of a stamp file, settles
// both: git is made to read each file that was written since, and to trust its own comparison for the rest.
type index struct {
	git  git
	path string
}

// openIndex returns the index at path for the files under top. The caller must hold the lock that guards it.
func openIndex(g git, top, path string) index {
	_ = os.Remove(path + ".lock") // So git's own lock can only be left from a process that died.
	return index{g.workTree(top, path), path}
}

func (x index) stamp() string { return x.path + ".scanned" }

// markScanned notes that the index was right about every file at moment.
func (x index) markScanned(moment time.Time) error {
	return errors.Join(writeFile(x.stamp(), nil), os.Chtimes(x.stamp(), moment, moment))
}

// trusting returns a git that reads no file merely because it is as young as the index. It is good for one command.
func (x index) trusting() git {
	_ = os.Chtimes(x.path, time.Time{}, time.Now().Add(time.Second)) // A failure only costs time.
	return x.git
}

// entries returns the files in the index whose paths start with prefix.
func (x index) entries(ctx context.Context, prefix string) (map[string]entry, error) {
	lines, err := x.git.list(ctx, "ls-files", "-z", "--stage", "--", cmp.Or(prefix, "."))
	entries := make(map[string]entry, len(lines))
	for _, line := range lines {
		fields, path := splitRecord(line)
		entries[path] = entry{fields[0], fields[1]}
	}
	return entries, err
}

// scan replaces the entries in old by those of paths that are files or links on disk, and returns the index's tree.
func (x index) scan(ctx context.Context, old map[string]entry, paths []string) (tree string, err error) {
	started := time.Now()
	lastScan := modTime(x.stamp())
	disk := newDirTree(x.git.dir)
	files := set{}
	var resets []edit // An entry that is staged again loses its times, so git has to read the file.
	for _, path := range paths {
		status, err := disk.lstat(path)
		if errors.Is(err, fs.ErrNotExist) || (err == nil && !status.IsFileOrLink) || strings.HasSuffix(path, "/") {
			continue
		}
		files[path] = true // After any other error too: git then reports it, and it does not pass for a deletion.
		if e, known := old[path]; known && !certainlyBefore(status.Changed, lastScan) {
			resets = append(resets, edit{Path: path, New: e})
		}
	}
	for path, e := range old {
		if !files[path] {
			resets = append(resets, edit{Path: path, Old: e})
		}
	}
	if err := x.trusting().stage(ctx, resets); err != nil {
		return "", err
	}
	g := x.trusting().stdin(slices.Sorted(maps.Keys(files)), "\x00")
	if err := g.do(ctx, "update-index", "--add", "--remove", "--replace", "-z", "--stdin"); err != nil {
		return "", err
	}
	if tree, err = x.trusting().line(ctx, "write-tree"); err != nil {
		return "", err
	}
	return tree, x.markScanned(started)
}

// certainlyBefore reports whether a file's time lies before moment, although a file system's clock goes in ticks. Those
// last up to two seconds where it keeps no fractions.
func certainlyBefore(fileTime, moment time.Time) bool {
	tick := 20 * time.Millisecond
	if fileTime.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return fileTime.Add(tick).Before(moment)
}
