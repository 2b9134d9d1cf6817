package console

import (
	"regexp"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

func TestEveryRemedyIsWordedForATerminal(t *testing.T) {
	forTheLeader := regexp.MustCompile(`Agent[A-Z]|TeamSay|TemplateList|leader|[Tt]he user`)
	for code := range (remedy.Leader{}).Advice() {
		t.Run(string(code), func(t *testing.T) {
			if advice := (terminal{}).Advice()[code]; advice == "" || forTheLeader.MatchString(advice) {
				t.Errorf("%q is no advice for someone at a terminal", advice)
			}
		})
	}
}
