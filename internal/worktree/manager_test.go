//go:build unix

package worktree

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

func TestStartsFromTheWorkspaceAsItIs(t *testing.T) {
	w := newWorld(t, "echo gone > deleted", "echo '*.log' > .gitignore", "echo kept > tracked.log", "git add -f tracked.log")
	w.sh(w.work, `echo staged >> code; git add code; echo unstaged >> code; rm deleted; echo new > untracked; echo noise > x.log
		echo local > .git/info/exclude; touch local; mkdir -p ~/.config/git; echo global > ~/.config/git/ignore; touch global`)
	before := w.files(w.work)
	base := w.base(w.work, "")
	w.sh(w.work, "touch later")
	dir := w.start(Plan{ID: "a", Base: base}).Dir
	w.sh(w.work, "rm later")
	w.sameFiles(w.files(dir, ".git"), w.files(w.work, ".git", "x.log", "local", "global"))
	w.unmerged("a", false)

	w.sh(dir, "change code 'line 2' second; echo fresh > 'new ü.txt'; touch y.log local global")
	w.list(w.changed("a"), "code,new ü.txt")
	w.has(w.diff("a"), "+second", "+fresh", "b/new ü.txt", "!+unstaged", "!untracked")
	w.sameFiles(w.files(w.work), before)

	w.sh(dir, "change code second 'line 2'")
	w.list(w.changed("a"), "new ü.txt")
}

func TestNoSettingOfTheUsersRunsOrMatters(t *testing.T) {
	w := newWorld(t, `printf '*.big filter=big diff=big merge=big\n* text=auto\n' > .gitattributes`, "echo pointer > a.big", "git config core.autocrlf true")
	w.sh(w.work, `rm code; git checkout -q code; echo 'real content' > a.big
		printf '#!/bin/sh\ntouch ~/ran\n' > ~/spy; chmod +x ~/spy; mkdir ~/hooks
		for hook in post-checkout post-index-change reference-transaction post-merge pre-commit; do cp ~/spy ~/hooks/$hook; cp ~/spy .git/hooks/$hook; done
		for scope in --local --global; do
			for key in core.fsmonitor diff.external gpg.program core.pager filter.big.clean filter.big.smudge diff.big.textconv merge.big.driver; do git config $scope $key ~/spy; done
			for key in commit.gpgSign filter.big.required core.splitIndex core.untrackedCache diff.noprefix user.useConfigOnly; do git config $scope $key true; done
		done
		git config --global core.hooksPath ~/hooks; git config --global merge.conflictStyle diff3; git config --global init.templateDir ~`)
	before := w.files(filepath.Join(w.work, ".git"))

	dir := w.worker("a", `printf 'last\r\n' >> code; echo more >> a.big; echo '* filter=big diff=big merge=big' > .gitattributes
		rm -rf .git; echo "gitdir: `+w.work+`/.git" > .git`)
	w.has(w.read(dir, "code"), "line 1\r\n")
	w.has(w.diff("a"), "+++ b/code", " real content\n+more")
	w.sh(w.start(Plan{ID: "b", Base: w.base(w.work, "main")}).Dir, `{ printf 'first\r\n'; cat code; } > x; mv x code`)
	w.list(w.merge("a", "b"), ".gitattributes,a.big,code")

	w.equal(w.read(w.work, "code"), strings.ReplaceAll("first\n"+code(nil)+"last\n", "\n", "\r\n"))
	w.equal(w.read(w.work, "a.big"), "real content\nmore\n")
	w.sameFiles(w.files(filepath.Join(w.work, ".git")), before)
	if fsx.Exists(filepath.Join(w.home, "ran")) {
		t.Error("a program of the user's ran")
	}
}

