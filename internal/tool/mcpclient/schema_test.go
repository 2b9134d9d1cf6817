package mcpclient

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
)

func parseSchema(t testing.TB, schema string) inputSchema {
	t.Helper()
	var listed mcp.ToolInputSchema
	if err := json.Unmarshal([]byte(schema), &listed); err != nil {
		t.Fatal(err)
	}
	return newInputSchema(listed)
}

var validKey = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// readPortable fails the test for a schema that has anything that some provider refuses.
func readPortable(t testing.TB, schema json.RawMessage) *portable {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(schema)))
	decoder.DisallowUnknownFields()
	var top portable
	if err := decoder.Decode(&top); err != nil || top.Type != "object" || top.Properties == nil || len(schema) > maxSchema {
		t.Fatalf("%v in %.2000s", err, schema)
	}
	var check func(p *portable)
	check = func(p *portable) {
		if !slices.Contains(jsonTypes[:6], p.Type) || (p.Type == "array") != (p.Items != nil) ||
			(p.Enum != nil && p.Type != "string") || slices.Contains(p.Enum, "") || (p.Properties != nil && p.Type != "object") ||
			slices.ContainsFunc(p.Required, func(key string) bool { return p.Properties[key] == nil }) {
			t.Fatalf("%s is not portable", asJSON(p))
		}
		for key, property := range p.Properties {
			if !validKey.MatchString(key) {
				t.Fatalf("the key %q is not portable", key)
			}
			check(property)
		}
		if p.Items != nil {
			check(p.Items)
		}
	}
	check(&top)
	return &top
}

// outline writes a portable schema without its descriptions, as in {a!:string b:[integer]}.
func outline(p *portable) string {
	switch {
	case p.Items != nil:
		return "[" + outline(p.Items) + "]"
	case p.Enum != nil:
		return strings.Join(p.Enum, "|")
	case p.Properties == nil:
		return p.Type
	}
	var keys []string
	for key, property := range p.Properties {
		if slices.Contains(p.Required, key) {
			key += "!"
		}
		keys = append(keys, key+":"+outline(property))
	}
	slices.Sort(keys)
	return "{" + strings.Join(keys, " ") + "}"
}

// withX returns the schema of a tool whose one argument is x.
func withX(schema string) string { return `{"properties":{"x":` + schema + `}}` }

