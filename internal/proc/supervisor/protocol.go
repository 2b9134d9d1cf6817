// Package supervisor is the small process that starts a session's commands and follows what they leave running.
//
// It is the running program, started again with Name as its first argument. That takes effect while this package is
// initialized, so it works in a program that embeds the server too, and the package imports little so that Go initializes
// it before the slow ones. In a sandbox it is the first process, and has no right that its commands lack.
//
// protocol.go has what it and the server say to each other, and serve_unix.go its loop. sandbox_linux.go has what it does
// only in a sandbox, with census_linux.go for finding and bounding a command's processes, and files_linux.go for its
// temporary files.
package supervisor

import (
	"strconv"
	"strings"
)

// Name is the first argument that makes this program a supervisor. The second is one of the modes.
const Name = "sandbox-supervisor"

// The modes.
const (
	// Plain starts commands outside any sandbox, and knows a command's processes by their group.
	Plain = "plain"
	// Sandboxed starts commands in the sandbox that it is in. It first sends its table of mounts. The other arguments are
	// the folders whose Unix sockets commands may reach, whoever has bound them.
	Sandboxed = "sandboxed"
	// Handover sends its user, mount and network namespaces and the folder SharedDir, and exits.
	Handover = "handover"
)

const (
	// ControlFD is the supervisor's socket to the server. For each command the server sends one byte with three descriptors:
	// a socket for the Request and the events, the output, and the command's ReportFD. A byte without any is answered
	// with a new listener on the loopback. At the socket's end, all commands are killed.
	ControlFD = 3
	// ReportFD is where a command reports its last directory. Scripts use the descriptors up to 9 for themselves.
	ReportFD = 77
	// SharedDir is where a session's mount namespace has the file system of its temporary files.
	SharedDir = "/dev/shm"
	// MaxProcesses is how many processes one sandboxed command may have at once.
	MaxProcesses = 2048
)

// The events of a command. Each is a line with its name and a number. The server kills a command by closing its own
// direction of the socket.
const (
	Started     = "started"   // with the id of its process group
	Failed      = "failed"    // with the errno
	OverMemory  = "memory"    // it is being killed for that
	OverProcess = "processes" // likewise
	OverFiles   = "files"     // likewise
	Lingers     = "lingers"   // comes before Exited if the program has left something running
	Exited      = "exited"    // with the exit code
	Gone        = "gone"      // the last of its processes has ended
)

// Request is a command to start. None of its strings holds a NUL.
type Request struct {
	Dir       string
	Argv, Env []string
	// Memory is the most bytes that its processes may use together, or 0 for no bound.
	Memory int64
	// Files is the most bytes that the whole machine's files in memory may have while it adds to them, or 0 for no bound.
	Files int64
}

// Encode returns r as a line with the length of the rest, and then its fields with a NUL between them.
func (r Request) Encode() []byte {
	fields := append([]string{r.Dir, strconv.FormatInt(r.Memory, 10), strconv.FormatInt(r.Files, 10), strconv.Itoa(len(r.Argv))}, r.Argv...)
	body := strings.Join(append(fields, r.Env...), "\x00")
	return []byte(strconv.Itoa(len(body)) + "\n" + body)
}
