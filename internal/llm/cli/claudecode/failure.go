package claudecode

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	maxMessageBytes = 1000
	protocol        = "Claude Code's output"
	updateRemedy    = "Run `claude update`"
	signInRemedy    = "Sign in with `claude auth login`"
)

// atLimit matches the words for a plan's limit, which Claude Code tells apart from a busy server's 429.
var atLimit = text.Regexp(`(?i)(hit|reached) your .{0,40}limit|limit reached`)

// failure returns the error of a turn that ended without an answer. problem is the kind of error of its last message.
func failure(program cli.Program, result line, problem string, limit rateLimit) *fault.Error {
	said := cmp.Or(result.Result, strings.Join(result.Errors, "; "), result.Subtype)
	said = strings.TrimRight(text.Line(said, maxMessageBytes), ". ")
	failed := fault.New(fault.Rejected, "%s", said)
	limited := problem == "rate_limit" && limit.Status == "rejected"
	switch {
	case problem == "authentication_failed":
		failed.Message += ". " + signInRemedy
	case problem == "billing_error", limited && limit.ErrorCode == "credits_required":
		failed.Kind = fault.Quota
	case limited && limit.ResetsAt > 0:
		failed.Kind = fault.Limit
		failed.RetryAfter = max(time.Until(time.Unix(limit.ResetsAt, 0)), time.Second)
	case problem == "rate_limit" && atLimit().MatchString(said):
		failed.Kind = fault.Limit
		failed.RetryAfter = fault.FromResponse(http.StatusTooManyRequests, nil, said).RetryAfter
	case result.TerminalReason == "prompt_too_long", result.TerminalReason == "blocking_limit",
		result.Status == http.StatusRequestEntityTooLarge:
		failed.Kind = fault.Overflow
	case problem == "rate_limit", problem == "overloaded", problem == "server_error", problem == "unknown" && result.Status == 0:
		failed.Kind = fault.Unreachable
	case problem == "model_not_found":
		failed.Message += ". Name another, such as " + program.Provider + "/sonnet"
	}
	return failed
}
