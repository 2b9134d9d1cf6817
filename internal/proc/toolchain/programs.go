package toolchain

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// wrapperSize is how much of a script is searched for the programs that it runs.
const wrapperSize = 8 << 10

// A sign tells what a folder is. It is one or more patterns, all of which must match something in the folder.
var (
	// installationSigns mark a toolchain's own folder, unless that is a project too.
	installationSigns = []string{
		"include/node", "lib/node_modules", "lib/python3*/os.py", "pyvenv.cfg", "conda-meta", "lib/rustlib", "release lib/modules",
		"boot/plexus-classworlds*", "lib/gradle-launcher*", "lib/ruby", "lib/gcc", "lib/clang", "lib/std/std.zig", "host/fxr",
	}
	// clonedSigns mark the toolchains and version managers that are installed by cloning their repository.
	clonedSigns = []string{"pkg/tool src/runtime", "Cellar", "shims versions", "shims installs", "bin/cache/dart-sdk"}
	// projectSigns mark a folder of source code, or a folder of those.
	projectSigns = strings.Fields(".git .hg .svn .jj package.json pyproject.toml setup.py go.mod Cargo.toml Gemfile " +
		"pom.xml build.gradle* Makefile mix.exs composer.json */.git")
)

// mention matches a path in a script that starts from the root or the home directory, in quotes if it has spaces.
var mention = text.Regexp(`["']((?:~|\$HOME|\$\{HOME\})?/[^"'\n$]+)["']|(?:^#!|[\s=])((?:~|\$HOME|\$\{HOME\})?/[^\s"';|&)]+)`)

// addSearchPath shows the folders on PATH, and then whatever their programs lead to.
func (f *finder) addSearchPath() {
	var folders []string
	for _, dir := range f.SearchPath() {
		resolved := fsx.RealPath(dir)
		if f.untrusted.Touches(dir) || !fsx.IsFolder(resolved) {
			continue
		}
		f.addInstallation(prefixOf(resolved))
		switch {
		case f.isShown(resolved):
			f.show(dir) // for the links that lead there
		case !f.isShared(resolved) && !f.hasProjects(resolved):
			f.show(dir)
			f.Personal = append(f.Personal, resolved)
		}
		if !slices.Contains(folders, dir) {
			folders = append(folders, dir)
		}
	}
	for _, dir := range folders {
		f.addProgramsIn(dir)
	}
}

// addProgramsIn follows the programs in a folder on PATH. If the folder is not shown whole, that shows them one by one.
func (f *finder) addProgramsIn(dir string) {
	resolved := fsx.RealPath(dir)
	// The distribution's own scripts are many, and name nothing outside the system.
	packaged := f.isSystem(resolved) && !fsx.Within("/usr/local", resolved)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		f.programs[entry.Name()] = true
		if entry.Type() == fs.ModeSymlink || (entry.Type().IsRegular() && !packaged) {
			f.addProgram(filepath.Join(dir, entry.Name()))
		}
	}
}

// addProgram shows path if it leads to a program, with the installation of that and the programs that it runs in turn.
func (f *finder) addProgram(path string) {
	resolved, links := fsx.Follow(path)
	outsideSystem := func(step string) bool { return !f.isSystem(step) }
	if !slices.ContainsFunc(append(links, resolved), outsideSystem) && !fsx.Within("/usr/local", resolved) {
		return
	}
	info, err := os.Stat(resolved)
	if err != nil || !info.Mode().IsRegular() || f.untrusted.Touches(path) {
		return
	}
	if info.Mode()&0o111 == 0 && !slices.Contains([]string{".jar", ".js", ".cjs", ".mjs"}, filepath.Ext(resolved)) {
		return
	}
	f.programs[filepath.Base(resolved)] = true
	f.addInstallation(prefixOf(filepath.Dir(resolved)))
	if before, _, isPackage := strings.Cut(resolved, "/node_modules/"); isPackage {
		f.show(before + "/node_modules")
	}
	f.show(path)
	if f.visited[resolved] {
		return
	}
	f.visited[resolved] = true
	if ReadStart(resolved, 2) != "#!" {
		return
	}
	for _, match := range mention().FindAllStringSubmatch(ReadStart(resolved, wrapperSize), -1) {
		named := f.Path(match[1] + match[2])
		if filepath.Base(filepath.Dir(named)) == "bin" && !f.untrusted.Touches(named) {
			f.addInstallation(fsx.RealPath(filepath.Dir(filepath.Dir(named)))) // a virtual environment's python is a link out of it
		}
		f.addProgram(named)
	}
}

