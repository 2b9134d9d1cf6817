package chat

import (
	"reflect"
	"strings"
	"testing"
)

func TestReadChunk(t *testing.T) {
	for data, want := range map[string]chunk{
		`null`:                         {},
		`{"choices":null,"x_groq":{}}`: {groqUsage: []byte{}},
		`{"choices":[],"usage":{ }}`:   {usage: []byte("{ }")},
		`{"choices":[{"delta":{},"message":null,"finish_reason":null}]}`: {hasChoice: true, delta: members{}},
		`{"choices":[{"message":{"con\u0074ent":"a\n"},"finish_reason":"stop"},{"delta":{}}]}`: {
			hasChoice: true, message: members{"content": []byte(`"a\n"`)}, finishReason: "stop",
		},
		`{"x_groq":{"usage":{},"error":"busy"}}`: {groqUsage: []byte("{}"), groqError: "busy"},
	} {
		if got, ok := readChunk(data); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %t", data, got, ok)
		}
	}
	for _, data := range []string{
		`{"choices":[`, `[]`, `"a"`, `{"choices":{"0":{}}}`, `{"choices":[1]}`, `{"choices":[{"delta":[]}]}`, `{"choices":[{"message":""}]}`,
		`{"choices":[{"finish_reason":1,"delta":{}}]}`, `{"x_groq":1,"choices":[]}`, `{"x_groq":{"error":{}}}`,
		`{"a":` + strings.Repeat("[", 1<<20) + strings.Repeat("]", 1<<20) + "}",
	} {
		if _, ok := readChunk(data); ok {
			t.Errorf("%.60s is taken", data)
		}
	}
}
