package proc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
)

// maxRegions keeps a command within the 9,000 arguments that bubblewrap takes.
const maxRegions = 2000

// bubblewrap makes the sandboxes of Linux.
type bubblewrap struct {
	program string
	// nsenter starts bubblewrap in a session's namespaces. Bubblewrap cannot join them, and may not run inside itself on Ubuntu.
	nsenter string
	// sizes says that it can bound a file system in memory, as it can from version 0.7 on.
	sizes bool
	// bindsDescriptors says that it has --bind-fd, as it has from version 0.10 on, and earlier in patched distributions.
	bindsDescriptors bool
	// self is the running program, which is the supervisor, and applies Landlock to a command that has none.
	self *os.File
}

// wrap is the sandboxer for Linux.
func (b bubblewrap) wrap(c Command) (Command, func(), error) {
	s := c.Sandbox
	mounts, err := mountArguments(linuxLayout(s), s, b.temporaryMount)
	if err != nil {
		return c, nil, err
	}
	// There is no --new-session, because the group has no terminal anyway, and the sandbox's first process must stay in the
	// process group to be killed with it.
	argv := append([]string{b.program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"}, mounts...)
	if s.Network || s.Open {
		argv = append(argv, "--share-net")
	}
	if c.Dir != "" {
		argv = append(argv, "--chdir", c.Dir) // else it would start in the home directory when it cannot go there
	}
	argv = append(argv, "--")
	if s.Open {
		c.Argv = append(argv, c.Argv...)
		return c, func() {}, nil
	}
	if landlock.RestrictsSocketFiles() {
		argv = append(argv, landlock.Self, landlock.Name)
		c.files = []*os.File{b.self}
	}
	c.Argv = append(argv, c.Argv...)
	c.Env = slices.Concat(c.Env, temporaryVariables("/tmp", s))
	return c, func() {}, nil
}

// temporaryMount returns the arguments for an empty folder in memory, of the default size.
func (b bubblewrap) temporaryMount(path string) []string { return b.tmpfs(path, temporarySize(0)) }

func (b bubblewrap) tmpfs(path string, size int64) []string {
	if !b.sizes {
		return []string{"--tmpfs", path}
	}
	return []string{"--size", strconv.FormatInt(size, 10), "--tmpfs", path}
}

// linuxSystem returns the system's paths, which every command sees.
func linuxSystem(s *Sandbox) []string {
	paths := strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /gnu/store " +
		"/run/current-system /var/lib/ca-certificates")
	if !s.Confined {
		paths = append(paths, "/sys") // where runtimes learn how many processors and how much memory they have
	}
	if s.Network {
		paths = append(paths, "/etc/resolv.conf") // often a link into /run
	}
	return paths
}

func linuxLayout(s *Sandbox) layout {
	if s.Open {
		return openLayout(s, linuxSystem(s))
	}
	return buildLayout(s, linuxRegions(s))
}

// linuxRegions returns the regions of the system, on top of which the Sandbox's own are laid.
func linuxRegions(s *Sandbox) []region {
	base := append(systemRegions(s, linuxSystem(s)...), region{path: "/tmp", access: temporary, folder: true})
	// A write beside a project under /tmp is refused, as it would be anywhere else, and not lost with the temporary folder.
	for _, path := range slices.Concat(s.Writable, s.Readable) {
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			if top, _, deeper := strings.Cut(rest, "/"); deeper {
				base = append(base, regions(absent, "/tmp/"+top)...)
			}
		}
	}
	return base
}

// mountArguments returns the arguments that build l. temporaryMount gives those for /tmp and /dev/shm.
func mountArguments(l layout, s *Sandbox, temporaryMount func(path string) []string) ([]string, error) {
	if len(l) > maxRegions {
		return nil, fmt.Errorf("%d paths are hidden or protected, and a sandbox holds %d: "+
			"let Read rules name folders (dir/**) in place of single files", len(l), maxRegions)
	}
	var mounts, remounts []string
	empty := os.DevNull
	if s.Scratch != "" {
		empty = filepath.Join(s.Scratch, "empty")
	}
	for i, r := range l {
		switch {
		case i+1 < len(l) && l[i+1].path == r.path: // the next mount would cover this one
		case r.access == writable:
			mounts = append(mounts, "--bind-try", r.path, r.path)
		case r.access == readable || r.access == protected:
			mounts = append(mounts, "--ro-bind-try", r.path, r.path)
		case r.access == temporary, s.Open && r.folder: // An absent folder may be where an open sandbox's programs write.
			mounts = append(mounts, temporaryMount(r.path)...)
		case r.folder: // hidden or absent; made read-only last, since deeper regions need their mount points made in it
			mounts = append(mounts, "--tmpfs", r.path)
			remounts = append(remounts, "--remount-ro", r.path)
		default: // a hidden file becomes an empty one, which unlike a device upsets neither git nor the programs that load .env
			mounts = append(mounts, "--ro-bind", cmp.Or(r.standIn, empty), r.path)
		}
	}
	if slices.Contains(mounts, empty) {
		if err := ensureEmptyFile(empty); err != nil {
			return nil, err
		}
	}
	for _, link := range l.missingLinks(slices.Concat(linuxSystem(s), s.Writable, s.Readable)) {
		if target, err := os.Readlink(link); err == nil {
			mounts = append(mounts, "--symlink", target, link)
		}
	}
	if l.at("/").access == absent {
		remounts = append(remounts, "--remount-ro", "/")
	}
	mounts = slices.Concat(mounts, []string{"--dev", "/dev", "--proc", "/proc"}, temporaryMount("/dev/shm"))
	remounts = append(remounts, "--remount-ro", "/dev") // it is memory too, and has no size
	if os.Geteuid() == 0 {                              // root needs no capability to change the kernel's settings, and bubblewrap leaves them writable
		mounts = append(mounts, "--ro-bind", "/proc/sys", "/proc/sys")
	}
	return append(mounts, remounts...), nil
}

func ensureEmptyFile(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, nil, 0o600)
}
