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

// namespaces is what the sandboxes of a session share on Linux: a loopback, and a file system for /tmp and /dev/shm.
// Only these descriptors keep them, so they need no process, and go with the server.
type namespaces struct {
	bubblewrap
	user, mount, network *os.File
	shared               *os.File // the top of the file system
	size                 int64    // its bytes, or 0 if it is on disk
}

// newNamespaces makes them, with room for size bytes of files. Where bubblewrap cannot bound memory, the files are in the folder
// that onDisk returns. The mount namespace has all of the machine's files, because each sandbox is made from within it. No command
// runs there.
func newNamespaces(ctx context.Context, b bubblewrap, size int64, onDisk func() (string, error)) (*namespaces, error) {
	mount := b.tmpfs(supervisor.SharedDir, size)
	if !b.sizes {
		dir, err := onDisk()
		if err != nil {
			return nil, err
		}
		mount, size = []string{"--bind", dir, supervisor.SharedDir}, 0
	}
	argv := slices.Concat(
		[]string{b.program, "--unshare-user", "--unshare-net", "--cap-drop", "ALL", "--dev-bind", "/", "/"},
		mount,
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

// supervisorRecipe returns how to start a supervisor in a sandbox with the layout l.
func (n *namespaces) supervisorRecipe(l layout, s *Sandbox) (recipe, error) {
	r, err := n.recipeFor(l, s, func(path string) []string { return []string{"--bind", sharedFolder(path), path} })
	if err != nil {
		return recipe{}, err
	}
	enter := []string{n.nsenter, "--preserve-credentials", "--user=/proc/self/fd/5", "--mount=/proc/self/fd/6"}
	if !s.Network {
		enter = append(enter, "--net=/proc/self/fd/7")
	}
	r.argv = slices.Concat(enter, []string{"--", n.program, "--unshare-all", "--share-net", "--as-pid-1", "--cap-drop", "ALL"}, r.argv,
		[]string{"--chdir", "/"})
	const planFD = 8
	r = r.run(planFD, landlock.Self, supervisor.Name, supervisor.Sandboxed, "/dev/shm")
	// A socket in the temporary folder is the session's own, whichever sandbox bound it, unless outside files are mounted there.
	if !slices.ContainsFunc(l, func(r region) bool { return r.access != temporary && fsx.Within("/tmp", r.path) }) {
		r.argv = append(r.argv, "/tmp")
	}
	return r, nil
}

// startSupervisor follows what supervisorRecipe has returned, and waits until the sandbox stands.
func (n *namespaces) startSupervisor(ctx context.Context, r recipe, s *Sandbox) (sup *supervised, err error) {
	n.removeLinks(r.argv)
	plan, err := r.openPlan()
	if err != nil {
		return nil, err
	}
	defer closeAll(plan)
	cmd := &exec.Cmd{Path: r.argv[0], Args: r.argv, ExtraFiles: []*os.File{n.self, n.user, n.mount, n.network, plan}}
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

// covers returns a function that reports whether the table now has a read-only mount at a path. A sandbox that has ended has no
// table, and shows nothing.
func (m *mountTable) covers() func(path string) bool {
	const pathField, optionsField = 4, 5
	table := m.read()
	readOnly := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.SplitN(line, " ", optionsField+2); len(fields) > optionsField && strings.HasPrefix(fields[optionsField], "ro,") {
			readOnly[fields[pathField]] = true
		}
	}
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	return func(path string) bool { return table == nil || readOnly[escape.Replace(path)] }
}
