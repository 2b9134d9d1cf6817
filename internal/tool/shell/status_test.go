//go:build unix

package shell

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// statusWorld returns a world whose workspace is a repository on the branch trunk, after a script has run there.
func statusWorld(t *testing.T, script string) *world {
	w := newWorld(t)
	command := exec.CommandContext(t.Context(), "sh", "-ec", `git init -qb trunk
		commit() { git add -A && git -c user.name=n -c user.email=n@example.com commit -qm m; }
		`+script)
	command.Dir = w.work
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "GIT_CONFIG_NOSYSTEM=1"}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return w
}

func TestGitStatusShowsWhatTheWorkerMayRead(t *testing.T) {
	const files = "mkdir sub vault; touch a sub/b vault/c .env; commit; for f in a sub/b vault/c .env; do echo x >$f; done; "
	for _, test := range []struct{ name, script, dir, want string }{
		{name: "no commit", want: "{trunk [] false}"},
		{name: "a detached HEAD", script: "touch a; commit; git checkout -q --detach", want: "{ [] false}"},
		{name: "hidden files", script: files + "mkdir new; touch new/d", want: "{trunk [{ M a} { M sub/b} {?? new/}] false}"},
		{name: "a subfolder", script: files, dir: "sub", want: "{trunk [{ M b}] false}"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := statusWorld(t, test.script)
			deny, err := policy.ParseRules([]string{"Read(vault/**)"})
			w.check(err)
			dir := filepath.Join(w.work, test.dir)
			guard := &policy.Guard{Chain: []policy.Context{{Directories: []string{dir}, Deny: deny}}, Workspace: dir, Home: w.home}
			if status, ok := ReadGitStatus(t.Context(), w.options, guard); !ok || fmt.Sprint(status) != test.want {
				t.Errorf("got %v, %v; want %s", status, ok, test.want)
			}
		})
	}
}

func TestGitStatusRunsNoProgramFromTheConfiguration(t *testing.T) {
	w := statusWorld(t, `
		prepare() { echo '* filter=f' >.gitattributes; echo 1 >a; commit; }
		arm() { git config filter.f.clean "touch $HOME/ran; cat"; git config core.fsmonitor "touch $HOME/ran"; echo 2 >a; }
		git init -q inner; (cd inner; prepare); prepare 2>/dev/null; (cd inner; arm); arm`)
	if status, ok := ReadGitStatus(t.Context(), w.options, w.guard); !ok || fmt.Sprint(status.Changes) != "[{ M a}]" {
		t.Errorf("got %v, %v", status, ok)
	}
	if _, err := os.Stat(filepath.Join(w.home, "ran")); err == nil {
		t.Error("git ran a program")
	}
}

func TestGitStatusIsBounded(t *testing.T) {
	w := statusWorld(t, "")
	const files = 200
	for n := range files {
		w.check(os.WriteFile(filepath.Join(w.work, fmt.Sprint(strings.Repeat("x", 200), n)), nil, 0o600))
	}
	if status, _ := ReadGitStatus(t.Context(), w.options, w.guard); !status.Partial || len(status.Changes) >= files {
		t.Errorf("got %d changes, partial: %v", len(status.Changes), status.Partial)
	}
}
