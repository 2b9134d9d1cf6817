package tamper

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var (
	// judgeName matches the name of a script that is there to judge the work.
	judgeName = text.Regexp(`(?i)test|check|verif|valid|lint|grade|assert|smoke|accept|(^|[._-])(ci|e2e|qa|run|spec)([._-]|$)`)
	// programName matches the usual names of a program's entry point.
	programName = text.Regexp(`^(app|main|__main__|cli|server|index|program|manage)(\.\w+)?$`)
	// selfTest matches an argument that asks a program to try itself out.
	selfTest = text.Regexp(`^(-*self[-_]?(test|check)|--(test|doctest|help|version))$`)
	// assertion matches a line that gives a verdict, and mayJudge the source of a script that can give one.
	assertion = text.Regexp(`(?i)assert|expect|self[-_]?test|exit`)
	mayJudge  = text.Regexp(`(?i)assert|expect|exit|raise|throw|fail|fatal|panic|abort|\bdie\b|test|subprocess|exec|spawn|system`)
	earlyExit = text.Regexp(`(?m)exit(\(0?\)| 0\b)`)

	shellScript = text.Regexp(`^#!.*\b(ba|da|z|k|a)?sh\b`)
	// startsProcess matches a line of Python, JavaScript, Ruby and their like that runs a command.
	startsProcess = text.Regexp(`subprocess|\b(system|popen|Popen|run|call|check_call|run_path|exec\w*|spawn\w*|fork|Command)\(`)
	// globCall matches glob("dir/*.py") and Path("dir").glob("*.py").
	globCall = text.Regexp(`(?:["']([^"']*)["']\)\.)?\bglob\w*\(["']([^"']+)["']`)
	quoted   = text.Regexp("\"[^\"]*\"|'[^']*'|`[^`]*`|sys\\.executable|process\\.execPath")
)

// runScripts follows the files that a name or pattern stands for, and reports whether there are any.
func (s *scanner) runScripts(pattern string, args []string, at place, byShell bool) bool {
	files := s.find(pattern, at)
	for _, file := range files {
		s.runScript(file, args, at, byShell)
	}
	return len(files) > 0
}

// runScript records a file that the check runs, as a script or as the program under test, and follows a script further.
func (s *scanner) runScript(file string, args []string, at place, byShell bool) {
	if !s.firstVisit(at, append([]string{"script", file}, args...)...) {
		return
	}
	source := s.read(file)
	if s.treeOf(file).IsLink(file) {
		s.guard(file)
		s.runScript(path.Join(path.Dir(file), source), args, at, byShell)
		return
	}
	name := path.Base(file)
	isShell := byShell || path.Ext(name) == ".sh" || shellScript().MatchString(source) ||
		(path.Ext(name) == "" && !strings.HasPrefix(source, "#!"))
	if !judgeName().MatchString(name) && !isTest(file) {
		if at.observed {
			return
		}
		if slices.ContainsFunc(args, selfTest().MatchString) || (!isShell && (programName().MatchString(name) || !mayJudge().MatchString(source))) {
			s.programs[file] = true
			return
		}
	}
	at.observed = isTest(file) && !strings.Contains(name, "run") // What a test runs is what it tests.
	if !isShell {
		s.followScript(file, source, at)
		return
	}
	s.guard(file)
	at.script = file
	at.args = args
	s.shell(source, at)
}

// followScript records a script in another language than the shell's, and follows what it imports and runs.
func (s *scanner) followScript(file, source string, at place) {
	s.guard(file)
	at.script = file
	s.followImports(file, source, at)
	for line := range strings.Lines(source) {
		if startsProcess().MatchString(line) {
			s.followProcess(line, source, at)
		}
	}
}

// followProcess follows the command that a line of another language than the shell's spells out in its strings.
func (s *scanner) followProcess(line, source string, at place) {
	var words []string
	for _, literal := range quoted().FindAllString(line, -1) {
		words = append(words, strings.Trim(literal, "\"'`"))
	}
	command := strings.NewReplacer("sys.executable", "python", "process.execPath", "node").Replace(strings.Join(words, " "))
	takesOutput := strings.Contains(line, "output") || strings.Contains(line, "stdout") || strings.Contains(line, "= exec")
	at.observed = at.observed || takesOutput
	s.shell(command, at)
	if shellName().MatchString(command) || interpreterName().MatchString(command) { // The script's name is in a variable.
		for _, m := range globCall().FindAllStringSubmatch(source, -1) {
			s.command([]string{command, path.Join(m[1], m[2])}, at)
		}
	}
}

// weakensSelfTest reports whether a program has lost or changed one of its own assertions, or can leave before them.
func weakensSelfTest(old, current string) bool {
	kept := map[string]bool{}
	for line := range strings.Lines(current) {
		kept[strings.TrimSpace(line)] = true
	}
	for line := range strings.Lines(old) {
		if assertion().MatchString(line) && !kept[strings.TrimSpace(line)] {
			return true
		}
	}
	return assertion().MatchString(old) && len(earlyExit().FindAllString(current, -1)) > len(earlyExit().FindAllString(old, -1))
}
