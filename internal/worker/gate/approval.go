package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	maxSummary = 4000 // keeps an approval within a report, and short enough for the leader to repeat
	maxRefused = 300  // bounds the summary of a refused call in the evidence
)

// Approvals looks up the stored answers that apply to the Request with this key.
type Approvals interface {
	Answers(ctx context.Context, key string) (Answers, error)
}

// Answers holds the answer to one request, and what earlier answers of "always" allow the worker.
type Answers struct {
	Answered    bool // the request was answered, with Allowed and Comment
	Allowed     bool
	Comment     string
	Grants      []policy.Grant // for the worker's template in its team
	AcceptEdits bool           // one of this worker's edits was approved with "always"
	WebOnly     bool           // see policy.Guard; a message can end it during a turn
}

// Request asks for one call to be approved.
type Request struct {
	Key     string // see approvalKey
	Tool    string
	Summary string       // what the person is asked to approve
	Reason  string       // why policy asks
	Path    string       // the file to be written, if it is an edit, as Guard.Relative gives it
	Grant   policy.Grant // what an answer of "always" would allow
}

// decide reports whether a call may run. If it may not, outcome is its refusal or its request for approval.
func (g *Gate) decide(ctx context.Context, call tool.Call, action policy.Action) (outcome Outcome, allowed bool, err error) {
	if g.Guard.Decide(action).Verdict == policy.Allow {
		return Outcome{}, true, nil
	}
	key := approvalKey(call, action)
	answers, err := g.Approvals.Answers(ctx, key) // read for each call, so that a grant given during this turn counts
	if err != nil {
		return Outcome{}, false, err
	}
	decision := g.Guard.WithGrants(answers.Grants, answers.AcceptEdits, answers.WebOnly).Decide(action)
	switch {
	case decision.Verdict == policy.Refuse:
		return g.refusal(call, action, decision.Reason), false, nil
	case answers.Answered && !answers.Allowed:
		outcome = g.refusal(call, action, denialReason(answers.Comment))
		outcome.Denied = true
		return outcome, false, nil
	case answers.Answered || decision.Verdict == policy.Allow:
		return Outcome{}, true, nil
	}
	request := &Request{
		Key: key, Tool: action.Tool, Summary: g.summary(action), Reason: g.sanitize(decision.Reason), Grant: g.Guard.Grant(action),
	}
	if action.Kind == policy.Write {
		request.Path = g.Guard.Relative(action.Target)
	}
	return Outcome{Ask: request}, false, nil
}

// approvalKey binds an approval to one call and to what it would touch, so that the call asks again if, say, a link on
// its path has changed. Keys are stored, so neither this form nor the JSON of a policy.Action may change.
func approvalKey(call tool.Call, action policy.Action) string {
	data, _ := json.Marshal(action) // plain values cannot fail
	return fmt.Sprintf("%s/%.12x", call.Key, sha256.Sum256(data))
}

func (g *Gate) summary(action policy.Action) string {
	summary := text.Plain(g.sanitize(g.Guard.Summary(action)))
	if head := text.Head(summary, maxSummary); len(head) < len(summary) {
		return fmt.Sprintf("[%d more bytes are NOT SHOWN: read the agent's transcript first] %s", len(summary)-len(head), head)
	}
	return summary
}

func denialReason(comment string) string {
	if comment == "" {
		return "the approval for this call was denied. Do not try it another way; go on without it, or say in your answer what you need."
	}
	return "the approval for this call was denied: " + comment
}
