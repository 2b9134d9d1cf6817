//go:build unix

package instructions

import (
	"strings"
	"syscall"
	"testing"
)

func TestAPipeIsNotRead(t *testing.T) {
	w := newWorld(t, tree{"repo/api/CLAUDE.md": "<claude>"})
	if err := syscall.Mkfifo(w.path("repo/api/AGENTS.md"), 0o644); err != nil {
		t.Fatal(err)
	}
	prompt := w.prompt()
	w.has(prompt, "claude")
	if !strings.Contains(prompt, "not a regular file") {
		t.Errorf("got %q", prompt)
	}
}
