//go:build unix

package githooks

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// world is a home folder with a repository named work in it. Its git notes each call in the file calls.
type world struct {
	*testing.T
	home   string
	finder Finder
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{T: t, home: fsx.RealPath(t.TempDir())}
	w.sh(`mkdir bin; printf '#!/bin/sh\necho >> ~/calls\nexec %s "$@"' "$(command -v git)" > bin/git; chmod +x bin/git; git init -q work`)
	return w
}

func (w *world) sh(line string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "sh", "-ec", line)
	cmd.Dir = w.home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home}
	output, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", line, err, output)
	}
	return string(output)
}

// finds reports whether the paths for the folder dir hold name. Both start at the home folder.
func (w *world) finds(dir, name string) bool {
	host := proc.NewHost([]string{"PATH=" + w.home + "/bin:" + os.Getenv("PATH"), "HOME=" + w.home}, nil)
	return slices.Contains(w.finder.Paths(w.Context(), Git{Host: host}, filepath.Join(w.home, dir)), filepath.Join(w.home, name))
}

func TestWhatTheConfigurationNames(t *testing.T) {
	for name, c := range map[string]struct{ change, dir, want, wantNot string }{
		"relative":    {change: "git config core.hooksPath tools/hooks/", want: "work/tools/hooks"},
		"absolute":    {change: "git config core.hooksPath $PWD/hooks", want: "work/hooks"},
		"in the home": {change: "git config core.hooksPath '~/hooks'", want: "hooks"},
		"global":      {change: "git config --global core.hooksPath hooks", want: "work/hooks"},
		"XDG":         {change: "mkdir -p ~/.config/git; git config -f ~/.config/git/config core.hooksPath hooks", want: "work/hooks"},
		"included": {change: "git config include.path ../common; git config -f common core.hooksPath hooks; git config -f common include.path more",
			want: "work/hooks work/common work/more"},
		"included on another branch": {change: "git config includeIf.onbranch:other.path ../common", want: "work/common"},
		"from a subfolder":           {change: "git config core.hooksPath a/hooks", dir: "work/a", want: "work/a/hooks", wantNot: "work/a/a/hooks"},
		"the top folder":             {change: "git config core.hooksPath .", want: "work/pre-commit", wantNot: "work"},
		"a hook that is a link":      {change: "mkdir -p .git/hooks; ln -s ../../lint .git/hooks/pre-push", want: "work/.git/hooks/pre-push"},
		"a filter's script": {change: "touch clean.py; git config filter.a.b.clean 'python3 clean.py %f'; git config core.fsmonitor ./watch",
			want: "work/clean.py work/watch", wantNot: "work/python3"},
		"a linked worktree": {change: "git -c user.name=a -c user.email=a@example.com commit -qm a --allow-empty; " +
			"git worktree add -q ../linked; git config core.hooksPath hooks", dir: "linked", want: "linked/hooks work/.git"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			if c.dir == "" {
				c.dir = "work"
			}
			if w.finds(c.dir, strings.Fields(c.want)[0]) {
				t.Fatal("it is found before it is set")
			}
			w.sh("cd work; " + c.change)
			for want := range strings.FieldsSeq(c.want) {
				if !w.finds(c.dir, want) {
					t.Errorf("%s is not found", want)
				}
			}
			if c.wantNot != "" && w.finds(c.dir, c.wantNot) {
				t.Errorf("%s is found", c.wantNot)
			}
		})
	}
}

func TestGitIsAskedOnlyAfterAChange(t *testing.T) {
	w := newWorld(t)
	w.sh("cd work; git config core.hooksPath hooks; touch -t 202001010000 .git/config .git/HEAD")
	for range 3 {
		w.finds("work", "work/hooks")
	}
	if calls := w.sh("cat calls"); calls != "\n" {
		t.Errorf("git ran %d times", len(calls))
	}
	if w.sh("echo '[broken' >> work/.git/config"); !w.finds("work", "work/hooks") {
		t.Error("a mistake in the configuration lifted the protection")
	}
}

func TestTheUsersFilesAreFoundWithoutHOME(t *testing.T) {
	profile := t.TempDir()
	git := Git{Host: proc.NewHost([]string{"USERPROFILE=" + profile}, nil)}
	if files := git.userFiles(); !slices.Contains(files, filepath.Join(profile, ".gitconfig")) {
		t.Errorf("got %v", files)
	}
	if got := git.expand("/work", "~/hooks"); got != filepath.Join(profile, "hooks") {
		t.Errorf("got %s", got)
	}
}
