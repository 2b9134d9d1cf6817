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
	maxRefused    = 300  // bounds the summary of a refused call in the evidence
	maxStopReason = 1000 // bounds a hook's words in an agent's error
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
	Key     string // see approvalKey
	Tool    string
	Summary string       // what the person is asked to approve
	Reason  string       // why policy asks
	Path    string       // the file to be written, if it is an edit, as Guard.Relative gives it
	Grant   policy.Grant // what an answer of "always" would allow, and whether the answer must be a person's
	Preview string       // the change, if it is an edit
}

// question is one thing that a call needs an answer to: policy's, or a hook's. Each has its own request and grant.
type question struct {
	subject
	grant  policy.Grant
	decide func(Answers) policy.Decision
}

// policyQuestion is for a call that policy does not allow by itself.
func (g *Gate) policyQuestion(call tool.Call, action policy.Action) question {
	about := g.subjectOf(call, action)
	grant := g.grantFor(about)
	decide := func(answers Answers) policy.Decision {
		grants := answers.Grants
		if about.shared && slices.Contains(grants, grant) {
			grants = append(slices.Clip(grants), g.Guard.Grant(action))
		}
		return g.Guard.WithGrants(grants, answers.AcceptEdits, answers.WebOnly).Decide(action)
	}
	return question{subject: about, grant: grant, decide: decide}
}

// hookQuestion is for a call that a hook asks about. No answer to policy's question settles it, because whoever gave
// that had not seen the hook's reason. So too, members share an answer only if the hook gives them the same reason.
func (g *Gate) hookQuestion(call tool.Call, action policy.Action, reason string) question {
	about := g.subjectOf(call, action)
	about.key += "/hook"
	if about.hasItems {
		about.key += fmt.Sprintf("/%.12x", sha256.Sum256([]byte(reason)))
	}
	whole := about
	whole.action.Domains = "" // the grant is for this call, and never for any other that names the same hosts
	grant := g.grantFor(whole)
	grant.Hook = true
	decide := func(answers Answers) policy.Decision {
		if slices.Contains(answers.Grants, grant) {
			return policy.Decision{Verdict: policy.Allow}
		}
		return g.Guard.AskFor(reason)
	}
	return question{subject: about, grant: grant, decide: decide}
}

// settle reports whether the stored answers let a call go on. If they do not, outcome is its refusal or its request for
// approval. They are read for each call, so that a grant given during this turn counts.
func (g *Gate) settle(
	ctx context.Context, t tool.Tool, call tool.Call, action policy.Action, q question,
) (outcome Outcome, allowed bool, err error) {
	answers, err := g.Approvals.Answers(ctx, q.key)
	if err == nil && !answers.Answered && q.batchKey != "" {
		var shared Answers
		if shared, err = g.Approvals.Answers(ctx, q.batchKey); shared.Answered && !shared.Allowed {
			answers = shared
		}
	}
	if err != nil {
		return Outcome{}, false, err
	}
	if q.approved {
		answers.Grants = append(slices.Clip(answers.Grants), q.grant)
	}
	decision := q.decide(answers)
	switch {
	case decision.Verdict == policy.Refuse:
		return g.refusal(call, action, decision.Reason), false, nil
	case answers.Answered && !answers.Allowed:
		outcome = g.refusal(call, action, denialReason(answers.Comment))
		outcome.Denied = true
		return outcome, false, nil
	case decision.Verdict == policy.Allow, answers.Answered && (answers.ByPerson || !q.grant.LastGuard):
		return Outcome{}, true, nil
	}
	shown := g.shown(t, call, q.action)
	request := &Request{
		Key: q.key, Tool: action.Tool, Summary: shown.Summary, Preview: shown.Preview, Reason: g.reason(q.action, decision.Reason), Grant: q.grant,
	}
	if q.shared {
		request.Reason = "It is the batch's check, so the answer holds for every member. For the first to reach it, " + request.Reason
	}
	if action.Kind == policy.Write {
		request.Path = g.Guard.Relative(action.Target)
	}
	return Outcome{Ask: request}, false, nil
}

// grants implements tool.Call.Grants. The hosts that were approved for a call count as a grant for that call alone.
func (g *Gate) grants(ctx context.Context, call tool.Call, action policy.Action) ([]policy.Grant, error) {
	answers, err := g.Approvals.Answers(ctx, approvalKey(call, action))
	if answers.Answered && answers.Allowed && action.Domains != "" {
		return append(slices.Clip(answers.Grants), policy.Grant{Kind: policy.Network, Hosts: action.Domains}), err
	}
	return answers.Grants, err
}

// reason returns why a call asks. It starts with how the call lifts the last guard, which a rule or hook must not hide.
func (g *Gate) reason(action policy.Action, why string) string {
	if lifted := g.Guard.LastGuard(action); !strings.Contains(why, lifted) {
		why = lifted + ", and " + why
	}
	return g.sanitize(why)
}

// shown returns what an approval stores of a call: safe to display, and cut to size.
func (g *Gate) shown(t tool.Tool, call tool.Call, action policy.Action) policy.Shown {
	whole := policy.Shown{Summary: text.Plain(g.sanitize(g.Guard.Summary(action)))}
	if t.Preview != nil {
		whole.Preview = policy.Visible(g.sanitize(t.Preview(call)))
	}
	return whole.Cut()
}

// approvalKey binds an approval to one call and to what it would touch, so that the call asks again if, say, a link on
// its path has changed. Keys are stored, so neither this form nor the JSON of a policy.Action may change.
func approvalKey(call tool.Call, action policy.Action) string {
	data, _ := json.Marshal(action) // plain values cannot fail
	return fmt.Sprintf("%s/%.12x", call.Key, sha256.Sum256(data))
}

func denialReason(comment string) string {
	if comment == "" {
		return "the approval for this call was denied. Do not try it another way; go on without it, or say in your answer what you need."
	}
	return "the approval for this call was denied: " + comment
}
