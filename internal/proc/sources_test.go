//go:build linux

package proc

import (
	"os"
	"strings"
	"testing"
)

// sandboxSession returns a session, and skips the test if no sandbox works.
func sandboxSession(t *testing.T) *Session {
	t.Helper()
	host := NewHost([]string{"PATH=" + os.Getenv("PATH")}, nil)
	if err := host.SandboxError(); err != nil {
		t.Skip(err)
	}
	session := host.NewSession()
	t.Cleanup(session.Close)
	return session
}

// runIn runs line until all that it has started has ended.
func runIn(t *testing.T, session *Session, sandbox *Sandbox, line string) (string, Exit) {
	t.Helper()
	var output strings.Builder
	job, err := session.Shell(t.Context(), Command{Dir: "/", Stdout: &output, Sandbox: sandbox}, line)
	check(t, err)
	<-job.Gone()
	return output.String(), job.Exit()
}

// A background command can put a link in a folder's place between the layout of the next sandbox and its mounts.
func TestALinkInPlaceOfAMountLeadsNowhere(t *testing.T) {
	at := folders(t, "work/sub/guarded", "home/guarded")
	session := sandboxSession(t)
	sandbox := &Sandbox{Writable: []string{at("work")}, Protected: []string{at("work/sub/guarded")}, Absent: []string{at("home")}}
	runIn(t, session, sandbox, ":")
	if !session.namespaces.bindsDescriptors {
		t.Skip("this bubblewrap lacks --bind-fd")
	}
	how, err := session.namespaces.supervisorRecipe(buildLayout(sandbox, linuxRegions(sandbox)), sandbox)
	check(t, err)
	check(t, os.Rename(at("work/sub"), at("work/old")))
	check(t, os.Symlink("../home", at("work/sub")))
	sup, err := session.namespaces.startSupervisor(t.Context(), how, sandbox)
	if err == nil {
		defer sup.close()
		t.Fatalf("the sandbox was made, with these mounts:\n%s", sup.mounts.first)
	}
	if !strings.Contains(err.Error(), "was moved") {
		t.Errorf("got %v", err)
	}
}

func TestACommandHasNoDescriptorOfItsMountsOrNamespaces(t *testing.T) {
	at := folders(t, "work/guarded")
	sandbox := &Sandbox{Writable: []string{at("work")}, Protected: []string{at("work/guarded")}}
	output, _ := runIn(t, sandboxSession(t), sandbox, "echo open: $(readlink /proc/[0-9]*/fd/*)")
	if !strings.Contains(output, "/dev/null") {
		t.Errorf("its own descriptors are missing: %s", output)
	}
	for _, foreign := range []string{at("work"), "user:", "mnt:", "net:", "socket:", "mountinfo"} {
		if strings.Contains(output, foreign) {
			t.Errorf("it reaches %s: %s", foreign, output)
		}
	}
}

func TestBoundsHoldAgainstACommand(t *testing.T) {
	const hoard = `x=$(head -c 60000000 /dev/zero | tr '\0' x); sleep 60; echo survived`
	for name, line := range map[string]string{
		"it leaves the supervisor no descriptors": "prlimit --pid 1 --nofile=0:0; " + hoard,
		"it has too many processes":               "for i in {1..2100}; do kill -STOP $BASHPID & done; sleep 60; echo survived",
	} {
		t.Run(name, func(t *testing.T) {
			sandbox := &Sandbox{}
			if strings.Contains(line, hoard) {
				sandbox.Memory = 32 << 20
			}
			if output, exit := runIn(t, sandboxSession(t), sandbox, line); exit.Code != killedCode || strings.Contains(output, "survived") {
				t.Errorf("got %+v:\n%s", exit, output)
			}
		})
	}
}
