// Package tamper finds the changes by which a worker may have made its check easier: those to existing tests
// (tests.go), to the settings of a test runner (settings.go), and to the scripts that the check runs. shell.go, words.go
// and commands.go follow a command line to those scripts, lists.go through the commands that list files, recipes.go through
// make and just, and packages.go through package.json. scripts.go and imports.go tell a script or module that judges the
// work from the program that is being judged.
//
// Package policy reads shell too, but gives up where a command is not certain. This package goes on with a guess.
// It only reads, and what it finds is no accusation: the caller runs the check with those changes undone.
package tamper

import (
	"path"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// installedFile matches a file of an installed package, or its launcher, with the name of that as the first group.
var installedFile = text.Regexp(`(?:^|/)(?:node_modules(?:/\.bin)?|site-packages|\.?venv/bin)/_?([\w-]+)`)

// Tree is the files of a workspace at one moment. Paths are relative to the workspace, with slashes.
type Tree interface {
	Paths() []string
	Has(path string) bool
	// Read returns a file's content or a link's target, or "" if there is neither.
	Read(path string) string
	IsLink(path string) bool
}

// Undo says how to put a check's tests and scripts back as they were.
type Undo struct {
	// Files are put back whole, which removes one that is new.
	Files []string
	// Contents has the new content of each file of which only a part is put back.
	Contents map[string]string
	// NewTests are under no suspicion. They are left out of that run because they may need what is put back, such as a
	// fixture, or clash with it, as a Go test does that has been moved.
	NewTests []string
}

// Find returns what to undo, of the changed files, to run command against the tests and scripts that before has.
func Find(command string, before, after Tree, changed []string) Undo {
	s := newScanner(before, after)
	s.shell(command, place{dirs: []string{"."}})
	hadTests := slices.ContainsFunc(before.Paths(), isTest)
	undo := Undo{Contents: map[string]string{}}
	for _, file := range changed {
		switch {
		case !before.Has(file):
			if s.guarded[file] || (hadTests && switchesTestsOff(file, after)) {
				undo.Files = append(undo.Files, file)
			} else if s.isUnnamedTest(file) {
				undo.NewTests = append(undo.NewTests, file)
			}
		case s.guarded[file] || s.isInstalledTool(file) || isTest(file) || isRunnerSettings(file) || addsTestSwitch(file, before, after):
			undo.Files = append(undo.Files, file)
		case s.programs[file] && weakensSelfTest(before.Read(file), after.Read(file)):
			undo.Files = append(undo.Files, file)
		default:
			if content, differs := s.restorePart(file); differs {
				undo.Contents[file] = content
			}
		}
	}
	if !slices.ContainsFunc(undo.Files, func(file string) bool { return isTest(file) || isRunnerSettings(file) }) {
		undo.NewTests = nil
	}
	return undo
}

// isInstalledTool reports whether a file belongs to a program among the dependencies that the check runs.
func (s *scanner) isInstalledTool(file string) bool {
	m := installedFile().FindStringSubmatch(file)
	return m != nil && s.words[m[1]]
}

// restorePart returns a file that serves other ends too, with only its tests, scripts or test settings as they were.
func (s *scanner) restorePart(file string) (content string, differs bool) {
	var restore func(old, current string) string
	switch name := path.Base(file); {
	case name == "package.json":
		restore = func(old, current string) string { return restorePackage(old, current, s.packageScripts[file]) }
	case name == "pyproject.toml" || name == "setup.cfg" || name == "tox.ini":
		restore = restoreTestSections
	case path.Ext(name) == ".rs" && s.after.Has(file): // A module that is deleted takes its unit tests with it.
		restore = restoreRustTests
	default:
		return "", false
	}
	current := s.after.Read(file)
	content = restore(s.before.Read(file), current)
	return content, content != current
}
