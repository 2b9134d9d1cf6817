package loop

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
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

// runCheck runs the check, under Files.Audit. Nothing is stored before that ends, so after a crash
// it runs again.
func (t *turn) runCheck(ctx context.Context) (*Suspension, error) {
	call := CheckCall{Agent: t.Begin.Agent, Command: t.Template.Check, Approved: t.CheckApproved, Gate: t.Gate, Shell: t.Shell}
	t.activity = text.Line("check: "+call.Command, maxActivity)
	var check journal.Check
	var ask *gate.Request
	run := func() (passed bool, err error) {
		// The empty commit shows the activity, and proves that the agent's claim still stands.
		check, ask, err = call.Run(ctx, func() error { return t.commit(ctx) })
		return ask == nil && check.ExitCode == 0, err
	}
	tampered, err := t.files.Audit(ctx, run)
	if err != nil {
		return nil, err
	}
	if ask != nil {
		return &Suspension{Ask: ask}, nil
	}
	check.Tampered = tampered
	return nil, t.commit(ctx, journal.Entry{Check: &check})
}

// CheckCall is an agent's check as a call of the shell tool. Its key is always the same, so it asks at most once,
// wherever and however often it runs.
type CheckCall struct {
	Agent, Command string
	Approved       bool // a person typed the command
	Gate           *gate.Gate
	Shell          tool.Tool
}

// Run takes the call through the gate, which calls start just before the command runs. It returns either the outcome, or
// the request for the approval that the command needs first.
func (c CheckCall) Run(ctx context.Context, start func() error) (journal.Check, *gate.Request, error) {
	arguments, _ := json.Marshal(struct { // a string and a number cannot fail
		Command string `json:"command"`
		Timeout int    `json:"timeout"`
	}{c.Command, checkTimeoutMs})
	call := tool.Call{Key: gate.CheckKey(c.Agent), Arguments: arguments, Limit: maxCheckOutput, Approved: c.Approved}
	outcome, err := c.Gate.Call(ctx, c.Shell, call, start)
	if err != nil || outcome.Ask != nil {
		return journal.Check{}, outcome.Ask, err
	}
	check := journal.Check{
		Command: c.Command, ExitCode: outcome.ExitCode, Output: outcome.Text, Refused: outcome.Refused != "", MovedAside: outcome.MovedAside,
	}
	if outcome.Failed && check.ExitCode == 0 {
		check.ExitCode = -1 // it did not run to its end
	}
	return check, nil, nil
}
