package watch

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

func TestChangedSeesEachKindOfEdit(t *testing.T) {
	write := func(name, content string) error { return os.WriteFile(name, []byte(content), 0o644) }
	for name, edit := range map[string]func() error{
		"nothing":        func() error { return nil },
		"a longer file":  func() error { return write("dir/a", "longer") },
		"a removed file": func() error { return os.Remove("dir/a") },
		"a new entry":    func() error { return write("dir/b", "") },
		"a missing path": func() error { return write("missing", "") },
		"same size, time": func() error {
			info, _ := os.Stat("dir/a")
			return errors.Join(write("dir/a", "two"), os.Chtimes("dir/a", info.ModTime(), info.ModTime()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			var files Files
			setUp := errors.Join(os.Mkdir("dir", 0o755), write("dir/a", "one"))
			_, listed := files.List("dir")
			data, read := files.Read("dir/a")
			_, missing := files.Read("missing")
			if err := errors.Join(setUp, listed, read, edit()); err != nil || string(data) != "one" || !Missing(missing) {
				t.Fatal(err, data, missing)
			}
			if got := files.Changed(); got != (name != "nothing") {
				t.Errorf("Changed is %v", got)
			}
		})
	}
}

func TestReadRefusesWhatCouldHangOrFlood(t *testing.T) {
	large := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(large, make([]byte, document.MaxSize+1), 0o644); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{large: errTooLarge, os.DevNull: errSpecial} {
		if _, err := new(Files).Read(path); !errors.Is(err, want) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
