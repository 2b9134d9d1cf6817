package proc

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
)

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
	// mounterWorks reports whether package mounter does. It needs Linux 5.12, and Ubuntu's AppArmor profile denies its capabilities.
	mounterWorks func() bool
}

// wrap is the sandboxer for Linux.
func (b bubblewrap) wrap(c Command) (Command, func(), error) {
	s := c.Sandbox
	r, err := b.recipeFor(linuxLayout(s), s, func(path string) []string { return b.tmpfs(path, temporarySize(s.Memory)) })
	if err != nil {
		return c, nil, err
	}
	return b.wrapBy(r, c)
}

// wrapBy is wrap for the recipe of c's sandbox.
func (b bubblewrap) wrapBy(r recipe, c Command) (Command, func(), error) {
	s := c.Sandbox
	// There is no --new-session, because the group has no terminal anyway, and the sandbox's first process must stay in the
	// process group to be killed with it.
	r.argv = append([]string{b.program, "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"}, r.argv...)
	if s.Network || s.Open {
		r.argv = append(r.argv, "--share-net")
	}
	if c.Dir != "" {
		r.argv = append(r.argv, "--chdir", c.Dir) // else it would start in the home directory when it cannot go there
	}
	if s.Open {
		c.Argv = r.run(0, c.Argv...).argv
		return c, func() {}, nil
	}
	plan, err := r.openPlan()
	if err != nil {
		return c, nil, err
	}
	if plan != nil {
		r.argv = append(r.argv, "--as-pid-1")
	}
	if plan != nil || landlock.RestrictsSocketFiles() {
		c.Argv = append([]string{landlock.Self, landlock.Name}, c.Argv...)
		c.files = []*os.File{b.self, plan}
	}
	const planFD = 5
	c.Argv = r.run(planFD, c.Argv...).argv
	c.Env = slices.Concat(c.Env, temporaryVariables("/tmp", s))
	return c, func() { _ = plan.Close() }, nil
}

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

// mountArguments returns the arguments that build l. empty is an empty file, temporaryMount gives the arguments for /tmp and
// /dev/shm, and inDev has those that put more into /dev.
func mountArguments(l layout, s *Sandbox, empty string, temporaryMount func(path string) []string, inDev []string) []string {
	var mounts, remounts []string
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
	for _, link := range l.missingLinks(slices.Concat(linuxSystem(s), s.Writable, s.Readable)) {
		if target, err := os.Readlink(link); err == nil {
			mounts = append(mounts, "--symlink", target, link)
		}
	}
	if l.at("/").access == absent {
		remounts = append(remounts, "--remount-ro", "/")
	}
	mounts = slices.Concat(mounts, []string{"--dev", "/dev", "--proc", "/proc"}, inDev, temporaryMount("/dev/shm"))
	remounts = append(remounts, "--remount-ro", "/dev") // it is memory too, and has no size
	if os.Geteuid() == 0 {                              // root needs no capability to change the kernel's settings, and bubblewrap leaves them writable
		mounts = append(mounts, "--ro-bind", "/proc/sys", "/proc/sys")
	}
	return append(mounts, remounts...)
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
