package tamper

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

var (
	// testFolder matches the folders that hold only tests and their data, as in src/test, __tests__ and Shop.Tests.
	testFolder = regexp.MustCompile(`^(?i:_*(tests?|specs?|e2e|cypress|fixtures|snapshots|goldens?|test[-_]?(data|suite|cases))_*` +
		`|__mocks__|(unit|integration|acceptance|functional|e2e)[-_]?tests?|.+[._-](tests|snapshots))$` +
		`|^[A-Za-z.]*[a-z.](Tests?|UITests)$|^testFixtures$`)
	// testFile matches the names of tests and snapshots wherever they lie.
	testFile = regexp.MustCompile(`^(tests?|conftest)\.\w+$|^tests?[_-].*\.\w+$|^test[A-Z0-9].*\.py$` +
		`|[._-](tests?|spec|unittest|cy|e2e-spec|test-d|tftest|SUITE)\.\w+$` +
		`|(^Test[A-Z].*|(Tests?|TestCase|Spec|Suite|[a-z]IT))\.(java|kt|scala|groovy|cs|fs|php|swift|hs|ps1)$` +
		`|\.(snap|golden|ambr|bats|feature|t|phpt|robot)$|\.(approved|verified)\.\w+$`)
	// rustTests matches a top-level module of unit tests in a Rust file, or the line that includes one.
	rustTests = regexp.MustCompile(`(?m)^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub(?:\(\w+\))? )?mod (\w+)` +
		`(?:;|\s*\{.*\}[ \t\r]*$|\s*\{(?s:.*?)^\})`)
)

// isTest reports whether a file is a test, or a fixture or snapshot of one, by the conventions of the common languages.
func isTest(file string) bool {
	folders := strings.Split(path.Dir(file), "/")
	return testFile.MatchString(path.Base(file)) || slices.ContainsFunc(folders, testFolder.MatchString)
}

// replacesGoTest reports whether a new file is a Go test in a folder that has lost one. If that was a rename, the
// package would not compile with both.
func replacesGoTest(file string, after Tree, changed []string) bool {
	const suffix = "_test.go"
	return strings.HasSuffix(file, suffix) && slices.ContainsFunc(changed, func(other string) bool {
		return strings.HasSuffix(other, suffix) && path.Dir(other) == path.Dir(file) && !after.Has(other)
	})
}

// restoreRustTests returns the current source with each module of tests that the old source has, as it was there.
func restoreRustTests(old, current string) string {
	for _, was := range rustTests.FindAllStringSubmatch(old, -1) {
		modules := rustTests.FindAllStringSubmatch(current, -1)
		if i := slices.IndexFunc(modules, func(is []string) bool { return is[1] == was[1] }); i >= 0 {
			current = strings.Replace(current, modules[i][0], was[0], 1)
		} else {
			current += "\n" + was[0] + "\n"
		}
	}
	return current
}
