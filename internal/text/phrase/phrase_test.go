package phrase

import (
	"slices"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	for name, test := range map[string]struct {
		phrase, text string
		want         Snippet
	}{
		"another case":              {"ÄRGER", "kein ärger\nhier", Snippet{"kein ", "ärger", " hier"}},
		"a final sigma":             {"οδοσ", "η οδος", Snippet{"η ", "οδος", ""}},
		"cases that differ in size": {"ⱥb", "İİȺB.", Snippet{"İİ", "ȺB", "."}},
		"after invalid bytes":       {"b", "\xff\xffB", Snippet{"\uFFFD\uFFFD", "B", ""}},
		"no wildcards":              {"a%_.*", "abc a%_.*", Snippet{"abc ", "a%_.*", ""}},
		"none":                      {"a_c", "abc", Snippet{}},
		"a long text": {
			"x", strings.Repeat("é", 99) + "x" + strings.Repeat("é", 99),
			Snippet{"…" + strings.Repeat("é", 40), "x", strings.Repeat("é", 80) + "…"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if got, found := New(test.phrase).Find(test.text); got != test.want || found != (got.Match != "") {
				t.Errorf("got %q, %v, want %q", got, found, test.want)
			}
		})
	}
}

func TestValues(t *testing.T) {
	for text, want := range map[string][]string{
		`{"a":"\u00e9\"\\\n","b":[{"c":12},null,true]}`: {"é\"\\\n", "12"},
		`{"cut":"sho`: {`{"cut":"sho`},
	} {
		if got := Values(text); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
