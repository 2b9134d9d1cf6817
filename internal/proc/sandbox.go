package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Sandbox says what a command may touch. It sees the system's programs and libraries, the paths named here, and an
// empty temporary folder of its own in TMPDIR. All else is absent. Paths are absolute, and those that do not exist are
// skipped. Links in them are followed and work inside too, so the caller must name no path that a command can redirect.
type Sandbox struct {
	// Writable is all that the command may change.
	Writable []string
	// Readable can be read and run.
	Readable []string
	// Absent folders look empty even inside a visible folder, but for what Writable and Readable name in them.
	Absent []string
	// Protected stays read-only inside Writable. It makes nothing visible that was not.
	Protected []string
	// Hidden files and folders cannot be read or changed.
	Hidden []string
	// Replaced maps the path of a file to another file, whose content the command sees there, read-only.
	// It makes nothing visible that was not. Seatbelt cannot replace a file, and hides it.
	Replaced map[string]string
	// Sockets lists the Unix sockets that the caller has found in visible folders. Those in use are hidden, as are all
	// that Linux lists by their full path.
	Sockets []string
	// Confined is for a machine with several users. A system folder that holds one of the command's own folders is left
	// out, since other users' folders lie beside that, and HOME is the temporary folder.
	Confined bool
	// Env is added to the environment of each command.
	Env []string
	// Network gives the machine's network in place of a loopback of the command's own.
	Network bool
	// Scratch is a folder, outside Writable, for the sandbox's own files. It is made when needed.
	// Without it, a hidden file is a device that cannot be opened.
	Scratch string
}

// Sees returns a function that reports whether a real path lies in a folder or file that the sandbox has at all.
func (s *Sandbox) Sees() func(path string) bool {
	system := linuxSystem(s)
	if runtime.GOOS == "darwin" {
		system = darwinSystem(s)
	}
	l := buildLayout(s, append(regions(readable, "/dev", "/proc"), systemRegions(s, system...)...))
	return func(path string) bool { return l.at(path).access > temporary }
}

// sandboxer wraps a command that has a Sandbox in the program that sets that up. Call cleanUp after it has ended.
type sandboxer func(Command) (wrapped Command, cleanUp func(), err error)

const probeTimeout = 10 * time.Second

// SandboxError returns nil if commands can run in a sandbox, and else the cause and its remedy. The first call tries one.
func (h *Host) SandboxError() error {
	_, err := h.sandbox()
	return err
}

func (h *Host) findSandbox() (sandboxer, error) {
	switch runtime.GOOS {
	case "linux":
		program, err := findProgram("bwrap", "", h.environ)
		if err != nil {
			return nil, errors.New("bubblewrap (bwrap) is not on PATH: install the package bubblewrap, with apt, dnf, pacman or conda")
		}
		const remedy = "It needs user namespaces. On Ubuntu 24.04 and later, load the AppArmor profile bwrap-userns-restrict " +
			"from the package apparmor-profiles; in a container, let it create user namespaces and mount /proc"
		b := bubblewrap{program: program}
		if landlock.RestrictsSocketFiles() {
			b.self, _ = os.Open("/proc/self/exe") // without it, sockets are only hidden
		}
		return b.wrap, h.probe(b.wrap, remedy)
	case "darwin":
		const remedy = "Start the server outside any other sandbox, since Seatbelt does not nest"
		return seatbelt, h.probe(seatbelt, remedy)
	default:
		return nil, fmt.Errorf("there is no sandbox for %s: run the server on Linux (WSL 2 will do) or macOS", runtime.GOOS)
	}
}

// probe runs an empty script in a sandbox. Its error ends with remedy.
func (h *Host) probe(wrap sandboxer, remedy string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var output strings.Builder
	c, cleanUp, err := wrap(Command{Argv: []string{"/bin/sh", "-c", ":"}, Dir: "/", Sandbox: &Sandbox{}})
	if err != nil {
		return fmt.Errorf("set up the sandbox: %w", err)
	}
	defer cleanUp()
	c.Sandbox = nil // it is wrapped already
	c.Stdout, c.Stderr = &output, &output
	code, err := h.Run(ctx, c)
	if code > 0 {
		err = fmt.Errorf("exit code %d: %s", code, text.Line(output.String(), 300))
	}
	if err != nil {
		return fmt.Errorf("%s cannot make a sandbox here (%w). %s", c.Argv[0], err, remedy)
	}
	return nil
}