// layouts make a repository in which the workspace, whose path they print, has a file "code".
var layouts = map[string]string{
	"plain":           "git init -q; " + commit + "; pwd",
	"no commit":       "git init -q; git add code; pwd",
	"sha256":          "git init -q --object-format=sha256; " + commit + "; pwd",
	"subfolder":       "git init -q; mkdir -p a/b; mv code a/b; touch around; " + commit + "; cd a/b; pwd",
	"linked worktree": "git init -q; " + commit + "; git worktree add -q ../linked; cd ../linked; pwd",
	"sparse":          "git init -q; mkdir far; touch far/away; " + commit + "; git sparse-checkout set --sparse-index near; pwd",
	"shallow":         "git init -q; " + commit + "; touch more; " + commit + `; git clone -q --depth 1 "file://$PWD" ../clone; cd ../clone; pwd`,
	"shallow linked worktree": "git init -q; " + commit + "; touch more; " + commit +
		`; git clone -q --depth 1 "file://$PWD" ../clone; git -C ../clone worktree add -q ../linked; cd ../linked; pwd`,
	"sparse partial clone": "git init -q; mkdir far; echo unfetched > far/away; " + commit + "; git config uploadpack.allowFilter true" +
		`; git clone -q --sparse --filter=blob:none "file://$PWD" ../clone; cd ../clone; pwd`,
	"amid a merge": "git init -qb main; " + commit + "; git checkout -qb other; echo a > x; " + commit + "; git checkout -q main; echo b > x; " + commit +
		"; git -c user.name=u -c user.email=u@example.com merge other > /dev/null || pwd",
}

func TestEveryLayout(t *testing.T) {
	for name, script := range layouts {
		t.Run(name, func(t *testing.T) {
			w := emptyWorld(t)
			w.work = strings.TrimSpace(w.sh(w.top, "seq -f 'line %g' 20 > code; "+script))
			w.worker("a", "change code 'line 2' top; echo new > added")
			dir := w.worker("b", "change code 'line 19' bottom", "a")
			t.Run("git in the sandbox", func(t *testing.T) {
				if err := w.host.SandboxError(); err != nil {
					t.Skip(err)
				}
				var output strings.Builder
				box := &proc.Sandbox{
					Writable: []string{dir}, Protected: []string{filepath.Join(dir, ".git")}, Readable: []string{w.work, w.checkoutOf("b") + ".support"},
					Confined: true, Scratch: t.TempDir(),
				}
				argv := w.host.Shell("git status --short && git diff")
				if code, err := w.host.Run(t.Context(), proc.Command{Argv: argv, Dir: dir, Sandbox: box, Stdout: &output, Stderr: &output}); code != 0 || err != nil {
					t.Fatal(code, err, output.String())
				}
				(&world{TB: t}).has(output.String(), "AM added\n M code\n", "+top", "+bottom", "+new", "!around", "!away", "!fatal")
			})
			w.has(w.sh(dir, "git log --oneline"), "ommit")
			w.has(w.diff("b"), "--- a/code")
			w.list(w.changed("b"), "code")
			w.list(w.merge("b"), "added,code")
			w.equal(w.read(w.work, "code"), code(map[int]string{2: "top", 19: "bottom"}))
		})
	}
}

func TestASubfolderBringsOnlyTrackedFilesFromAroundIt(t *testing.T) {
	w := newWorld(t, "mkdir app; touch app/main")
	w.sh(w.top, "touch private app/new")
	w.work = filepath.Join(w.top, "app")
	dir := w.worker("a", "test -f new; test -f ../code; test ! -e ../private; echo outside > ../code; echo inside > main")
	w.equal(filepath.Base(dir), "app")
	w.list(w.merge("a"), "main")
	w.equal(w.read(w.top, "code"), code(nil))
}

