package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/mounter"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Sandbox says what a command may touch. It sees the system's programs and libraries, the paths named here, and a
// temporary folder in TMPDIR, which is its own or its Session's. All else is absent. Paths are absolute, and those that do not exist are
// skipped. Links in them are followed and work inside too, so the caller must name no path that a command can redirect.
type Sandbox struct {
	// Open is for a program of the user's own, which a Session cannot run. It has the whole machine with its network, but for
	// other processes and the Absent paths. Writable and Readable show paths within those, and no other field counts.
	Open bool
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
	// StandIns is a folder that holds such other files, if there is one. However many of them are used, they cost one mount of
	// bubblewrap's. The command sees nothing else of it.
	StandIns string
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
	// Memory is the bytes that a command of a Session may use, or 0 for a quarter of the machine's. Only Linux can bound it.
	Memory int64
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

// A sandboxer is a system's way to make sandboxes.
type sandboxer interface {
	// wrap wraps a command that has a Sandbox in the program that sets that up. Call cleanUp after it has ended.
	wrap(Command) (wrapped Command, cleanUp func(), err error)
}

// temporaryVariables returns the variables that make dir a command's temporary folder. s may be nil.
func temporaryVariables(dir string, s *Sandbox) []string {
	variables := []string{"TMPDIR=" + dir, "TMP=" + dir, "TEMP=" + dir}
	if s != nil && s.Confined {
		variables = append(variables, "HOME="+dir)
	}
	return variables
}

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
		nsenter, err := findProgram("nsenter", "", []string{"PATH=/usr/bin:/bin:" + Lookup(h.environ, "PATH")})
		if err != nil {
			return nil, errors.New("nsenter is not on PATH: install the package util-linux")
		}
		self, err := os.Open("/proc/self/exe")
		if err != nil {
			return nil, fmt.Errorf("this program cannot start itself in a sandbox: %w", err)
		}
		const remedy = "It needs user namespaces. On Ubuntu 24.04 and later, load the AppArmor profile bwrap-userns-restrict " +
			"from the package apparmor-profiles; in a container, let it create user namespaces and mount /proc"
		help := h.helpOf(program)
		b := bubblewrap{
			program: program, nsenter: nsenter, self: self,
			sizes: strings.Contains(help, "--size "), bindsDescriptors: strings.Contains(help, "--bind-fd "),
		}
		b.mounterWorks = sync.OnceValue(func() bool { return h.probeMounter(b) })
		return b, h.probe(b, program, remedy)
	case "darwin":
		const remedy = "Start the server outside any other sandbox, since Seatbelt does not nest"
		return seatbelt{}, h.probe(seatbelt{}, sandboxExec, remedy)
	default:
		return nil, fmt.Errorf("there is no sandbox for %s: run the server on Linux (WSL 2 will do) or macOS", runtime.GOOS)
	}
}

// helpOf returns what a program prints for --help.
func (h *Host) helpOf(program string) string {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var help strings.Builder
	_, _ = h.Run(ctx, Command{Argv: []string{program, "--help"}, Stdout: &help}) // the probe reports a program that fails
	return help.String()
}

// probeMounter reports whether the mounter can make a mount and start a program.
func (h *Host) probeMounter(b bubblewrap) bool {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	plan := mounter.Plan{{Kind: mounter.Enter, Path: "/"}, {Kind: mounter.Protect, Path: "/dev"}}
	r := recipe{argv: []string{"--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"}}.with(plan)
	c, cleanUp, err := b.wrapBy(r, Command{Argv: []string{"/bin/sh", "-c", ":"}, Dir: "/", Sandbox: &Sandbox{}})
	if err != nil {
		return false
	}
	defer cleanUp()
	c.Sandbox = nil // it is wrapped already
	code, err := h.Run(ctx, c)
	return code == 0 && err == nil
}

// probe runs an empty script in a session's sandbox. Its error names program, and ends with remedy.
func (h *Host) probe(with sandboxer, program, remedy string) error {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	session := h.NewSession()
	session.sandbox = func() (sandboxer, error) { return with, nil }
	defer session.Close()
	var output strings.Builder
	job, err := session.start(ctx, Command{Argv: []string{"/bin/sh", "-c", ":"}, Dir: "/", Stdout: &output, Sandbox: &Sandbox{}})
	if err == nil {
		defer context.AfterFunc(ctx, job.Kill)()
		if <-job.Gone(); job.Exit().Code != 0 {
			err = fmt.Errorf("exit code %d: %s", job.Exit().Code, text.Line(output.String(), 300))
		}
	}
	if err != nil {
		return fmt.Errorf("%s cannot make a sandbox here (%w). %s", program, err, remedy)
	}
	return nil
}
