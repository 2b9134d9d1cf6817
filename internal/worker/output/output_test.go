package output

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const counted = `{"type":"object","properties":{"n":{"type":"integer"},"s":{"type":"string"}},"required":["n"]}`

func TestAnAnswerIsFoundBareOrFenced(t *testing.T) {
	schema, err := Compile([]byte(counted))
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ name, answer, want, wantErr string }{
		{name: "bare, with a large number", answer: ` {"n": 9007199254740993} `, want: `{"n":9007199254740993}`},
		{name: "fenced, with CRLF", answer: "Here:\r\n```json\r\n{\"n\": 1}\r\n```\r\nDone.", want: `{"n":1}`},
		{name: "the last of two blocks", answer: "```\n{\"n\": 1}\n```\nRather:\n```json\n{\"n\": 2}\n```", want: `{"n":2}`},
		{
			name:   "a fence in a string, and a later block that is not JSON",
			answer: "```json\n{\"n\": 1, \"s\": \"```go\"}\n```\n```sh\nls\n```", want: "{\"n\":1,\"s\":\"```go\"}",
		},
		{name: "a wrong type", answer: `{"n": "one"}`, wantErr: "/n"},
		{name: "a missing property", answer: `{}`, wantErr: "'n'"},
		{name: "prose", answer: "no idea", wantErr: "not JSON"},
		{name: "prose after JSON", answer: `{"n": 1} and more`, wantErr: "not JSON"},
		{name: "too deep", answer: strings.Repeat("[", 65), wantErr: "64 levels"},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := schema.Extract(test.answer)
			if string(got) != test.want || (err == nil) != (test.wantErr == "") ||
				(err != nil && !strings.Contains(err.Error(), test.wantErr)) {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
}

func TestASchemaMustBeOneAndFetchesNothing(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer site.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		name, source string
		valid        bool
	}{
		{"self-contained", `{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/$defs/a","$defs":{"a":{}}}`, true},
		{"an unknown type", `{"type":"banana"}`, false},
		{"no object", `true`, false},
		{"no JSON", `[`, false},
		{"a reference to a site", `{"$ref":"` + site.URL + `"}`, false},
		{"a draft on a site", `{"$schema":"` + site.URL + `"}`, false},
		{"a relative reference", `{"$ref":"other.json"}`, false},
		{"a reference to a file", `{"$ref":"file://` + filepath.ToSlash(file) + `"}`, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, err := Compile([]byte(test.source)); (err == nil) != test.valid {
				t.Errorf("got %v", err)
			}
		})
	}
}
