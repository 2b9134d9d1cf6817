//go:build linux

package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// crowded returns a sandbox in which each of count folders has a hidden file, a hidden folder, a replaced file and a protected one.
func crowded(t *testing.T, count int) (sandbox *Sandbox, work string) {
	at := folders(t, "work", "scratch", "stand-ins")
	work = at("work")
	sandbox = &Sandbox{Writable: []string{work}, Replaced: map[string]string{}, Scratch: at("scratch"), StandIns: at("stand-ins")}
	for n := range count {
		dir := filepath.Join(work, fmt.Sprint("p ", n))
		check(t, os.MkdirAll(dir+"/keys", 0o700))
		for name, content := range map[string]string{"env": "secret\n", "keys/a": "secret\n", "rc": "secret\n", "hook": "hook\n"} {
			check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		sandbox.Hidden = append(sandbox.Hidden, dir+"/env", dir+"/keys")
		sandbox.Protected = append(sandbox.Protected, dir+"/env", dir+"/hook")
		sandbox.Replaced[dir+"/rc"] = filepath.Join(sandbox.StandIns, filepath.Base(dir))
		check(t, os.WriteFile(sandbox.Replaced[dir+"/rc"], []byte("stand-in\n"), 0o600))
	}
	return sandbox, work
}

func needMounter(t *testing.T, session *Session) bubblewrap {
	sandboxer, err := session.sandbox()
	check(t, err)
	b := sandboxer.(bubblewrap)
	if !b.mounterWorks() {
		t.Skip("this system does not let a sandbox mount")
	}
	return b
}

func TestThousandsOfPathsAreHiddenAndProtected(t *testing.T) {
	session := sandboxSession(t)
	needMounter(t, session)
	sandbox, work := crowded(t, 500)
	const line = `grep -rh . .. /dev/.covers | sort | uniq -c; cat env /proc/[0-9]*/cwd/env /proc/[0-9]*/root"$PWD"/env 2>/dev/null
		for try in ': >env' ': >hook' ': >rc' ': >keys/new' 'rm env' 'mv hook h' 'mv "../p 8" ../moved' 'umount env' ': >/dev/.covers/new'; do
			(eval "$try") 2>/dev/null && echo "$try"
		done
		: >new && grep ^Cap /proc/self/status | cut -f2 | sort -u; readlink /proc/self/fd/[4-9]; echo end`
	const want = "500 hook 500 stand-in 0000000000000000 end"
	var kept, once strings.Builder
	job, err := session.Shell(t.Context(), Command{Dir: work + "/p 7", Stdout: &kept, Sandbox: sandbox}, line)
	check(t, err)
	<-job.Gone()
	_, err = session.host.Run(t.Context(), Command{
		Argv: []string{"sh", "-c", line}, Dir: work + "/p 7", Stdout: &once, Stderr: &once, Sandbox: sandbox,
	})
	check(t, err)
	for name, got := range map[string]string{"in a session": kept.String(), "alone": once.String()} {
		if strings.Join(strings.Fields(got), " ") != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
	paths := []string{work + "/p 1/env", work + "/p 2/env"}
	check(t, os.Rename(work+"/p 2/keys/a", paths[1]))
	if got := job.Visible(paths); len(got) != 1 || got[0] != paths[1] {
		t.Errorf("after one was replaced, these are visible: %q", got)
	}
}

// Each mount costs bubblewrap a look at all before it.
func TestBubblewrapsShareDoesNotGrowWithTheHiddenPaths(t *testing.T) {
	b := needMounter(t, sandboxSession(t))
	arguments := func(count int) (int, error) {
		sandbox, _ := crowded(t, count)
		r, err := b.recipeFor(linuxLayout(sandbox), sandbox, func(string) []string { return nil })
		return len(r.argv), err
	}
	few, err := arguments(20)
	check(t, err)
	if many, err := arguments(200); many != few || err != nil {
		t.Errorf("%d arguments have become %d (%v)", few, many, err)
	}
	b.mounterWorks = func() bool { return false }
	if many, err := arguments(200); many < 200*5*2 || err != nil {
		t.Errorf("without the mounter it has only %d arguments (%v)", many, err)
	}
}

func TestTheMounterFollowsNoLink(t *testing.T) {
	session := sandboxSession(t)
	needMounter(t, session)
	sandbox, work := crowded(t, 20)
	runIn(t, session, &Sandbox{}, ":")
	how, err := session.namespaces.supervisorRecipe(linuxLayout(sandbox), sandbox)
	check(t, err)
	check(t, os.Rename(work+"/p 3", work+"/old"))
	check(t, os.Symlink("p 4", work+"/p 3"))
	if _, err := session.namespaces.startSupervisor(t.Context(), how, sandbox); err == nil || !strings.Contains(err.Error(), "was moved") {
		t.Errorf("got %v", err)
	}
}
