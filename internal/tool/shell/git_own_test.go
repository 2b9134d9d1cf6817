//go:build linux

package shell

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

const allObjects = "git cat-file --batch-all-objects --batch | grep -a -e value -e draft -e " + secretText

// checkOut gives the worker a real worktree, made under its present rules, and returns its directory.
func (w *world) checkOut(copied ...string) string {
	w.Helper()
	trees := worktree.New(w.options.Host, filepath.Join(w.root, "data")).Guarded(w.guard)
	w.check(trees.Register(w.Context(), worktree.Plan{ID: "a", Workspace: w.work, Copy: copied}))
	checkout, err := trees.Ensure(w.Context(), "a")
	w.check(err)
	w.guard = w.newGuard()
	w.guard.Worktree = checkout.Dir
	w.guard.Worktrees = trees.Checkouts()
	return checkout.Dir
}

func TestGitWorksInAWorktree(t *testing.T) {
	for name, confined := range map[string]bool{"one user": false, "several users": true} {
		t.Run(name, func(t *testing.T) {
			w := newSandbox(t)
			w.write("old\n", "code", ".env", ".vscode/settings.json")
			w.asUser(commitAll + "; echo " + neverCommitted + " > .env; git add .env; echo draft > untracked")
			w.checkOut()
			w.guard.Confined = confined
			w.run("git status --short --branch | wc -l", "1\n")
			w.run("echo new > code && git stash -qu && cat code untracked && git stash pop -q && cat code", "old\ndraft\nnew\n", "Exit code 0")
			w.run("echo made-up > own.pem")
			w.run("git config alias.mine 'commit -qm Mine' && git checkout -qb b && git add -A && git mine && git reset -q --hard", "Exit code 0")
			w.run("git show --format=%s --name-only; echo end; git show HEAD:.env", "Mine\n\ncode\nend\nold\n")
			w.run("git rebase -q --force-rebase HEAD~2 && git bisect start && git bisect reset && git clean -fd", "Exit code 0")
			w.lacks(w.run(allObjects, "draft"), neverCommitted)
		})
	}
}

func TestWhatACommandLeavesInItsGitStaysInTheSandbox(t *testing.T) {
	w := newSandbox(t)
	w.write("old\n", "code", ".env")
	w.write(secretText, "../other/private")
	w.asUser(commitAll + "; cd ../other; " + commitAll)
	tree := w.checkOut()
	other := w.root + "/other/.git"
	ran := filepath.Join(w.root, "ran")
	w.run(`echo new > code; git config diff.external 'echo planted; touch `+ran+`; :'; git config core.fsmonitor 'touch `+ran+`; :'`, "Exit code 0")
	w.lacks(w.run("git diff", "+new"), "planted")
	w.run(`echo 'gitdir: `+other+`' > .git`, "Read-only")
	w.run(`cd "$(git rev-parse --git-dir)"; echo `+other+`/objects >> objects/info/alternates; touch ../git/config`, "Read-only")
	w.lacks(w.run(allObjects), secretText)
	w.run(`cd "$(git rev-parse --git-dir)"; echo `+other+` > commondir; ln -sf `+other+`/index index`, "Exit code 0")
	w.lacks(w.run("git ls-files; git log -p; ls "+other), "private")

	if diff := w.asUser("cd " + tree + "; git status; git diff"); !strings.Contains(diff, "+new") || fsx.Exists(ran) {
		t.Errorf("a git outside obeyed the command:\n%s", diff)
	}
}

func TestAWorktreesFirstCommitIsHeldToTheRulesOfWhoeverSharesIt(t *testing.T) {
	eachWay(t, func(w *world) {
		w.write("old\n", "code")
		w.asUser(commitAll)
		w.write(neverCommitted, "vault/plan")
		w.asUser("echo new > " + w.checkOut() + "/code")
		w.deny("Read(vault/**)")
		w.run("git diff", "+new")
		w.keeps("git show")
		w.keeps("git diff HEAD~")
	})
}

func TestAWorktreesPythonImportsItsCode(t *testing.T) {
	const finder = `import sys, importlib.util as u
MAPPING = {"ledger": "SOURCE/ledger"}
class Finder:
    def find_spec(name, path=None, target=None):
        return u.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
`
	for name, test := range map[string]struct {
		environment string
		files       map[string]string
	}{
		"copied":     {".venv", map[string]string{"a.pth": "SOURCE\n"}},
		"not copied": {"venv", map[string]string{"easy-install.pth": "SOURCE\n"}},
		"outside":    {"../venv", map[string]string{"a.pth": "SOURCE\n"}},
		"finder":     {"../venv", map[string]string{"a.pth": "import __editable___a_finder\n", "__editable___a_finder.py": finder}},
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(w *world) {
				_, err := exec.LookPath("python3")
				w.need(err)
				w.write("print('original')\n", "backend/lib/ledger/__init__.py")
				w.write("print('shadowed')\n", "sitecustomize.py")
				w.write("*venv\n", ".gitignore")
				site := w.asUser(commitAll + "; python3 -m venv --without-pip " + test.environment + "; echo " + test.environment + "/lib/*/site-packages")
				for name, content := range test.files {
					w.write(strings.ReplaceAll(content, "SOURCE", w.work+"/backend/lib"), filepath.Join(strings.TrimSpace(site), name))
				}
				environment := filepath.Join(w.work, test.environment)
				w.options.Host = newWorld(w, "HOME="+w.home, "VIRTUAL_ENV="+environment, "PATH="+environment+"/bin:"+os.Getenv("PATH")).options.Host
				tree := w.checkOut(".venv")
				w.run(`echo "print('own')" > backend/lib/ledger/__init__.py; python -c 'import ledger'`, "shadowed\nown\n")
				if test.environment == ".venv" {
					w.run("echo $VIRTUAL_ENV; command -v python", tree+"/.venv\n"+tree+"/.venv/bin/python\n")
				}
			})
		})
	}
}

func TestAPlantedProgramIsNotOnThePathOutsideTheSandbox(t *testing.T) {
	w := newWorld(t)
	w.write("", "bin/tool")
	w.asUser(commitAll)
	w.usePath(w.work + "/bin")
	tree := w.checkOut()
	s := newShell(w.options)
	if path := s.unsandboxedPath(w.guard)[0]; !strings.Contains(path, tree) {
		t.Errorf("%s does not follow the worktree", path)
	}
	w.asUser("touch " + tree + "/bin/git")
	if path := s.unsandboxedPath(w.guard)[0]; strings.Contains(path, tree) {
		t.Errorf("%s has the worktree's git", path)
	}
}

func TestGitHint(t *testing.T) {
	for line, want := range map[string]bool{
		"git stash -q && make":                  true,
		"cd a; git -C . stash push; echo done":  true,
		"git commit -am x 2>/dev/null":          true,
		"git stash list":                        false,
		"grep 'git stash' notes":                false,
		"cd $TMPDIR && git init && git stash x": false,
	} {
		if got := gitHint(&policy.Guard{}, true, line, 1) != ""; got != want {
			t.Errorf("%s: a hint is given: %t", line, got)
		}
	}
}
