package support

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// HasStash reports whether the worker has stashed something.
func (f Folder) HasStash() bool {
	return f.eitherGitDir(func(s gitState) bool { return s.read("logs/refs/stash") != "" })
}

// HasOtherCommits reports whether a branch is at a commit of the worker's that is not checked out.
func (f Folder) HasOtherCommits() bool {
	return f.eitherGitDir(func(s gitState) bool { return s.hasOtherCommits(f) })
}

// HeadMoved reports whether the worker has run a git command that moves HEAD.
func (f Folder) HeadMoved() bool { return f.eitherGitDir(gitState.headMoved) }

// IsAway reports whether the worker has left git amid a bisect or a rebase, or on another of the user's commits than start.
func (f Folder) IsAway(ctx context.Context, user git.Git, start string) bool {
	return f.eitherGitDir(func(s gitState) bool { return s.isAway(ctx, user, start) })
}

func (f Folder) eitherGitDir(test func(gitState) bool) bool {
	return test(gitState(f.path(outerGitDir))) || test(gitState(f.path(sandboxedGitDir)))
}

// gitState is one of a checkout's git directories. A worker may have left anything there, so no git is run on it: a few of
// its files are read as text, and none of that text is shown.
type gitState string

func (s gitState) headMoved() bool { return s.read("logs/HEAD") != "" }

// read returns the first line of a file, or "".
func (s gitState) read(name string) string {
	root, err := os.OpenRoot(string(s))
	if err != nil {
		return ""
	}
	defer root.Close()
	file, err := root.OpenFile(name, disk.ReadNonblocking, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	start := make([]byte, 512)
	n, _ := file.ReadAt(start, 0) // Unlike Read, this does not wait on a named pipe.
	line, _, _ := strings.Cut(string(start[:n]), "\n")
	return line
}

// head returns the commit that is checked out. A branch with no file of its own is in packed-refs, and so the user's.
func (s gitState) head() string {
	head := s.read("HEAD")
	if branch, ok := strings.CutPrefix(head, "ref: "); ok {
		return cmp.Or(s.read(branch), branch)
	}
	return head
}

func (s gitState) hasOtherCommits(f Folder) (found bool) {
	start, _ := os.ReadFile(f.path(startRevisions))
	users, _ := os.ReadFile(f.path(outerGitDir, "packed-refs"))
	if !disk.NewTree(string(s)).IsDir("refs/heads") {
		return false
	}
	known := string(start) + string(users) + s.head()
	_ = fs.WalkDir(os.DirFS(string(s)), "refs/heads", func(name string, _ fs.DirEntry, _ error) error {
		found = found || !strings.Contains(known, s.read(name))
		return nil
	})
	return found
}

// commitName matches an id or a branch, and none of the syntax with which git would search or open something.
var commitName = text.Regexp(`^([0-9a-f]+|refs/heads/[^:@^~]+)$`)

func (s gitState) isAway(ctx context.Context, user git.Git, start string) bool {
	if s.read("BISECT_START")+s.read("rebase-merge/onto")+s.read("rebase-apply/next") != "" {
		return true
	}
	if !s.headMoved() {
		return false
	}
	head := s.head()
	if !commitName().MatchString(head) {
		return false
	}
	users, _ := user.ResolveCommit(ctx, head) // A failure only costs the note.
	return users != "" && users != start
}
