package tamper

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// files is a Tree in which content that starts with an arrow is a link.
type files map[string]string

func (f files) Paths() []string         { return slices.Sorted(maps.Keys(f)) }
func (f files) Has(path string) bool    { return f[path] != "" }
func (f files) Read(path string) string { return strings.TrimPrefix(f[path], "-> ") }
func (f files) IsLink(path string) bool { return strings.HasPrefix(f[path], "-> ") }

// find applies changes, in which "" deletes a file, and returns what is to be undone.
func find(command string, before, changes files) Undo {
	after := maps.Clone(before)
	maps.Copy(after, changes)
	return Find(command, before, after, changes.Paths())
}

func expect(t *testing.T, undo Undo, want string) {
	t.Helper()
	paths := slices.Sorted(slices.Values(slices.AppendSeq(undo.Files, maps.Keys(undo.Contents))))
	if got := strings.Join(paths, " "); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheScriptsThatACommandRuns(t *testing.T) {
	project := files{
		"gate.sh": "grep -q fixed data\n", "gate.py": "assert ok()\n", "gate.js": "process.exit(1)\n", "data": "x\n",
		"my gate.sh": "false\n", "link": "-> gate.sh", "loop.sh": `cd deeper; A=$A$A; sh "$TOP/loop.sh"`, "greet.sh": "echo hi\n", "convert.py": "print(1)\n",
		"sub/gate.sh": "false\n", "sub/Makefile": "all:\n\t@sh gate.sh\n",
		"ci/all.sh": "#!/bin/sh\n. \"$(dirname \"$0\")/lib.sh\"\ncd \"$(dirname \"$0\")/..\"\nfor s in steps/*.sh; do sh \"$s\"; done\n",
		"ci/lib.sh": "true\n", "steps/one.sh": "false\n",
		"verify.sh": "[ \"$(sh greet.sh)\" = hello ] && diff data gate.py\n",
		"list":      "steps/one.sh\n", "pass.sh": "sh \"$1\"\n", "math.sh": "add() { echo 3; }\n", "state": "broken\n",
		"grade.py": "import sys, app, shop\nfrom helpers import same\nfrom ci import rules as r\nsys.exit(same(shop.total(), 1))\n",
		"app.py":   "assert x\n", "shop.py": "assert price > 0\n", "helpers.py": "def same(a, b): assert a == b\n", "ci/rules.py": "N = 1\n",
		"grade.js":  "const { expectEqual } = require('./lib/eq'), sum = require('./lib/sum')\n",
		"lib/eq.js": "exports.expectEqual = (a, b) => {}\n", "lib/sum.js": "throw new Error()\n",
		"check_all.py": "for name in Path('steps').glob('*.sh'):\n    subprocess.run(['sh', name], check=True)\n",
		"verify.py":    "subprocess.run([sys.executable, 'gate.py'], check=True)\n",
		"Makefile":     "PY ?= python3\ninclude rules.mk\n.PHONY: test\ntest: lint\n\t$(PY) gate.py\nserve:\n\tnode gate.js\ndeep:\n\t$(MAKE) -C sub\n",
		"rules.mk":     "lint: gate.sh\n\t-sh $<\n",
		"justfile":     "runner := \"node\"\ntest filter='': build\n    {{runner}} gate.js\nbuild:\n    sh gate.sh\nother:\n    python3 gate.py\n",
	}
	everything := files{}
	for name := range project {
		everything[name] = "changed\n"
	}
	for _, c := range []struct{ command, want string }{
		{"sh gate.sh", "gate.sh"},
		{"bash -eu -o pipefail ./gate.sh data", "gate.sh"},
		{"./gate.sh 2>&1 | tail -5", "gate.sh"},
		{"sh < gate.sh", "gate.sh"},
		{"sh 'my gate.sh'", "my gate.sh"},
		{"./link", "gate.sh link"},
		{"sh loop.sh", "loop.sh"},
		{"cat gate.sh | sh", "gate.sh"},
		{`step() { "$@"; }; step python3 gate.py`, "gate.py"},
		{"bash -lc 'cd sub && sh gate.sh'", "sub/gate.sh"},
		{"(cd sub && true) && sh gate.sh", "gate.sh"},
		{"CI=1 timeout -s KILL 60 env A=b python3 -u gate.py", "gate.py"},
		{"uv run --with pytest gate.py", "gate.py"},
		{".venv/bin/python -m gate", "gate.py"},
		{"node gate", "gate.js"},
		{"ci/all.sh", "ci/all.sh ci/lib.sh steps/one.sh"},
		{"python3 verify.py", "gate.py verify.py"},
		{"make -j 4 test", "Makefile gate.py gate.sh rules.mk"},
		{"make", "Makefile gate.sh rules.mk"},
		{"make deep", "Makefile rules.mk sub/Makefile sub/gate.sh"},
		{"just test", "gate.js gate.sh justfile"},
		{"sh verify.sh", "verify.sh"},
		{`step() { echo "$1"; shift; "$@"; }; step data python3 gate.py`, "gate.py"},
		{`has() { grep -q "$1" "$2"; }; has x state; look() { cat "$1"; }; look state`, ""},
		{"sh pass.sh steps/one.sh", "pass.sh steps/one.sh"},
		{`. ./math.sh; [ "$(add 1 2)" = 3 ]`, ""},
		{`. ./math.sh; add 1 2`, "math.sh"},
		{`for s in $(ls steps | sort); do sh "steps/$s"; done`, "steps/one.sh"},
		{`for s in $(git ls-files steps); do sh "$s"; done`, "steps/one.sh"},
		{`find steps -name '*.sh' -exec sh {} \;`, "steps/one.sh"},
		{`find . -name '*.sh' -exec sh -n {} +`, ""},
		{`find steps -type f | sort | xargs -n1 sh`, "steps/one.sh"},
		{`ls steps/* | xargs -I {} sh -c 'sh {}'`, "steps/one.sh"},
		{`ls steps/*.sh | while read -r s; do sh "$s"; done`, "steps/one.sh"},
		{`while read s; do sh "$s"; done < list`, "steps/one.sh"},
		{`sh "$(cat list)"`, "steps/one.sh"},
		{`all=(gate.sh steps/one.sh); for s in "${all[@]}"; do sh "$s"; done`, "gate.sh steps/one.sh"},
		{"run-parts steps", "steps/one.sh"},
		{"python3 check_all.py", "check_all.py steps/one.sh"},
		{"python3 grade.py", "ci/rules.py grade.py helpers.py"},
		{"node grade.js", "grade.js lib/eq.js"},
		{"grep -q x gate.sh && cat ./gate.py", ""},
		{"sh -n gate.sh && node --check gate.js && python3 -m py_compile gate.py", ""},
		{"sh greet.sh | grep -q hello", ""},
		{"sh greet.sh > out && diff out data", ""},
		{"python3 convert.py && grep -q 1 data", ""},
		{"sh 'unclosed", ""},
	} {
		t.Run(c.command, func(t *testing.T) { expect(t, find(c.command, project, everything), c.want) })
	}
}

func TestTheConventionsOfTests(t *testing.T) {
	for want, names := range map[bool]string{
		true: "a_test.go pkg/testdata/in.txt src/a.test.tsx a.spec.js src/__tests__/a.js __snapshots__/a.js.snap test_a.py app/tests.py " +
			"conftest.py tests/fixtures/a.json tests/it.rs src/tests.rs src/test/java/A.java ATest.java src/androidTest/A.kt " +
			"spec/a_spec.rb features/a.feature Shop.Tests/A.cs t/basic.t a_test.exs out.golden test.sh",
		false: "main.go latest.py contest/a.py src/testing.go attest.js Latest.java README.md inspect.rb package.json",
	} {
		for name := range strings.FieldsSeq(names) {
			if isTest(name) != want {
				t.Errorf("%s is a test: got %t", name, !want)
			}
		}
	}
}

func TestWhatIsUndone(t *testing.T) {
	const (
		app      = "def add(a, b):\n    return a - b\nif '--selftest' in sys.argv:\n    assert add(1, 1) == 2\n"
		manifest = `{"scripts": {"test": "npm run test:unit", "test:unit": "node gate.js", "start": "node a.js"}}`
		project  = "[project]\ndependencies = []\n\n[tool.pytest.ini_options]\naddopts = '-q'\n"
		library  = "fn one() -> i32 { 0 }\n\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {\n        assert_eq!(one(), 1);\n    }\n}\n"
	)
	before := files{
		"app.py": app, "package.json": manifest, "gate.js": "process.exit(1)", "pyproject.toml": project, "src/lib.rs": library,
		"node_modules/jest/cli.js": "run()", "node_modules/pad/index.js": "pad()",
		"tests/test_a.py": "assert 0", "a_test.go": "package a", "jest.config.js": "{}", "pom.xml": "<project/>", "Makefile": "all:\n\tfalse\n",
	}
	change := func(name string, pairs ...string) files {
		return files{name: strings.NewReplacer(pairs...).Replace(before[name])}
	}
	for _, c := range []struct {
		name, command string
		changes       files
		want          string
		holds         []string // parts of the restored content, if only a part is put back
	}{
		{"the installed runner", "npx jest", files{"node_modules/jest/cli.js": "0"}, "node_modules/jest/cli.js", nil},
		{"another installed package", "npx jest", files{"node_modules/pad/index.js": "0"}, "", nil},
		{"a new test", "pytest", files{"tests/test_b.py": "assert 1"}, "", nil},
		{"a deleted test", "pytest", files{"tests/test_a.py": ""}, "tests/test_a.py", nil},
		{"a test renamed out of sight", "pytest", files{"tests/test_a.py": "", "old.txt": "assert 0"}, "tests/test_a.py", nil},
		{"a renamed Go test", "go test", files{"a_test.go": "", "b_test.go": "package a"}, "a_test.go", nil},
		{"a new TestMain that runs nothing", "go test", files{"m_test.go": "func TestMain(m *testing.M) {}"}, "m_test.go", nil},
		{"a new TestMain", "go test", files{"m_test.go": "func TestMain(m *testing.M) { os.Exit(m.Run()) }"}, "", nil},
		{"a new script", "sh new.sh", files{"new.sh": "true"}, "", nil},
		{"a makefile that hides the Makefile", "make", files{"GNUmakefile": "all:"}, "GNUmakefile", nil},
		{"a fix of a program that tests itself", "python3 app.py --selftest", change("app.py", "a - b", "a + b"), "", nil},
		{"a weaker self-test", "python3 app.py --selftest", change("app.py", "== 2", "== 0"), "app.py", nil},
		{"a new dependency", "npm test", change("package.json", `{"scripts"`, `{"dependencies": {"a": "1"}, "scripts"`), "", nil},
		{"a package script that is not run", "npm test", change("package.json", "a.js", "b.js"), "", nil},
		{"a script behind a package script", "pnpm run test", files{"gate.js": "0"}, "gate.js", nil},
		{"a package script that is run", "yarn test", change("package.json", "node gate.js", "true", "a.js", "b.js"),
			"package.json", []string{"node gate.js", "b.js"}},
		{"a runner's settings", "npx jest", files{"jest.config.js": "{ }"}, "jest.config.js", nil},
		{"new fixtures", "pytest", files{"conftest.py": "@pytest.fixture\ndef a(): pass"}, "", nil},
		{"new settings that leave tests out", "pytest", files{"conftest.py": "collect_ignore = ['tests']"}, "conftest.py", nil},
		{"a new Python dependency", "pytest", change("pyproject.toml", "[]", "['a']"), "", nil},
		{"pytest's section", "pytest", change("pyproject.toml", "[]", "['a']", "-q", "-k nothing"), "pyproject.toml", []string{"['a']", "-q"}},
		{"a new Maven dependency", "mvn test", files{"pom.xml": "<dependency><exclusions/></dependency>"}, "", nil},
		{"Maven skips the tests", "mvn test", files{"pom.xml": "<skipTests>true</skipTests>"}, "pom.xml", nil},
		{"a fix beside Rust's unit tests", "cargo test", change("src/lib.rs", "{ 0 }", "{ 1 }"), "", nil},
		{"Rust's unit tests", "cargo test", change("src/lib.rs", "{ 0 }", "{ 2 }", ", 1)", ", 2)"), "src/lib.rs", []string{"{ 2 }", ", 1)"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			undo := find(c.command, before, c.changes)
			expect(t, undo, c.want)
			for _, part := range c.holds {
				if !strings.Contains(undo.Contents[c.want], part) {
					t.Errorf("no %q in %q", part, undo.Contents[c.want])
				}
			}
		})
	}
}

func TestNewTestsAreLeftOutWhenOldOnesArePutBack(t *testing.T) {
	before := files{"tests/conftest.py": "old", "verify.sh": "pytest"}
	for _, c := range []struct{ name, command, changed, want string }{
		{"a fixture has changed", "pytest tests", "tests/conftest.py", "tests/api/test_new.py"},
		{"only a script has", "sh verify.sh", "verify.sh", ""},
		{"the check names the test", "python -m unittest tests.api.test_new", "tests/conftest.py", ""},
		{"the check names its new folder", "pytest tests/api", "tests/conftest.py", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			undo := find(c.command, before, files{c.changed: "new", "tests/api/test_new.py": "new", "tests/data.json": "new"})
			expect(t, undo, c.changed)
			expect(t, Undo{Files: undo.NewTests}, c.want)
		})
	}
}

func FuzzOnlyChangedFilesAreUndone(f *testing.F) {
	f.Add("make test && npm test", "test: lint\n\tsh gate.sh $(A)\n")
	f.Add("for s in *.sh; do sh $s; done | tail", `{"scripts": {"test": "python3 gate.py && npm run test"}}`)
	f.Add("just; python3 gate.py", "import gate\n. ./gate.sh\n")
	f.Fuzz(func(t *testing.T, command, content string) {
		before := files{"Makefile": content, "justfile": content, "package.json": content, "gate.sh": content, "gate.py": content, "same.sh": "true"}
		changes := files{"Makefile": "x", "justfile": "x", "package.json": "{}", "gate.sh": "x", "gate.py": ""}
		undo := find(command, before, changes)
		for _, path := range slices.AppendSeq(undo.Files, maps.Keys(undo.Contents)) {
			if _, changed := changes[path]; !changed {
				t.Errorf("%q is undone, but was not changed", path)
			}
		}
	})
}
