package document

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

type parseFunc func(source string) (*Node, error)

func parseYAML(source string) (*Node, error) { return (&YAMLReader{Limits: Small()}).Parse(source, 1) }
func parseJSON(source string) (*Node, error) { return ParseJSON(source, Small()) }
func parseTOML(source string) (*Node, error) { return ParseTOML(source, Small()) }

func parseStrictYAML(source string) (*Node, error) {
	return (&YAMLReader{Limits: Small(), UniqueKeys: true, MergedLast: true}).Parse(source, 1)
}

func mustParse(t *testing.T, parse parseFunc, source string) *Node {
	t.Helper()
	root, err := parse(source)
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestValues(t *testing.T) {
	const merges = "a: &a {x: 1, y: 1}\nb: {y: 2, <<: [*a, {x: 3, z: 3}]}"
	for _, c := range []struct {
		name         string
		parse        parseFunc
		source, want string
	}{
		{"empty YAML", parseYAML, "# nothing\n", `null`},
		{"YAML scalars", parseYAML, "[a, '1', 1.10, True, ~, 0x1F, 1e+30, !!str b]", `["a","1",1.10,true,null,"0x1F",1e+30,"b"]`},
		{"a block of text", parseYAML, "a: |\n  one\n  two\n", `{"a":"one\ntwo\n"}`},
		{"a directive", parseYAML, "%YAML 1.2\n---\na: 1", `{"a":1}`},
		{"a key twice", parseYAML, "a: 1\na: 2", `{"a":1,"a":2}`},
		{"an anchor defined again", parseYAML, "a: &x 1\nb: &x [*x]\nc: *x", `{"a":1,"b":[1],"c":[1]}`},
		{"merged first", parseYAML, merges, `{"a":{"x":1,"y":1},"b":{"x":1,"z":3,"y":2}}`},
		{"merged last", parseStrictYAML, merges, `{"a":{"x":1,"y":1},"b":{"y":2,"x":1,"z":3}}`},
		{"JSON keeps its order", parseJSON, `{"b": [1.10, null], "a": "\ud83d\ude00"}`, `{"b":[1.10,null],"a":"😀"}`},
		{"JSON with comments", parseJSON, "/* a */ {\"a\": [1,],} // b", `{"a":[1]}`},
		{"TOML", parseTOML, "b = 1\n[[a.x]]\nk = 'v'\non = true", `{"a":{"x":[{"k":"v","on":true}]},"b":1}`},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := string(mustParse(t, c.parse, c.source).JSON()); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestLinesAndKeys(t *testing.T) {
	for _, c := range []struct {
		name   string
		parse  parseFunc
		source string
	}{
		{"YAML", parseYAML, "first: 1\nOuter:\n\n  max-turns: [7]"},
		{"JSON", parseJSON, "{\"first\": 1,\n\"outer\": {\n\n\"maxTurns\": [7]}}"},
		{"TOML", parseTOML, "first = 1\n[outer]\n\nmax_turns = [7]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			outer := mustParse(t, c.parse, c.source).Get("outer")
			item := outer.Get("maxturns").Items[0]
			if got := fmt.Sprintln(outer.Line, item.Line, item.Name(), item.Text); got != "2 4 maxturns 7\n" {
				t.Error(got)
			}
			if missing := outer.Get("gone"); missing.Kind != Null || missing.Line != 2 {
				t.Errorf("a missing key gives %+v", missing)
			}
		})
	}
}

func TestPiecesOfYAMLShareAnchorsAndLimits(t *testing.T) {
	reader := YAMLReader{Limits: Limits{Values: 5, Bytes: MaxSize}}
	if _, err := reader.Parse("a: &a one", 3); err != nil {
		t.Fatal(err)
	}
	root, err := reader.Parse("\nb: *a", 7)
	if err != nil || root.Get("b").Text != "one" || root.Get("b").Line != 8 {
		t.Fatalf("got %s, %v", root.JSON(), err)
	}
	if _, err := reader.Parse("c: 1", 9); err == nil {
		t.Error("the third piece stayed within five values")
	}
}

func TestMistakes(t *testing.T) {
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x]\n")
	for i := range 30 {
		fmt.Fprintf(&bomb, "a%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	for _, c := range []struct {
		name   string
		parse  parseFunc
		source string
		reason Reason
		want   string // the start of the error
		path   string
	}{
		{"YAML syntax", parseYAML, "key: hunter2\nb: [", Invalid, "2: invalid YAML", ""},
		{"JSON syntax", parseJSON, "{\n\"key\": hunter2}", Invalid, "2: invalid JSON at column", ""},
		{"TOML syntax", parseTOML, "key = 'hunter2'\n= 1", Invalid, "2: invalid TOML", ""},
		{"two documents", parseYAML, "a: 1\n---\nb: 2", SecondDocument, "3: a second", ""},
		{"no anchor", parseYAML, "a:\n  b: [*x]", UnknownAlias, "2: invalid YAML: an alias", "a.b"},
		{"an alias in its anchor", parseYAML, "a: &a [*a]", RecursiveAlias, "1: invalid YAML: an alias", "a"},
		{"a key twice", parseStrictYAML, "a:\n  b: 1\n  b: 2", DuplicateKey, "3: it is set twice", "a.b"},
		{"deep YAML", parseYAML, nested(65), TooDeep, "1: nested deeper than the limit of 64", ""},
		{"deep JSON", parseJSON, nested(65), TooDeep, "1: nested deeper", ""},
		{"deep TOML", parseTOML, "a = " + nested(64), TooDeep, "1: nested deeper", ""},
		{"deep through an alias", parseYAML, "a: &a " + nested(63) + "\nb: [*a]", TooDeep, "1: nested deeper", "b"},
		{"only brackets", parseJSON, strings.Repeat("[", MaxSize), TooDeep, "1: nested deeper", ""},
		{"an alias bomb", parseYAML, bomb.String(), TooLarge, "", "a10"},
		{"many values", parseJSON, "[" + strings.Repeat("1,", 5000) + "]", TooLarge, "1: too large", ""},
		{"many TOML keys", parseTOML, strings.Repeat("[[a]]\n", 6000), TooLarge, "5001: too large", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := c.parse(c.source)
			wrong, ok := errors.AsType[*Error](err)
			if !ok || wrong.Reason != c.reason || !strings.HasPrefix(err.Error(), c.want) || strings.Join(wrong.Path, ".") != c.path {
				t.Fatalf("got %#v", err)
			}
			if strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error quotes a secret: %v", err)
			}
		})
	}
}

