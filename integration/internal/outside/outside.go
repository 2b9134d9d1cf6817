// Package outside runs tests with programs from outside the project. Those come from npm and call home, so the tests
// run in a network that has only loopback.
package outside

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// isolatedVariable is set for the tests once they are cut off from the network.
const isolatedVariable = "TESTS_ARE_ISOLATED"

// Isolate runs the tests with a network and a process space of their own, so nothing gets out or stays behind. For that
// it starts the test binary again with more flags. It is for TestMain, which thus runs twice.
func Isolate(m *testing.M, flags ...string) error {
	if os.Getenv(isolatedVariable) != "" {
		if err := onlyLoopback(); err != nil {
			return err
		}
		m.Run()
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Bubblewrap's own process space would cover parts of /proc, and the server's sandbox could then mount none inside it.
	network := []string{"--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"}
	processes := []string{"unshare", "--map-current-user", "--pid", "--kill-child", "--mount-proc"}
	reaper := []string{"sh", "-c", `"$0" "$@"; exit`, self}
	cmd := exec.Command("bwrap", slices.Concat(network, processes, reaper, flags, os.Args[1:])...)
	cmd.Env = append(os.Environ(), isolatedVariable+"=1")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err = cmd.Run(); errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w: these tests need Linux and bubblewrap", err)
	}
	return err
}

func onlyLoopback() error {
	interfaces, err := net.Interfaces()
	for _, each := range interfaces {
		if each.Flags&net.FlagUp != 0 && each.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("the network has %s beside loopback: unset %s", each.Name, isolatedVariable)
		}
	}
	return err
}

// Package returns the folder of a package that npm has installed into prefix, and logs its version.
func Package(t *testing.T, prefix, name string) string {
	t.Helper()
	dir := filepath.Join(prefix, "node_modules", name)
	var manifest struct{ Version string }
	data, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err != nil || json.Unmarshal(data, &manifest) != nil {
		t.Fatalf("run `npm install --prefix %s %s`: %v", prefix, name, err)
	}
	t.Log(name, manifest.Version)
	return dir
}

// ForThisMachine names the package that holds a program. Its main package only copies that, in an install script.
func ForThisMachine(name string) string {
	return name + "-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
}
