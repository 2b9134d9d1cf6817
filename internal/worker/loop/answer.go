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

// conclude tests a final answer against the output schema and then the check, and finishes the run if it passes both.
func (t *turn) conclude(ctx context.Context) (*Suspension, error) {
	unchecked := t.Template.Check != "" && !t.state.Checked
	if unchecked || t.schema != nil {
		// An answer is not tested if mail, or a child's result, will make the worker go on anyway.
		if suspension, err := t.settle(ctx, nil); suspension != nil || err != nil || t.state.Answer == "" {
			return suspension, err
		}
	}
	work := t.work()
	if t.schema != nil {
		var err error
		if work.Output, err = t.schema.Extract(t.Gate.Secrets.Redact(t.state.Answer)); err != nil {
			return t.rejectOutput(ctx, err)
		}
	}
	if unchecked {
		return t.runCheck(ctx)
	}
	if check := t.state.Evidence.Check; t.state.Checked && check.ExitCode != 0 {
		why := fmt.Sprintf("Your work is not accepted yet. The server ran the check `%s`, which failed:\n\n%s\n\n"+
			"Fix the cause. Then give your whole final answer again, as it replaces the last one.", check.Command, check.Output)
		return nil, t.notify(ctx, journal.NoticeCheckFailed, why)
	}
	return t.settle(ctx, &journal.Ending{Reason: journal.Completed, Work: work})
}

// rejectOutput sends back an answer that does not fit the schema, or fails the run if it has had all of its tries.
func (t *turn) rejectOutput(ctx context.Context, cause error) (*Suspension, error) {
	if t.state.SchemaMismatches >= *t.Template.ReactConfig.StructuredOutputGraceIters {
		return t.fail(ctx, journal.InvalidOutput, fmt.Sprintf("Its final answer is not what output_schema asks for: %v\n"+
			"The response is that answer. A message lets it try again.", cause))
	}
	const format = "Your final answer is not accepted: %v\n\nAnswer again with only JSON that fits this schema:\n%s"
	return nil, t.notify(ctx, journal.NoticeBadOutput, fmt.Sprintf(format, cause, t.Template.OutputSchema))
}

// runCheck runs the check as a call of the shell tool. Nothing is stored before it ends, so after a crash it runs again;
// its key is always the same, so it asks at most once.
func (t *turn) runCheck(ctx context.Context) (*Suspension, error) {
	command := t.Template.Check
	arguments, _ := json.Marshal(struct { // a string and a number cannot fail
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}{command, checkTimeoutMs})
	t.activity = text.Line("check: "+command, maxActivity)
	call := tool.Call{Key: t.Begin.Agent + ":check", Arguments: arguments, Limit: maxCheckOutput}
	// The empty commit shows the activity, and proves that the agent's claim still stands.
	outcome, err := t.Gate.Call(ctx, t.Shell, call, func() error { return t.commit(ctx) })
	if err != nil {
		return nil, err
	}
	if outcome.Ask != nil {
		return &Suspension{Ask: outcome.Ask}, nil
	}
	check := &journal.Check{Command: command, ExitCode: outcome.ExitCode, Output: outcome.Text, Refused: outcome.Refused != ""}
	check.MovedAside = outcome.MovedAside
	if outcome.Failed && check.ExitCode == 0 {
		check.ExitCode = -1 // it did not run to its end
	}
	return nil, t.commit(ctx, journal.Entry{Check: check})
}
