package tamper

import (
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// packageManager follows a call of npm, yarn, pnpm or bun to the script that it names.
func (s *scanner) packageManager(args []string, at place) {
	dirOptions := []string{"--prefix", "-C", "--dir", "--cwd"}
	if dir := option(args, dirOptions...); dir != "" {
		at = at.enter(dir)
	}
	files := s.nearest(at, "package.json")
	words := operands(args, append(dirOptions, "-w", "--workspace", "--filter", "-F")...)
	if slices.ContainsFunc(args, choosesPackages) {
		files = s.allPackages()
		if len(words) > 2 && (words[0] == "workspace" || words[1] == "foreach") {
			words = words[2:]
		} else if len(words) > 1 && words[0] == "workspaces" {
			words = words[1:]
		}
	}
	if len(words) > 1 && slices.Contains([]string{"run", "run-script", "exec", "dlx"}, words[0]) {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	if words[0] == "t" {
		words[0] = "test"
	}
	if !s.runPackageScripts(files, words[:1], at) && !s.command(words, at) {
		s.runScripts(words[0], words[1:], at, false)
	}
}

// choosesPackages reports whether an argument makes a package manager run a script of other packages than the nearest.
func choosesPackages(arg string) bool {
	name, _, _ := strings.Cut(arg, "=")
	return slices.Contains([]string{"w", "ws", "workspace", "workspaces", "r", "recursive", "filter", "F"}, strings.TrimLeft(name, "-"))
}

func (s *scanner) allPackages() []string {
	return slices.DeleteFunc(slices.Clone(s.before.Paths()), func(file string) bool { return path.Base(file) != "package.json" })
}

// runPackageScripts follows the scripts whose names match a pattern, with their pre and post scripts, and reports
// whether there are any.
func (s *scanner) runPackageScripts(files, patterns []string, at place) (found bool) {
	for _, file := range files {
		for name, command := range gjson.Get(s.read(file), "scripts").Map() {
			if slices.ContainsFunc(patterns, func(pattern string) bool { return namesScript(pattern, name) }) {
				found = true
				s.packageScripts[file] = append(s.packageScripts[file], name)
				s.shell(command.String(), place{dirs: []string{path.Dir(file)}, script: file})
			}
		}
		if !s.before.Has(file) || !s.firstVisit(at, append([]string{"package", file}, patterns...)...) {
			continue
		}
		for name, command := range gjson.Get(s.after.Read(file), "scripts").Map() { // A new script may run an old one.
			if slices.Contains(patterns, name) && !slices.Contains(s.packageScripts[file], name) {
				found = true
				s.shell(command.String(), place{dirs: []string{path.Dir(file)}, script: file})
			}
		}
	}
	return found
}

func namesScript(pattern, name string) bool {
	matches, _ := path.Match(pattern, name)
	return matches || name == "pre"+pattern || name == "post"+pattern
}

// restorePackage returns the current package.json with the named scripts, and the test runners' settings, as the old one
// has them. All else stays, so that new dependencies do.
func restorePackage(old, current string, scripts []string) string {
	keys := []string{"jest", "mocha", "ava", "tap", "nyc", "c8"}
	for _, name := range scripts {
		keys = append(keys, "scripts."+gjson.Escape(name))
	}
	for _, key := range keys {
		was := gjson.Get(old, key)
		is := gjson.Get(current, key)
		var err error
		switch {
		case was.Exists() && was.Get("@ugly").Raw != is.Get("@ugly").Raw:
			current, err = sjson.SetRaw(current, key, was.Raw)
		case !was.Exists() && testSwitch().MatchString(is.Raw):
			current, err = sjson.Delete(current, key)
		}
		if err != nil {
			return old
		}
	}
	return current
}
