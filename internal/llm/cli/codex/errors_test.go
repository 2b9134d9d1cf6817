package codex

import (
	"fmt"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// failedWith returns the outcome of a failed turn, at 8 PM on 29 December 2026 in a zone that is not UTC.
func failedWith(info, message string) (wire.Stop, error) {
	turn := fmt.Sprintf(`{"status":"failed","error":{"message":%q,"codexErrorInfo":%s}}`, message, info)
	return outcome(gjson.Parse(turn), gjson.Result{}, time.Date(2026, 12, 29, 20, 0, 0, 0, time.FixedZone("", -8*60*60)))
}

func TestWhatAFailedTurnMeans(t *testing.T) {
	const limit, other = `"usageLimitExceeded"`, `"other"`
	for name, test := range map[string]struct {
		info, message string
		kind          fault.Kind
		words         string
		wait          time.Duration
	}{
		"limit today": {
			limit, "You’ve hit your usage limit. Upgrade or try again at 9:57 PM.", fault.Limit, "limit", 118 * time.Minute,
		},
		"limit next year": {
			limit, "You've hit your usage limit. Try again at Jan 1st, 2027 12:59 AM.", fault.Limit, "limit", 53 * time.Hour,
		},
		"limit with no time": {limit, "You've hit your usage limit. Try again later.", fault.Limit, "limit", 0},
		"credit":             {limit, "Quota exceeded. Check your plan and billing details.", fault.Quota, "billing", 0},
		"spend limit":        {`"projectSpendLimitExceeded"`, "Spent.", fault.Quota, "Spent", 0},
		"window":             {`"contextWindowExceeded"`, "Codex ran out of room.", fault.Overflow, "room", 0},
		"window in a body":   {other, `{"error":{"code":"context_length_exceeded","message":"too much"}}`, fault.Overflow, "too much", 0},
		"expired sign-in":    {`"unauthorized"`, "Your access token could not be refreshed.", fault.Rejected, "`codex login`", 0},
		"401":                {other, "unexpected status 401 Unauthorized: bad", fault.Rejected, "`codex login`", 0},
		"404":                {`{"httpConnectionFailed":{"httpStatusCode":404}}`, "no model", fault.Rejected, "no model", 0},
		"429": {
			`{"responseTooManyFailedAttempts":{"httpStatusCode":429}}`, "exceeded retry limit", fault.Unreachable, "429", 0,
		},
		"503": {
			other, "unexpected status 503 Service Unavailable: use only later, url: /v1/responses", fault.Unreachable, "later", 0,
		},
		"overloaded":    {`"serverOverloaded"`, "At capacity.", fault.Unreachable, "capacity", 0},
		"no connection": {`{"httpConnectionFailed":{"httpStatusCode":null}}`, "No route.", fault.Unreachable, "route", 0},
		"broken stream": {other, "stream disconnected before completion", fault.Unreachable, "stream", 0},
		"policy":        {`"cyberPolicy"`, "Flagged.", fault.Rejected, "Flagged", 0},
		"no words":      {"null", "", fault.Rejected, "terminal", 0},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := failedWith(test.info, test.message)
			if got := wantFault(t, err, test.kind, test.words); got != test.wait {
				t.Errorf("the wait is %s, want %s", got, test.wait)
			}
		})
	}
}

func TestAReplyThatWasCutShort(t *testing.T) {
	for reason, want := range map[string]wire.Stop{"max_output_tokens": wire.Truncated, "content_filter": wire.Filtered} {
		if got, err := failedWith(`"other"`, "Incomplete response returned, reason: "+reason); got != want || err != nil {
			t.Errorf("%s gives %v and %v, want %v", reason, got, err, want)
		}
	}
}
