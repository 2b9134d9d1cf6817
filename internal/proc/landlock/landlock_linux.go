package landlock

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"
)

// These are from linux/landlock.h and linux/prctl.h. Importing golang.org/x/sys/unix for them would delay init.
const (
	sysCreateRuleset = 444
	sysAddRule       = 445
	sysRestrictSelf  = 446

	createRulesetVersion = 1
	rulePathBeneath      = 1
	accessRefer          = 1 << 13
	accessResolveUnix    = 1 << 16
	scopeAbstractSocket  = 1
	setNoNewPrivileges   = 38
)

// ruleset is struct landlock_ruleset_attr.
type ruleset struct{ files, network, scoped uint64 }

// pathBeneath is struct landlock_path_beneath_attr.
type pathBeneath struct {
	allowed uint64
	folder  int32
}

func init() { //nolint:gochecknoinits // see the package comment
	if len(os.Args) > 2 && os.Args[1] == Name && os.Args[0] == Self {
		err := execRestricted(os.Args[2:])
		_, _ = os.Stderr.WriteString("sandbox: start " + os.Args[2] + ": " + err.Error() + "\n")
		os.Exit(126)
	}
}

// execRestricted executes argv so that it can connect to no socket file but those that it or its children have bound, if
// the kernel can see to that. It returns only if it fails.
func execRestricted(argv []string) error {
	const selfDescriptor = 4
	syscall.CloseOnExec(selfDescriptor)
	if RestrictsSocketFiles() {
		if err := RestrictSocketFiles(); err != nil {
			return err
		}
	}
	// The shell finds a program as bubblewrap would, and spares this package os/exec.
	if argv[0] == "" || argv[0][0] != '/' {
		argv = append([]string{"/bin/sh", "-c", `exec "$@"`, "sh"}, argv...)
	}
	return syscall.Exec(argv[0], argv, os.Environ())
}

// RestrictSocketFiles lets the calling thread, and all that it starts, connect only to the socket files that one of them has
// bound, and to those in the folders.
func RestrictSocketFiles(folders ...string) error {
	return restrictThread(ruleset{files: accessResolveUnix | accessRefer}, folders...)
}

// RestrictsSocketFiles reports whether the kernel can keep a process from socket files, as Linux can from 7.1 on.
func RestrictsSocketFiles() bool {
	const firstVersion = 9
	version, _, errno := syscall.Syscall(sysCreateRuleset, 0, 0, createRulesetVersion)
	return errno == 0 && version >= firstVersion
}

// ScopeAbstractSockets calls start so that the processes which it starts can reach no abstract Unix socket but their own.
// Such sockets, X11's among them, have no file to hide, and come with the machine's network.
func ScopeAbstractSockets(start func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()                                   // never unlocked, so the restricted thread ends with this goroutine
		_ = restrictThread(ruleset{scoped: scopeAbstractSocket}) // Linux before 6.12 cannot, and commands must run there too
		start()
	}()
	<-done
}

// restrictThread denies what rules name to the calling thread, and to all that it starts.
func restrictThread(rules ruleset, socketFolders ...string) error {
	fd, _, errno := syscall.Syscall(sysCreateRuleset, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno != 0 {
		return errno
	}
	defer func() { _ = syscall.Close(int(fd)) }()
	if rules.files != 0 { // any ruleset for files denies by default that they are moved and linked between folders
		if err := allow(fd, accessRefer, "/"); err != nil {
			return err
		}
	}
	for _, folder := range socketFolders {
		if err := allow(fd, accessResolveUnix, folder); err != nil {
			return err
		}
	}
	if _, _, errno := syscall.Syscall6(syscall.SYS_PRCTL, setNoNewPrivileges, 1, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	if _, _, errno := syscall.Syscall(sysRestrictSelf, fd, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// allow grants an access to all that lies in a folder.
func allow(rulesetFD uintptr, access uint64, folder string) error {
	root, err := syscall.Open(folder, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = syscall.Close(root) }()
	rule := pathBeneath{allowed: access, folder: int32(root)}
	if _, _, errno := syscall.Syscall6(sysAddRule, rulesetFD, rulePathBeneath, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
