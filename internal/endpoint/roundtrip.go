package endpoint

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
)

const (
	maxRoundTrips = 8               // clients give up on a call that comes back for input ten times
	statePurpose  = "request state" // keeps the signature of a requestState from being valid for anything else
)

var errBadState = errors.New("requestState is not one that was given for this call, or has expired: call again without it")

// A pausedWait is the content of a requestState. It travels to a modern client with the forms, and comes back
// with their answers, perhaps to another node.
type pausedWait struct {
	Approvals []string  `json:"approvals"`
	Rest      Request   `json:"rest"`   // waits for all the time that was left
	Report    Request   `json:"report"` // does not wait
	Deadline  time.Time `json:"deadline"`
	Trips     int       `json:"trips"`
}

// callModern runs a call for a modern client, which takes no requests from the server: forms go back in place of the
// answer, and the client calls again with them filled in. The call's own effect happens only the first time.
func (x *exchange) callModern(ctx context.Context, request Request, retry mcp.MultiRoundTripParams) (*mcp.CallToolResult, error) {
	var (
		paused pausedWait
		answer Answer
		err    error
	)
	if retry.RequestState == "" {
		answer, err = x.callBackend(ctx, request)
	} else if paused, err = x.verifyState(retry.RequestState); err == nil {
		answer, err = x.resume(ctx, paused, retry.InputResponses)
	}
	if err == nil && paused.Trips < maxRoundTrips && x.canAskAbout(answer) {
		if forms := x.pause(answer, paused.Trips+1); forms != nil {
			return forms, nil
		}
	}
	return toolResult(answer, err)
}

// pause replaces the answer with forms. It returns nil if there is nothing new to ask about.
func (x *exchange) pause(answer Answer, trips int) *mcp.CallToolResult {
	paused := pausedWait{
		Rest: answer.Resume(answer.WaitLeft), Report: answer.Resume(0),
		Deadline: time.Now().Add(answer.WaitLeft), Trips: trips,
	}
	var forms server.InputRequestBuilder
	for _, approval := range answer.Approvals {
		if x.askedApprovals.add(approval.ID, openFormTTL) {
			paused.Approvals = append(paused.Approvals, approval.ID)
			forms.Elicit(approval.ID, approvalForm(approval))
		}
	}
	data, err := json.Marshal(paused)
	if err != nil || len(paused.Approvals) == 0 {
		return nil
	}
	x.undoAnswer()
	x.undo = func() {
		for _, id := range paused.Approvals {
			x.askedApprovals.put(id, 0)
		}
	}
	state := base64.RawURLEncoding.EncodeToString(data)
	signature := auth.Sign(x.signingKey, statePurpose, x.name, x.request.Params.Name, state)
	return forms.RequestState(state + "." + signature).ToolResult()
}

// resume records the person's choices, even late ones, and waits for what is left of the time.
func (x *exchange) resume(ctx context.Context, paused pausedWait, inputs mcp.InputResponses) (Answer, error) {
	// The client holds the signing key, so it could have written another user into the state.
	paused.Rest.User, paused.Report.User = x.name, x.name
	decided := false
	for _, id := range paused.Approvals {
		result, _ := json.Marshal(server.ElicitationResponse(inputs, id)) // it was decoded from JSON
		decided = x.closeForm(ctx, id, result) || decided
	}
	if decided && time.Now().Before(paused.Deadline) {
		waiting, cancel := context.WithDeadline(ctx, paused.Deadline)
		defer cancel()
		answer, err := x.callBackend(waiting, paused.Rest)
		if outOfTime := err != nil && ctx.Err() == nil && waiting.Err() != nil; !outOfTime {
			answer.WaitLeft = min(answer.WaitLeft, time.Until(paused.Deadline))
			return answer, err
		}
	}
	return x.callBackend(ctx, paused.Report)
}

// verifyState returns the wait in a requestState that pause made for this user and tool, unless it has expired.
func (x *exchange) verifyState(requestState string) (pausedWait, error) {
	var paused pausedWait
	state, signature, _ := strings.Cut(requestState, ".")
	if !auth.Verify(signature, x.signingKey, statePurpose, x.name, x.request.Params.Name, state) {
		return paused, errBadState
	}
	data, err := base64.RawURLEncoding.DecodeString(state)
	if err != nil || json.Unmarshal(data, &paused) != nil || time.Since(paused.Deadline) > openFormTTL {
		return paused, errBadState
	}
	return paused, nil
}
