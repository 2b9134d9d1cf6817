//go:build unix

package proc

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/supervisor"
)

// namespaces is what the sandboxes of a session share on Linux: a loopback, and a file system in memory for /tmp and /dev/shm.
// Only these descriptors keep them, so they need no process, and go with the server.
type namespaces struct {
	bubblewrap
	user, mount, network *os.File
	shared               *os.File // the top of the file system
	size                 int64    // its bytes
}

// newNamespaces makes them, with room for size bytes of files. The mount namespace has all of the machine's files, because
// each sandbox is made from within it. No command runs there.
func newNamespaces(ctx context.Context, b bubblewrap, size int64) (*namespaces, error) {
	argv := slices.Concat(
		[]string{b.program, "--unshare-user", "--unshare-net", "--cap-drop", "ALL", "--dev-bind", "/", "/"},
		b.tmpfs(supervisor.SharedDir, size),
		[]string{"--dir", sharedFolder("/tmp"), "--dir", sharedFolder("/dev/shm")},
		[]string{"--", landlock.Self, supervisor.Name, supervisor.Handover})
	sup, err := startSupervisor(&exec.Cmd{Path: argv[0], Args: argv, ExtraFiles: []*os.File{b.self}})
	if err != nil {
		return nil, err
	}
	defer sup.close()
	files, err := sup.receive(ctx, 4)
	if err != nil {
		return nil, err
	}
	return &namespaces{bubblewrap: b, user: files[0], mount: files[1], network: files[2], shared: files[3], size: size}, nil
}

// sharedFolder returns where the mount namespace has the folder that sandboxes see at path.
func sharedFolder(path string) string {
	return filepath.Join(supervisor.SharedDir, filepath.Base(path))
}

func (n *namespaces) close() {
	if n == nil {
		return
	}
	closeAll(n.user, n.mount, n.network, n.shared)
}

// supervisorArguments returns the command line that starts a supervisor in a sandbox with the layout l.
func (n *namespaces) supervisorArguments(l layout, s *Sandbox) ([]string, error) {
	mounts, err := mountArguments(l, s, func(path string) []string { return []string{"--bind", sharedFolder(path), path} })
	if err != nil {
		return nil, err
	}
	argv := []string{n.nsenter, "--preserve-credentials", "--user=/proc/self/fd/5", "--mount=/proc/self/fd/6"}
	if !s.Network {
		argv = append(argv, "--net=/proc/self/fd/7")
	}
	argv = slices.Concat(argv, []string{"--", n.program, "--unshare-all", "--share-net", "--as-pid-1", "--cap-drop", "ALL"}, mounts,
		[]string{"--chdir", "/", "--", landlock.Self, supervisor.Name, supervisor.Sandboxed, "/dev/shm"})
	// A socket in the temporary folder is the session's own, whichever sandbox bound it, unless outside files are mounted there.
	if !slices.ContainsFunc(l, func(r region) bool { return r.access != temporary && fsx.Within("/tmp", r.path) }) {
		argv = append(argv, "/tmp")
	}
	return argv, nil
}

// startSupervisor runs what supervisorArguments has returned, and waits until the sandbox stands.
func (n *namespaces) startSupervisor(ctx context.Context, argv []string, s *Sandbox) (sup *supervised, err error) {
	n.removeLinks(argv)
	cmd := &exec.Cmd{Path: argv[0], Args: argv, ExtraFiles: []*os.File{n.self, n.user, n.mount, n.network}}
	if n.bindsDescriptors {
		sources, err := bindByDescriptor(cmd)
		defer closeAll(sources...)
		if err != nil {
			return nil, err
		}
	}
	start := func() { sup, err = startSupervisor(cmd) }
	if s.Network {
		landlock.ScopeAbstractSockets(start)
	} else {
		start()
	}
	if err != nil {
		return nil, err
	}
	files, err := sup.receive(ctx, 1)
	if err != nil {
		sup.close()
		return nil, err
	}
	sup.mounts = &mountTable{file: files[0]}
	sup.mounts.first = sup.mounts.read()
	return sup, nil
}

// removeLinks removes each link at the top of the temporary folder that bubblewrap would follow, or trip over, on its way to
// one of paths.
func (n *namespaces) removeLinks(paths []string) {
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			top, _, _ := strings.Cut(rest, "/")
			link := filepath.Join("/proc/self/fd", strconv.Itoa(int(n.shared.Fd())), "tmp", top)
			if info, err := os.Lstat(link); err == nil && info.Mode().Type() == fs.ModeSymlink {
				_ = os.Remove(link)
			}
		}
	}
}

// mountTable is the mountinfo file of a sandbox. Linux drops a mount when the file under it is deleted or replaced from
// outside, and the table shows that, as it does any renaming.
type mountTable struct {
	file  *os.File
	first []byte // its text when the sandbox was made
}

// read returns nil once the file is closed.
func (m *mountTable) read() []byte {
	text := bytes.NewBuffer(make([]byte, 0, len(m.first)+bytes.MinRead))
	if _, err := text.ReadFrom(io.NewSectionReader(m.file, 0, math.MaxInt64)); err != nil {
		return nil
	}
	return text.Bytes()
}

func (m *mountTable) unchanged() bool { return m.first != nil && bytes.Equal(m.first, m.read()) }

// covers reports whether the text of a mountTable has a read-only mount at path. A sandbox that has ended has no text, and
// shows nothing.
func covers(table []byte, path string) bool {
	escaped := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`).Replace(path)
	return table == nil || bytes.Contains(table, []byte(" "+escaped+" ro,"))
}
