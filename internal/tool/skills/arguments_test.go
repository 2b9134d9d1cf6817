package skills

import "testing"

func TestArguments(t *testing.T) {
	for _, test := range []struct{ name, body, arguments, want string }{
		{"all", "Fix $ARGUMENTS.", `"a b" c`, `Fix "a b" c.`},
		{"by position", "$1, $ARGUMENTS[0], $2", `"a b" c`, "c, a b, $2"},
		{"by name", "$rope/$rope-end/$ropes", "hemp", "hemp//$ropes"},
		{"escaped", `\$0.50 \\$0 \$HOME`, "a", `$0.50 \\a \$HOME`},
		{"no place", "Tie.", "a b", "Tie.\n\nARGUMENTS: a b"},
		{"none given", "awk '{print $1}' $ARGUMENTS", "", "awk '{print $1}' "},
		{"they stay text", "$0 $1", "$1 $ARGUMENTS", "$1 $ARGUMENTS"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := withArguments(test.body, []string{"rope", "rope-end"}, test.arguments); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
