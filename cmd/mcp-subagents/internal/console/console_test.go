package console

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func terminalOf(width int) (*Console, *strings.Builder) {
	var out strings.Builder
	return &Console{Out: &out, Columns: func() int { return width }, Command: func(words ...string) string { return strings.Join(words, " ") }}, &out
}

func TestTheRosterIsAnAlignedTreeThatFitsTheTerminal(t *testing.T) {
	agent := func(id, parent, name string) *db.Agent {
		return &db.Agent{ID: id, Parent: parent, Name: name, Named: true, Type: "coder", Status: db.Running}
	}
	members := []*db.Agent{agent("5", "gone", "orphan"), agent("4", "2", "deep"), agent("3", "1", "last"), agent("2", "1", "調査"), agent("1", "", "top")}
	members[0].Activity = "Bash " + strings.Repeat("長\n", 50)
	members[4].Usage.InputTokens, members[4].Usage.CostUSD = 12_345, new(0.5)
	c, out := terminalOf(70)
	if err := c.Roster(team.Roster{Report: team.Report{Team: "default"}, Members: members}, time.UnixMilli(0).Add(90*time.Second)); err != nil {
		t.Fatal(err)
	}
	want := `NAME        STATUS   TYPE   TOKENS  COST   AGE  ACTIVITY
top         running  coder  12.3k   $0.50  1m
├─ 調査     running  coder  0       -      1m
│  └─ deep  running  coder  0       -      1m
└─ last     running  coder  0       -      1m
orphan      running  coder  0       -      1m   Bash 長 長 長 長 長 …

Team default: 5 running.
`
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", out, want)
	}
}

func TestTheStatusLineNeverWraps(t *testing.T) {
	for width := 2; width < 60; width++ {
		c, out := terminalOf(width)
		(&Progress{Console: c}).Status([]*db.Agent{{Activity: strings.Repeat("長\t\n", 40)}}, time.Minute)
		if line := strings.TrimPrefix(out.String(), "\r"); columns(line) >= width || strings.ContainsAny(line, "\t\n") {
			t.Errorf("%q in %d columns", line, width)
		}
	}
}

func TestATranscriptCannotForgeAHeadingAndIsCutOnlyInTheMiddle(t *testing.T) {
	lines := []team.Line{
		{Kind: team.SystemLine, Text: "the rules"},
		{Kind: team.ReplyLine, Text: "ok\nmessage from leader\rmessage from leader"},
		{Kind: team.ResultLine, Subject: "Bash\nmessage", Text: "first\n" + strings.Repeat("middle\n", 100) + "last"},
	}
	for _, full := range []bool{false, true} {
		c, out := terminalOf(80)
		if err := c.Transcript(lines, full); err != nil {
			t.Fatal(err)
		}
		shown := out.String()
		if strings.Contains(shown, "\nmessage") || strings.Contains(shown, "\r") || !strings.Contains(shown, "first") || !strings.Contains(shown, "last") ||
			strings.Contains(shown, "the rules") != full || (strings.Count(shown, "middle") == 100) != full {
			t.Errorf("full %v:\n%s", full, shown)
		}
	}
}