// prefixOf returns the folder that the programs in dir were installed into.
func prefixOf(dir string) string {
	if slices.Contains([]string{"bin", "sbin", "shims", "condabin", "libexec"}, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return dir
}

// addInstallation shows the real path prefix if it is a toolchain's own. Of any other folder that is neither shared nor a
// project, it shows the parts that hold libraries.
func (f *finder) addInstallation(prefix string) {
	if f.visited[prefix] || f.isSystem(prefix) || f.isShared(prefix) {
		return
	}
	f.visited[prefix] = true
	isVirtualEnv := has(prefix, []string{"pyvenv.cfg"})
	isProject := f.hasProjects(prefix)
	if isVirtualEnv {
		f.addBasePython(prefix)
	}
	if has(prefix, clonedSigns) || (!isProject && has(prefix, installationSigns)) {
		f.show(prefix)
		f.addSettingsIn(prefix)
		return
	}
	if isProject && !isVirtualEnv && !has(prefix, []string{"conda-meta", "lib/python3*/os.py"}) {
		return
	}
	for _, name := range []string{"lib", "lib64", "libexec", "include", "share", "pyvenv.cfg"} {
		if info, err := os.Lstat(filepath.Join(prefix, name)); err == nil && info.Mode().Type() != fs.ModeSymlink {
			f.show(filepath.Join(prefix, name))
		}
	}
}

// hasProjects reports whether the real path dir is a project, or holds one.
func (f *finder) hasProjects(dir string) bool {
	return has(dir, projectSigns) || slices.ContainsFunc(f.untrusted, func(own string) bool { return fsx.Within(dir, own) })
}

// BasePythons returns the view of the Python installations that virtual environments in untrusted folders are made from.
// Whatever such an environment holds, it can name nothing else.
func BasePythons(u User, untrusted Untrusted, environments []string) View {
	f := newFinder(u, untrusted)
	for _, dir := range environments {
		f.addBasePython(dir)
	}
	return f.View
}

var pythonHome = text.Regexp(`(?m)^home *= *(/.*)$`)

func (f *finder) addBasePython(environment string) {
	home := pythonHome().FindStringSubmatch(ReadStart(filepath.Join(environment, "pyvenv.cfg"), wrapperSize))
	if home == nil {
		return
	}
	for _, python := range []string{filepath.Join(environment, "bin", "python"), filepath.Join(home[1], "python3")} {
		resolved, links := fsx.Follow(python)
		prefix := filepath.Dir(filepath.Dir(resolved))
		if !has(prefix, []string{"lib/python3*/os.py"}) || f.untrusted.Touches(prefix) {
			continue
		}
		f.addInstallation(prefix)
		for _, link := range links {
			// Without the rest of its environment, the environment's own link would start a Python that lacks its packages.
			if f.isShown(fsx.RealPath(link)) && !fsx.Within(fsx.RealPath(environment), link) {
				f.show(link)
			}
		}
	}
}

// has reports whether dir has one of signs.
func has(dir string, signs []string) bool {
	return slices.ContainsFunc(signs, func(sign string) bool {
		return !slices.ContainsFunc(strings.Fields(sign), func(name string) bool { return len(glob(dir, name)) == 0 })
	})
}

// glob returns the paths in dir that match pattern. The name of dir is taken as it is.
func glob(dir, pattern string) []string {
	matches, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are constants
	for i, match := range matches {
		matches[i] = filepath.Join(dir, match)
	}
	return matches
}
