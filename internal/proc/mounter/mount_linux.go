package mounter

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Go runs init on the main thread alone. A namespace and capabilities belong to a thread, and no other outlasts an exec.
func init() { //nolint:gochecknoinits // see the package comment
	if len(os.Args) > 3 && os.Args[1] == Name {
		err := run(os.Args[2], os.Args[3:])
		_, _ = os.Stderr.WriteString(Name + ": " + err.Error() + "\n")
		os.Exit(126)
	}
}

// run returns only if it fails.
func run(planFD string, argv []string) error {
	plan, err := readPlan(planFD)
	if err != nil {
		return err
	}
	dir, err := unix.Getwd()
	if err != nil {
		return err
	}
	// For a user other than root, the namespace that bubblewrap has made is out of reach of these capabilities.
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if err := apply(plan); err != nil {
		return err
	}
	if err := unix.Chdir(dir); err != nil { // the old one may lie under a new mount, where nothing is hidden
		return &os.PathError{Op: "chdir", Path: dir, Err: err}
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("give up the capabilities: %w", err)
	}
	return unix.Exec(argv[0], argv, os.Environ())
}

func readPlan(descriptor string) (Plan, error) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), "plan")
	defer file.Close()
	encoded, err := io.ReadAll(file)
	if err != nil {
		return nil, err
	}
	return Decode(string(encoded))
}

// original is a visible folder as bubblewrap has mounted it. To copy a part of a mount, Linux looks at every mount on it. So
// parts are copied from the original, and put on a copy of the whole that covers it.
type original struct {
	path string
	fd   int
}

func apply(plan Plan) error {
	from := original{fd: -1}
	for _, m := range plan {
		target, err := open(unix.AT_FDCWD, m.Path)
		if m.Kind == Enter {
			_ = unix.Close(from.fd)
			from = original{m.Path, target}
		}
		switch {
		case errors.Is(err, unix.ENOENT):
			continue
		case err != nil:
		case m.Kind == Enter:
			if m.Path != "/" { // only /.. would lead to a mount on the root
				err = attach(target, target, false)
			}
		default:
			err = m.onto(target, from)
			_ = unix.Close(target)
		}
		switch {
		case errors.Is(err, unix.ELOOP):
			return fmt.Errorf("%s was moved or replaced meanwhile: run the command again", m.Path)
		case errors.Is(err, unix.ENOSPC):
			return errors.New("more paths are hidden or protected than Linux allows mounts (fs.mount-max): " +
				"let Read rules name folders (dir/**) in place of single files")
		case err != nil:
			return fmt.Errorf("%s %s: %w", m.Kind, m.Path, err)
		}
	}
	return nil
}

func (m Mount) onto(target int, from original) error {
	folder, name := unix.AT_FDCWD, m.Source
	if m.Kind != Cover {
		folder, name = from.fd, "./"+strings.TrimPrefix(m.Path, from.path)
	}
	source, err := open(folder, name)
	if err != nil {
		return err
	}
	defer unix.Close(source)
	return attach(source, target, m.Kind != Pin)
}

// open follows no link, since a running command can put one in any path's place.
func open(folder int, path string) (int, error) {
	return unix.Openat2(folder, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// attach mounts source, with the mounts in it, on target.
func attach(source, target int, readOnly bool) error {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	tree, err := unix.OpenTree(source, "", whole|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if readOnly {
		if err := unix.MountSetattr(tree, "", whole, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

// dropCapabilities empties every set. Root would get those of the bounding set back with its next program.
func dropCapabilities() error {
	for capability := uintptr(0); ; capability++ {
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) { // past the last
			break
		}
		if err != nil {
			return err
		}
	}
	var none [2]unix.CapUserData // the ambient set goes with these
	return unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0])
}
