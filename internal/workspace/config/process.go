package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
)

const appName = "mcp-subagents"

// A process holds the sources that never change: flags, the environment, and the user's directories.
type process struct {
	environ   []string
	dir, home string
	overrides map[string]string // the variables that the flags or else the environment set, by name
	notes     []string
}

func newProcess(sources Sources) (*process, error) {
	dir, err := filepath.Abs(sources.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot tell the current directory: %w", err)
	}
	p := &process{environ: sources.Environ, dir: fsx.RealPath(dir)}
	if p.home, err = p.findHome(); err != nil {
		return nil, err
	}
	fromEnv, fromFlags := newLayer(""), newLayer("")
	known := map[string]bool{}
	for _, v := range Variables() {
		known[Prefix+v.Name] = true
		fromEnv.set(v.Name, p.getenv(Prefix+v.Name), Prefix+v.Name)
		fromFlags.set(v.Name, sources.Flags[v.Key()], "--"+v.Flag())
	}
	// An unknown variable does not stop the start: Kubernetes gives a pod variables named after its service.
	var unknown []string
	for _, entry := range sources.Environ {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, Prefix) && !known[name] {
			unknown = append(unknown, name)
		}
	}
	if len(unknown) > 0 {
		p.notes = []string{"These variables are no settings, and are ignored: " + strings.Join(unknown, ", ") +
			". `mcp-subagents help settings` lists the settings."}
	}
	err = errors.Join(fromEnv.resolveVariables(p, p.dir), fromFlags.resolveVariables(p, p.dir))
	p.overrides = merged(fromEnv.values, fromFlags.values)
	return p, err
}

func (p *process) getenv(name string) string {
	for _, entry := range slices.Backward(p.environ) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || (runtime.GOOS == "windows" && strings.EqualFold(key, name)) {
			return cleanValue(value)
		}
	}
	return ""
}

// ErrInsideWorker is why a server that a worker's agent CLI has started neither makes nor runs workers. They would be outside
// that worker's rules and budget.
var ErrInsideWorker = errors.New("this server was started by a worker's agent CLI, so it makes and runs no workers: " +
	"use the worker's own tools")

// InsideWorker reports whether a worker's agent CLI has started this process.
func (c *Config) InsideWorker() bool { return cli.IsInside(c.process.getenv, c.process.dir) }

func (p *process) findHome() (string, error) {
	home := cmp.Or(p.getenv("HOME"), p.getenv("USERPROFILE"))
	if runtime.GOOS == "windows" {
		home = cmp.Or(p.getenv("USERPROFILE"), home)
	}
	if home == "" {
		account, err := user.Current()
		if err != nil || account.HomeDir == "" {
			return "", errors.New("cannot tell the home directory: set HOME")
		}
		home = account.HomeDir
	}
	return p.path(p.dir, home), nil
}

// path returns the real path that a person means by given, which may start with ~ or be relative to base.
func (p *process) path(base, given string) string { return fsx.RealPath(p.absolute(base, given)) }

// absolute is path, without following links.
func (p *process) absolute(base, given string) string {
	given = filepath.FromSlash(given)
	if given == "~" || strings.HasPrefix(given, "~"+string(filepath.Separator)) {
		given = filepath.Join(p.home, given[1:])
	}
	if !filepath.IsAbs(given) {
		given = filepath.Join(base, given)
	}
	return filepath.Clean(given)
}

func (p *process) paths(base string, given []string) (paths []string) {
	for _, each := range given {
		paths = append(paths, p.path(base, each))
	}
	return paths
}

// userDir returns this program's folder of one kind: CONFIG, STATE, DATA or CACHE. Data never lies inside state, because
// workers may see nothing in the state directory, and work in the data directory.
func (p *process) userDir(kind string) string {
	if root := p.getenv("XDG_" + kind + "_HOME"); filepath.IsAbs(root) {
		return p.path(root, appName)
	}
	var dirs map[string]string
	switch runtime.GOOS {
	case "darwin":
		const support = "Library/Application Support/" + appName
		dirs = map[string]string{"CONFIG": support, "STATE": support + "/state",
			"DATA": "Library/" + appName, "CACHE": "Library/Caches/" + appName}
	case "windows":
		local := filepath.Join(cmp.Or(p.getenv("LOCALAPPDATA"), "AppData/Local"), appName)
		roaming := filepath.Join(cmp.Or(p.getenv("APPDATA"), "AppData/Roaming"), appName)
		dirs = map[string]string{"CONFIG": roaming, "STATE": local + "/state", "DATA": local + "/data", "CACHE": local + "/cache"}
	default:
		dirs = map[string]string{"CONFIG": ".config/" + appName, "STATE": ".local/state/" + appName,
			"DATA": ".local/share/" + appName, "CACHE": ".cache/" + appName}
	}
	return p.path(p.home, dirs[kind])
}

// scratch is the workspace of a process that knows none.
func (p *process) scratch() string { return filepath.Join(p.userDir("DATA"), "scratch") }

// workspace returns the workspace that is set, or else the current directory. The home directory and the root would
// expose all of the user's files, so the scratch folder takes their place.
func (p *process) workspace(set string) (string, error) {
	switch {
	case strings.Contains(set, userPlaceholder):
		return set, nil
	case set != "":
		return set, isFolder(set)
	case p.dir == p.home || p.dir == filepath.Dir(p.dir):
		return p.scratch(), nil
	}
	return p.dir, nil
}

func isFolder(workspace string) error {
	if info, err := os.Stat(workspace); err != nil || !info.IsDir() {
		return fmt.Errorf("WORKSPACE: %s is not a folder: name the project's folder", workspace)
	}
	return nil
}
