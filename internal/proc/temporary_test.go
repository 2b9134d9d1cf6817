//go:build linux

package proc

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestOnlyAKilledProcessLosesItsTemporaryFolder(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	living, err := makeTemporaryFolder(parent)
	check(t, err)
	defer living.remove()
	killed, err := makeTemporaryFolder(parent)
	check(t, err)
	check(t, os.MkdirAll(killed.path+"/read-only/inside", 0o700))
	check(t, os.Chmod(killed.path+"/read-only", 0o500))
	check(t, killed.lock.Close()) // as the system does
	foreign := filepath.Join(parent, temporaryPrefix+"s")
	check(t, os.Mkdir(foreign, 0o700))
	check(t, os.WriteFile(foreign+lockSuffix, nil, 0o600))

	session := NewHost(nil, nil).NewSession()
	runIn(t, session, nil, ":")
	session.Close()
	left, _ := filepath.Glob(parent + "/*")
	if want := []string{living.path, living.lock.Path(), foreign, foreign + lockSuffix}; !slices.Equal(left, want) {
		t.Errorf("got %q, want %q", left, want)
	}
}

func TestNoFolderInMemoryIsWithoutABound(t *testing.T) {
	at := folders(t, "work/hidden", "home")
	sandbox := &Sandbox{Writable: []string{at("work")}, Hidden: []string{at("work/hidden")}, Absent: []string{at("home")}, Memory: 32 << 20}
	// The folders of the test itself may be in memory too, and are the caller's to choose.
	line := `for dir in $(cut -d' ' -f5 /proc/self/mountinfo) /var/tmp; do
		if [ -d $dir -a -w $dir -a $dir != ` + at("work") + ` ]; then stat -fc "$dir %T %b %S" $dir; fi
	done | awk '$2 == "tmpfs" { print $1, $3 * $4 / 1048576 }' | sort -u`
	const want = "/dev/shm 32\n/tmp 32\n"
	session := sandboxSession(t)
	if got, _ := runIn(t, session, sandbox, line); got != want {
		t.Errorf("in a session: got %q", got)
	}
	var alone strings.Builder
	_, err := session.host.Run(t.Context(), Command{Argv: session.host.Shell(line), Dir: "/", Stdout: &alone, Sandbox: sandbox})
	if err != nil || alone.String() != want {
		t.Errorf("alone: got %q, %v", alone.String(), err)
	}
}

func TestWithABubblewrapThatCannotBoundMemoryTheFilesAreOnDisk(t *testing.T) {
	session := sandboxSession(t)
	found, _ := session.sandbox()
	old := found.(bubblewrap)
	old.sizes = false
	session.sandbox = func() (sandboxer, error) { return old, nil }
	runIn(t, session, &Sandbox{}, ": >/tmp/a; : >/dev/shm/b")
	dir := session.folders[true].path
	if files, _ := filepath.Glob(dir + "/*/*"); !slices.Equal(files, []string{dir + "/shm/b", dir + "/tmp/a"}) {
		t.Errorf("%s has %q", dir, files)
	}
}

func TestNoSessionAddsManyFilesToAFullMemory(t *testing.T) {
	session := sandboxSession(t)
	const full = 48 << 20
	session.host.filesInMemory = func() int64 { return full }
	if runIn(t, session, &Sandbox{}, ":"); session.TemporaryLimit() == 0 {
		t.Skip("this bubblewrap keeps the files on disk")
	}
	start := func(line string) *Job {
		job, err := session.Shell(t.Context(), Command{Dir: "/", Stdout: io.Discard, Sandbox: &Sandbox{}}, line)
		check(t, err)
		<-job.Exited()
		return job
	}
	// The supervisor has a look when a command leaves something running.
	if exit := start("head -c 1M /dev/zero >/tmp/few; sleep 600 &").Exit(); exit.OverFiles != 0 {
		t.Errorf("with a few files: %+v", exit)
	}
	if exit := start("fallocate -l 64M /tmp/many; sleep 600").Exit(); exit.OverFiles != full || exit.Code != killedCode {
		t.Errorf("with many: %+v", exit)
	}
	if exit := start("rm /tmp/few; sleep 600 &").Exit(); exit.OverFiles != 0 {
		t.Errorf("with no more than before: %+v", exit)
	}
}
