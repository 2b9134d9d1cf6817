// Package support writes and reads the support folder, which lies beside a checkout and has what the worker's own commands need
// there: two git directories (gitdirs.go, head.go) and a hook for Python (python.go). state.go reads what the worker has done
// with git. The server itself records the checkout's files without any of this.
//
// The two git directories start alike. The checkout's .git file names the outer one, which no sandboxed command can write, and
// which serves a person, a hook and a command without a sandbox. A sandbox shows sandboxedGitFile in the place of that file, so
// its commands work on the other. Whatever they leave there, no git outside a sandbox comes upon it.
package support

import (
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// These name a support folder and what is in it. Package tool/shell/project relies on them.
const (
	suffix           = ".support"
	outerGitDir      = "git"
	sandboxedGitDir  = "sandboxed-git"
	sandboxedGitFile = "sandboxed-gitfile"
	hiddenPatterns   = "hidden"      // an empty file, in whose place a sandbox lists what it hides, for git to ignore
	startRevisions   = "uncommitted" // the input for git rev-list that gives what the first HEAD has and the user's commit lacks
	pythonFolder     = "python"      // put on PYTHONPATH
)

// Folder is the path of a support folder.
type Folder string

// Beside returns the support folder of the checkout in dir.
func Beside(dir string) Folder { return Folder(dir + suffix) }

func (f Folder) path(names ...string) string {
	return filepath.Join(string(f), filepath.Join(names...))
}

// Complete reports whether the folder has been written to the end.
func (f Folder) Complete() bool { return fsx.Exists(f.path(sandboxedGitFile)) }
