package files

import (
	"maps"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

func TestGrepTakesRipgrepsFlags(t *testing.T) {
	w := newWorker(t)
	w.put("a.go", "one\nPin\nthree\nfour\nfive\npin pin\nseven")
	w.put("b.pyi", "pin(\r\n  x,\r\n)\r\nend\r\n")
	w.put("my docs/c.tsx", "hook\n")
	w.put("d.rs", "hook\n")
	for _, test := range []struct {
		name      string
		arguments with
		want      string
	}{
		{"case", with{"-i": true, "type": "go"}, "a.go:2:Pin\na.go:6:pin pin\n"},
		{"no numbers", with{"-n": false, "-A": 1, "type": "go"}, "a.go:pin pin\na.go-seven\n"},
		{"groups apart", with{"-i": true, "-B": 1}, "a.go-1-one\na.go:2:Pin\n--\na.go-5-five\na.go:6:pin pin\n--\nb.pyi:1:pin(\n"},
		{
			"groups that overlap", with{"-i": true, "context": 2, "path": "a.go"},
			"a.go-1-one\na.go:2:Pin\na.go-3-three\na.go-4-four\na.go-5-five\na.go:6:pin pin\na.go-7-seven\n",
		},
		{"-A overrides -C", with{"-C": 1, "-A": 0, "type": "go"}, "a.go-5-five\na.go:6:pin pin\n"},
		{"a count has no context", with{"-C": 1, "output_mode": "count"}, "a.go:1\nb.pyi:1\n"},
		{"only the matches", with{"-o": true, "pattern": `p\w+|z*`, "type": "go"}, "a.go:6:pin\na.go:6:pin\n"},
		{"an offset", with{"-i": true, "offset": 1, "head_limit": 0}, "a.go:6:pin pin\nb.pyi:1:pin(\n"},
		{"an offset past the end", with{"offset": 2}, "The offset is past the end: the results have 2 lines."},
		{"a type with several extensions", with{"type": "python"}, "b.pyi:1:pin(\n"},
		{"an extension for a type", with{"pattern": "hook", "type": "tsx"}, "my docs/c.tsx:1:hook\n"},
		{"a type and a glob", with{"type": "go", "glob": "b*"}, noMatches},
		{"a type with no files", with{"type": "java"}, noMatches},
		{"a list of globs", with{"pattern": "hook|end", "glob": "*.rs,*.{pyi,py}"}, "b.pyi:4:end\nd.rs:1:hook\n"},
		{"a list with an exception", with{"glob": "*.* !*.go"}, "b.pyi:1:pin(\n"},
		{"a space in a glob", with{"pattern": "hook", "glob": "!my docs/*"}, "d.rs:1:hook\n"},
		{"an excluded folder", with{"pattern": "hook", "glob": "!my?docs"}, "d.rs:1:hook\n"},
		{"an excluded folder with a slash", with{"pattern": "hook", "glob": "*.{rs,tsx},!**/my?docs/"}, "d.rs:1:hook\n"},
		{"two excluded names", with{"pattern": "hook", "glob": "!vendor !*.rs"}, "my docs/c.tsx:1:hook\n"},
		{"a slash excludes no file", with{"pattern": "hook", "glob": "!*.rs/"}, "d.rs:1:hook\nmy docs/c.tsx:1:hook\n"},
		{"a glob from the top", with{"pattern": "hook", "glob": "/*.{rs,tsx}"}, "d.rs:1:hook\n"},
		{"an absolute glob", with{"pattern": "hook", "glob": w.dir + "/*.{rs,tsx}"}, "d.rs:1:hook\n"},
		{"one line at a time", with{"pattern": `pin\(.*\)`}, noMatches},
		{
			"across lines", with{"pattern": `^pin\(.*\)$`, "multiline": true, "-A": 1},
			"b.pyi:1:pin(\nb.pyi:2:  x,\nb.pyi:3:)\nb.pyi-4-end\n",
		},
		{"a match that ends with its line", with{"pattern": `four\n`, "multiline": true}, "a.go:4:four\n"},
		{"matches that share a line", with{"pattern": `e\npin|pin\ns`, "multiline": true, "output_mode": "count"}, "a.go:2\n"},
		{"no line after the last", with{"pattern": `^$`, "multiline": true, "output_mode": "files_with_matches"}, noMatches},
		{"parts across lines", with{"pattern": `ree\nfo`, "multiline": true, "-o": true}, "a.go:3:ree\na.go:4:fo\n"},
	} {
		t.Run(test.name, func(t *testing.T) {
			arguments := with{"pattern": "pin"}
			maps.Copy(arguments, test.arguments)
			w.in(t).gives("Grep", arguments, test.want)
		})
	}
	w.fails("Grep", with{"pattern": "pin", "type": "klingon"}, `argument "type"`)
	w.fails("Grep", with{"pattern": "pin", "-B": maxContext + 1}, `"-B"`)
	w.fails("Grep", with{"pattern": "pin", "-C": -1}, `"-C"`)
}

func TestContextAndMultilineShowNoCredential(t *testing.T) {
	w := newWorker(t)
	w.put(".npmrc", "fund=false\n//registry.example/:_authToken=made-up-token\n")
	for _, arguments := range []with{{"pattern": "fund", "-A": 1}, {"pattern": "fund.*", "multiline": true}} {
		if got := w.do("Grep", arguments).Text; !strings.Contains(got, "_authToken=[redacted]") {
			t.Errorf("%v gave %q", arguments, got)
		}
	}
}

func TestMultilineSaysWhatWasTooLarge(t *testing.T) {
	w := newWorker(t)
	w.put("large", strings.Repeat(strings.Repeat("-", 1023)+"\n", nofollow.MaxWhole/1024+1)+"needle\n")
	w.gives("Grep", with{"pattern": "needle", "multiline": true},
		noMatches+"\n[Not searched, or only in part: large ("+reasonTexts[tooLarge]+").]")
}

func TestAPatternMatchesTheNameThatItSpells(t *testing.T) {
	w := newWorker(t)
	for _, name := range []string{
		"app/[id]/a1.tsx", "app/[...slug]/b.tsx", "app/[[...all]]/c.tsx", "app/[user-id].tsx", "{a}/e", "{{x,y}}/f", "odd[/g", "log1",
	} {
		w.put(name, "needle")
	}
	for pattern, want := range map[string]string{
		"app/[id]/*.tsx":          "app/[id]/a1.tsx",
		"**/[id]/a[0-9].{ts,tsx}": "app/[id]/a1.tsx",
		"app/{[id],none}/*":       "app/[id]/a1.tsx",
		"app/[...slug]/*":         "app/[...slug]/b.tsx",
		"app/[[...all]]/c.tsx":    "app/[[...all]]/c.tsx",
		"**/[user-id].*":          "app/[user-id].tsx",
		"{a}/*":                   "{a}/e",
		"{{x,y}}/*":               "{{x,y}}/f",
		"odd[/*":                  "odd[/g",
		"log[0-9]":                "log1",
	} {
		t.Run(pattern, func(t *testing.T) {
			w.in(t).gives("Glob", with{"pattern": pattern}, want+"\n")
			w.in(t).gives("Grep", with{"pattern": "needle", "glob": pattern}, want+":1:needle\n")
		})
	}
}

func TestAnAbsolutePatternStartsInAWorkingDirectoryWithBrackets(t *testing.T) {
	w := newWorker(t)
	dir := w.path("../[client]/site")
	w.call.Guard.Chain[0].Directories = []string{dir}
	w.put("../[client]/site/a.go", "")
	if action, _, err := w.prepare("Glob", with{"pattern": dir + "/*.go"}); err != nil || action.Target != dir {
		t.Errorf("it is decided as %+v, %v", action, err)
	}
	w.gives("Glob", with{"pattern": dir + "/*.go"}, "a.go\n")
}

// in returns the worker for a subtest.
func (w *worker) in(t *testing.T) *worker {
	sub := *w
	sub.TB = t
	return &sub
}
