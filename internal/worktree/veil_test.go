//go:build unix

package worktree

import (
	"path/filepath"
	"strings"
	"testing"
)

// everything prints a checkout's files, and all that its git shows or has objects of its own for.
const everything = `find . -name .git -prune -o -type f -exec cat {} +; git diff HEAD; git log -p; git ls-files -z | xargs -0 -I{} git show :{}
	mv .git/objects/info/alternates ..; git cat-file --batch-all-objects --batch; mv ../alternates .git/objects/info`

// hide keeps the files with these names from the world's workers.
func (w *world) hide(names ...string) {
	hidden := setOf(names)
	w.Manager = w.Hiding(func(path string) bool { return hidden[filepath.Base(path)] })
}

func TestUncommittedSecretsStayOutOfAWorktree(t *testing.T) {
	w := newWorld(t, "echo KEY=sample > .env; echo deps > .gitignore; git init -q ../lib; (cd ../lib; echo public > key; "+commit+")",
		"git -c protocol.file.allow=always submodule -q add ../lib lib")
	w.hide(".env", "key")
	w.sh(w.work, `echo KEY=SECRET > .env; echo SECRET > key; echo SECRET >> lib/key; mkdir deps; cp key deps; echo dirty >> code
		printf 'registry=https://r.example\n//r.example/:_authToken=SECRET\n' > .npmrc; cp .npmrc deps`)
	before := w.files(w.work, ".git", "code")
	dir := w.start(Plan{ID: "a", Copy: []string{"deps"}}).Dir
	w.has(w.sh(dir, everything), "KEY=sample", "public", "dirty", "registry=", "!SECRET")
	w.equal(w.sh(dir, "git status --short .env"), "")

	w.sh(dir, "change code 'line 2' worker")
	w.sh(w.work, "change code 'line 2' user")
	w.conflict("code", "a")
	w.has(w.sh(dir, everything)+w.diff("a"), "<<<<<<<", "!SECRET")
	w.sh(dir, resolveTo("both"))
	w.list(w.merge("a"), "code")
	w.sameFiles(w.files(w.work, ".git", "code"), before)
}

func TestAChildsRulesHideWhatItsParentSees(t *testing.T) {
	w := newWorld(t, "echo draft > plan")
	w.sh(w.work, "echo SECRET > plan")
	w.worker("parent", "grep -q SECRET plan")
	w.hide("plan")
	w.has(w.sh(w.child("child", "parent", "true"), everything), "draft", "!SECRET")
	w.has(w.sh(w.start(Plan{ID: "fork", ForkOf: "parent"}).Dir, "git log -p; git show :plan"), "draft", "!SECRET")
}

func TestAWorkersChangeToAVeiledFile(t *testing.T) {
	const token = "//r.example/:_authToken=SECRET\n"
	for name, test := range map[string]struct{ file, user, worker, want string }{
		"no change of the user's": {".env", "true", "echo C=3 >> .env", "A=1\nB=2\nC=3\n"},
		"the next line":           {".env", "change .env A=1 A=SECRET", "change .env B=2 B=3", "A=SECRET\nB=3\n"},
		"both add a line":         {".env", "printf K=SECRET >> .env", "echo C=3 >> .env", "A=1\nB=2\nK=SECRET\nC=3\n"},
		"a new file":              {"key", "true", "echo made > key", "made\n"},
		"credentials":             {".npmrc", "echo " + token[:len(token)-1] + " > .npmrc", "echo fund=false >> .npmrc", token + "fund=false\n"},
		"the same line":           {".env", "change .env A=1 A=SECRET", "change .env A=1 A=5", ""},
		"a deletion":              {".env", "echo K=SECRET >> .env", "rm .env", ""},
		"a rename":                {".env", "echo K=SECRET >> .env", "mv .env public", ""},
		"a file of the user's":    {"key", "echo SECRET > key", "echo made > key", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, `printf 'A=1\nB=2\n' > .env`)
			w.hide(".env", "key")
			w.sh(w.work, test.user)
			dir := w.worker("a", test.worker)
			shown := w.diff("a")
			if test.want == "" {
				refusal := w.refused("a").Error()
				w.has(refusal, test.file, "by hand")
				shown += refusal
			} else {
				w.merge("a")
				w.equal(w.read(w.work, test.file), test.want)
			}
			w.has(shown+w.sh(dir, "cat .env .npmrc key * 2>&1 || true"), "!SECRET")
		})
	}
}

func TestADiffShowsNoCredential(t *testing.T) {
	w := newWorld(t, `printf '//r.example/:_authToken=SECRET\n' > .npmrc`)
	w.worker("a", "echo fund=false >> .npmrc; echo password=plain >> code")
	w.has(w.diff("a"), "+fund=false", "+password=plain", "!SECRET")
	patch, err := w.Patch(t.Context(), "a")
	if err != nil || !strings.Contains(patch, "SECRET") {
		t.Fatalf("a patch must apply to the real file: %v\n%s", err, patch)
	}
}
