package team

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
)

// EarlierAnswers returns the answers that an agent gave before it was made to go on, and that its result no longer holds.
// It returns at most limit, from that of the given run back, with texts cut to size characters.
func (s *Service) EarlierAnswers(ctx context.Context, c Caller, id string, run, limit, size int) ([]*db.Answer, error) {
	return view(ctx, s, withAgent(c, "", id, func(tx *db.Tx, a *db.Agent) ([]*db.Answer, error) {
		answers, err := tx.Answers(a.ID, run, limit, size)
		for _, answer := range answers {
			answer.Text = s.Secrets.Redact(answer.Text)
		}
		return answers, err
	}))
}
