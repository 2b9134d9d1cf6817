package tamper

import (
	"path"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var (
	// runnerSettings matches the files that do nothing but set up a test runner.
	runnerSettings = text.Regexp(`^(\.?pytest\.(ini|toml)|conftest\.py|\.coveragerc|\.rspec|\.mocharc\..+|\.nycrc.*|\.taprc` +
		`|(jest|vitest|ava|playwright|cypress|karma|wdio)\.(\w+\.)?(config|conf|setup|workspace)\..+|jasmine\.json` +
		`|phpunit\.(dist\.)?xml(\.dist)?|testng\.xml|junit-platform\.properties|nextest\.toml|.+\.runsettings|dart_test\.yaml)$`)
	// testSwitch matches what leaves tests out, or hides their failure, in a runner's settings.
	testSwitch = text.Regexp(`(?i)ignore|exclude|deselect|skip|norecursedirs|testpaths|python_(files|functions|classes)` +
		`|modifyitems|makereport|exitstatus|_exit\(|collect-?only|\s-[km]\s|passWithNoTests|test(Match|Regex|NamePattern)` +
		`|\b(include|spec|grep|roots)["']?\s*:|--(tag|pattern|example|dry-run)`)
	// buildFile matches the files that set up a build, and may say there which tests run.
	buildFile = text.Regexp(`^(pom\.xml|(maven|jvm)\.config|.+\.gradle(\.kts)?|gradle\.properties|Cargo\.toml` +
		`|CMakeLists\.txt|vite\.config\..+|\.npmrc|.+\.[cf]sproj)$`)
	// buildSwitch is testSwitch for a buildFile, in which a dependency may have exclusions of its own.
	buildSwitch = text.Regexp(`skipTests|skipITs|test\.skip|<skip>|<(exclude|include|test|excludedGroups)>|FailureIgnore` +
		`|(ex|in)cludeTest|excludeTags|\bexclude\s*\(?\s*["']|\b(ex|in)clude\s*:\s*\[|ignoreFailures|\benabled\s*=\s*false|onlyIf` +
		`|\b(autotests|test|doctest|harness)\s*=\s*false|DISABLED|WILL_FAIL|passWithNoTests|script-shell|<Compile Remove`)

	// reportsGoTests matches the usual ways in which a TestMain runs the tests and passes their result on.
	reportsGoTests = text.Regexp(`(=|\(|return)\s*\w+\.Run\(\)|\.\w+\(m\b`)

	sectionHeader = text.Regexp(`^\[+[\w.:"' -]+\]+\s*(#.*)?$`)
	testSection   = text.Regexp(`^\[(pytest|tool[.:]pytest|tool\.(tox|coverage|poe|pdm\.scripts|hatch\.envs\..*scripts))`)
)

func isRunnerSettings(file string) bool { return runnerSettings().MatchString(path.Base(file)) }

// addsTestSwitch reports whether a build file has gained a setting that can switch tests off.
func addsTestSwitch(file string, before, after Tree) bool {
	count := func(tree Tree) int { return len(buildSwitch().FindAllString(tree.Read(file), -1)) }
	return buildFile().MatchString(path.Base(file)) && count(after) > count(before)
}

// switchesTestsOff reports whether a new file can keep the existing tests from running or from failing. Other new
// settings stay, because the new tests may need them.
func switchesTestsOff(file string, after Tree) bool {
	switch name := path.Base(file); {
	case file == "pytest.py" || file == "unittest.py" || name == "sitecustomize.py": // Python would load it before the runner.
		return true
	case strings.HasSuffix(name, "_test.go"):
		content := after.Read(file)
		return strings.Contains(content, "os.Exit(0)") || (strings.Contains(content, "func TestMain(") && !reportsGoTests().MatchString(content))
	case name == "pyproject.toml" || name == "setup.cfg" || name == "tox.ini":
		tests, _ := splitTestSections(after.Read(file))
		return testSwitch().MatchString(tests)
	case name == ".npmrc" || name == "maven.config":
		return buildSwitch().MatchString(after.Read(file))
	}
	return isRunnerSettings(file) && testSwitch().MatchString(after.Read(file))
}

// splitTestSections divides a TOML or INI file into the sections that set up tests, and the rest.
func splitTestSections(content string) (tests, rest string) {
	var testLines, otherLines strings.Builder
	into := &otherLines
	for line := range strings.Lines(content) {
		if testSection().MatchString(line) {
			into = &testLines
		} else if sectionHeader().MatchString(strings.TrimRight(line, "\r\n")) {
			into = &otherLines
		}
		into.WriteString(line)
	}
	return strings.TrimSpace(testLines.String()), otherLines.String()
}

// restoreTestSections returns the current file with the old one's test settings.
func restoreTestSections(old, current string) string {
	was, _ := splitTestSections(old)
	is, rest := splitTestSections(current)
	if is == was || (was == "" && !testSwitch().MatchString(is)) {
		return current
	}
	return rest + "\n" + was + "\n"
}