var schemaTests = []struct{ name, given, outline, words string }{
	{"an empty one", `{}`, "{}", ""},
	{
		"alternatives require what they all do",
		`{"anyOf":[{"properties":{"id":{},"a":{}},"required":["id","a"]},{"properties":{"id":{},"b":{}},"required":["b","id"]}]}`,
		"{a:string b:string id!:string}", "{a, id} or {b, id}",
	},
	{
		"parts require what any does",
		`{"required":["a"],"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}],"not":{}}`,
		"{a!:string b!:string}", "",
	},
	{
		"a tagged union",
		withX(`{"oneOf":[{"properties":{"kind":{"const":"p"},"n":{"type":"integer"}}},{"properties":{"kind":{"const":"q"}}}]}`),
		"{x:{kind:p|q n:integer}}", `{kind?: \"p\", n?} or {kind?: \"q\"}`,
	},
	{
		"one alternative does not narrow the rest",
		`{"properties":{"a":{"type":"string"}},"anyOf":[{"properties":{"a":{"const":"p"}}},{"required":["a"]}]}`,
		"{a:string}", "In some cases",
	},
	{
		"conditional arguments",
		`{"if":{},"then":{"properties":{"a":{}},"required":["a"]},"dependentSchemas":{"a":{"properties":{"b":{}}}}}`,
		"{a:string b:string}", "",
	},
	{"a cycle of parts", `{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"a":{}},"allOf":[{"$ref":"#/$defs/A"}]}}}`, "{a:string}", ""},
	{
		"references of each kind",
		`{"definitions":{"a/b":{"type":"boolean"}},"properties":{"a":{"$ref":"#/definitions/a~1b","description":"Own."},` +
			`"b":{"$ref":"#/properties/a"},"c":{"$ref":"other.json"},"d":{"$ref":"#/properties/e/anyOf/0"},"e":{"anyOf":[{"type":"number"}]}}}`,
		"{a:boolean b:boolean c:string d:number e:number}", "Own.",
	},
	{"a tree", `{"properties":{"n":{"type":"number"},"kids":{"items":{"$ref":"#"}}}}`, "{kids:[object] n:number}", "same form"},
	{"arrays without end", withX(`{"type":"array","items":{"$ref":"#/properties/x"}}`), "{x:[[[string]]]}", "like the one around"},
	{
		"any JSON, by recursion",
		withX(`{"anyOf":[{"type":"number"},{"items":{"$ref":"#/properties/x"}},{"additionalProperties":{"$ref":"#/properties/x"}}]}`),
		"{x:string}", "number or array or object",
	},
	{"anything, or arrays without end", withX(`{"anyOf":[{},{"items":{"$ref":"#/properties/x"}}]}`), "{x:string}", "As an array"},
	{"an optional enum", withX(`{"anyOf":[{"enum":["p","q"]},{"type":"null"}],"default":null}`), "{x:p|q}", ""},
	{"optional by a negation", withX(`{"anyOf":[{"not":{}},{"type":"integer"}]}`), "{x:integer}", ""},
	{"a list of types", withX(`{"type":["integer","number","null"]}`), "{x:number}", ""},
	{"required or null", `{"properties":{"x":{"type":["integer","null"]}},"required":["x"]}`, "{x:integer}", "Leave it out for null"},
	{"several types", withX(`{"anyOf":[{"type":"string"},{"properties":{"inner":{}}}]}`), "{x:string}", "inner"},
	{"an unknown type", withX(`{"type":"unknown"}`), "{x:string}", "any JSON"},
	{"an array without items", withX(`{"type":"array"}`), "{x:[string]}", "any JSON"},
	{"a tuple", withX(`{"type":"array","prefixItems":[{"type":"number"},{"type":"integer"}],"items":false}`), "{x:[number]}", "in order"},
	{"an older tuple", withX(`{"type":"array","items":[{"type":"boolean"}]}`), "{x:[boolean]}", "in order"},
	{"boolean schemas", `{"properties":{"a":true,"b":false}}`, "{a:string}", ""},
	{"an enum of numbers", withX(`{"type":"integer","enum":[1,2]}`), "{x:integer}", "[1,2]"},
	{"an enum with an empty string", withX(`{"enum":["","p"]}`), "{x:string}", "One of"},
	{"an enum with a slash", withX(`{"enum":["text/html"]}`), "{x:string}", "text/html"},
	{"described constants", withX(`{"type":"string","oneOf":[{"const":"p","title":"Pear"},{"const":"q"}]}`), "{x:p|q}", `\"p\": Pear`},
	{"constraints", withX(`{"type":"string","format":"uri","pattern":"a+","maxLength":9999}`), "{x:string}", "(maxLength: 9999)"},
	{"a map", withX(`{"type":"object","properties":{},"additionalProperties":{"type":"integer"}}`), "{x:object}", "integer"},
	{"a required name that is not there", `{"properties":{"a":{}},"required":["a","gone","a"]}`, "{a!:string}", "gone"},
	{"properties of a string", withX(`{"type":"string","properties":{"a":{}},"required":true}`), "{x:string}", ""},
	{"arguments named like keywords", `{"properties":{"pattern":{},"definitions":{}}}`, "{definitions:string pattern:string}", ""},
	{"an odd name", `{"properties":{"$top":{}},"required":["$top"]}`, "{" + portableKey("$top") + "!:string}", "$top"},
	{
		"more levels than providers take",
		strings.Repeat(`{"properties":{"x":`, 12) + `{"description":"Innermost."}` + strings.Repeat("}}", 12),
		strings.Repeat("{x:", maxNesting) + "object" + strings.Repeat("}", maxNesting), "Innermost.",
	},
}

func TestASchemaBecomesPortableWithAllItsArguments(t *testing.T) {
	for _, test := range schemaTests {
		t.Run(test.name, func(t *testing.T) {
			schema := parseSchema(t, test.given).portable()
			if got := outline(readPortable(t, schema)); got != test.outline || !strings.Contains(string(schema), test.words) {
				t.Errorf("got %s, want %s with %q: %s", got, test.outline, test.words, schema)
			}
		})
	}
}

