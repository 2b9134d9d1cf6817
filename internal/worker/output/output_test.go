package output

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const counted = `{"type":"object","properties":{"n":{"type":"integer"},"s":{"type":"string"}},"required":["n"]}`

func TestAnAnswerIsFoundBareOrFenced(t *testing.T) {
	schema, err := Compile([]byte(counted))
	if err != nil {
		t.Fatal(err)
	}
	for answer, want := range map[string]string{
		` {"n": 9007199254740993} `:                                  `{"n":9007199254740993}`,
		"Here:\r\n```json\r\n{\"n\": 1}\r\n```\r\nDone.":             `{"n":1}`,
		"```\n{\"n\": 1}\n```\nRather:\n```json\n{\"n\": 2}\n```":    `{"n":2}`,
		"```json\n{\"n\": 1, \"s\": \"```go\"}\n```\n```sh\nls\n```": "{\"n\":1,\"s\":\"```go\"}",
	} {
		if got, err := schema.Extract(answer); string(got) != want || err != nil {
			t.Errorf("%q gave %s, %v", answer, got, err)
		}
	}
	for answer, want := range map[string]string{
		`{"n": "one"}`: "/n", `{}`: "'n'", "no idea": "not JSON", `{"n": 1} and more`: "not JSON", strings.Repeat("[", 65): "64 levels",
	} {
		if _, err := schema.Extract(answer); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", answer, err, want)
		}
	}
}

func TestASchemaMustBeOneAndFetchesNothing(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a schema was fetched") }))
	defer site.Close()
	for _, source := range []string{`{"type":"banana"}`, `true`, `[`, `{"$ref":"` + site.URL + `"}`, `{"$schema":"` + site.URL + `"}`, `{"$ref":"other.json"}`} {
		if _, err := Compile([]byte(source)); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
	if _, err := Compile([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#","$ref":"#/$defs/a","$defs":{"a":{}}}`)); err != nil {
		t.Error(err)
	}
}
