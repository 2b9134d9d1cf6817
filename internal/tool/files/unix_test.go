//go:build unix

package files

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestSpecialFilesAreRefusedAtOnce(t *testing.T) {
	w := newWorker(t)
	w.must(syscall.Mkfifo(w.path("pipe"), 0o644))
	w.must(syscall.Mkfifo(w.path(".gitignore"), 0o644))
	w.put("a", "x")
	for _, path := range []string{"pipe", "/dev/zero"} {
		w.fails("Read", with{"file_path": path}, "not a regular file")
		w.fails("Grep", with{"pattern": "x", "path": path}, "not a regular file")
	}
	w.fails("Write", with{"file_path": "pipe", "content": "x"}, "not a regular file")
	w.fails("Write", with{"file_path": "pipe/a", "content": "x"}, "not a directory")
	w.fails("Glob", with{"pattern": "*", "path": "pipe"}, "not a directory")
	w.must(os.Symlink("loop", w.path("loop")))
	w.fails("Read", with{"file_path": "loop"}, "cannot read loop")
	w.gives("Grep", with{"pattern": "x"}, "a:1:x\n")
	w.must(os.Truncate(w.path("a"), 1<<36))
	w.gives("Read", with{"file_path": "a"}, "This is a binary file of 68719476736 bytes, which cannot be shown as text.")
}

func TestWritesKeepModeAndLinks(t *testing.T) {
	w := newWorker(t)
	w.put("a", "one")
	w.must(os.Chmod(w.path("a"), 0o751))
	w.must(os.Symlink("a", w.path("link")))
	reader, err := os.Open(w.path("a"))
	w.must(err)
	defer reader.Close()
	w.do("Read", with{"file_path": "a"})
	w.do("Edit", with{"file_path": "link", "old_string": "one", "new_string": "two"})
	w.holds("a", "two")
	if info, _ := os.Stat(w.path("a")); info.Mode() != 0o751 {
		t.Errorf("mode %v", info.Mode())
	}
	seen := make([]byte, 3)
	if _, err := reader.Read(seen); err != nil || string(seen) != "one" {
		t.Errorf("the file was written in place: %q, %v", seen, err)
	}
	w.must(os.Chmod(w.path("a"), 0o444))
	w.fails("Write", with{"file_path": "a", "content": "x"}, "read-only")
	w.gives("Glob", with{"pattern": "*"}, "a\nlink\n")
}

func TestALinkSwappedInAfterTheDecisionIsNotFollowed(t *testing.T) {
	for swapped, calls := range map[string]map[string]with{
		"dir": {
			"Read": {"file_path": "dir/a"}, "Write": {"file_path": "dir/new/b", "content": "x"}, "Glob": {"pattern": "dir/*"},
			"Edit": {"file_path": "dir/a", "old_string": "same", "new_string": "x"}, "Grep": {"pattern": "same", "path": "dir"},
		},
		"dir/a": {"Read": {"file_path": "dir/a"}, "Write": {"file_path": "dir/a", "content": "x"},
			"Grep": {"pattern": "same", "path": "dir/a"}},
	} {
		for name, arguments := range calls {
			w := newWorker(t)
			w.put("dir/a", "same")
			w.put("other/dir/a", "same")
			w.do("Read", with{"file_path": "dir/a"})
			_, run, err := w.prepare(name, arguments)
			w.must(err)
			w.must(os.RemoveAll(w.path(swapped)))
			w.must(os.Symlink(w.path("other/"+swapped), w.path(swapped)))
			if result, err := run(t.Context()); err == nil || !strings.Contains(err.Error(), "link") {
				t.Errorf("%s with %s swapped gave %q, %v", name, swapped, result.Text, err)
			}
			w.holds("other/dir/a", "same")
			w.gives("Glob", with{"pattern": "other/dir/*"}, "other/dir/a\n")
		}
	}
}

func TestSearchesDecideOnALinkByItsTarget(t *testing.T) {
	w := newWorker(t)
	for _, name := range []string{"dir/a", "dir/b", ".env", "../outside/a", "two\nlines"} {
		w.put(name, "needle")
	}
	for link, target := range map[string]string{"fine": "dir/a", "env": ".env", "out": "../outside/a", "folder": "../outside",
		"loop": "loop", "up": ".", "gone": "absent"} {
		w.must(os.Symlink(target, w.path(link)))
	}
	w.call.Guard.Chain[0].Deny = w.rules("Read(**/u*/dir/b)")
	w.gives("Grep", with{"pattern": "needle", "output_mode": "files_with_matches"}, "dir/a\ndir/b\nfine\n\"two\\nlines\"\n"+forbiddenNote(4))
	w.gives("Glob", with{"pattern": "up/dir/*"}, "dir/a\n"+forbiddenNote(1))
}
