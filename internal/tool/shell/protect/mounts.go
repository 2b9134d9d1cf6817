package protect

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// fitMounts returns those of paths that lie in writable and in no other of them. While they need more regions than there is
// room for, folders take the place of what they hold: first those with the most locked entries, and of those the deepest.
func fitMounts(paths, writable []string, room func(wanted int) int) []string {
	mounts := map[string]bool{}
	for _, path := range paths {
		if fsx.WithinAny(writable, path) {
			mounts[path] = true
		}
	}
	for {
		maps.DeleteFunc(mounts, func(path string, _ bool) bool {
			return slices.ContainsFunc(foldersAbove(path, writable), func(dir string) bool { return mounts[dir] })
		})
		entries := map[string]int{} // the number of mounts directly in a folder
		pinned := map[string]bool{}
		for path := range mounts {
			for _, dir := range foldersAbove(path, writable) {
				pinned[dir] = true
			}
			if dir := filepath.Dir(path); pinned[dir] {
				entries[dir]++
			}
		}
		wanted := len(mounts) + len(pinned)
		excess := wanted - room(wanted)
		if excess <= 0 || len(entries) == 0 {
			return slices.Sorted(maps.Keys(mounts))
		}
		folders := slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
			return cmp.Or(cmp.Compare(entries[b], entries[a]), cmp.Compare(len(b), len(a)), strings.Compare(a, b))
		})
		// A writable folder itself is the last resort, since the command could then write nothing.
		inner := slices.DeleteFunc(slices.Clone(folders), func(dir string) bool { return slices.Contains(writable, dir) })
		if len(inner) == 0 {
			inner = folders[:1]
		}
		for _, dir := range inner {
			if excess > 0 {
				mounts[dir] = true
				excess -= entries[dir]
			}
		}
	}
}

// foldersAbove returns the folders that hold path and lie in writable.
func foldersAbove(path string, writable []string) (dirs []string) {
	for dir := filepath.Dir(path); dir != path && fsx.WithinAny(writable, dir); path, dir = dir, filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}
