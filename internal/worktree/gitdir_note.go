package worktree

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// maxNamedFiles is how many files a note names.
const maxNamedFiles = 10

// GitNote says how a worktree's files, which are all that a merge brings, may not be what its worker means: git holds work
// that they lack, they are those of another commit, or they take back the work of others. It returns "" if none of that is so.
func (m *Manager) GitNote(ctx context.Context, id string) (string, error) {
	t, err := m.current(ctx, id)
	if err != nil || !t.onDisk() {
		return "", ignoreMissing(err)
	}
	var notes []string
	if t.hasStash() {
		notes = append(notes, "Changes are still in the worktree's git stash, or on a branch that is not checked out, and no merge brings those.")
	}
	if slices.ContainsFunc(t.gitStates(), func(s gitState) bool { return s.isAway(ctx, t) }) {
		notes = append(notes, "The worktree's git is amid a bisect or a rebase, or on another commit than it started from, "+
			"and a merge brings all that its files differ in.")
	}
	undone, err := t.takenBack(ctx)
	if len(undone) > 0 {
		names := strings.Join(t.Repository.relative(undone[:min(len(undone), maxNamedFiles)]), ", ")
		if more := len(undone) - maxNamedFiles; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		notes = append(notes, "The worktree takes back the user's uncommitted work or another agent's, and so does its merge, in: "+
			text.Line(names, 1000)+".")
	}
	return strings.Join(notes, " "), err
}

// hasStash reports whether work would go with the checkout although its files show none: a stash, or the only commits of a
// worker that has left their branch.
func (t *worktree) hasStash() bool {
	return slices.ContainsFunc(t.gitStates(), func(s gitState) bool {
		return s.hasStash() || (len(t.Own) == 0 && s.hasOtherCommits(t))
	})
}

// takenBack returns the files in which the worker has undone all that the user or another agent had changed. It compares
// whole files, and so misses one in which only a part of that is undone.
func (t *worktree) takenBack(ctx context.Context) (paths []string, err error) {
	work, err := t.unmerged(ctx)
	if err != nil || len(work.changesets) == 0 {
		return nil, err
	}
	edits, err := t.store.git().DiffTrees(ctx, work.from, work.to)
	if err != nil {
		return nil, err
	}
	results := map[string]entry{}
	for _, e := range edits {
		results[e.Path] = e.New
	}
	lastAuthors := map[string]string{}
	byOthers := set{}
	for _, c := range work.changesets {
		for _, path := range c.Files {
			lastAuthors[path] = c.Author
			byOthers[path] = byOthers[path] || c.Author != t.ID
		}
	}
	for path, author := range lastAuthors {
		if _, differs := results[path]; !differs && author == t.ID && byOthers[path] {
			paths = append(paths, path)
		}
	}
	commit, err := t.store.userGit().ResolveCommit(ctx, t.Origin.Commit) // The user may have dropped it.
	if err != nil {
		return nil, err
	}
	uncommitted, err := t.store.uncommitted(ctx, baseline{Tree: work.from, Commit: commit})
	// To delete a file that the user has not added is ordinary work, unless git may have done it.
	headMoved := slices.ContainsFunc(t.gitStates(), func(s gitState) bool { return s.read("logs/HEAD") != "" })
	for _, e := range uncommitted {
		if result, differs := results[e.Path]; differs && result == e.Old && (headMoved || !e.Old.Absent()) {
			paths = append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	return paths, err
}

// gitState is one of a checkout's git directories. A worker may have left anything there, so no git is run on it: a few of
// its files are read as text, and none of that text is shown.
type gitState string

func (t *worktree) gitStates() []gitState {
	return []gitState{gitState(t.support(outerGitDir)), gitState(t.support(sandboxedGitDir))}
}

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

func (s gitState) hasStash() bool { return s.read("logs/refs/stash") != "" }

// head returns the commit that is checked out. A branch with no file of its own is in packed-refs, and so the user's.
func (s gitState) head() string {
	head := s.read("HEAD")
	if branch, ok := strings.CutPrefix(head, "ref: "); ok {
		return cmp.Or(s.read(branch), branch)
	}
	return head
}

// hasOtherCommits reports whether a branch is at a commit of the worker's that is not checked out.
func (s gitState) hasOtherCommits(t *worktree) (found bool) {
	start, _ := os.ReadFile(t.support(startRevisions))
	users, _ := os.ReadFile(t.support(outerGitDir, "packed-refs"))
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

// isAway reports whether the worker has left git amid a walk through commits, or on one of the user's other commits.
func (s gitState) isAway(ctx context.Context, t *worktree) bool {
	if s.read("BISECT_START")+s.read("rebase-merge/onto")+s.read("rebase-apply/next") != "" {
		return true
	}
	if s.read("logs/HEAD") == "" {
		return false
	}
	head := s.head()
	if !commitName().MatchString(head) {
		return false
	}
	users, _ := t.store.userGit().ResolveCommit(ctx, head) // A failure only costs the note.
	return users != "" && users != t.Origin.Commit
}