func TestASchemaThatMultipliesIsCutToSize(t *testing.T) {
	var definitions []string
	for i := range 40 {
		definitions = append(definitions, fmt.Sprintf(`"%d":{"properties":{"a":{"$ref":"#/$defs/%d"},"b":{"$ref":"#/$defs/%[2]d"}}}`, i, i+1))
	}
	schema := parseSchema(t, `{"$ref":"#/$defs/0","$defs":{`+strings.Join(definitions, ",")+`}}`).portable()
	if got := outline(readPortable(t, schema)); !strings.HasPrefix(got, "{a:{a:{a:") || !strings.Contains(string(schema), "{a?, b?}") {
		t.Errorf("got %.200s", got)
	}
}

func TestASchemaWhoseDescriptionsNestIsCutToSize(t *testing.T) {
	nested := strings.Repeat(`{"type":["string","object"],"properties":{"x":`, 40) + "{}" + strings.Repeat("}}", 40)
	readPortable(t, parseSchema(t, withX(nested)).portable())
}

func TestACallWithThePortableNamesReachesTheServerWithItsOwn(t *testing.T) {
	f := newFixture(t)
	f.connect("x", servers{"a": fake("")})
	for key := range readPortable(t, f.tools["a__echo"].Schema).Properties {
		f.has(f.call("a__echo", `{"`+key+`":"json:1"}`).Text, `{"odd key":1}`)
		return
	}
	t.Error("the tool has no argument")
}

func TestArgumentsReachTheServerAsItExpectsThem(t *testing.T) {
	top := portableKey("$top")
	for _, test := range []struct{ name, schema, given, want string }{
		{"untouched", withX(`{"type":"string"}`), `{"z":1.0,"x":"json:1"}`, `{"z":1.0,"x":"json:1"}`},
		{"an odd name", `{"properties":{"$top":{}}}`, `{"` + top + `":12345678901234567890}`, `{"$top":12345678901234567890}`},
		{"the server's own name", `{"properties":{"$top":{}}}`, `{"$top":1}`, `{"$top":1}`},
		{
			"an odd name deep in a tree", `{"properties":{"$top":{},"kids":{"items":{"$ref":"#"}}}}`,
			`{"kids":[{"kids":[{"` + top + `":1}]}]}`, `{"kids":[{"kids":[{"$top":1}]}]}`,
		},
		{"a marked value", withX(`{}`), `{"x":"json:{\"a\":[\"json:1\"]}"}`, `{"x":{"a":["json:1"]}}`},
		{"a string that reads as JSON", withX(`{"type":["string","array"]}`), `{"x":"[1]"}`, `{"x":"[1]"}`},
		{"a string where none is allowed", withX(`{"type":["boolean","array"]}`), `{"x":"[1]"}`, `{"x":[1]}`},
		{"a marked string that is no JSON", withX(`{}`), `{"x":"json:1 x"}`, `{"x":"json:1 x"}`},
		{"a value in its own form", withX(`{"type":["string","array"]}`), `{"x":[1]}`, `{"x":[1]}`},
		{"items of any type", withX(`{"type":"array"}`), `{"x":["a","json:2"]}`, `{"x":["a",2]}`},
		{"a map's values", withX(`{"additionalProperties":{"type":["number","boolean"]}}`), `{"x":{"a":"2"}}`, `{"x":{"a":2}}`},
		{"required or null", `{"properties":{"x":{"type":["integer","null"]}},"required":["x"]}`, ``, `{"x":null}`},
		{"optional or null", withX(`{"type":["integer","null"]}`), `{}`, `{}`},
		{"null for a string", withX(`{"type":["string","null"]}`), `{"x":"json:null"}`, `{"x":null}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got, err := parseSchema(t, test.schema).arguments(json.RawMessage(test.given)); err != nil || string(got) != test.want {
				t.Errorf("got %s and %v, want %s", got, err, test.want)
			}
		})
	}
}

func FuzzEverySchemaBecomesPortable(f *testing.F) {
	for _, test := range schemaTests {
		f.Add(test.given)
	}
	f.Fuzz(func(t *testing.T, given string) {
		var listed mcp.ToolInputSchema
		if json.Unmarshal([]byte(given), &listed) != nil {
			return
		}
		input := newInputSchema(listed)
		if schema := input.portable(); schema != nil {
			readPortable(t, schema)
			if !reflect.DeepEqual(schema, input.portable()) {
				t.Error("the same schema gave two forms, which would defeat a prompt cache")
			}
		}
	})
}
