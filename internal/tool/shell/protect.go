package shell

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// maxReportedFiles is how many files of one new protected folder are named.
const maxReportedFiles = 10

// protectedPaths returns the paths that a command's sandbox keeps read-only. found is the scan of its directories.
func (s *shell) protectedPaths(g *policy.Guard, found findings) []string {
	paths := slices.Concat(g.ProtectedPaths(), found.protected, protectedAtTop(g, s.Writable))
	if g.Worktree != "" { // the original, should it lie in another writable folder
		paths = append(paths, g.Workspace)
	}
	return paths
}

// protectedAtTop returns the protected paths directly in dirs. It goes no deeper, as these tend to be large caches.
func protectedAtTop(g *policy.Guard, dirs []string) []string {
	var paths []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir) // it may be a file, or missing
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); g.Protected(path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// newProtectedPaths returns the protected paths that the command made. A mount cannot guard a missing path or a link.
// before has the linkTargets of the protected paths from before the command ran.
func (s *shell) newProtectedPaths(ctx context.Context, g *policy.Guard, box *sandbox, before map[string]string) []string {
	found, _ := s.index.scan(ctx, g, g.Directories()) // it fails only when the worker is stopped
	var paths []string
	for path, target := range linkTargets(slices.Concat(box.Protected, found.protected)) {
		if was, existed := before[path]; existed && was == target {
			continue
		}
		if slices.ContainsFunc(box.Writable, func(dir string) bool { return fsx.Within(dir, path) }) {
			paths = append(paths, filesOf(path)...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// linkTargets maps those of paths that exist to their targets, which are empty for all but links.
func linkTargets(paths []string) map[string]string {
	targets := map[string]string{}
	for _, path := range paths {
		if target, err := os.Readlink(path); err == nil || errors.Is(err, syscall.EINVAL) {
			targets[path] = target
		}
	}
	return targets
}

// filesOf returns the files in path if they are few, and else path itself.
func filesOf(path string) []string {
	var files []string
	_ = filepath.WalkDir(path, func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, file)
		}
		if len(files) > maxReportedFiles {
			return fs.SkipAll
		}
		return nil
	})
	if len(files) == 0 || len(files) > maxReportedFiles {
		return []string{path}
	}
	return files
}
