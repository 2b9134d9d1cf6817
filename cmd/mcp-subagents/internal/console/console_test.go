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
	members[4].TouchedAt = 60_000
	entries := []team.Entry{{ID: "1", Task: "Fix the parser,\nand then the printer too.", Changes: "unmerged"}, {ID: "2", Task: "Look.", Changes: "merged"}}
	for width, want := range map[int]string{
		86: `NAME        STATUS   CHANGES   TYPE   TOKENS  COST   UPDATED  TASK
top         running  unmerged  coder  12.3k   $0.50  30s ago  Fix the parser, and th…
├─ 調査     running  merged    coder  0       -      1m ago   Look.
│  └─ deep  running            coder  0       -      1m ago
└─ last     running            coder  0       -      1m ago
orphan      running            coder  0       -      1m ago
    Bash 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 長 …
`,
		40: `NAME        STATUS   CHANGES   UPDATED
top         running  unmerged  30s ago
    Fix the parser, and then the print…
├─ 調査     running  merged    1m ago
│      Look.
│  └─ deep  running            1m ago
└─ last     running            1m ago
orphan      running            1m ago
    Bash 長 長 長 長 長 長 長 長 長 長…
`,
	} {
		c, out := terminalOf(width)
		roster := team.Roster{Report: team.Report{Team: "default", Agents: entries}, Members: members}
		if err := c.Roster(roster, time.UnixMilli(0).Add(90*time.Second)); err != nil {
			t.Fatal(err)
		}
		if want += "\nTeam default: 5 running. 1 with unmerged changes.\n"; out.String() != want {
			t.Errorf("got\n%swant\n%s", out, want)
		}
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
