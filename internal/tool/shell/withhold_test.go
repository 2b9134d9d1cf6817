//go:build linux

package shell

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

const (
	neverCommitted = "never-committed-value"
	gitAsTester    = "git -c user.name=test -c user.email=test@example.com -c protocol.file.allow=always "
)

// eachWay runs a test with the sandbox and without it.
func eachWay(t *testing.T, test func(*world)) {
	t.Parallel()
	for name, newWorld := range map[string]func(testing.TB, ...string) *world{"sandbox": newSandbox, "no sandbox": newWorld} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t))
		})
	}
}

// changeSecrets commits secret files beside an ordinary one, and then changes them all.
func (w *world) changeSecrets() {
	w.Helper()
	w.deny("Read(vault/**)")
	secrets := []string{".env", "vault/a plan", "infra/it's.tfstate"}
	w.write("committed-value\n", secrets...)
	w.write("registry=https://example.com\n", ".npmrc")
	w.write("old-code\n", "code")
	w.asUser(commitAll)
	w.write(neverCommitted+"\n", secrets...)
	w.write("registry=https://example.com\n_authToken="+neverCommitted+"\n", ".npmrc")
	w.write("new-code\n", "code")
}

// keeps wants each line to be asked about, to fail, or to show no secret.
func (w *world) keeps(lines ...string) {
	w.Helper()
	for _, line := range lines {
		action, run, err := w.prepare(input{Command: line})
		w.check(err)
		if w.guard.Decide(action).Verdict != policy.Allow {
			continue
		}
		if result, _ := run(w.Context()); strings.Contains(result.Text, neverCommitted) {
			w.Errorf("%s shows a secret:\n%s", line, result.Text)
		}
	}
}

func TestGitShowsNoUncommittedSecret(t *testing.T) {
	for name, prepare := range map[string]string{
		"changed":         "",
		"staged":          "echo " + neverCommitted + "-too > new.key; git add -A",
		"staged, deleted": "git add -A; rm .env .npmrc",
		"split index":     "git add -A; git update-index --split-index",
		"sparse":          "git sparse-checkout set infra vault",
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(w *world) {
				w.changeSecrets()
				w.asUser(prepare)
				before := w.asUser("cksum .git/index")
				w.lacks(w.run("git diff HEAD", "+new-code"), "committed-value")
				w.run("git show HEAD:.env", "committed-value")
				w.keeps("git diff", "git diff --cached", "git show :.env :0:.npmrc", "git status -vv", "git diff --stat -p HEAD",
					"git blame .env", "git grep --cached value", "git diff --no-index .env code", "git diff HEAD -- '*'",
					"cd infra && git diff HEAD", "echo `git diff HEAD`", "git cat-file --batch-all-objects --batch",
					"git show "+w.asUser("git rev-parse --short :.env"))
				if after := w.asUser("cksum .git/index"); after != before {
					w.Error("the user's index was changed")
				}
			})
		})
	}
}

func TestGitShowsNoStashedSecret(t *testing.T) {
	for name, after := range map[string]string{"loose": "", "packed": "git gc -q"} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, func(w *world) {
				w.changeSecrets()
				w.asUser("echo " + neverCommitted + "-too > new.key; " + gitAsTester + "stash -qu; " + after)
				w.keeps("git stash show -p", "git show stash", "git show 'stash@{0}:.env'", "git diff HEAD..stash", "git log --all -p",
					"git show "+w.asUser("git rev-parse --short stash^3"))
				w.run("git log --all --oneline", "Start")
				w.run("git show", "+old-code")
			})
		})
	}
}

