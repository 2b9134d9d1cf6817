package gate

import (
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// CheckKey returns the key of the call that runs an agent's check.
func CheckKey(agent string) string { return agent + ":check" }

// BatchCheck is the check of a batch's member. It is asked about as the batch's check, so one answer holds for all members.
type BatchCheck struct {
	Batch   string // the batch's id
	Pattern string // the check with its placeholders, or "" if the worker is no member or has no check
	Command string // the check with this member's item filled in
}

// subject is what a request for approval is about: a call itself, or the check of its worker's batch.
type subject struct {
	action   policy.Action
	key      string // see approvalKey
	batchKey string // for a member's check that is asked about by itself, the key of the batch's, whose denial holds for it
	approved bool   // a person typed it
	shared   bool   // it is the batch's check
	hasItems bool   // it has placeholders
}

// subjectOf returns what must be approved for a call to run. A member's check is asked about by itself if its item makes it
// lift a further guard, because whoever approved the batch's check has not seen that.
func (g *Gate) subjectOf(call tool.Call, action policy.Action) subject {
	own := subject{action: action, key: approvalKey(call, action), approved: call.Approved}
	check := g.BatchCheck
	isCheck := strings.HasSuffix(call.Key, CheckKey("")) && strings.TrimSpace(action.Target) == strings.TrimSpace(check.Command)
	if check.Pattern == "" || !isCheck {
		return own
	}
	pattern := action
	pattern.Target = check.Pattern
	call.Key = CheckKey(check.Batch)
	seen := g.Guard.LastGuards(pattern)
	if slices.ContainsFunc(g.Guard.LastGuards(action), func(reason string) bool { return !slices.Contains(seen, reason) }) {
		return subject{action: action, key: own.key, batchKey: approvalKey(call, pattern)}
	}
	return subject{
		action: pattern, key: approvalKey(call, pattern), approved: call.Approved, shared: true, hasItems: check.Pattern != check.Command,
	}
}

// grantFor returns what an answer of "always" allows.
func (g *Gate) grantFor(s subject) policy.Grant {
	grant := g.Guard.Grant(s.action)
	grant.AnyItem = s.hasItems
	return grant
}
