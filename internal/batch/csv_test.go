package batch

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func writtenCell(t *testing.T, cell string) string {
	t.Helper()
	var file strings.Builder
	out, _ := NewCSV(&file)
	if err := out.Write([]string{"first", cell}); err != nil || out.Flush() != nil {
		t.Fatal(err)
	}
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(file.String(), "\uFEFF"))).ReadAll()
	if err != nil || len(rows) != 1 || len(rows[0]) != 2 {
		t.Fatalf("%q became %q: %v", cell, rows, err)
	}
	return rows[0][1]
}

func TestNoCellIsAFormula(t *testing.T) {
	for _, cell := range []string{"=1+1", "+1", "-1+1", "- a list", "@SUM(A1)", " =1", "\n=1", "\tx", "\rx", "\u200b=1", "\x01=1", "＝1", "-1\n+1"} {
		if got := writtenCell(t, cell); got != "'"+cell {
			t.Errorf("%q became %q", cell, got)
		}
	}
	for _, cell := range []string{"", "a=b", "-12.5", "-1e-3", "'quoted'", `a,"=1"`, "one\n=2", "zwölf"} {
		if got := writtenCell(t, cell); got != cell {
			t.Errorf("%q became %q", cell, got)
		}
	}
}

func FuzzCell(f *testing.F) {
	f.Add("\",=1")
	f.Fuzz(func(t *testing.T, cell string) {
		if got := strings.TrimSpace(writtenCell(t, cell)); strings.IndexAny(got, "=+@") == 0 {
			t.Errorf("%q became %q", cell, got)
		}
	})
}

func TestColumnsLoseNothing(t *testing.T) {
	var columns Columns
	columns.Add(`{"b":1,"a":"x"}`)
	columns.Add(Text(`{"c":[1]}`))
	for value, want := range map[Item][]string{
		`{"c":null,"a":"y\nz","b":{"d":2}}`: {`{"d":2}`, "y\nz", "", ""},
		`"plain"`:                           {"", "", "", "plain"},
		`{}`:                                {"", "", "", "{}"},
		`{"a":1,"late":2}`:                  {"", "", "", `{"a":1,"late":2}`},
		`{"a":1,"a":2}`:                     {"", "", "", `{"a":1,"a":2}`},
	} {
		if cells, whole := columns.Spread(value); !slices.Equal(append(cells, whole), want) {
			t.Errorf("%s became %q and %q", value, cells, whole)
		}
	}
	for n := range maxColumns {
		if fits := columns.Add(Item(fmt.Sprintf(`{"%d":1}`, n))); fits != (n+3 < maxColumns) {
			t.Errorf("field %d fits: %t", n, fits)
		}
	}
}
