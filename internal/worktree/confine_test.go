//go:build unix

package worktree

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// sharedWorld has a confined manager, and beside the workspace another user's repository, ../other.
func sharedWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t, "echo node_modules > .gitignore")
	if err := w.host.SandboxError(); err != nil {
		t.Skip(err)
	}
	w.Manager = w.Confined(true)
	w.sh(w.top, "git init -q ../other; cd ../other; echo PRIVATE > PRIVATE; "+commit)
	return w
}

func TestAConfinedWorkspaceHasTheWholeWorkflow(t *testing.T) {
	w := sharedWorld(t)
	w.sh(w.work, "mkdir node_modules; echo p > node_modules/p; git init -q inner; touch inner/file")
	w.sh(w.start(Plan{ID: "a", Copy: []string{"node_modules"}}).Dir, "test -f inner/file; cp node_modules/p added; change code 'line 2' a")
	w.sh(w.start(Plan{ID: "b", Base: w.base(w.work, "main")}).Dir, "change code 'line 2' b")
	w.conflict("code", "a", "b")
	w.sh(w.ensure("b").Dir, resolveTo("both"))
	w.list(w.merge("b"), "added,code")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "both"}))
}

func TestNothingInAWorkspaceLeadsToAnotherUsersFiles(t *testing.T) {
	for name, script := range map[string]string{
		".git file":    "rm -rf .git; echo gitdir: ../other/.git > .git",
		".git link":    "rm -rf .git; ln -s ../other/.git .git",
		"common dir":   `echo "$PWD/../other/.git" > .git/commondir`,
		"alternates":   `echo "$PWD/../other/.git/objects" > .git/objects/info/alternates`,
		"work tree":    `git update-index --add --cacheinfo "100644,$(git hash-object code),other/PRIVATE"; git config core.worktree "$PWD/.."`,
		"submodule":    `mkdir lib; echo gitdir: ../../other/.git > lib/.git; git update-index --add --cacheinfo "160000,$(git -C ../other rev-parse HEAD),lib"; ` + commit,
		"ignore file":  "git config core.excludesFile ../other/PRIVATE",
		"exclude link": "mkdir -p .git/info; ln -sf ../../../other/PRIVATE .git/info/exclude",
	} {
		t.Run(name, func(t *testing.T) {
			w := sharedWorld(t)
			theirs := strings.TrimSpace(w.sh(w.top, "git -C ../other rev-parse HEAD"))
			w.check(w.Register(t.Context(), Plan{ID: "earlier", Workspace: w.work}))
			w.sh(w.work, script)
			for i, ref := range []string{"", "HEAD", theirs} {
				id := fmt.Sprint("a", i)
				if base, err := w.Base(t.Context(), w.work, ref); err == nil && w.Register(t.Context(), Plan{ID: id, Workspace: w.work, Base: base}) == nil {
					_, _ = w.Ensure(t.Context(), id) // it may fail, or do without
				}
			}
			_, _ = New(w.host, w.root).Ensure(t.Context(), "earlier") // in a process that has not been told of the users
			for path, content := range w.files(w.root) {
				if strings.Contains(content, "PRIVATE\n") {
					t.Error(filepath.Join(w.root, path), "has the other user's text")
				}
			}
		})
	}
}

func TestAnotherWorkspacesWorktreeIsOutOfReach(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("a", "echo kept > file")
	w.unmerged("a", true)
	w.sh(w.home, "git init -q; touch x")
	elsewhere := w.ForWorkspace(w.home)
	w.has(fmt.Sprint(elsewhere.Adopt(t.Context(), Plan{ID: "a", Workspace: w.home})), "belongs to "+w.work)
	w.has(fmt.Sprint(elsewhere.Patch(t.Context(), "a", nil)), "another workspace")
	w.check(elsewhere.Remove(t.Context(), "a"))
	w.equal(w.read(dir, "file"), "kept\n")

	w.check(elsewhere.Register(t.Context(), Plan{ID: "b", Workspace: w.home}))
	w.sh(w.root, `rm agents/a/index; rm -r checkouts/a; find stores -exec touch -t 200001010000 {} +`)
	w.check(elsewhere.Remove(t.Context(), "b")) // which prunes every store
	w.has(w.diff("a"), "+kept")
	w.check(w.ForWorkspace(w.work).Remove(t.Context(), "a"))
	w.list(disk.List(filepath.Join(w.root, "agents")), "")
}
