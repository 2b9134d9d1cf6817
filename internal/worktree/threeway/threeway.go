// Package threeway merges two versions that come from one base, inside a repository of the server's own. It writes no file of
// the user's or a worker's.
//
// trees.go merges trees and marks their conflicts, markers.go finds the marks that are left in a later tree, and files.go fits
// one edit to a file that has changed since the edit was made.
package threeway

import (
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// Merger merges the trees and blobs of one repository.
type Merger struct {
	// Git starts in the repository's git directory.
	Git git.Git
	// Lock is the lock file that guards the repository's branches, which a merge of trees overwrites.
	Lock string
	// TempPath returns an unused path for a temporary file or folder.
	TempPath func() string
}

// Conflict is a conflict in one file. It is a stored format: a field may be added but never renamed.
type Conflict struct {
	Path string
	// Rulers counts the file's own "=======" lines, as under a heading, which are not markers.
	Rulers int
	// Aids are sidecar files that replace markers where a file can hold none. The conflict lasts until they are deleted.
	Aids []string
}

// Paths returns the path of each conflict.
func Paths(conflicts []Conflict) (paths []string) {
	for _, c := range conflicts {
		paths = append(paths, c.Path)
	}
	return paths
}
