package gate

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	maxSummary = 4000   // keeps an approval within a report, and short enough for the leader to repeat
	maxPreview = 32_000 // what a person can be shown of an edit; a report has less
	maxRefused = 300    // bounds the summary of a refused call in the evidence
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
	ByPerson    bool           // the request was one that only a person could allow
	Grants      []policy.Grant // for the worker's template in its team
	AcceptEdits bool           // one of this worker's edits was approved with "always"
	WebOnly     bool           // see policy.Guard; a message can end it during a turn
}

// Request asks for one call to be approved.
type Request struct {
	Key         string // see approvalKey
	Tool        string
	Summary     string       // what the person is asked to approve
	Reason      string       // why policy asks
	Path        string       // the file to be written, if it is an edit, as Guard.Relative gives it
	Grant       policy.Grant // what an answer of "always" would allow
	Preview     string       // the change, if it is an edit
	NeedsPerson bool         // only a person may allow it: see policy.Guard.LastGuard
}

// decide reports whether a call may run. If it may not, outcome is its refusal or its request for approval.
func (g *Gate) decide(ctx context.Context, t tool.Tool, call tool.Call, action policy.Action) (outcome Outcome, allowed bool, err error) {
	if g.Guard.Decide(action).Verdict == policy.Allow {
		return Outcome{}, true, nil
	}
	grant := g.Guard.Grant(action)
	answers, err := g.answers(ctx, call, action, grant)
	if err != nil {
		return Outcome{}, false, err
	}
	decision := g.Guard.WithGrants(answers.Grants, answers.AcceptEdits, answers.WebOnly).Decide(action)
	outcome, allowed = g.resolve(t, call, action, decision, grant, answers)
	return outcome, allowed, nil
}

// decideForHook is decide for an allowed call that a hook asks about. An approval of this very call answers the hook
// too. A grant does so only if it was given in answer to a hook.
func (g *Gate) decideForHook(
	ctx context.Context, t tool.Tool, call tool.Call, action policy.Action, reason string,
) (outcome Outcome, allowed bool, err error) {
	grant := g.Guard.Grant(action)
	grant.Hook = true
	answers, err := g.answers(ctx, call, action, grant)
	if err != nil {
		return Outcome{}, false, err
	}
	decision := g.Guard.AskFor(reason)
	if slices.Contains(answers.Grants, grant) {
		decision = policy.Decision{Verdict: policy.Allow}
	}
	outcome, allowed = g.resolve(t, call, action, decision, grant, answers)
	return outcome, allowed, nil
}

// answers reads the stored answers for each call, so that a grant given during this turn counts. A call that a person
// gave has its own grant among them.
func (g *Gate) answers(ctx context.Context, call tool.Call, action policy.Action, grant policy.Grant) (Answers, error) {
	answers, err := g.Approvals.Answers(ctx, approvalKey(call, action))
	if call.Approved {
		answers.Grants = append(slices.Clip(answers.Grants), grant)
	}
	return answers, err
}

// resolve combines a decision with the answer to the call's own request, if there is one.
func (g *Gate) resolve(
	t tool.Tool, call tool.Call, action policy.Action, decision policy.Decision, grant policy.Grant, answers Answers,
) (outcome Outcome, allowed bool) {
	switch {
	case decision.Verdict == policy.Refuse:
		return g.refusal(call, action, decision.Reason), false
	case answers.Answered && !answers.Allowed:
		outcome = g.refusal(call, action, denialReason(answers.Comment))
		outcome.Denied = true
		return outcome, false
	case decision.Verdict == policy.Allow:
		return Outcome{}, true
	case answers.Answered && (answers.ByPerson || !grant.LastGuard):
		return Outcome{}, true
	}
	request := &Request{
		Key: approvalKey(call, action), Tool: action.Tool, Summary: g.summary(action), Reason: g.reason(action, decision.Reason),
		Grant: grant, NeedsPerson: grant.LastGuard,
	}
	if action.Kind == policy.Write {
		request.Path = g.Guard.Relative(action.Target)
	}
	if t.Preview != nil {
		request.Preview = g.preview(t.Preview(call))
	}
	return Outcome{Ask: request}, false
}

// reason returns why a call asks. It starts with how the call lifts the last guard, which a rule or hook must not hide.
func (g *Gate) reason(action policy.Action, why string) string {
	if lifted := g.Guard.LastGuard(action); !strings.Contains(why, lifted) {
		why = lifted + ", and " + why
	}
	return g.sanitize(why)
}

// preview returns a tool's preview as it is stored: safe to display, and cut to size.
func (g *Gate) preview(change string) string {
	change = policy.Visible(g.sanitize(change))
	if head := text.Head(change, maxPreview); len(head) < len(change) {
		return fmt.Sprintf("%s\n[Cut: %d more bytes are NOT SHOWN. The agent's transcript has the whole call.]", head, len(change)-len(head))
	}
	return change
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
