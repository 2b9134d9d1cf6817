package protect

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

// editorFolders names the protected folders that an editor or agent may make in a project at any moment. Each of those
// programs also has a folder of that name in the home directory.
const editorFolders = ".claude .vscode .cursor"

// placeholderTime is the modification time, in epoch seconds, that marks a folder as a placeholder. The first file
// that is made in it ends that.
const placeholderTime = 1_000_000_000

// Placeholders are empty folders at protected paths. Bubblewrap can keep a command out of a path only if it exists, so
// with these the user's editor can write its settings during a command, and the command cannot. Each command has a
// shared lock on them, since removing a folder would also remove its mount from the other sandboxes.
type Placeholders []*flock.Flock

// PlaceholderPaths returns where the programs that the user has installed may write. A folder with no repository gets
// none, since project generators want it empty.
func PlaceholderPaths(g *policy.Guard) (paths []string) {
	if runtime.GOOS != "linux" || g.Worktree != "" || g.Confined || !project.IsTop(g.Workspace) {
		return nil
	}
	for name := range strings.FieldsSeq(editorFolders) {
		if fsx.IsFolder(filepath.Join(g.Home, name)) || fsx.IsFolder(filepath.Join(g.Home, name+"-server")) { // over SSH, or in WSL
			paths = append(paths, filepath.Join(g.Workspace, name))
		}
	}
	return paths
}

// PlaceFolders makes or shares a placeholder at each of paths that is missing. Where that fails, the sweep does the job.
func PlaceFolders(paths []string) (placed Placeholders) {
	for _, path := range paths {
		if os.Mkdir(path, 0o755) == nil {
			_ = os.Chtimes(path, time.Time{}, time.Unix(placeholderTime, 0))
		}
		if !isPlaceholder(path) {
			continue
		}
		lock := flock.New(path, flock.SetFlag(os.O_RDONLY))
		if shared, _ := lock.TryRLock(); shared {
			placed = append(placed, lock)
		}
	}
	return placed
}

// AdoptPlaceholders shares the placeholders that a dead process may have left, so that they can be removed.
func AdoptPlaceholders(g *policy.Guard) Placeholders {
	return PlaceFolders(slices.DeleteFunc(PlaceholderPaths(g), func(dir string) bool { return !isPlaceholder(dir) }))
}

// Sharing returns p with a share of its own in each of others that it lacks.
func (p Placeholders) Sharing(others Placeholders) Placeholders {
	for _, lock := range others {
		if !slices.ContainsFunc(p, func(kept *flock.Flock) bool { return kept.Path() == lock.Path() }) {
			p = append(p, PlaceFolders([]string{lock.Path()})...)
		}
	}
	return p
}

// Remove gives up the placeholders, and deletes those that are still empty and that no other command needs.
func (p Placeholders) Remove() {
	for _, lock := range p {
		_ = lock.Unlock()
		if last, _ := lock.TryLock(); last && isPlaceholder(lock.Path()) {
			_ = os.Remove(lock.Path())
		}
		_ = lock.Unlock()
	}
}

func isPlaceholder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && info.ModTime().Unix() == placeholderTime
}
