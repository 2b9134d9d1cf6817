package fault

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// maxReadBytes is how much of a message is read for its meaning.
const maxReadBytes = 4096

var (
	// echo is where a message begins to quote the request, as those of servers in Python do.
	echo      = text.Regexp(`(?s)(['"](input|content)\\?['"]:|input_value=|request body: *\{).*`)
	transient = text.Regexp(`network error|timeout|timed out|connection re|overloaded|rate limit`)
)

// response is what a provider said about a failure.
type response struct {
	status     int // from the body if it has one there, since a gateway passes on its upstream's
	message    string
	labels     string // its codes and types, and the parameter that it names
	retryAfter time.Duration
}

// FromResponse turns a reply, or an event in a stream, that holds an error into an Error. header may be nil.
func FromResponse(status int, header http.Header, body string) *Error {
	detail, message := errorIn(body)
	for _, path := range []string{"code", "status_code"} {
		if code := int(detail.Get(path).Int()); status == http.StatusOK && code >= 400 && code < 600 {
			status = code
		}
	}
	labels := detail.Get("[code,type,status,details.error_code,details.#.reason,details.#.violations.#.quotaId]").Raw +
		" " + header.Get("X-Amzn-Errortype")
	if parameter := detail.Get("param").Str; parameter != "" {
		labels += " param=" + parameter
	}
	if status == http.StatusTooManyRequests && header.Get(unifiedStatus) == "rejected" {
		labels += " usage_limit_reached" // Anthropic says so only in that header.
	}
	failed := response{status, message, labels, readWait(status, header, detail, message)}.classify()
	if status != http.StatusOK {
		failed.Message = fmt.Sprintf("HTTP %d: %s", status, cmp.Or(failed.Message, http.StatusText(status)))
	}
	return failed
}

// InBody reports whether a reply or an event that came with a 200 is an error all the same.
func InBody(body string) bool {
	if !strings.Contains(body, `"error"`) {
		return false
	}
	return slices.ContainsFunc(gjson.GetMany(body, "error", "choices.0.error"), isError) ||
		gjson.Get(body, "type").Str == "error" || gjson.Get(body, "object").Str == "error"
}

// isError reports whether a member "error" says anything. Some gateways put one with only empty fields in every reply.
func isError(member gjson.Result) bool {
	if !member.IsObject() {
		return member.Str != ""
	}
	for _, field := range member.ForEach {
		if !slices.Contains([]string{`""`, "null", "0", "false", "{}", "[]"}, field.Raw) {
			return true
		}
	}
	return false
}

// errorIn finds the error object in a body, and its message.
func errorIn(body string) (detail gjson.Result, message string) {
	if !json.Valid([]byte(body)) {
		return gjson.Result{}, body
	}
	detail = gjson.Parse(body)
	for _, path := range []string{"0", "choices.0", "response", "error"} {
		if inner := detail.Get(path); inner.IsObject() || inner.Type == gjson.String {
			detail = inner
		}
	}
	message = cmp.Or(detail.Get("message").String(), detail.Get("Message").String(), detail.Get("detail").String(), detail.String())
	if upstream := detail.Get("metadata.raw").String(); upstream != "" {
		message += ": " + upstream
	}
	return detail, message
}

// FromModel classifies the error of a model from Go code, which has usually been flattened to text.
func FromModel(err error) *Error {
	flattened := response{status: http.StatusBadRequest, message: err.Error()}
	var network net.Error
	_, rest, _ := strings.Cut(strings.ToLower(flattened.message), "status code: ")
	status, _ := strconv.Atoi(rest[:min(len(rest), 3)])
	switch {
	case status != 0:
		flattened.status = status
	case llms.IsQuotaExceededError(err):
		flattened.status = http.StatusPaymentRequired
	case llms.IsTokenLimitError(err):
		flattened.status = http.StatusRequestEntityTooLarge
	case llms.IsRateLimitError(err), llms.IsTimeoutError(err), llms.IsProviderUnavailableError(err),
		errors.As(err, &network), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.DeadlineExceeded),
		transient().MatchString(flattened.words()):
		flattened.status = http.StatusServiceUnavailable
	}
	failed := flattened.classify()
	failed.Status = status
	return failed
}

// words returns what the rules are matched against: the provider's own words and labels, in lower case.
func (r response) words() string {
	message := strings.ToLower(r.message[:min(len(r.message), maxReadBytes)])
	return echo().ReplaceAllString(message, "") + ". " + strings.ToLower(r.labels)
}

// classify returns the Error of the first rule that fits. With none, the status decides.
func (r response) classify() *Error {
	var found rule
	words := r.words()
	if at := slices.IndexFunc(rules, func(candidate rule) bool { return candidate.fits(r, words) }); at >= 0 {
		found = rules[at]
	} else if r.status == http.StatusOK || r.status >= http.StatusInternalServerError {
		found.kind = Unreachable
	}
	failed := &Error{
		Kind: found.kind, Message: r.message, Status: r.status, RetryAfter: r.retryAfter,
		Quirk: found.quirk, Setting: found.setting, MalformedCall: found.malformedCall,
	}
	if found.resetsAtPacificMidnight && failed.RetryAfter <= time.Minute { // Google's wait is often the one for a minute's limit.
		failed.RetryAfter = untilPacificMidnight()
	}
	if found.advice != "" {
		failed.Message = strings.TrimRight(failed.Message, ". \n") + ". " + found.advice
	}
	return failed
}
