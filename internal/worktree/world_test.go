//go:build unix

package worktree

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/patch"
)

// world is a user with a home, a repository and a manager.
type world struct {
	testing.TB
	*Manager
	home, top, work string
	env             []string
}

func emptyWorld(t testing.TB) *world {
	t.Helper()
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{TB: t, home: filepath.Join(dir, "home"), top: filepath.Join(dir, "project"), work: filepath.Join(dir, "project")}
	w.check(errors.Join(err, os.Mkdir(w.home, 0o755), os.Mkdir(w.top, 0o755)))
	w.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + dir}
	w.Manager = New(proc.NewHost(w.env, nil), filepath.Join(dir, "user data"))
	return w
}

const commit = "git add -A && git -c user.name=u -c user.email=u@example.com commit -qm commit"

// newWorld has one commit, with a file "code" of twenty lines and whatever setup makes.
func newWorld(t testing.TB, setup ...string) *world {
	t.Helper()
	w := emptyWorld(t)
	w.sh(w.top, strings.Join(slices.Concat([]string{"git init -qb main", "seq -f 'line %g' 20 > code"}, setup, []string{commit}), "\n"))
	return w
}

func (w *world) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// sh runs a script, in which `change FILE OLD NEW` replaces a line.
func (w *world) sh(dir, script string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", `change() { sed "s/^$2\$/$3/" "$1" > "$1.new"; cat "$1.new" > "$1"; rm "$1.new"; }`+"\n"+script)
	cmd.Dir = dir
	cmd.Env = w.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

func (w *world) base(dir, ref string) string {
	w.Helper()
	base, err := w.Base(w.Context(), dir, ref)
	w.check(err)
	return base
}

func (w *world) start(plan Plan) Checkout {
	w.Helper()
	plan.Workspace = w.work
	w.check(w.Register(w.Context(), plan))
	return w.ensure(plan.ID)
}

func (w *world) ensure(id string) Checkout {
	w.Helper()
	checkout, err := w.Ensure(w.Context(), id)
	w.check(err)
	return checkout
}

// worker starts an agent, runs its script and returns its directory.
func (w *world) worker(id, script string, after ...string) string {
	w.Helper()
	dir := w.start(Plan{ID: id, After: after}).Dir
	w.sh(dir, script)
	return dir
}

func (w *world) tryMerge(ids ...string) ([]string, error) {
	return w.Merge(w.Context(), w.work, ids, func(string, string) error { return nil })
}

func (w *world) merge(ids ...string) []string {
	w.Helper()
	files, err := w.tryMerge(ids...)
	w.check(err)
	return files
}

// refused expects a merge to fail and to leave the workspace alone.
func (w *world) refused(ids ...string) error {
	w.Helper()
	before := w.files(w.top)
	_, err := w.tryMerge(ids...)
	if err == nil {
		w.Fatalf("%v merged", ids)
	}
	w.sameFiles(w.files(w.top), before)
	return err
}

// conflict expects the last of ids to conflict in files.
func (w *world) conflict(files string, ids ...string) {
	w.Helper()
	err := w.refused(ids...)
	conflict, ok := errors.AsType[*ConflictError](err)
	if !ok || conflict.ID != ids[len(ids)-1] {
		w.Fatalf("got %v, want a conflict", err)
	}
	w.list(conflict.Files, files)
}

func (w *world) diff(id string) string { return w.diffOf(DiffRequest{ID: id}) }

func (w *world) diffOf(request DiffRequest) (diff string) {
	w.Helper()
	request.Secrets = &secret.Set{}
	w.check(w.ReadDiff(w.Context(), request, func(p *patch.Patch, _ string) (err error) {
		diff, err = p.Text(0, p.Size())
		return err
	}))
	return diff
}

func (w *world) changed(id string) []string {
	w.Helper()
	files, err := w.Changed(w.Context(), id)
	w.check(err)
	return files
}

func (w *world) unmerged(id string, want bool) {
	w.Helper()
	if got, err := w.Unmerged(w.Context(), id); got != want || err != nil {
		w.Fatalf("%s: unmerged is %t, %v", id, got, err)
	}
}

func (w *world) removeIfMerged(id string) {
	w.Helper()
	w.check(w.RemoveIfMerged(w.Context(), id, func() bool { return true }))
}

func (w *world) read(dir, name string) string {
	w.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	w.check(err)
	return string(data)
}

// files describes all that is in dir, but for the names in skip.
func (w *world) files(dir string, skip ...string) map[string]string {
	w.Helper()
	files := map[string]string{}
	w.check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir)
		if err != nil || slices.ContainsFunc(skip, func(part string) bool { return strings.Contains(name+"/", "/"+part+"/") }) {
			return err
		}
		info, err := entry.Info()
		if target, notLink := os.Readlink(path); notLink == nil {
			files[name] = "-> " + target
		} else if err == nil && entry.IsDir() {
			files[name] = "folder"
		} else if err == nil {
			files[name] = fmt.Sprint(info.Mode()&0o100, " ", w.read(path, ""))
		}
		return err
	}))
	return files
}

func (w *world) sameFiles(got, want map[string]string) {
	w.Helper()
	all := maps.Clone(got)
	maps.Copy(all, want)
	for name := range all {
		if got[name] != want[name] {
			w.Errorf("%s: got %.200q, want %.200q", name, got[name], want[name])
		}
	}
}

func (w *world) equal(got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("got %q, want %q", got, want)
	}
}

func (w *world) list(got []string, want string) {
	w.Helper()
	w.equal(strings.Join(got, ","), want)
}

// has expects each of parts in text, or with a leading ! not in it.
func (w *world) has(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if bare, lacks := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == lacks {
			w.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// code returns the file "code" with lines replaced, by number.
func code(replaced map[int]string) string {
	var b strings.Builder
	for n := 1; n <= 20; n++ {
		if line, ok := replaced[n]; ok {
			fmt.Fprintln(&b, line)
		} else {
			fmt.Fprintln(&b, "line", n)
		}
	}
	return b.String()
}

// resolveTo is a script that replaces the one conflict in "code" by a line.
func resolveTo(line string) string {
	return `awk '/^<<<<<<</ {print "` + line + `"; skip=1} !skip {print} /^>>>>>>>/ {skip=0}' code > code.new; mv code.new code`
}
