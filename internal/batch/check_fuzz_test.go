package batch

import (
	"strings"
	"testing"
	"unicode/utf8"

	"mvdan.cc/sh/v3/syntax"
)

// shape counts the commands, substitutions and redirections of a script.
func shape(script string) (counts [3]int, err error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return counts, err
	}
	for node := range syntax.Preorder(file) {
		switch node.(type) {
		case *syntax.Stmt:
			counts[0]++
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ParamExp:
			counts[1]++
		case *syntax.Redirect:
			counts[2]++
		}
	}
	return counts, nil
}

func FuzzNoValueChangesTheShapeOfACheck(f *testing.F) {
	for _, pattern := range []string{`lint {item} "a/{item}" '{item}' $'{item}'`, "cat <<END\n{item}\nEND", `sh -c 'lint {item}' > $(echo {item})`} {
		for _, value := range oddValues(0) {
			f.Add(pattern, value)
		}
	}
	f.Fuzz(func(t *testing.T, pattern, value string) {
		plain, err := Text("word").Check(pattern)
		filled, refusal := Text(value).Check(pattern)
		if err != nil || refusal != nil || !utf8.ValidString(value) {
			return
		}
		want, err := shape(plain)
		if got, broken := shape(filled); err == nil && (broken != nil || got != want) {
			t.Errorf("%q has the shape %v (%v), but %q has %v", filled, got, broken, plain, want)
		}
	})
}
