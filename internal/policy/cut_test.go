package policy

import (
	"strings"
	"testing"
)

func TestWhatCountsAsCut(t *testing.T) {
	for name, test := range map[string]struct {
		whole Shown
		want  bool
	}{
		"both at their limits":        {Shown{strings.Repeat("x", MaxSummary), strings.Repeat("x", MaxPreview)}, false},
		"the words of a notice":       {Shown{Summary: "echo 9 more bytes are NOT SHOWN"}, false},
		"a summary a byte too long":   {Shown{Summary: strings.Repeat("x", MaxSummary+1)}, true},
		"a preview cut within a rune": {Shown{Preview: strings.Repeat("x", MaxPreview-3) + "😀"}, true},
	} {
		if shown := test.whole.Cut(); shown.IsCut() != test.want || (shown != test.whole) != test.want {
			t.Errorf("%s: IsCut is %t, and the text has changed: %t", name, shown.IsCut(), shown != test.whole)
		}
	}
}
