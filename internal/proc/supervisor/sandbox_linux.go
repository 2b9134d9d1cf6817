package supervisor

import (
	"os"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
)

const (
	// maxTasks is the kernel's bound on processes and threads, for a command that forks faster than a census can count.
	maxTasks = 8 * MaxProcesses
	// rlimitNproc is RLIMIT_NPROC, which package syscall lacks.
	rlimitNproc = 6
)

// enterSandbox leaves commands nothing to gain from the supervisor, and sends the server the table of mounts.
func enterSandbox(socketFolders []string) error {
	inherited, err := os.ReadDir("/proc/self/fd") // the namespaces among them
	if err != nil {
		return err
	}
	for _, entry := range inherited {
		if fd := number(entry.Name()); fd > ControlFD {
			syscall.CloseOnExec(fd)
		}
	}
	// No command can trace a process that is not dumpable, or open its descriptors through /proc.
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return errno
	}
	_ = syscall.Setrlimit(rlimitNproc, &syscall.Rlimit{Cur: maxTasks, Max: maxTasks}) // it fails if the bound is lower already
	if landlock.RestrictsSocketFiles() {
		if err := landlock.RestrictSocketFiles(socketFolders...); err != nil {
			return err
		}
	}
	return sendFiles("/proc/self/mountinfo")
}

// handOver gives the server what keeps a session's loopback and temporary files while no process is in them.
func handOver() error {
	return sendFiles("/proc/self/ns/user", "/proc/self/ns/mnt", "/proc/self/ns/net", SharedDir)
}

// sendFiles passes the server a descriptor for each of paths.
func sendFiles(paths ...string) error {
	var fds []int
	for _, path := range paths {
		fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
		if err != nil {
			return &os.PathError{Op: "open", Path: path, Err: err}
		}
		fds = append(fds, fd)
	}
	return send(fds...)
}
