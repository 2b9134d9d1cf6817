package files

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Closing any descriptor of the store's files would drop SQLite's locks on them.
func TestTheStateDirectoryIsNeverOpened(t *testing.T) {
	w := newWorker(t)
	w.put("state/state.db", "needle")
	w.put("sub/a", "needle")
	for _, link := range []string{"db", ".gitignore"} {
		w.must(os.Symlink("state/state.db", w.path(link)))
	}
	w.call.Guard.Private = []string{w.path("state")}
	watch, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	w.must(err)
	defer func() { _ = unix.Close(watch) }()
	_, err = unix.InotifyAddWatch(watch, w.path("state"), unix.IN_OPEN)
	w.must(err)
	opened := func() bool {
		n, _ := unix.Read(watch, make([]byte, 4096))
		return n > 0
	}
	w.gives("Glob", with{"pattern": "**"}, "sub/a\n"+forbiddenNote(3))
	w.gives("Grep", with{"pattern": "needle"}, "sub/a:1:needle\n"+forbiddenNote(3))
	w.gives("Grep", with{"pattern": "needle", "path": "sub"}, "sub/a:1:needle\n")
	if opened() {
		t.Error("a search opened it")
	}
	if w.holds("state/state.db", "needle"); !opened() {
		t.Error("the watch sees nothing")
	}
}
