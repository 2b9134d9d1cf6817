package templates

import (
	"reflect"
	"strings"
	"testing"
)

func TestSkillsLoadAsPeopleSaveThem(t *testing.T) {
	for _, test := range []struct {
		name, content string
		want          Skill
	}{
		{
			"every field",
			"---\nname: Knots\ndescription: Ties.\nwhen_to_use: At sea.\narguments: [rope, end]\ndisallowed-tools: Bash\n" +
				"allowed-tools: Bash(*) Read\nuser-invocable: false\nmodel: [1, {}]\nmetadata: {a: b}\n---\nTie.",
			Skill{Title: "Knots", Description: "Ties. At sea.", Body: "Tie.", Arguments: []string{"rope", "end"}, DisallowedTools: []string{"Bash"}},
		},
		{
			"a colon in the description",
			"\uFEFF---\r\ndescription: Use when: tying\r\ndisable-model-invocation: Yes\r\nargument-hint: [a] [b]\r\narguments: a b\r\n---\r\nTie.",
			Skill{Description: "Use when: tying", Body: "Tie.", Arguments: []string{"a", "b"}, DisableModelInvocation: true},
		},
		{"a description that reads as a map", "---\ndescription:\n  Use when: tying\n---\nTie.", Skill{Description: "Use when: tying", Body: "Tie."}},
		{"no header", "# Knots\n\nTies rope.\n\nMore.", Skill{Description: "Ties rope.", Body: "# Knots\n\nTies rope.\n\nMore."}},
		{"an unclear switch", "---\ndisable-model-invocation: ture\n---\nTie.", Skill{Description: "Tie.", Body: "Tie.", DisableModelInvocation: true}},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, err := ParseSkill("knots/SKILL.md", []byte(test.content))
			if len(got.Arguments) == 0 {
				got.Arguments = nil
			}
			if err != nil || !reflect.DeepEqual(got, test.want) {
				t.Errorf("got %+v, %v; want %+v", got, err, test.want)
			}
		})
	}
}

func FuzzASkillLoadsOrItsErrorNamesTheFile(f *testing.F) {
	f.Add([]byte("---\ndescription: Use it: often\nwhen_to_use: [a, {b: c}]\narguments: x y\n---\nBody $x"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := ParseSkill("SKILL.md", data); err != nil && !strings.HasPrefix(err.Error(), "SKILL.md") {
			t.Errorf("the error is %q", err)
		}
	})
}
