package remedy

import (
	"errors"
	"fmt"
	"testing"
)

// person is a surface with words of its own for two arguments and two remedies.
type person struct{}

func (person) Argument(name string) string { return map[string]string{"check": "--check"}[name] }

func (person) Advice() map[Remedy]string {
	return map[Remedy]string{Fork: "start another", TrustWorkspace: "Trust %s."}
}

func TestExplain(t *testing.T) {
	const fork = "go on from it with AgentCreate's fork_from"
	expired := Errorf(Fork, "%s has expired;", "scout")
	for _, test := range []struct {
		name           string
		err            error
		leader, person string
	}{
		{"no problem", Problem{}, "", ""},
		{"no remedy", Problem{Cause: "It failed."}, "It failed.", "It failed."},
		{"a remedy", expired, "scout has expired; " + fork, "scout has expired; start another"},
		{"a remedy on its own line", Problem{Cause: "gone\n", Remedy: Fork}, "gone\n" + fork, "gone\nstart another"},
		{
			"a subject", Problem{Cause: "Ignored.", Remedy: TrustWorkspace, Subject: "/100%s"},
			"Ignored. The user can read those files and then run `mcp-subagents trust` in /100%s.", "Ignored. Trust /100%s.",
		},
		{"a rule", InvalidArgument("check", "has %d bytes", 7), `argument "check" has 7 bytes`, "--check has 7 bytes"},
		{"a rule for an unnamed argument", InvalidArgument("to", "is wrong"), `argument "to" is wrong`, `argument "to" is wrong`},
		{"a blamed argument", BlameArgument("check", errors.New("no")), `argument "check": no`, "--check: no"},
		{"a blamed, unnamed argument", BlameArgument("to", expired), `argument "to": scout has expired; ` + fork, "scout has expired; start another"},
		{"wrapped", fmt.Errorf("line 3: %w!", expired), "line 3: scout has expired; " + fork + "!", "line 3: scout has expired; start another!"},
		{
			"joined", errors.Join(InvalidArgument("check", "is long"), expired),
			"argument \"check\" is long\nscout has expired; " + fork, "--check is long\nscout has expired; start another",
		},
		{"text that only looks like a remedy", errors.New(`no agent "` + fork + `"`), `no agent "` + fork + `"`, `no agent "` + fork + `"`},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := test.err.Error(); got != test.leader {
				t.Errorf("the leader reads %q, want %q", got, test.leader)
			}
			if got := Explain(person{}, test.err); got != test.person {
				t.Errorf("a person reads %q, want %q", got, test.person)
			}
		})
	}
}
