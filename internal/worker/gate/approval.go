package gate

import (
	"context"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	// maxSummary keeps an approval within a report, and short enough for the leader to repeat.
	maxSummary = 4000
	maxRefused = 300
)

// Approvals gives the answers that a worker has had.
type Approvals interface {
	Answers(ctx context.Context, key string) (Answers, error)
}

// Answers holds what bears on one request.
type Answers struct {
	Given       bool // this very request was answered
	Allowed     bool
	Comment     string
	Grants      []policy.Grant
	AcceptEdits bool
}

// Request asks for one call to be approved.
type Request struct {
	Key     string
	Tool    string
	Summary string
	Reason  string
	Path    string // the file to be written, if it is an edit, as Guard.Relative gives it
	Grant   policy.Grant
}

// decide returns the outcome of a call that may not run.
func (g *Gate) decide(ctx context.Context, call tool.Call, action policy.Action) (outcome Outcome, allowed bool, err error) {
	decision := g.Guard.Decide(action)
	if decision.Verdict == policy.Allow {
		return Outcome{}, true, nil
	}
	key := call.Key + "/" + fingerprint(action)
	answers, err := g.Approvals.Answers(ctx, key)
	if err != nil {
		return Outcome{}, false, err
	}
	// Grants are read only now, so that one given during this turn counts.
	switch decision = g.Guard.Granted(answers.Grants, answers.AcceptEdits).Decide(action); {
	case decision.Verdict == policy.Refuse:
		return g.refusal(call, action, decision.Reason), false, nil
	case answers.Given && !answers.Allowed:
		outcome = g.refusal(call, action, denial(answers.Comment))
		outcome.Denied = true
		return outcome, false, nil
	case answers.Given || decision.Verdict == policy.Allow:
		return Outcome{}, true, nil
	}
	request := &Request{Key: key, Tool: action.Tool, Summary: g.summary(action), Reason: g.clean(decision.Reason), Grant: g.Guard.Grant(action)}
	if action.Kind == policy.Write {
		request.Path = g.Guard.Relative(action.Target)
	}
	return Outcome{Ask: request}, false, nil
}

func (g *Gate) summary(action policy.Action) string {
	summary := text.Plain(g.clean(g.Guard.Summary(action)))
	if head := text.Head(summary, maxSummary); len(head) < len(summary) {
		return fmt.Sprintf("[%d more bytes are NOT SHOWN: read the agent's transcript first] %s", len(summary)-len(head), head)
	}
	return summary
}

func denial(comment string) string {
	if comment == "" {
		return "the approval for this call was denied. Do not try it another way; go on without it, or say in your answer what you need."
	}
	return "the approval for this call was denied: " + comment
}
