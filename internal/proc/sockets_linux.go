package proc

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// withoutAbstractSockets calls start so that the processes which it starts can reach no abstract Unix socket but their own.
// Such sockets, X11's among them, have no file to hide, and come with the machine's network. This takes Landlock from
// Linux 6.12, and start is simply called where that is missing.
func withoutAbstractSockets(start func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so the restricted thread ends with this goroutine
		rules := unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}
		fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
		if errno == 0 {
			_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // Landlock asks for it
			_, _, _ = unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, fd, 0, 0)
			_ = unix.Close(int(fd))
		}
		start()
	}()
	<-done
}
