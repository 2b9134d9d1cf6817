//go:build unix

package proc

import (
	"net"
	"os"
	"os/exec"
	"syscall"
)

// supervisorScript is the leader of each process group, and runs its program. A background subshell reads descriptor 3,
// a socket whose other end only the server holds, and kills the group at its end: the kernel closes the socket however the
// server exits. That exit can end the program before the subshell has acted, so the leader tries the socket once more.
// Both shells survive the signals that a program sends to its own group.
const supervisorScript = `trap : HUP INT TERM
(trap '' HUP INT TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 &
(exec "$@" 3<&-)
code=$?
{ kill -s KILL $!; wait $!; trap '' PIPE; echo >&3 || kill -s KILL 0; } 2>/dev/null
exit $code`

// group is a process group. A process that leaves it lives on, unless it is in a Linux sandbox.
type group struct {
	id       int
	lifeline *net.UnixConn
}

// startGroup starts cmd in a new session, where no program can prompt on the server's terminal.
func startGroup(cmd *exec.Cmd) (*group, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer func() { _ = theirs.Close() }()
	cmd.Path = "/bin/sh"
	cmd.Args = append([]string{"sh", "-c", supervisorScript, "sh"}, cmd.Args...)
	cmd.ExtraFiles = append([]*os.File{theirs}, cmd.ExtraFiles...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		_ = ours.Close()
		return nil, err
	}
	return &group{id: cmd.Process.Pid, lifeline: ours}, nil
}

func (g *group) kill() {
	_ = syscall.Kill(-g.id, syscall.SIGKILL) // the group may be empty already
	_ = g.lifeline.Close()
}
