//go:build unix

package worktree

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// everything prints a checkout's files, and all that its git shows or has objects of its own for.
const everything = `find . -name .git -prune -o -type f -exec cat {} +; git diff HEAD; git log -p; git ls-files -z | xargs -0 -I{} git show :{}
	mv "$(git rev-parse --git-dir)/objects/info"/alternates ..; git cat-file --batch-all-objects --batch; mv ../alternates "$(git rev-parse --git-dir)/objects/info"`

// hiding is a guard that hides the files with these names, and masks all that can be masked.
type hiding []string

func (h hiding) Hides(path string) bool { return slices.Contains(h, filepath.Base(path)) }
func (h hiding) Masks(string) bool      { return true }

// hide keeps the files with these names from the world's workers.
func (w *world) hide(names ...string) { w.Manager = w.Guarded(hiding(names)) }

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
}

func TestStricterRulesThanThoseOfTheSource(t *testing.T) {
	plans := map[string]Plan{"fork": {ID: "b", ForkOf: "a"}, "dependant": {ID: "b", After: []string{"a"}}}
	for name, test := range map[string]struct {
		source, refused string
		want            map[int]string
	}{
		"another file":      {"echo a > other", "", map[int]string{2: "SECRET"}},
		"another line":      {"change code 'line 19' a", "", map[int]string{2: "SECRET", 19: "a"}},
		"the next line":     {"change code 'line 3' a", "code", nil},
		"an untracked file": {"echo more >> key", "key", nil},
	} {
		for kind := range plans {
			t.Run(kind+"/"+name, func(t *testing.T) {
				plan := plans[kind]
				w := newWorld(t, "touch other")
				w.sh(w.work, "change code 'line 2' SECRET; echo SECRET > key")
				w.worker("a", test.source)
				w.hide("code", "key")
				plan.Workspace = w.work
				var checkout Checkout
				err := w.Register(t.Context(), plan)
				if err == nil {
					checkout, err = w.Ensure(t.Context(), "b")
				}
				if test.refused != "" {
					w.has(fmt.Sprint(err), "uncommitted lines of "+test.refused)
					return
				}
				w.check(err)
				w.has(w.sh(checkout.Dir, everything)+w.diff("b"), "!SECRET")
				w.merge("b")
				w.unmerged("a", false)
				w.equal(w.read(w.work, "code")+w.read(w.work, "key"), code(test.want)+"SECRET\n")
			})
		}
	}
}

func TestWhatWorktreeCopyNamesComesIfItMayBeRead(t *testing.T) {
	w := newWorld(t, "printf '.env\\n.npmrc\\n' > .gitignore; mkdir web")
	w.sh(w.work, "echo KEY=SECRET > .env; echo //r.example/:_authToken=TOKEN > .npmrc; touch web/page; mkdir web/.env; touch web/.env/python")
	copies := []string{".env", ".npmrc"}
	w.has(w.sh(w.start(Plan{ID: "allowed", Copy: copies}).Dir, "cat .env .npmrc"), "SECRET", "TOKEN")
	w.list(w.Withheld("allowed"), "")
	w.hide(".env")
	w.has(w.sh(w.start(Plan{ID: "guarded", Copy: copies}).Dir, "ls web/.env;"+everything), "python", "!SECRET", "!TOKEN")
	w.list(w.Withheld("guarded"), ".env")
}

func TestAWorkersChangeToARedactedFile(t *testing.T) {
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
	w.check(w.Patch(t.Context(), "a", func(stream io.Reader) error {
		patch, err := io.ReadAll(stream)
		if !strings.Contains(string(patch), "SECRET") {
			t.Errorf("a patch must apply to the real file:\n%s", patch)
		}
		return err
	}))
}

func TestTheDiffOfARenamedSettingsFileShowsNoCredential(t *testing.T) {
	w := newWorld(t, `printf '//r.example/:_authToken=SECRET\n' > .npmrc`)
	w.worker("a", "mv .npmrc notes; echo fund=false >> notes")
	w.has(w.diff("a"), "rename to notes", "+fund=false", "!SECRET")
}

func TestARepositoryOfTheHomeDirectoryIsNoProjects(t *testing.T) {
	w := emptyWorld(t)
	w.sh(w.home, "git init -q; mkdir project; touch .profile project/code; "+commit)
	project := filepath.Join(w.home, "project")
	_, err := w.Base(t.Context(), project, "")
	w.has(fmt.Sprint(err), "holds the whole home directory: run git init in "+project)
	onWindows := New(proc.NewHost([]string{"PATH=" + os.Getenv("PATH"), "USERPROFILE=" + w.home}, nil), t.TempDir())
	_, err = onWindows.Base(t.Context(), project, "")
	w.has(fmt.Sprint(err), "holds the whole home directory")
	w.sh(project, "git init -q")
	w.base(project, "")
}