func TestSubmodulesAndInnerRepositoriesAreFiles(t *testing.T) {
	w := newWorld(t, "git init -q ../lib; (cd ../lib; echo old > file; "+commit+")", "git -c protocol.file.allow=always submodule -q add ../lib lib", "echo '*.o' > .gitignore")
	w.sh(w.work, "echo dirty >> lib/file")
	dir := w.worker("a", "echo new >> lib/file; git init -q made; git init -q made/deeper; touch made/x made/x.o made/deeper/y")
	w.has(w.sh(dir, "git diff"), "+new")
	w.list(w.merge("a"), "lib/file,made/deeper/y,made/x")
	w.equal(w.read(w.work, "lib/file"), "old\ndirty\nnew\n")
	w.equal(w.read(w.start(Plan{ID: "b", Base: w.base(w.work, "main")}).Dir, "lib/file"), "old\n")
	w.unmerged("b", false)
}

func TestASubmoduleThatIsNoRepositoryIsPassedOver(t *testing.T) {
	w := newWorld(t)
	w.sh(w.work, `for name in hollow loop; do git update-index --add --cacheinfo "160000,$(git rev-parse HEAD),$name"; done
		mkdir -p hollow/.git; ln -s . loop`)
	w.list(disk.List(w.worker("a", "true")), ".git,code")
}

func TestRef(t *testing.T) {
	w := newWorld(t, "echo '*.bat eol=crlf' > .gitattributes", "echo run > x.bat")
	w.sh(w.work, "git checkout -qb proposal; change code 'line 2' proposed; "+commit+"; git checkout -q main; touch untracked")
	dir := w.start(Plan{ID: "a", Base: w.base(w.work, "proposal")}).Dir
	w.equal(w.read(dir, "x.bat"), "run\r\n")
	w.has(w.sh(dir, "ls; git diff main...HEAD -- code"), "+proposed", "!untracked")
	w.removeIfMerged("a")
	w.has(w.read(w.ensure("a").Dir, "code"), "proposed")
	w.sh(dir, "change code 'line 19' own")
	w.merge("a")
	w.equal(w.read(w.work, "code"), code(map[int]string{19: "own"}))
}

func TestBaseSaysWhatIsWrong(t *testing.T) {
	w := newWorld(t, "echo ignored > .gitignore; mkdir ignored")
	for _, ref := range []string{"nowhere", "--nowhere", "^main", "main:code", "main..main"} {
		_, err := w.Base(t.Context(), w.work, ref)
		w.has(fmt.Sprint(err), ref, "names no commit")
	}
	_, err := w.Base(t.Context(), w.home, "")
	w.has(fmt.Sprint(err), "not in a git repository", "git init")
	_, err = w.Base(t.Context(), filepath.Join(w.work, "ignored"), "")
	w.has(fmt.Sprint(err), "ignores", "git init")
	_, err = New(proc.NewHost([]string{"PATH=" + w.home}, nil), w.root).Base(t.Context(), w.work, "")
	w.has(fmt.Sprint(err), "install git")
	w.has(fmt.Sprint(w.Register(t.Context(), Plan{ID: "../x", Workspace: w.work})), "cannot name a worktree")
}

func TestWorkSurvivesTheUsersGarbageCollection(t *testing.T) {
	w := newWorld(t)
	w.sh(w.work, "git checkout -qb doomed; echo only-here > file; "+commit)
	w.check(w.Register(t.Context(), Plan{ID: "a", Workspace: w.work, Base: w.base(w.work, "doomed")}))
	w.worker("b", "change code 'line 2' top")
	w.sh(w.work, "git checkout -q main; git branch -qD doomed; git reflog expire --expire=now --all; git gc -q --prune=now")
	w.equal(w.sh(w.ensure("a").Dir, "cat file; git status --short > /dev/null"), "only-here\n")
	w.list(w.merge("b"), "code")
}

