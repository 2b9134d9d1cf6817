package proc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxRegions keeps a command within the 9,000 arguments that bubblewrap takes.
const maxRegions = 2000

// linuxPrograms lists the top folders that most distributions have turned into links into /usr.
const linuxPrograms = "/bin /sbin /lib /lib32 /lib64 /libx32"

// bubblewrap is the path of bwrap.
type bubblewrap string

// baseArguments starts every bwrap command line. It omits --new-session, because the group has no terminal anyway,
// and the sandbox's first process must stay in the process group to be killed with it.
func (b bubblewrap) baseArguments() []string {
	return []string{string(b), "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"}
}

// wrap is the sandboxer for Linux.
func (b bubblewrap) wrap(c Command) (Command, func(), error) {
	s := c.Sandbox
	l := buildLayout(s, linuxRegions(s))
	if len(l) > maxRegions {
		return c, nil, fmt.Errorf("%d paths are hidden or protected, and a sandbox holds %d: "+
			"let Read rules name folders (dir/**) in place of single files", len(l), maxRegions)
	}
	mounts, err := mountArguments(l, s)
	if err != nil {
		return c, nil, err
	}
	argv := append(b.baseArguments(), mounts...)
	if s.Network {
		argv = append(argv, "--share-net")
	}
	if c.Dir != "" {
		argv = append(argv, "--chdir", c.Dir) // else it would start in the home directory when it cannot go there
	}
	c.Argv = slices.Concat(argv, []string{"--"}, c.Argv)
	c.Env = append(slices.Clip(c.Env), "TMPDIR=/tmp", "TMP=/tmp", "TEMP=/tmp")
	if s.Confined {
		c.Env = append(c.Env, "HOME=/tmp")
	}
	return c, func() {}, nil
}

// linuxRegions returns the regions of the system, on top of which the Sandbox's own are laid.
func linuxRegions(s *Sandbox) []region {
	base := []region{{path: "/run", access: absent, folder: true}, {path: "/tmp", access: temporary, folder: true}}
	if s.Network {
		base = append(base, regions(readable, "/etc/resolv.conf")...) // often a link into /run
	}
	if s.Confined {
		return append(base, systemRegions(s, strings.Fields(linuxPrograms+" /usr /etc /opt /nix/store")...)...)
	}
	// A project under /tmp sees its neighbours, and is refused writes there, as it would anywhere else.
	for _, path := range slices.Concat(s.Writable, s.Readable) {
		if rest, ok := strings.CutPrefix(path, "/tmp/"); ok {
			top, _, _ := strings.Cut(rest, "/")
			base = append(base, regions(readable, "/tmp/"+top)...)
		}
	}
	return append(base, region{path: "/", access: readable, folder: true})
}

func mountArguments(l layout, s *Sandbox) ([]string, error) {
	var mounts, remounts []string
	empty := filepath.Join(s.Scratch, "empty")
	for _, r := range l {
		switch {
		case r.access == writable:
			mounts = append(mounts, "--bind-try", r.path, r.path)
		case r.access == readable || r.access == protected:
			mounts = append(mounts, "--ro-bind-try", r.path, r.path)
		case r.access == temporary:
			mounts = append(mounts, "--tmpfs", r.path)
		case r.folder: // hidden; made read-only last, since deeper regions need their mount points made in it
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
	if s.Confined {
		for path := range strings.FieldsSeq(linuxPrograms) {
			if target, err := os.Readlink(path); err == nil {
				mounts = append(mounts, "--symlink", target, path)
			}
		}
		remounts = append(remounts, "--remount-ro", "/")
	}
	// Root needs no capability to change the kernel's settings, and bubblewrap leaves them writable.
	mounts = append(mounts, "--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys")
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
