// Package proc starts every child process: in a group that cannot outlive the server, with no secrets in its
// environment, and in a sandbox on request. Host.Start (process.go) is the way in. sandbox.go picks bubblewrap.go or
// seatbelt.go, both of which turn the regions of layout.go into arguments. recipe.go leaves most of a large layout to
// package mounter. sockets.go finds the Unix sockets that
// a sandbox must hide, and package landlock refuses the rest where the kernel can. shell.go and home.go find
// the shell and the home directory, which takes some care on Windows.
//
// A worker's commands run in a Session (session.go), where they share temporary files and a loopback, and where a Job (job.go)
// may leave processes running. session_unix.go has them started by package supervisor, through supervised_unix.go, and
// namespaces_unix.go keeps what sandboxes share on Linux. sources_unix.go keeps a link from redirecting their mounts, and
// bounds.go sizes their memory. temporary.go has the temporary folders on disk.
package proc

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// Host starts processes. It is safe for concurrent use.
type Host struct {
	environ []string
	secrets *secret.Set
	shell   func() string
	sandbox func() (sandboxer, error)
	tidy    sync.Once // removes the temporary folders of killed processes
	// filesInMemory returns the bytes that all the machine's files in memory may have while a sandbox adds to them.
	filesInMemory func() int64
}

// NewHost returns a host whose children get environ without keys, tokens, the database URL, the server's own settings
// or any variable that holds one of secrets, which may grow later.
func NewHost(environ []string, secrets *secret.Set) *Host {
	if secrets == nil {
		secrets = new(secret.Set)
	}
	h := &Host{environ: slices.Clone(environ), secrets: secrets}
	h.shell = sync.OnceValue(h.findShell)
	h.sandbox = sync.OnceValues(h.findSandbox)
	h.filesInMemory = sync.OnceValue(func() int64 { return machineMemory() / 2 })
	return h
}

// Shell returns the arguments that run line in bash, or in sh where there is no bash.
func (h *Host) Shell(line string) []string {
	return []string{h.shell(), "-c", "--", line}
}

// Getenv returns a variable as a child sees it.
func (h *Host) Getenv(name string) string {
	if value := Lookup(h.environ, name); !h.withholds(name+"="+value, nil) {
		return value
	}
	return ""
}

// Redact takes the secrets out of what a child wrote, since it may have found one elsewhere than in its environment.
func (h *Host) Redact(output string) string { return h.secrets.Redact(output) }

// Environ returns the variables that a child inherits. Those that named matches are among them even if their names mark them
// as credentials, but never the server's own settings, keys and tokens.
func (h *Host) Environ(named Names) []string {
	return slices.DeleteFunc(append([]string{}, h.environ...), func(variable string) bool { return h.withholds(variable, named) })
}

func (h *Host) withholds(variable string, named Names) bool {
	name, _, _ := strings.Cut(variable, "=")
	if strings.HasPrefix(strings.ToUpper(name), "MCP_SUBAGENTS_") || h.secrets.In(variable) {
		return true
	}
	return secret.IsName(name) && !named.Match(name)
}

// Names lists the names of variables, in which * stands for any text.
type Names []string

// Match reports whether name is one of n.
func (n Names) Match(name string) bool {
	return slices.ContainsFunc(n, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched || (runtime.GOOS == "windows" && strings.EqualFold(pattern, name))
	})
}

// Lookup returns the last value of name in env.
func Lookup(env []string, name string) string {
	for _, variable := range slices.Backward(env) {
		key, value, _ := strings.Cut(variable, "=")
		if key == name || (runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
			return value
		}
	}
	return ""
}

// Find returns the path of a program as a child finds it, whose environment has env added.
func (h *Host) Find(name string, env []string) (string, error) {
	return findProgram(name, "", slices.Concat(h.environ, env))
}

// findProgram looks for name as a child in dir with env would. It skips relative entries of PATH, through which a
// cloned repository could replace any program.
func findProgram(name, dir string, env []string) (string, error) {
	if filepath.Base(name) != name {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		path, err := filepath.Abs(name)
		if err != nil {
			return "", err
		}
		return exec.LookPath(path)
	}
	for _, folder := range filepath.SplitList(Lookup(env, "PATH")) {
		if !filepath.IsAbs(folder) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s: %w; install it, or give its full path", name, exec.ErrNotFound)
}