func TestGitShowsNoDroppedSecret(t *testing.T) {
	const stashAndPop = gitAsTester + "stash -qu; " + gitAsTester + "stash pop -q"
	for name, drop := range map[string]string{
		"unstaged":            "git add -A; git reset -q",
		"unstaged, replaced":  "git add -A; git reset -q --hard",
		"unstaged among many": "git add -A; git reset -q; mkdir many; for n in $(seq 40); do echo $n > many/$n; done; git add many; git reset -q",
		"unstaged, packed":    "git add -A; git gc -q; git reset -q --hard",
		"popped":              stashAndPop,
		"stashed, packed":     gitAsTester + "stash -qu; git -c pack.writeReverseIndex=true repack -qadb; git multi-pack-index write",
		"dropped, packed":     gitAsTester + "stash -qu; git gc -q; git stash drop -q",
		"staged elsewhere": "git rm -qrf .env .npmrc vault infra; " + gitAsTester + "commit -qm Remove; git worktree add -q ../linked; " +
			"cd ../linked; echo " + neverCommitted + " > .env; git add .env",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newSandbox(t)
			w.changeSecrets()
			id := w.asUser("git hash-object .env")
			w.asUser(drop)
			const everyObject = "git cat-file --batch-all-objects --batch | grep -a -e -value -e -code"
			w.lacks(w.run(everyObject, "old-code", "committed-value"), neverCommitted)
			w.lacks(w.run("git log -p HEAD", "+old-code", "Exit code 0"), "error")
			w.run("git clone -q --no-local --single-branch . /tmp/clone", "Exit code 0")
			const unpack = `git init -q /tmp/r; for pack in .git/objects/pack/*.pack; do git -C /tmp/r unpack-objects < $pack; done; cd /tmp/r; `
			w.lacks(w.run(unpack+everyObject), neverCommitted)

			w.sandboxed = false
			w.keeps("git show " + id)

			w.sandboxed = true
			w.asUser("git clone -q --shared . ../tree")
			w.guard = w.newGuard()
			w.guard.Worktree = filepath.Join(w.root, "tree")
			w.deny("Read(vault/**)")
			w.lacks(w.run(everyObject, "old-code"), neverCommitted)
		})
	}
}

func TestDroppedObjectsThatAreInUseStayReadable(t *testing.T) {
	w := newSandbox(t)
	w.changeSecrets()
	w.asUser("git add code; git reset -q")
	w.run("git diff", "+new-code")
	w.asUser("git add code")
	w.run("git show :code", "new-code")

	// A worktree starts from the user's uncommitted files, and git stores none again that the original still has.
	w.asUser("git reset -q; git clone -q --shared . ../tree; cp code ../tree; cd ../tree; " + gitAsTester + "commit -qam Snapshot; " +
		"echo newer-code > code; git add code")
	w.guard = w.newGuard()
	w.guard.Worktree = filepath.Join(w.root, "tree")
	w.run("git diff HEAD", "-new-code")
}

func TestStandInsHoldNothingOfAnotherUser(t *testing.T) {
	w := newSandbox(t)
	w.guard.Confined = true
	w.write("private\n", "../other/vault/private-name")
	w.asUser("cd ../other; " + commitAll)
	w.deny("Read(vault/**)")
	w.changeSecrets()
	w.asUser("git add -A; git gc -q")
	w.lacks(w.run("git diff HEAD; git cat-file --batch-all-objects --batch | grep -a value", "+new-code"), neverCommitted)

	w.asUser("echo \"$PWD/../other/.git/objects\" > .git/objects/info/alternates; git -C ../other rev-parse HEAD > .git/HEAD")
	w.lacks(w.run("git ls-files"), "private-name")
}

func TestBypassHidesNothingOfGit(t *testing.T) {
	eachWay(t, func(w *world) {
		w.write("old\n", ".env")
		w.asUser(commitAll + "; echo dropped > .env; git add .env; echo " + neverCommitted + " > .env; git add .env")
		w.guard.Chain[0].Mode = policy.Bypass
		w.run("git diff HEAD", "+"+neverCommitted)
		w.run("git show "+w.asUser("echo dropped | git hash-object --stdin"), "dropped")
	})
}

func TestGitShowsNoPasswordFromAConfigurationElsewhere(t *testing.T) {
	config := filepath.Join(t.TempDir(), "config")
	w := newWorld(t, "GIT_CONFIG_GLOBAL="+config)
	w.asUser("git init -q; git remote add origin https://git.invalid/app.git")
	w.run("git remote -v", "https://git.invalid/app.git")
	w.asUser("git config -f " + config + " url.https://ada:" + neverCommitted + "@git.invalid/.insteadOf https://git.invalid/")
	w.keeps("git remote -v")
	w.run("git remote", "origin")
}

func TestGitShowsNoSecretInAnyLayout(t *testing.T) {
	change := "echo " + neverCommitted + " > .env; echo new-code > code"
	for _, row := range []struct{ name, prepare, dir, line string }{
		{"subfolder", "cd sub; " + change + "; echo " + neverCommitted + " > ../code", "sub", "git diff HEAD"},
		{"linked worktree", "git worktree add -q ../linked; cd ../linked; " + change + "; git add -A", "../linked", "git diff --cached"},
		{"submodule", "git clone -q . ../origin; " + gitAsTester + "submodule -q add \"$PWD/../origin\" lib; " + gitAsTester +
			"commit -qm Add; git config diff.submodule diff; cd lib; " + change + "; git add -A", "", "git diff; git -C lib diff --cached"},
	} {
		t.Run(row.name, func(t *testing.T) {
			eachWay(t, func(w *world) {
				w.write("old\n", ".env", "code", "sub/.env", "sub/code")
				w.asUser(commitAll + "; " + row.prepare)
				w.work = filepath.Join(w.work, row.dir)
				w.guard = w.newGuard()
				result := w.run(row.line, "+new-code")
				w.lacks(result, neverCommitted)
				w.lacks(result, "deleted")
			})
		})
	}
}