func TestHiddenFilesStayOutOfTheWorkersHistory(t *testing.T) {
	w := newWorld(t)
	w.hide(".env", "name")
	w.sh(w.work, "echo SECRET > .env; echo dirty >> code")
	w.check(disk.WriteFile(filepath.Join(w.work, "odd \"\\\n/name"), []byte("SECRET too")))
	dir := w.worker("a", "true > .env") // as a sandbox shows it
	w.has(w.sh(dir, "git status --short; git diff; git cat-file --batch-all-objects --batch"), "?? .env", "! M code", "!SECRET")
}

func TestCopiedFolders(t *testing.T) {
	w := newWorld(t, `printf 'node_modules\ntarget\nshared\n' > .gitignore; mkdir web; touch web/index`)
	w.sh(w.work, `mkdir -p node_modules/.bin node_modules/p web/node_modules target/debug target/other
		echo original > node_modules/p/run; chmod +x node_modules/p/run; touch web/node_modules/q target/debug/r
		ln -s ../p/run node_modules/.bin/run; ln -s "$PWD/web" node_modules/web; ln -s ../home shared`)
	before := w.files(w.work)
	dir := w.start(Plan{ID: "a", Copy: []string{"node_modules", "target/debug/", "shared", "missing", "../home", ".git"}}).Dir
	w.equal(w.sh(dir, `test -x node_modules/.bin/run; test -f web/node_modules/q; test -f target/debug/r; test ! -e target/other
		echo changed > node_modules/.bin/run; readlink node_modules/web shared; git status --short`), dir+"/web\n"+w.home+"\n")
	w.sh(dir, "echo '!node_modules' > .gitignore")
	w.list(w.changed("a"), ".gitignore")
	w.sameFiles(w.files(w.work), before)
}

func TestAnEditableInstallRunsTheWorktreesCode(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip(err)
	}
	w := newWorld(t, `echo .venv > .gitignore; mkdir lib; echo 'name = "original"' > lib/app.py`)
	w.sh(w.work, `python3 -m venv --without-pip .venv; for site in .venv/lib/*/site-packages; do echo "$PWD/lib" > $site/__editable__.app.pth; done
		printf '#!%s/.venv/bin/python\nimport app\nprint(app.name)\n' "$PWD" > .venv/bin/tool; chmod +x .venv/bin/tool`)
	dir := w.start(Plan{ID: "a", Copy: []string{".venv"}}).Dir
	w.equal(w.sh(dir, `echo 'name = "worktree"' > lib/app.py; .venv/bin/tool; .venv/bin/python -c 'import app; print(app.name)'`), "worktree\nworktree\n")
	w.equal(w.sh(w.work, ".venv/bin/tool"), "original\n")
}

func TestRemoveIfMergedAndEnsureAgain(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("a", "change code 'line 2' top; mkdir locked; touch locked/x; chmod 555 locked")
	w.worker("reviewer", "true", "a")
	w.removeIfMerged("a")
	w.removeIfMerged("reviewer")
	w.list(w.Dependents("a"), "reviewer")
	w.merge("a")
	w.check(w.RemoveIfMerged(t.Context(), "a", func() bool { return false }))
	w.has(w.read(dir, "code"), "top")
	w.removeIfMerged("a")
	w.removeIfMerged("reviewer")
	w.list(disk.List(w.checkoutOf("")), "")
	w.list(w.changed("a"), "code,locked/x")
	w.equal(w.diff("a"), "")

	w.sh(w.work, "change code 'line 3' user")
	w.equal(w.ensure("a").Dir, dir)
	w.sh(dir, "change code top again")
	w.merge("a")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "again", 3: "user"}))
}

func TestALostCheckoutIsNoDeletion(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("a", "echo new > file")
	w.unmerged("a", true)
	w.check(os.RemoveAll(dir))
	w.check(os.Symlink(w.home, dir))
	w.has(w.diff("a"), "+new", "!deleted")
	w.equal(w.read(w.ensure("a").Dir, "file"), "new\n")
	w.list(disk.List(w.home), "")
}

