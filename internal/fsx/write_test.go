//go:build unix

package fsx

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"
)

// newRoot returns an open folder in which sub/file holds "old", and that file's metadata.
func newRoot(t *testing.T) (*os.Root, fs.FileInfo) {
	dir, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { _ = dir.Close() })
	must(t, dir.Mkdir("sub", 0o755))
	must(t, dir.WriteFile("sub/file", []byte("old"), 0o600))
	old, err := dir.Stat("sub/file")
	must(t, err)
	return dir, old
}

func wantContent(t *testing.T, dir *os.Root, name, want string) {
	t.Helper()
	if got, err := dir.ReadFile(name); err != nil || string(got) != want {
		t.Errorf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func wantNoTempFile(t *testing.T, dir *os.Root) {
	t.Helper()
	if left, err := fs.Glob(dir.FS(), "sub/*.tmp"); err != nil || len(left) > 0 {
		t.Errorf("left behind: %q, %v", left, err)
	}
}

func TestReplace(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o022))
	data := []byte("new")
	for _, c := range []struct {
		name, file string
		next       Replacement
		withOld    bool
		mode       fs.FileMode
		content    string
	}{
		{"a new file obeys the umask", "sub/new", Replacement{Data: data, Mode: 0o666}, false, 0o644, "new"},
		{"a replaced file ignores the umask", "sub/file", Replacement{Data: data, Mode: 0o777}, true, 0o777, "new"},
		{"a read-only mode", "sub/file", Replacement{Data: data, Mode: 0o444, RequireOwner: true}, true, 0o444, "new"},
		{"a stream", "sub/file", Replacement{Data: data, Rest: strings.NewReader("er"), Mode: 0o600}, true, 0o600, "newer"},
		{"no data", "sub/file", Replacement{Mode: 0o600}, true, 0o600, ""},
		{"a link", "sub/new", Replacement{LinkTarget: "file"}, false, 0o600, "old"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, old := newRoot(t)
			if c.withOld {
				c.next.Old = old
			}
			written, err := Replace(dir, c.file, c.next)
			must(t, err)
			if now, _ := dir.Lstat(c.file); !os.SameFile(written, now) || os.SameFile(old, now) {
				t.Error("the file was written in place, or another file's metadata was returned")
			}
			if info, _ := dir.Stat(c.file); info.Mode() != c.mode {
				t.Errorf("the mode is %v, want %v", info.Mode(), c.mode)
			}
			wantContent(t, dir, c.file, c.content)
			wantNoTempFile(t, dir)
		})
	}
}

func TestAFailedReplaceChangesNothing(t *testing.T) {
	refuse := func(fs.FileInfo) error { return errors.New("refused") }
	for _, c := range []struct {
		name, file string
		next       Replacement
	}{
		{"BeforeRename fails", "sub/file", Replacement{BeforeRename: refuse}},
		{"BeforeRename fails for a link", "sub/file", Replacement{LinkTarget: "other", BeforeRename: refuse}},
		{"the stream fails", "sub/file", Replacement{Rest: iotest.ErrReader(fs.ErrClosed)}},
		{"the folder is missing", "sub/missing/file", Replacement{}},
		{"a folder is in the way", "sub/.", Replacement{TempName: "sub/next.tmp"}},
		{"the name leaves the root", "../file", Replacement{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, _ := newRoot(t)
			if _, err := Replace(dir, c.file, c.next); err == nil {
				t.Error("it succeeded")
			}
			wantContent(t, dir, "sub/file", "old")
			wantNoTempFile(t, dir)
		})
	}
}

func TestBeforeRenameSeesBothVersionsWhole(t *testing.T) {
	dir, _ := newRoot(t)
	called := false
	next := Replacement{Data: []byte("new"), Mode: 0o600, TempName: "next.tmp", BeforeRename: func(fs.FileInfo) error {
		called = true
		wantContent(t, dir, "sub/file", "old")
		wantContent(t, dir, "sub/next.tmp", "new")
		return nil
	}}
	if _, err := Replace(dir, "sub/file", next); err != nil || !called {
		t.Errorf("called %v, %v", called, err)
	}
}

func TestReplaceKeepsTheOwner(t *testing.T) {
	dir, _ := newRoot(t)
	if err := dir.Chown("sub/file", 1234, 5678); err != nil {
		t.Skip("only root can give a file away:", err)
	}
	old, err := dir.Stat("sub/file")
	must(t, err)
	written, err := Replace(dir, "sub/file", Replacement{Mode: 0o600, Old: old})
	must(t, err)
	if stat := written.Sys().(*syscall.Stat_t); stat.Uid != 1234 || stat.Gid != 5678 {
		t.Errorf("the owner is %d:%d", stat.Uid, stat.Gid)
	}
}

func TestAnOwnerThatCannotBeKeptFailsOnlyIfRequired(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root can keep any owner")
	}
	dir, _ := newRoot(t)
	roots, err := os.Stat("/")
	must(t, err)
	if _, err := Replace(dir, "sub/file", Replacement{Mode: 0o600, Old: roots, RequireOwner: true}); err == nil {
		t.Error("the file changed hands")
	}
	wantContent(t, dir, "sub/file", "old")
	_, err = Replace(dir, "sub/file", Replacement{Mode: 0o600, Old: roots})
	must(t, err)
}

func TestWritePrivateMakesPrivateFolders(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "file")
	must(t, WritePrivate(path, []byte("key")))
	for path, want := range map[string]fs.FileMode{path: 0o600, filepath.Dir(path): 0o700} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: %v, %v; want mode %v", path, info, err, want)
		}
	}
}
