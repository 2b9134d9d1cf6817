package codex

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	protocol     = "Codex's app-server protocol"
	signInRemedy = "Run `codex login` in a terminal"
	updateRemedy = "Update it, for example with `npm install -g @openai/codex`"
)

var (
	statusInWords = text.Regexp(`(?:unexpected status|last status:) (\d{3})`)
	// cutShort matches a reply that the provider ended early, which Codex takes for an error.
	cutShort = text.Regexp(`Incomplete response returned, reason: (\w+)`)
	// brokeOff matches a failure of the network, for which Codex has no code.
	brokeOff = text.Regexp(`(?i)stream disconnected|error sending request|connection failed|timed out`)
	// resetInWords matches "try again at 9:57 PM" and "try again at Jan 7th, 2027 3:57 AM".
	resetInWords = text.Regexp(`[Tt]ry again at (?:(\w{3} \d+)\w\w, (\d{4}) )?(\d+:\d\d [AP]M)`)
)

// requestError returns the error for a request that the server has refused.
func (c *connection) requestError(method string, refusal gjson.Result) error {
	message := strings.TrimRight(refusal.Get("message").Str, ". \n")
	if refusal.Get("data.input_error_code").Str == "input_too_large" {
		return fault.New(fault.Overflow, "%s", message)
	}
	return fault.New(fault.Rejected, "%s refused %s: %s. Run it in a terminal to see why", c.program.Command, method, message)
}

// outcome says how a turn has ended. limits holds the plan's windows.
func outcome(turn, limits gjson.Result, now time.Time) (wire.Stop, error) {
	status := turn.Get("status").Str
	if !turn.Get("error").IsObject() {
		if status != "completed" {
			return 0, fault.New(fault.Unreachable, "Codex's turn ended as %q, without an answer", status)
		}
		return wire.Finished, nil
	}
	message := turn.Get("error.message").Str
	if found := cutShort().FindStringSubmatch(message); found != nil && wire.StopOf(found[1]) != wire.Finished {
		return wire.StopOf(found[1]), nil
	}
	info := turn.Get("error.codexErrorInfo")
	switch info.Str {
	case "contextWindowExceeded":
		return 0, fault.New(fault.Overflow, "%s", message)
	case "usageLimitExceeded":
		if !strings.Contains(message, "usage limit") { // It is credit that is spent, or a plan without Codex.
			return 0, fault.New(fault.Quota, "%s", message)
		}
		return 0, &fault.Error{Kind: fault.Limit, Message: message, RetryAfter: untilReset(message, limits, now)}
	case "apiKeySpendLimitExceeded", "projectSpendLimitExceeded", "organizationSpendLimitExceeded", "sessionBudgetExceeded":
		return 0, fault.New(fault.Quota, "%s", message)
	case "rateLimitExceeded", "serverOverloaded", "internalServerError", "flexUnavailable", "policyCapacityUnavailable":
		return 0, fault.New(fault.Unreachable, "%s", message)
	}
	return 0, providerError(message, info)
}

// providerError classifies a failure in which Codex passes on what its model's provider said.
func providerError(message string, info gjson.Result) *fault.Error {
	status := int(info.Get("*.httpStatusCode").Int())
	if found := statusInWords().FindStringSubmatch(message); found != nil {
		status, _ = strconv.Atoi(found[1])
	}
	switch {
	case status == http.StatusUnauthorized || info.Str == "unauthorized":
		return fault.New(fault.Rejected, "Codex's sign-in was refused: %s. %s", strings.TrimRight(message, ". "), signInRemedy)
	case status != 0:
		// Codex adds the address, whose "/v1/responses" is no advice of the provider's.
		message, _, _ = strings.Cut(message, ", url: ")
		return fault.FromResponse(status, nil, message)
	case gjson.Valid(message): // the body of a 400
		return fault.FromResponse(http.StatusBadRequest, nil, message)
	case info.Get("*.httpStatusCode").Exists() || brokeOff().MatchString(message):
		return fault.New(fault.Unreachable, "%s", message)
	}
	return fault.New(fault.Rejected, "%s", cmp.Or(message, "Codex's turn failed. Run it in a terminal to see why"))
}

// untilReset returns how long a usage limit lasts, or 0 if Codex does not tell.
func untilReset(message string, limits gjson.Result, now time.Time) time.Duration {
	var wait time.Duration
	for _, window := range limits.Get("[primary,secondary]").Array() {
		if window.Get("usedPercent").Float() >= 100 && window.Get("resetsAt").Int() > now.Unix() {
			wait = max(wait, time.Unix(window.Get("resetsAt").Int(), 0).Sub(now))
		}
	}
	found := resetInWords().FindStringSubmatch(message)
	if wait > 0 || found == nil {
		return wait
	}
	// The words give local time without its seconds, and no date for today.
	day := cmp.Or(found[1], now.Format("Jan 2")) + " " + cmp.Or(found[2], now.Format("2006"))
	reset, err := time.ParseInLocation("Jan 2 2006 3:04 PM", day+" "+found[3], now.Location())
	if err != nil {
		return 0
	}
	return max(reset.Add(time.Minute).Sub(now), 0)
}
