package args

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

type shared struct {
	Team string `json:"team,omitempty"`
}

type sample struct {
	Name   string         `json:"name" jsonschema:"Who"`
	Mode   string         `json:"mode,omitempty" enum:"all,any"`
	Count  int64          `json:"count,omitempty"`
	Small  int8           `json:"small,omitempty"`
	Wait   *float64       `json:"wait,omitempty"`
	Force  bool           `json:"force,omitempty"`
	Agents []string       `json:"agents,omitempty"`
	Meta   map[string]any `json:"meta,omitempty"`
	shared
}

func TestArgumentsAreReadAsModelsSendThem(t *testing.T) {
	for given, want := range map[string]sample{
		`{"name":""}`: {},
		`{"name":"a","mode":null,"count":"","agents":"","wait":null}`: {Name: "a"},
		`{"name":7,"count":" 12 ","wait":"0","force":"True"}`:         {Name: "7", Count: 12, Wait: new(0.0), Force: true},
		`{"name":"a","count":9007199254740993}`:                       {Name: "a", Count: 9007199254740993},
		`{"name":"a","count":3.0,"mode":" ANY"}`:                      {Name: "a", Count: 3, Mode: "any"},
		`{"name":"a","agents":"x y"}`:                                 {Name: "a", Agents: []string{"x y"}},
		`{"name":"a","agents":"[\"x\", 2]"}`:                          {Name: "a", Agents: []string{"x", "2"}},
		`{"name":"a","agents":"null"}`:                                {Name: "a", Agents: []string{"null"}},
		`{"name":{"type":"object"},"team":"t"}`:                       {Name: `{"type":"object"}`, shared: shared{"t"}},
		`{"name":" a ","meta":"{\"k\":true}"}`:                        {Name: " a ", Meta: map[string]any{"k": true}},
	} {
		t.Run(given, func(t *testing.T) {
			if got, err := For[sample]().Decode([]byte(given)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
		})
	}
}

func TestAWrongArgumentIsNamedWithWhatItMayBe(t *testing.T) {
	for given, want := range map[string]string{
		``:                             `"name" is required`,
		`{"name":null}`:                `"name" is required`,
		`[1]`:                          "one JSON object",
		`{"name":`:                     "one JSON object",
		`{"name":"a","nmae":1}`:        `"nmae": the arguments are name, mode,`,
		`{"name":"a","mode":"some"}`:   `"mode" must be one of all, any, not "some"`,
		`{"name":"a","count":1.5}`:     `"count" must be a whole number`,
		`{"name":"a","small":300}`:     `"small"`,
		`{"name":"a","wait":"NaN"}`:    `"wait" must be a number`,
		`{"name":"a","force":"yes"}`:   `"force" must be true or false`,
		`{"name":"a","meta":[1]}`:      `"meta" must be an object`,
		`{"name":"a","agents":[null]}`: `"agents"`,
		`{"name":` + nested(64) + `}`:  "64 levels",
	} {
		if _, err := For[sample]().Decode([]byte(given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s gave %v, want %q", given, err, want)
		}
	}
}

func nested(levels int) string {
	return strings.Repeat("[", levels) + strings.Repeat("]", levels)
}

func TestNestingIsCountedOutsideStrings(t *testing.T) {
	if TooDeep([]byte(nested(MaxDepth))) || !TooDeep([]byte(nested(MaxDepth+1))) || TooDeep([]byte(`"\"`+nested(100)+`"`)) {
		t.Error("the limit is not exactly MaxDepth levels of structure")
	}
}

func TestTheSchemaIsFlatAndCopiesAreIndependent(t *testing.T) {
	spec := For[sample]()
	changed := spec.Describe("name", "Which", "x", "y").Without("team")
	for _, banned := range []string{`"null"`, "additionalProperties", `"x"`} {
		if strings.Contains(string(spec.Schema()), banned) {
			t.Errorf("%s is in %s", banned, spec.Schema())
		}
	}
	if want := `"name":{"type":"string","description":"Which","enum":["x","y"]}`; !strings.Contains(string(changed.Schema()), want) {
		t.Errorf("no %s in %s", want, changed.Schema())
	}
	_, err := changed.Decode([]byte(`{"name":"x","team":"t"}`))
	if unknown, ok := errors.AsType[*UnknownError](err); !ok || unknown.Name != "team" {
		t.Errorf("a removed argument gave %v", err)
	}
}

func TestHabitsAreReadAndNotShown(t *testing.T) {
	type input struct {
		ID    string `json:"id" alias:"taskId,task_id"`
		Quiet bool   `json:"quiet,omitempty" unlisted:"true"`
	}
	spec := For[input]()
	if got, want := string(spec.Schema()), `{"type":"object","properties":{"id":{"type":"string"}},"required":["id"]}`; got != want {
		t.Errorf("the schema is %s, want %s", got, want)
	}
	for _, test := range []struct{ name, given, want string }{
		{"an alias", `{"task_id":7,"quiet":"true"}`, "{7 true} <nil>"},
		{"two names that agree", `{"id":"7","taskId":7}`, "{7 false} <nil>"},
		{"two names that differ", `{"id":"7","taskId":"8"}`, "under two names, with different values: leave one out"},
		{"an unknown argument", `{"loud":true}`, "the arguments are id"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := fmt.Sprint(spec.Decode([]byte(test.given))); !strings.HasSuffix(got, test.want) {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func FuzzDecode(f *testing.F) {
	for _, seed := range []string{`{"name":"a","agents":"[1]","count":"1e3"}`, `{"name":{"a":[]},"meta":"{}"}`, `{"wait":1e999}`, `null`} {
		f.Add(seed)
	}
	spec := For[sample]()
	f.Fuzz(func(t *testing.T, given string) {
		first, err := spec.Decode([]byte(given))
		if err != nil {
			return
		}
		clean, err := json.Marshal(first)
		if err != nil {
			t.Fatal(err)
		}
		second, err := spec.Decode(clean)
		again, _ := json.Marshal(second)
		if (err != nil && !TooDeep(clean)) || (err == nil && string(again) != string(clean)) {
			t.Errorf("%s was read as %s, and that as %s, %v", given, clean, again, err)
		}
	})
}
