package loop

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	checkTimeoutMs = 600_000
	maxCheckOutput = 8000
)

// conclude puts a final answer to the test, and finishes the run if it stands.
func (t *turn) conclude(ctx context.Context) (*Rest, error) {
	unchecked := t.Template.Check != "" && !t.state.Checked
	if unchecked || t.schema != nil {
		// An answer that mail or a child will overtake is not worth testing.
		if rest, err := t.settle(ctx, nil); rest != nil || err != nil || t.state.Answer == "" {
			return rest, err
		}
	}
	product := t.product()
	if t.schema != nil {
		var err error
		if product.Output, err = t.schema.Extract(t.Gate.Secrets.Redact(t.state.Answer)); err != nil {
			return t.mismatch(ctx, err)
		}
	}
	if unchecked {
		return t.check(ctx)
	}
	if check := t.state.Evidence.Check; t.state.Checked && check.ExitCode != 0 {
		return nil, t.commit(ctx, journal.Entry{Notice: &journal.Notice{Kind: journal.CheckFailed, Text: fmt.Sprintf(
			"Your work is not accepted yet. The server ran the check `%s`, which failed:\n\n%s\n\n"+
				"Fix the cause. Then give your whole final answer again, as it replaces the last one.", check.Command, check.Output)}})
	}
	return t.settle(ctx, &journal.Ending{Reason: journal.Completed, Product: product})
}

func (t *turn) mismatch(ctx context.Context, cause error) (*Rest, error) {
	if t.state.Mismatches >= *t.Template.ReactConfig.StructuredOutputGraceIters {
		return t.fail(ctx, journal.InvalidOutput, fmt.Sprintf("Its final answer is not what output_schema asks for: %v\n"+
			"The response is that answer. A message lets it try again.", cause))
	}
	return nil, t.commit(ctx, journal.Entry{Notice: &journal.Notice{Kind: journal.BadOutput, Text: fmt.Sprintf(
		"Your final answer is not accepted: %v\n\nAnswer again with only JSON that fits this schema:\n%s", cause, t.Template.OutputSchema)}})
}

// check runs the check as a call of the shell tool. Nothing is stored before it ends, so after a crash it runs again;
// its key is always the same, so it asks at most once.
func (t *turn) check(ctx context.Context) (*Rest, error) {
	command := t.Template.Check
	arguments, err := json.Marshal(struct {
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}{command, checkTimeoutMs})
	if err != nil {
		return nil, err
	}
	t.activity = text.Line("check: "+command, 120)
	call := tool.Call{Key: t.Begin.Agent + ":check", Arguments: arguments, Limit: maxCheckOutput}
	// The empty commit shows the activity, and proves that the agent is still this loop's.
	outcome, err := t.Gate.Call(ctx, t.Shell, call, func() error { return t.commit(ctx) })
	if err != nil {
		return nil, err
	}
	if outcome.Ask != nil {
		return &Rest{Ask: outcome.Ask}, nil
	}
	check := &journal.Check{Command: command, ExitCode: outcome.ExitCode, Output: outcome.Text, Refused: outcome.Refused != ""}
	if outcome.Failed && check.ExitCode == 0 {
		check.ExitCode = -1 // it did not run to its end
	}
	return nil, t.commit(ctx, journal.Entry{Check: check})
}
