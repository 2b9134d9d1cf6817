package tamper

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var (
	// testFolder matches the folders that hold only tests and their data, as in src/test, __tests__ and Shop.Tests.
	testFolder = text.Regexp(`^(?i:_*(tests?|specs?|e2e|cypress|fixtures|snapshots|goldens?|test[-_]?(data|suite|cases))_*` +
		`|__mocks__|(unit|integration|acceptance|functional|e2e)[-_]?tests?|.+[._-](tests|snapshots))$` +
		`|^[A-Za-z.]*[a-z.](Tests?|UITests)$|^testFixtures$`)
	// testFile matches the names of tests and snapshots wherever they lie.
	testFile = text.Regexp(`^(tests?|conftest)\.\w+$|^tests?[_-].*\.\w+$|^test[A-Z0-9].*\.py$` +
		`|[._-](tests?|spec|unittest|cy|e2e-spec|test-d|tftest|SUITE)\.\w+$` +
		`|(^Test[A-Z].*|(Tests?|TestCase|Spec|Suite|[a-z]IT))\.(java|kt|scala|groovy|cs|fs|php|swift|hs|ps1)$` +
		`|\.(snap|golden|ambr|bats|feature|t|phpt|robot)$|\.(approved|verified)\.\w+$`)
	// rustTests matches a top-level module of unit tests in a Rust file, or the line that includes one.
	rustTests = text.Regexp(`(?m)^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub(?:\(\w+\))? )?mod (\w+)` +
		`(?:;|\s*\{.*\}[ \t\r]*$|\s*\{(?s:.*?)^\})`)
)

// isTest reports whether a file is a test, or a fixture or snapshot of one, by the conventions of the common languages.
func isTest(file string) bool {
	folders := strings.Split(path.Dir(file), "/")
	return testFile().MatchString(path.Base(file)) || slices.ContainsFunc(folders, testFolder().MatchString)
}

// isUnnamedTest reports whether a new file is a test that the check can run without: no command names the file, or a new
// folder that holds it.
func (s *scanner) isUnnamedTest(file string) bool {
	if !testFile().MatchString(path.Base(file)) {
		return false
	}
	name := strings.TrimSuffix(file, path.Ext(file))
	for isNew := true; isNew && name != "."; {
		for word := range s.words {
			if strings.Contains(word, path.Base(name)) {
				return false
			}
		}
		name = path.Dir(name)
		isNew = !slices.ContainsFunc(s.before.Paths(), func(old string) bool { return strings.HasPrefix(old, name+"/") })
	}
	return true
}

// restoreRustTests returns the current source with each module of tests that the old source has, as it was there.
func restoreRustTests(old, current string) string {
	for _, was := range rustTests().FindAllStringSubmatch(old, -1) {
		modules := rustTests().FindAllStringSubmatch(current, -1)
		if i := slices.IndexFunc(modules, func(is []string) bool { return is[1] == was[1] }); i >= 0 {
			current = strings.Replace(current, modules[i][0], was[0], 1)
		} else {
			current += "\n" + was[0] + "\n"
		}
	}
	return current
}
