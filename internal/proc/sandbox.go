package proc

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Sandbox says what a command may touch. Every command also gets an empty temporary folder of its own, in TMPDIR.
// Paths are absolute, links in them are followed, and those that do not exist are skipped.
type Sandbox struct {
	// Writable is all that the command may change.
	Writable []string
	// Readable stays visible where the sandbox would leave it out: under /tmp or /run, or when Confined.
	Readable []string
	// Protected stays read-only inside Writable. It makes nothing visible that was not.
	Protected []string
	// Hidden files and folders cannot be read or changed.
	Hidden []string
	// Replaced maps the path of a file to another file, whose content the command sees there, read-only.
	// Seatbelt cannot do that, and hides the file.
	Replaced map[string]string
	// Confined leaves out everything but Writable, Readable and the system's programs and libraries.
	Confined bool
	// Network gives the machine's network in place of a loopback of the command's own.
	Network bool
	// Scratch is a folder, outside Writable, for the sandbox's own files. It is made when needed.
	Scratch string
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
		b := bubblewrap(program)
		return b.wrap, h.probe(append(b.baseArguments(), "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"), remedy)
	case "darwin":
		const remedy = "Start the server outside any other sandbox, since Seatbelt does not nest"
		return seatbelt, h.probe(seatbeltArguments(layout{{path: "/", access: readable}}, true), remedy)
	default:
		return nil, fmt.Errorf("there is no sandbox for %s: run the server on Linux (WSL 2 will do) or macOS", runtime.GOOS)
	}
}

// probe runs an empty script in the sandbox that argv sets up. Its error ends with remedy.
func (h *Host) probe(argv []string, remedy string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var output strings.Builder
	code, err := h.Run(ctx, Command{Argv: append(argv, "/bin/sh", "-c", ":"), Dir: "/", Stdout: &output, Stderr: &output})
	if code > 0 {
		err = fmt.Errorf("exit code %d: %s", code, text.Line(output.String(), 300))
	}
	if err != nil {
		return fmt.Errorf("%s cannot make a sandbox here (%w). %s", argv[0], err, remedy)
	}
	return nil
}