func TestAnExcerptKeepsLinesAndSpelling(t *testing.T) {
	part := mustParse(t, parseYAML, "other: 1\npart:\n  a: True\n\n  b: [1.10]").Get("part")
	again := mustParse(t, parseJSON, string(part.Excerpt()))
	a, b := again.Get("a"), again.Get("b").Items[0]
	if got := fmt.Sprintln(a.Line, a.Text, b.Line, b.Text); got != "3 True 5 1.10\n" {
		t.Error(got)
	}
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	for _, c := range []struct {
		name               string
		size, later, wants int
	}{
		{"whole", 10, 10, 10},
		{"too large", 3 * MaxSize, 3 * MaxSize, MaxSize + 1},
		{"shrunk since", 10, 4, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(dir, c.name)
			err := os.WriteFile(path, make([]byte, c.size), 0o600)
			info, statErr := os.Stat(path)
			if err := errors.Join(err, statErr, os.Truncate(path, int64(c.later))); err != nil {
				t.Fatal(err)
			}
			if data, err := ReadFile(path, info); err != nil || len(data) != c.wants {
				t.Errorf("got %d bytes, %v", len(data), err)
			}
		})
	}
}

// FuzzParse checks that any input gives either an Error with a line, or a tree that can be written as JSON.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a: &a [1, {b: c}]\nd: {<<: *a}\n? e\n: !!str |\n  f",
		`{"a": [1e3, null, "\u00e9"], /* c */ }`,
		"a.b = 1979-05-27\n[[c]]\nd = [inf, {e = 'f'}]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, parse := range []parseFunc{parseYAML, parseStrictYAML, parseJSON, parseTOML} {
			root, err := parse(source)
			if err != nil {
				if wrong, ok := errors.AsType[*Error](err); !ok || wrong.Line < 1 {
					t.Fatalf("the error has no line: %v", err)
				}
				continue
			}
			if !json.Valid(root.JSON()) || !json.Valid(root.Excerpt()) {
				t.Fatalf("not JSON: %s", root.JSON())
			}
		}
	})
}
