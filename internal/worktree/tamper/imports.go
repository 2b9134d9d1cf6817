package tamper

import (
	"path"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var (
	pythonImport = text.Regexp(`(?m)(?:^|;)\s*(?:from\s+([\w.]+)\s+)?import\s+\(?([\w., ]+)`)
	// fileImport matches an import by path, as in JavaScript, Ruby and PHP.
	fileImport = text.Regexp(`\b(?:require\w*|import|from)\s*\(?\s*["']([\w./-]+)["']`)

	// helperPath matches a module whose name or folder says that it helps to judge the work.
	helperPath = text.Regexp(`(?i)(^|[/._-])(ci|checks|checklib|check_?(utils?|helpers?)|harness|assert\w*|grader|grading` +
		`|testlib|test_?(utils?|helpers?)|expected|expectations)([/._-]|$)`)
	// sharedPath matches a module that may be such a helper, or just as well a part of the program.
	sharedPath = text.Regexp(`(?i)(^|[/._-])(helpers?|common|support|check(er)?|verify|verifier)([/._-]|$)`)
	// definesAssertion matches the definition of a function such as assert_equal, expectOk or check.
	definesAssertion = text.Regexp(`(\b(def|function|const) |exports\.)((assert|expect|must)(_\w+|[A-Z]\w*)?|check|fail)\s*[(=]`)
	verdict          = text.Regexp(`(?i)assert|expect|exit|\bfail|\babort`)
)

// followImports follows those modules that a script imports which help it to judge the work. The rest are what it tests.
func (s *scanner) followImports(script, source string, at place) {
	for _, file := range s.importsOf(script, source, at) {
		module := s.read(file)
		mayHelp := sharedPath().MatchString(file) || definesAssertion().MatchString(module) || !verdict().MatchString(source)
		helps := helperPath().MatchString(file) || (mayHelp && verdict().MatchString(module))
		if helps && !programName().MatchString(path.Base(file)) && s.firstVisit(at, "module", file) {
			s.followScript(file, module, at)
		}
	}
}

// importsOf returns the files of the workspace that a script imports.
func (s *scanner) importsOf(script, source string, at place) (files []string) {
	beside := place{dirs: []string{path.Dir(script)}}
	if path.Ext(script) != ".py" {
		for _, m := range fileImport().FindAllStringSubmatch(source, -1) {
			files = append(files, s.find(m[1]+"{,.js,.cjs,.mjs,.ts,.rb,/index.js}", beside)...)
		}
		return files
	}
	beside.dirs = append(beside.dirs, at.dirs...)
	for _, m := range pythonImport().FindAllStringSubmatch(source, -1) {
		modules := []string{m[1]}
		for name := range strings.SplitSeq(m[2], ",") {
			name, _, _ = strings.Cut(strings.TrimSpace(name), " ") // It may go on with "as".
			modules = append(modules, m[1]+"."+name)
		}
		for _, module := range modules {
			if name := strings.ReplaceAll(strings.Trim(module, "."), ".", "/"); name != "" {
				files = append(files, s.find(name+".py", beside)...)
				files = append(files, s.find(name+"/__init__.py", beside)...)
			}
		}
	}
	return files
}