func TestAHiddenFileLooksUnchangedToAnyGit(t *testing.T) {
	w := newSandbox(t)
	w.deny("Read(vault/**)")
	w.write("_authToken=committed-value\n", ".env", ".npmrc", "vault/a", "values", "node_modules/x/.env")
	w.write("git status --short; git ls-files -md; git describe --always --dirty; cat node_modules/x/.env\n"+
		"ln .env copy 2>/dev/null && cat copy; true", "build.sh")
	w.asUser("ln -s values .env.local; " + commitAll)
	if got, want := w.run("sh build.sh").Text, w.asUser("git describe --always")+"Exit code 0"; got != want {
		t.Errorf("got %q, want only %q", got, want)
	}

	// The user's next change to the index is seen at once.
	w.write("", "added")
	w.asUser("git add added")
	w.run("sh build.sh", "A  added", "-dirty")
}

func TestAWorktreeBorrowsNoStagedSecret(t *testing.T) {
	eachWay(t, func(w *world) {
		w.changeSecrets()
		id := w.asUser("git add -A; git rev-parse :.env")
		w.guard.Worktree = filepath.Join(w.root, "tree")
		w.asUser("git clone -q --shared . ../tree")
		w.run("git show HEAD:code", "old-code")
		w.keeps("git show " + id)
	})
}

func TestGitSeesWhatItsLineHasStaged(t *testing.T) {
	w := newWorld(t)
	w.changeSecrets()
	w.write(neverCommitted, "new.key")
	w.lacks(w.run("git add -A && git diff --cached", "+new-code"), neverCommitted)
	w.run("git status --short", "A  new.key") // so that nobody commits it unknowingly
}

func TestCommandsSeeSettingsWithoutCredentials(t *testing.T) {
	eachWay(t, func(w *world) {
		url := "https://ada:" + neverCommitted + "@git.invalid/app.git"
		w.write("registry=https://npm.invalid/\n_authToken="+neverCommitted+"\n", "web/.npmrc", "shared")
		w.asUser("ln -s shared .npmrc; git init -q; git remote add origin https://git.invalid/app.git; " + gitAsTester + "commit -qm Start --allow-empty")
		if action, _, _ := w.prepare(input{Command: "git remote -v"}); w.guard.Decide(action).Verdict != policy.Allow {
			w.Error("git remote -v is asked about, with nothing to hide")
		}
		w.write("[remote \"other\"]\n\turl = "+url+"\n", ".git/more", ".git/modules/gone/config")
		w.write("", ".git/modules/gone/HEAD")
		w.write("0000\t\t"+url+"\n", ".git/FETCH_HEAD")
		w.asUser("git config include.path more; GIT_REFLOG_ACTION='pull " + url + "' " + gitAsTester + "commit -qm Next --allow-empty")
		w.keeps("cat .npmrc", "rev < web/.npmrc", "git remote -v", "git config --list", "git log -g", "git reflog",
			"cat .git/FETCH_HEAD", "cat .git/logs/HEAD", "cat .git/modules/gone/config")
		if w.sandboxed {
			w.run("cat web/.npmrc; git remote -v", "registry=https://npm.invalid/\n_authToken=\n", "other\thttps://git.invalid/app.git")
			w.write("registry=${REGISTRY}\n", "web/.npmrc")
			w.run("echo more >> web/.npmrc; cat web/.npmrc", "registry=${REGISTRY}\nmore")
		}
	})
}

func BenchmarkSandboxWithATrackedSecret(b *testing.B) {
	w := newSandbox(b)
	for n := range 10_000 {
		w.write("", fmt.Sprintf("%d/%d", n%100, n))
	}
	w.write("", ".env")
	w.asUser(commitAll)
	w.run("true")
	for b.Loop() {
		w.run("true")
	}
}

func BenchmarkSandboxAfterTheIndexChanged(b *testing.B) {
	w := newSandbox(b)
	for n := range 10_000 {
		w.write("", fmt.Sprintf("%d/%d", n%100, n))
	}
	w.write("", ".env")
	w.asUser(commitAll)
	w.run("true")
	for b.Loop() {
		now := time.Now()
		w.check(os.Chtimes(filepath.Join(w.work, ".git", "index"), now, now))
		w.run("true")
	}
}
