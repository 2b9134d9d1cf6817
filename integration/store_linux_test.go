package integration

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The server gets a small file system of its own for its store, in a user namespace, so that this needs no root.
func TestWorkersOutlastAFullDisk(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	must(t, os.Mkdir(w.state, 0o700))
	onSmallDisk := func(program string) *exec.Cmd {
		cmd := exec.Command("sh", "-c", `mount -t tmpfs -o size=4m,mode=700 tmpfs "$0" && exec "$1"`, w.state, program)
		cmd.Dir, cmd.Env, cmd.Stderr = w.work, w.env, &w.log
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return cmd
	}
	if err := onSmallDisk("true").Run(); err != nil {
		t.Skipf("this machine allows no mount in a user namespace: %v", err)
	}
	ide := w.stdioOf(onSmallDisk(*binary))
	survivesAnUnwritableStore(w, ide, func() func() {
		ballast := fmt.Sprintf("/proc/%d/root%s/ballast", ide.process.Pid, w.state)
		if os.WriteFile(ballast, make([]byte, 4<<20), 0o600) == nil {
			t.Fatal("the disk did not fill")
		}
		return func() { must(t, os.Remove(ballast)) }
	}, "full")
}

func TestAFrozenProcessKeepsItsAgents(t *testing.T) {
	w := newWorld(t)
	sleeper := w.stdio()
	job, held := sleeper.busy("a", say("woke up"))
	other := w.stdio()
	other.list()
	must(t, sleeper.process.Signal(syscall.SIGSTOP))
	// The signal takes effect later. The kernel reports the process as stopped once all of its threads are.
	eventually(t, "the process is frozen", func() bool {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, sleeper.process.Pid, &info, unix.WSTOPPED|unix.WNOWAIT|unix.WNOHANG, nil)
		return err == nil && info.Signo != 0
	})
	held.Release()
	is(t, other.entry(other.call("AgentWait", args{"wait_seconds": 3}), "a"), "running")
	must(t, sleeper.process.Signal(syscall.SIGCONT))
	equal(t, "response", is(t, other.wait("a"), done).Response, "woke up")
	equal(t, "model calls", job.Count(), 1)
}
