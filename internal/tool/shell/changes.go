package shell

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

const (
	// manyFiles is the size of a tree from which it is cheaper to ask git for the ignored folders than to look into them.
	manyFiles = 20_000
	// maxChangedFiles bounds what one command adds to a worker's evidence.
	maxChangedFiles = 10_000
)

// inventory is the files in the worker's directories before a command. It needs only their names, since a file's change
// time, which no program can set back, tells afterwards whether it was written.
type inventory struct {
	Started time.Time
	Folders []listing
}

// listing is the names of the files and links in one folder.
type listing struct {
	Path string
	// Names has a slash after each name. One string takes far less memory than many.
	Names string
}

func (l listing) names() []string {
	return strings.FieldsFunc(l.Names, func(r rune) bool { return r == '/' })
}

// changedFiles returns the files that were changed, made or deleted while the command ran, but for those that git ignores
// and those that the server itself wrote or moved. found is a walk from after the command.
func (w *watch) changedFiles(ctx context.Context, found findings) []string {
	git := lister{host: w.shell.Host}
	if w.Guard.Confined {
		git.sandbox = &proc.Sandbox{Confined: true, Readable: []string{w.Guard.Workspace}, Scratch: filepath.Join(w.shell.CacheDir, "sandbox")}
	}
	tops := newRepositoryTops(w.Guard)
	skip := w.ignoredFolders(ctx, git, tops, found.folders)
	changed := slices.Concat(w.compare(found.folders, skip), w.changedUnlisted(ctx, git, tops, found.unlisted))

	byServer := map[string]int64{}
	for _, note := range w.entry.Notes() {
		byServer[note.Path] = note.Changed
	}
	changed = slices.DeleteFunc(changed, func(path string) bool { return leftByServer(byServer, path) })

	var files []string
	for top, names := range tops.group(changed) {
		ignored := git.ignored(ctx, top, names)
		for _, name := range names {
			if !ignored[name] {
				files = append(files, filepath.Join(top, name))
			}
		}
	}
	slices.Sort(files)
	return files[:min(len(files), maxChangedFiles)]
}

// leftByServer reports whether a file is as the server left it. notes has the change times of the ledger's notes.
func leftByServer(notes map[string]int64, path string) bool {
	if status, err := fsx.Lstat(path); err == nil {
		return notes[path] == status.Changed.UnixNano()
	}
	for ; len(notes) > 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
		if changed, noted := notes[path]; noted && changed == 0 {
			return true
		}
	}
	return false
}

// compare returns the files that differ between the inventory and folders, outside the folders in skip.
func (w *watch) compare(folders []listing, skip []string) (changed []string) {
	before := make(map[string]listing, len(w.Files.Folders))
	for _, folder := range w.Files.Folders {
		before[folder.Path] = folder
	}
	for _, folder := range folders {
		if !fsx.WithinAny(skip, folder.Path) {
			changed = append(changed, w.compareFolder(before[folder.Path], folder)...)
		}
		delete(before, folder.Path)
	}
	for path, folder := range before {
		if !fsx.WithinAny(skip, path) {
			changed = append(changed, w.compareFolder(folder, listing{Path: path})...)
		}
	}
	return changed
}

// compareFolder returns the files that differ between two listings of a folder.
func (w *watch) compareFolder(before, after listing) (changed []string) {
	old := before.names() // sorted
	kept := make([]bool, len(old))
	for _, name := range after.names() {
		i, existed := slices.BinarySearch(old, name)
		if existed {
			kept[i] = true
		}
		path := after.Path + string(filepath.Separator) + name
		status, err := fsx.Lstat(path)
		// A new name counts even with an old change time, which a file keeps when its folder is renamed.
		if err == nil && (w.during(status.Changed) || (!existed && !w.isLater(status.Changed))) {
			changed = append(changed, path)
		}
	}
	for i, name := range old {
		if kept[i] {
			continue
		}
		if path := filepath.Join(after.Path, name); !w.isLater(lastChangeAbove(path)) {
			changed = append(changed, path)
		}
	}
	return changed
}

// changedUnlisted returns the tracked files that changed in folders which the index does not enter.
func (w *watch) changedUnlisted(ctx context.Context, git lister, tops repositoryTops, unlisted []string) (changed []string) {
	for top, names := range tops.group(unlisted) {
		for _, name := range git.list(ctx, top, nil, append([]string{"--literal-pathspecs", "ls-files", "-z", "--"}, names...)...) {
			path := filepath.Join(top, name)
			status, err := fsx.Lstat(path)
			if (err == nil && status.IsFileOrLink && w.during(status.Changed)) || (err != nil && w.during(lastChangeAbove(path))) {
				changed = append(changed, path)
			}
		}
	}
	return changed
}

// ignoredFolders returns the folders that git ignores wholly, if there are so many files that it pays to know.
func (w *watch) ignoredFolders(ctx context.Context, git lister, tops repositoryTops, folders []listing) (ignored []string) {
	count := 0
	for _, folder := range folders {
		count += strings.Count(folder.Names, "/")
	}
	for _, dir := range w.Guard.Directories() {
		if count < manyFiles || tops.of(dir) == "" {
			continue
		}
		for _, name := range git.list(ctx, dir, nil, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory") {
			// Of thousands of small ones, such as __pycache__, each would be tested for every folder.
			if strings.HasSuffix(name, "/") && !skipped(filepath.Base(name)) {
				ignored = append(ignored, filepath.Join(dir, name))
			}
		}
	}
	return ignored
}

// during reports whether a change time lies within the command's run.
func (w *watch) during(changed time.Time) bool {
	started := w.Files.Started
	if changed.Nanosecond() == 0 { // its file system keeps no fractions of a second
		started = started.Add(-timestampResolution)
	}
	return changed.After(started) && !w.isLater(changed)
}

// isLater reports whether a change came after the command had died with its server.
func (w *watch) isLater(changed time.Time) bool { return !w.until.IsZero() && changed.After(w.until) }

// lastChangeAbove returns the change time of the nearest folder above a missing path. The path went no later than that.
func lastChangeAbove(path string) time.Time {
	for {
		path = filepath.Dir(path)
		if status, err := fsx.Lstat(path); err == nil || path == filepath.Dir(path) {
			return status.Changed
		}
	}
}
