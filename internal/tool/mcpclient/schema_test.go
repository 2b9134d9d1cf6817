package mcpclient

import (
	"encoding/json"
	"errors"
	"reflect"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
)

func TestASchemaBecomesAPlainObjectWithAllItsArguments(t *testing.T) {
	for _, test := range []struct{ name, given, want string }{
		{"an empty one", `{}`, `{"properties":{},"required":[]}`},
		{"a plain one", `{"properties":{"a":{"oneOf":[{}]}},"required":["a"]}`, `{"properties":{"a":{"oneOf":[{}]}},"required":["a"]}`},
		{
			"alternatives require what they all do",
			`{"anyOf":[{"properties":{"id":{},"a":{}},"required":["id","a"]},{"properties":{"id":{},"b":{}},"required":["b","id"]}]}`,
			`{"properties":{"id":{},"a":{},"b":{}},"required":["id"]}`,
		},
		{
			"parts require what any does",
			`{"required":["a"],"allOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}],"not":{}}`,
			`{"properties":{"a":{},"b":{}},"required":["a","b"]}`,
		},
		{
			"an argument keeps each of its forms",
			`{"oneOf":[{"properties":{"kind":{"const":"x"}}},{"properties":{"kind":{"const":"y"}}},true]}`,
			`{"properties":{"kind":{"anyOf":[{"const":"x"},{"const":"y"}]}},"required":[]}`,
		},
		{
			"a reference is followed, and a cycle ends",
			`{"$ref":"#/$defs/A","$defs":{"A":{"properties":{"a":{}},"allOf":[{"$ref":"#/$defs/A"}]}}}`,
			`{"properties":{"a":{}},"required":[],"$defs":{"A":{"properties":{"a":{}},"allOf":[{"$ref":"#/$defs/A"}]}}}`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			var given mcp.ToolInputSchema
			var got map[string]any
			want := map[string]any{"type": "object"}
			if err := errors.Join(json.Unmarshal([]byte(test.given), &given), json.Unmarshal([]byte(test.want), &want)); err != nil {
				t.Fatal(err)
			}
			data, err := json.Marshal(plainObject(given))
			if err := errors.Join(err, json.Unmarshal(data, &got)); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %s and %v, want %s", data, err, test.want)
			}
		})
	}
}
