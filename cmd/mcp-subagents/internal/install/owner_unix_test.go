//go:build unix

package install

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRootKeepsTheOwnerAndOthersLeaveAReadOnlyFile(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "mcp.json"), "{}")
	if err := os.Chmod(path, 0o444); err != nil {
		t.Fatal(err)
	}
	if os.Getuid() != 0 {
		if _, err := named(t, "cursor").Install(path, localServer()); err == nil || !strings.Contains(err.Error(), "--print") ||
			content(t, path) != "{}" {
			t.Errorf("a read-only file: %v", err)
		}
		return
	}
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skip("root has no other users here:", err)
	}
	if _, err := named(t, "cursor").Install(path, localServer()); err != nil {
		t.Fatal(err)
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(path, &stat); err != nil || stat.Uid != 1234 || stat.Gid != 5678 {
		t.Errorf("the owner is %d:%d: %v", stat.Uid, stat.Gid, err)
	}
}
