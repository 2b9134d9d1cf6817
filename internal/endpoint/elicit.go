package endpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// With less time than this left in a wait, a form would be withdrawn before anyone could read it.
	minTimeToAsk = time.Second
	// openFormTTL is how long a form that was never answered is taken to be on the person's screen.
	openFormTTL = time.Hour
	// closedFormTTL is how long an approval is not asked about again once the person has closed its form.
	closedFormTTL = 30 * 24 * time.Hour
)

const decisionSchema = `{"type":"object","required":["decision"],"properties":{"decision":{"type":"string","title":"Decision",` +
	`"description":"allow: this once. always: this, and the same from now on. deny: refuse it. ` +
	`Declining or closing this form leaves the request open.","enum":["allow","always","deny"]}}}`

func approvalForm(approval Approval) mcp.ElicitationParams {
	message := fmt.Sprintf("Worker %q asks to use %s:\n\n%s", approval.Agent, approval.Tool, approval.Summary)
	if approval.Reason != "" {
		message += "\n\n" + approval.Reason
	}
	return mcp.ElicitationParams{Message: text.Plain(message), RequestedSchema: json.RawMessage(decisionSchema)}
}

// decisionIn returns the person's choice in the result of an elicitation, or "" if they made none. Declining is no
// choice, because some clients decline with nobody asked. A person denies by choosing "deny" in the form.
func decisionIn(result json.RawMessage) string {
	var form struct {
		Action  mcp.ElicitationResponseAction
		Content struct{ Decision string }
	}
	_ = json.Unmarshal(result, &form) // what cannot be read is no choice
	if form.Action == mcp.ElicitationResponseActionAccept && slices.Contains([]string{"allow", "always", "deny"}, form.Content.Decision) {
		return form.Content.Decision
	}
	return ""
}

// showsForms reports whether a client can elicit with forms. One that declares elicitation and names no mode can.
func showsForms(declared *mcp.ClientCapabilities) bool {
	return declared != nil && declared.Elicitation != nil && (declared.Elicitation.Form != nil || declared.Elicitation.URL == nil)
}

func (x *exchange) canAskAbout(answer Answer) bool {
	return len(answer.Approvals) > 0 && answer.Resume != nil && answer.WaitLeft >= minTimeToAsk && showsForms(x.capabilities())
}

// closeForm gives the backend the choice in a form's result, and reports whether there was one.
func (x *exchange) closeForm(ctx context.Context, approvalID string, result json.RawMessage) (decided bool) {
	x.askedApprovals.put(approvalID, closedFormTTL)
	decision := decisionIn(result)
	if decision == "" {
		return false
	}
	// The approval may have been answered elsewhere in the meantime. The next report shows how things stand.
	if err := x.backend.Decide(ctx, x.name, approvalID, decision); err != nil {
		x.log.Warn("a person's decision was not recorded", "approval", approvalID, "error", err)
	}
	return true
}

// callAndAsk runs a call for a client that takes requests from the server. When approvals end the call's wait, it shows
// the person their forms, and resumes the wait if they decide. mcp-go's bridge from round trips to such clients would
// fail the call at an unanswered form, or at the eleventh (TestManyApprovalsInARowStillEndInAnAnswer).
func (x *exchange) callAndAsk(ctx context.Context, request Request) (Answer, error) {
	for {
		answer, err := x.callBackend(ctx, request)
		if err != nil || !x.canAskAbout(answer) {
			return answer, err
		}
		deadline := time.Now().Add(answer.WaitLeft)
		switch asked, decided := x.showForms(ctx, answer.Approvals, deadline); {
		case decided:
			request = answer.Resume(max(time.Until(deadline), 0))
		case asked: // the answer is stale: the person may have decided elsewhere meanwhile
			return x.callBackend(ctx, answer.Resume(0))
		default:
			return answer, nil
		}
	}
}

// showForms shows one form at a time, until one is left undecided. It skips approvals that another call has asked about.
func (x *exchange) showForms(ctx context.Context, approvals []Approval, deadline time.Time) (asked, decided bool) {
	asking, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for _, approval := range approvals {
		if !x.askedApprovals.add(approval.ID, openFormTTL) {
			continue
		}
		asked = true
		result, err := x.ask(asking, mcp.MethodElicitationCreate, approvalForm(approval))
		if err != nil {
			x.askedApprovals.put(approval.ID, 0) // the person never answered, so a later wait may ask
			break
		}
		if !x.closeForm(ctx, approval.ID, result) {
			break
		}
		decided = true
	}
	return asked, decided
}
