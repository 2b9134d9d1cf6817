package fsx

import (
	"os"
	"path/filepath"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWithinAndRel(t *testing.T) {
	for _, c := range []struct {
		name, dir, path, rel string
		within               bool
	}{
		{"the folder itself", "/a/b", "/a/b", "", true},
		{"a child", "/a/b", "/a/b/c", "c", true},
		{"a grandchild", "/a/b", "/a/b/c/d", "c/d", true},
		{"a name that starts with dots", "/a", "/a/..b", "..b", true},
		{"below the root", "/", "/a/b", "a/b", true},
		{"the root itself", "/", "/", "", true},
		{"relative paths", "a", "a/b", "b", true},
		{"a sibling with a longer name", "/a/b", "/a/bc", "", false},
		{"the parent", "/a/b", "/a", "", false},
		{"another tree", "/a", "/b/a", "", false},
		{"no folder", "", "/a", "", false},
		{"no path", "/a", "", "", false},
		{"neither", "", "", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir, path := filepath.FromSlash(c.dir), filepath.FromSlash(c.path)
			if rel, within := Rel(dir, path); rel != filepath.FromSlash(c.rel) || within != c.within {
				t.Errorf("Rel gave %q, %v; want %q, %v", rel, within, c.rel, c.within)
			}
			if Within(dir, path) != c.within {
				t.Errorf("Within is not %v", c.within)
			}
		})
	}
}

func TestRealPath(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(root, "a", "b"), 0o755))
	for link, target := range map[string]string{
		"relative": "a/b", "absolute": filepath.Join(root, "a"), "chain": "relative", "a/up": "..", "dangling": "a/missing",
		"ping": "pong", "pong": "ping",
	} {
		if err := os.Symlink(filepath.FromSlash(target), filepath.Join(root, link)); err != nil {
			t.Skip("no links here:", err)
		}
	}
	for _, c := range []struct{ name, path, want string }{
		{"no link", "a/b", "a/b"},
		{"dots and doubled slashes", "a/.//b/../b/", "a/b"},
		{"a missing end", "a/new/file", "a/new/file"},
		{"a relative link", "relative/file", "a/b/file"},
		{"an absolute link", "absolute/b", "a/b"},
		{"a link to a link", "chain", "a/b"},
		{"a link to the parent", "a/up/a", "a"},
		{"the parent of a link's target", "relative/..", "a"},
		{"a link after a missing folder is left", "missing/../relative", "a/b"},
		{"a dangling link", "dangling", "a/missing"},
		{"a loop", "ping/file", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			want := c.want
			if want != "" {
				want = filepath.Join(root, want)
			}
			if got := RealPath(Abs(root, filepath.FromSlash(c.path))); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}
