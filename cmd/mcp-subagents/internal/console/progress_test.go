package console

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

func TestTheStatusLineOfABatch(t *testing.T) {
	for _, tc := range []struct {
		name  string
		batch db.Batch
		want  string
	}{
		{"before its items are fixed", db.Batch{Kind: db.OverItems}, "0s · 7 steps · 0 tokens · running"},
		{"with failures", db.Batch{Kind: db.OverItems, Total: 8, Done: 3, Failed: 1}, "██████████░░░░░░░░░░ 4/8, 1 failed · 0s · 7 steps"},
		{"with one item left", db.Batch{Kind: db.OverItems, Total: 10_000, Done: 9999}, "█░ 9999/10000 · 0s · 7 steps"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			var out strings.Builder
			p := Progress{Console: &Console{Out: &out, Columns: func() int { return 80 }}}
			batch := &db.Agent{Status: db.Running, Batch: tc.batch}
			member, child := &db.Agent{Position: 1}, &db.Agent{}
			batch.Usage.Steps, member.Usage.Steps, child.Usage.Steps = 5, 5, 2
			p.Status([]*db.Agent{batch, member, child}, time.Millisecond)
			if !strings.Contains(out.String(), tc.want) {
				t.Errorf("the line is %q, want %q in it", out.String(), tc.want)
			}
		})
	}
}
