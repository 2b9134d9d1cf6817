// Package toolchain finds what the programs on a user's PATH need in order to run where the home directory is absent.
// programs.go follows PATH, links and wrappers to the installations. managers.go lists where version and package managers
// keep theirs. settings.go and git.go copy the tools' settings without credentials, and variables.go says which
// environment variables are the tools' own. proxy.go has those that send the tools through a proxy.
package toolchain

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// User is the account whose tools are wanted.
type User struct {
	Home string
	// Environ is the environment that the user's commands get.
	Environ []string
}

// Getenv returns a variable of the user's commands.
func (u User) Getenv(name string) string {
	for _, variable := range slices.Backward(u.Environ) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return ""
}

// Path expands a name such as "$CARGO_HOME/registry" or "~/.m2". A variable that is not set stands for its tool's default.
// The result is "" if the variable has none.
func (u User) Path(name string) string {
	first, rest, _ := strings.Cut(name, "/")
	variable, isVariable := strings.CutPrefix(first, "$")
	switch {
	case first == "~" || first == "$HOME" || first == "${HOME}":
		return filepath.Join(u.Home, rest)
	case !isVariable:
		return name
	}
	if value := cmp.Or(u.Getenv(variable), u.Path(defaults[variable])); filepath.IsAbs(value) {
		return filepath.Join(value, rest)
	}
	return ""
}

// SearchPath returns the absolute entries of PATH. It leaves out Windows' own under WSL, which cannot run in a sandbox,
// and are slow to read.
func (u User) SearchPath() []string {
	return slices.DeleteFunc(filepath.SplitList(u.Getenv("PATH")), func(dir string) bool {
		onWindows, _ := filepath.Match("/mnt/?/", dir[:min(len(dir), len("/mnt/c/"))])
		return !filepath.IsAbs(dir) || (onWindows && u.Getenv("WSL_DISTRO_NAME") != "")
	})
}

// Stamp returns a text that changes when a program is added to a folder on PATH, or removed from one.
func (u User) Stamp() string {
	var stamp []byte
	for _, dir := range u.SearchPath() {
		if info, err := os.Stat(dir); err == nil {
			stamp = fmt.Appendln(stamp, dir, info.ModTime().UnixNano())
		}
	}
	return string(stamp)
}

// View is what a sandbox must show of the user's tools.
type View struct {
	// Paths are files and folders to show, by names that may lead through links. They need not exist.
	Paths []string
	// Personal has the real paths of the folders among them that are no installation, and so may hold the user's secrets.
	Personal []string
	// Settings maps more files to show, which hold settings, to their content without credentials.
	Settings map[string]string
	// GitConfig is the one among them that is git's, if there is one.
	GitConfig string
}

// Untrusted lists the real paths of the folders whose content a command or a cloned repository decides.
type Untrusted []string

// Touches reports whether path lies in an untrusted folder, or leads through a link that does.
func (u Untrusted) Touches(path string) bool {
	resolved, links := fsx.Follow(path)
	return slices.ContainsFunc(append(links, resolved), func(step string) bool { return fsx.WithinAny(u, step) })
}

// finder builds a View.
type finder struct {
	User
	View
	untrusted Untrusted
	realHome  string
	shown     []string        // the real paths of Paths
	programs  map[string]bool // the names of the programs on PATH, and of those that they lead to
	visited   map[string]bool // the programs and installations that have been looked at
}

func newFinder(u User, untrusted Untrusted) *finder {
	return &finder{
		User: u, View: View{Settings: map[string]string{}}, untrusted: untrusted, realHome: fsx.RealPath(u.Home),
		programs: map[string]bool{}, visited: map[string]bool{},
	}
}

// Find returns the view of a user's tools. Nothing in the untrusted folders has a say in it.
func Find(u User, untrusted Untrusted) View {
	f := newFinder(u, untrusted)
	f.addSearchPath()
	f.addManagers()
	f.addSettings()
	f.Personal = slices.DeleteFunc(f.Personal, func(dir string) bool {
		return slices.ContainsFunc(f.shown, func(other string) bool {
			return other != dir && fsx.Within(other, dir) && !slices.Contains(f.Personal, other)
		})
	})
	return f.View
}

// show adds path to the view, unless it is untrusted or a folder with more in it than tools.
func (f *finder) show(path string) {
	if !filepath.IsAbs(path) || f.untrusted.Touches(path) {
		return
	}
	resolved, links := fsx.Follow(path)
	if resolved == "" || f.isShared(resolved) {
		return
	}
	if slices.ContainsFunc(append(links, resolved), func(step string) bool { return !f.isShown(step) }) {
		f.Paths = append(f.Paths, path)
		f.shown = append(f.shown, resolved)
	}
}

func (f *finder) isShown(path string) bool { return f.isSystem(path) || fsx.WithinAny(f.shown, path) }

// isSystem reports whether every sandbox has path.
func (f *finder) isSystem(path string) bool {
	system := []string{"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/nix/store", "/gnu/store", "/System"}
	return fsx.WithinAny(system, path) && !fsx.Within(f.realHome, path)
}

// isShared reports whether the real path dir is a folder that things of many kinds are kept in, such as a home directory.
func (f *finder) isShared(dir string) bool {
	if slices.Contains([]string{"/", "/home", "/Users", "/var", "/private", "/mnt", "/media", "/Volumes"}, filepath.Dir(dir)) {
		return !f.isSystem(dir) && fsx.IsFolder(dir)
	}
	inHome, _ := fsx.Rel(f.realHome, dir)
	return slices.Contains(sharedInHome, inHome) || fsx.Within(dir, f.realHome)
}

var sharedInHome = []string{
	".local", ".local/share", ".local/state", ".config", ".cache", "Desktop", "Documents", "Downloads",
	"Library", "Library/Application Support", "Library/Caches",
}

// ReadStart returns the first bytes of a regular file, up to limit. It returns "" for anything else, and never waits.
func ReadStart(path string, limit int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, limit))
	return string(data)
}
