package nofollow

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// The tools' tests cover the rest, but on Linux they never reach this way of opening.
func TestOpenCheckedRefusesALinkInAnyPart(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	at := func(name string) string { return filepath.Join(dir, name) }
	if err := errors.Join(os.WriteFile(at("file"), nil, 0o600), os.Symlink(".", at("here")), os.Symlink("file", at("link"))); err != nil {
		t.Skip("no links here:", err)
	}
	for name, want := range map[string]error{"file": nil, "link": ErrLink, "here/file": ErrLink, "absent": os.ErrNotExist} {
		file, err := openChecked(at(name), os.O_RDONLY)
		if _ = file.Close(); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
}