func TestFork(t *testing.T) {
	w := newWorld(t)
	parent := w.worker("parent", "change code 'line 2' shared")
	w.check(w.Register(t.Context(), Plan{ID: "fork", Workspace: w.work, ForkOf: "parent"}))
	w.sh(parent, "change code 'line 19' later")
	dir := w.ensure("fork").Dir
	w.equal(w.read(dir, "code"), code(map[int]string{2: "shared"}))
	w.list(w.changed("fork"), "")
	w.sh(dir, "change code shared forked")
	w.merge("fork")
	w.has(w.diff("parent"), "+later", "!shared")
	w.merge("parent")
	w.equal(w.read(w.work, "code"), code(map[int]string{2: "forked", 19: "later"}))
}

func TestAWorktreeMadeFromAnother(t *testing.T) {
	w := newWorld(t)
	parent := w.worker("parent", "change code 'line 2' top; rm -rf .git")
	dir := w.start(Plan{ID: "child", Base: w.base(parent, "")}).Dir
	w.sh(dir, "grep -q top code; touch own")
	w.list(w.merge("child"), "own")
	w.equal(w.read(w.start(Plan{ID: "other", Base: w.base(parent, "main")}).Dir, "code"), code(nil))
}

func TestRemove(t *testing.T) {
	w := newWorld(t)
	dir := w.worker("a", "echo kept > file")
	w.worker("b", "true", "a")
	w.worker("dropped", "echo dropped > file")
	w.unmerged("dropped", true)
	age := func() {
		w.check(filepath.Walk(filepath.Join(w.root, "stores"), func(path string, _ os.FileInfo, _ error) error {
			return os.Chtimes(path, time.Time{}, time.Now().Add(-2*pruneAge))
		}))
	}
	blobs := func() string { return w.sh(w.root, "git --git-dir stores/* cat-file --batch-all-objects --batch") }
	dropped, err := w.load("dropped")
	w.check(err)
	w.check(disk.WriteFile(dropped.store.path("packed-refs"), []byte(dropped.tip()+" refs/kept/dropped/1\n"))) // as earlier releases pruned
	w.check(w.Remove(t.Context(), "dropped"))
	w.has(blobs(), "dropped")
	age()
	for _, id := range []string{"a", "a", "never", "../stores"} {
		w.check(w.Remove(t.Context(), id))
		w.unmerged(id, false)
	}
	w.has(blobs(), "!dropped")
	if fsx.Exists(dir) {
		t.Error("the checkout is still there")
	}
	w.merge("b")
	w.equal(w.read(w.work, "file"), "kept\n")
	age()
	w.check(w.Remove(t.Context(), "b"))
	for _, folder := range []string{"stores", "agents", "checkouts", "merges"} {
		w.list(disk.List(filepath.Join(w.root, folder)), "")
	}
}

func TestManyManagersAtOnce(t *testing.T) {
	w := newWorld(t)
	var group sync.WaitGroup
	want := map[int]string{}
	for n := 2; n <= 20; n += 6 {
		id := fmt.Sprint("w", n)
		want[n] = id
		other := *w
		other.Manager = New(w.host, w.root)
		group.Go(func() {
			other.worker(id, fmt.Sprintf("change code 'line %d' %s", n, id))
			other.merge(id)
			group.Go(func() { w.removeIfMerged(id) })
			other.ensure(id)
		})
	}
	group.Wait()
	w.equal(w.read(w.work, "code"), code(want))
}

func TestLFS(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip(err)
	}
	w := newWorld(t, "git lfs install > /dev/null; git lfs track '*.big' > /dev/null; echo content > a.big")
	before := w.files(filepath.Join(w.work, ".git"))
	w.has(w.sh(w.worker("a", "echo more >> a.big"), "git diff"), " content\n+more")
	w.merge("a")
	w.equal(w.read(w.work, "a.big"), "content\nmore\n")
	w.sameFiles(w.files(filepath.Join(w.work, ".git")), before)
}
