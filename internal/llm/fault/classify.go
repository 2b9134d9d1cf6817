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
)

// errorResponse is what a provider said about a failure. The status alone misleads: exhausted credit comes as 400,
// 402 or 429, and a wrong request as 200 or 500.
type errorResponse struct {
	status     int    // from the body if it has one there, since a gateway passes on its upstream's
	text       string // the message, codes and types, in lower case
	retryAfter time.Duration
}

// FromResponse turns a reply that holds an error into an Error. header may be nil.
func FromResponse(status int, header http.Header, body string) *Error {
	detail, message := errorIn(body)
	response := errorResponse{status: status, retryAfter: readRetryAfter(header, detail)}
	if code := int(detail.Get("code").Int()); status == http.StatusOK && code >= 400 && code < 600 {
		response.status = code
	}
	response.text = strings.ToLower(message + " " +
		detail.Get("[code,type,status,details.error_code,details.#.reason,details.#.violations.#.quotaId]").Raw)

	failed := response.asError(message)
	if failed.Status != http.StatusOK {
		failed.Message = fmt.Sprintf("HTTP %d: %s", failed.Status, cmp.Or(failed.Message, http.StatusText(failed.Status)))
	}
	return failed
}

// InBody reports whether a reply that came with a 200 is an error all the same, as at OpenRouter.
func InBody(body string) bool {
	if !strings.Contains(body, `"error"`) {
		return false
	}
	return slices.ContainsFunc(gjson.GetMany(body, "error", "choices.0.error"), func(found gjson.Result) bool {
		return found.Str != "" || (found.IsObject() && len(found.Map()) > 0)
	})
}

// errorIn finds the error object in a body, and its message.
func errorIn(body string) (detail gjson.Result, message string) {
	if !json.Valid([]byte(body)) {
		return gjson.Result{}, body
	}
	detail = gjson.Parse(body)
	for _, path := range []string{"0", "choices.0", "error"} {
		if inner := detail.Get(path); inner.IsObject() || inner.Type == gjson.String {
			detail = inner
		}
	}
	message = cmp.Or(detail.Get("message").String(), detail.Get("detail").String(), detail.String())
	if upstream := detail.Get("metadata.raw").String(); upstream != "" {
		message += ": " + upstream
	}
	return detail, message
}

// readRetryAfter reads the wait that a provider asks for, in any of its forms.
func readRetryAfter(header http.Header, detail gjson.Result) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	fromGemini := detail.Get("details.#(retryDelay).retryDelay").Str
	for _, form := range []string{header.Get("Retry-After-Ms") + "ms", value + "s", fromGemini} {
		if wait, err := time.ParseDuration(form); err == nil {
			return max(wait, 0)
		}
	}
	return 0
}

// FromModel classifies the error of a model from Go code, which has usually been flattened to text.
func FromModel(err error) *Error {
	response := errorResponse{status: http.StatusBadRequest, text: strings.ToLower(err.Error())}
	var network net.Error
	_, rest, _ := strings.Cut(response.text, "status code: ")
	status, _ := strconv.Atoi(rest[:min(len(rest), 3)])
	switch {
	case status != 0:
		response.status = status
	case llms.IsQuotaExceededError(err):
		response.status = http.StatusPaymentRequired
	case llms.IsTokenLimitError(err):
		response.status = http.StatusRequestEntityTooLarge
	case llms.IsRateLimitError(err), llms.IsTimeoutError(err), llms.IsProviderUnavailableError(err),
		errors.As(err, &network), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, context.DeadlineExceeded),
		response.has("network error", "timeout", "timed out", "connection re", "overloaded", "rate limit"):
		response.status = http.StatusServiceUnavailable
	}
	failed := response.asError(err.Error())
	failed.Status = status
	return failed
}

func (r errorResponse) asError(message string) *Error {
	if r.has("/v1/responses") {
		message += " To use the Responses API, set api: responses for this provider under providers."
	}
	return &Error{
		Kind: r.kind(), Message: message, Status: r.status, RetryAfter: r.retryAfter, Quirk: r.quirk(), Setting: r.setting(),
		MalformedCall: r.has("tool_use_failed", "error parsing tool call"),
	}
}

func (r errorResponse) kind() Kind {
	switch {
	case r.outOfCredit():
		return Quota
	case r.tooLong():
		return Overflow
	case r.status == http.StatusUnauthorized, r.wrongKey():
		return Rejected
	case r.status == http.StatusPaymentRequired, r.status == http.StatusRequestTimeout, r.status == http.StatusTooManyRequests:
		return Unreachable
	case r.wrongRequest():
		return Rejected
	case r.status == http.StatusOK, r.status >= http.StatusInternalServerError:
		return Unreachable
	}
	return Rejected
}

func (r errorResponse) outOfCredit() bool {
	switch {
	case r.status == http.StatusPaymentRequired:
		return r.retryAfter == 0 // OpenRouter asks for a wait while calls in flight hold the credit
	case r.has("resource_exhausted"):
		// Gemini speaks of quota and billing for a limit by the minute too.
		return r.has("perday", "limit: 0,", "credits are depleted", "spending cap")
	}
	return r.has("insufficient_quota", "credit_balance", "credit balance", "spend_limit", "spend limit", "spending limit",
		"usage_limit", "api usage limits", "billing_error", "billing_hard_limit", "billing_not_active",
		"insufficient balance", "insufficient credits", "key limit exceeded", "exceeded your current quota")
}

func (r errorResponse) tooLong() bool {
	if r.status == http.StatusTooManyRequests {
		return r.has("request too large") // more than a whole minute's allowance, so no wait helps
	}
	return r.status == http.StatusRequestEntityTooLarge ||
		r.has("context_length_exceeded", "exceed_context_size", "context_window_exceeded", "maximum context length",
			"context size has been exceeded", "exceeds the context", "exceed context limit", "prompt is too long",
			"input is too long", "maximum prompt length", "exceeds the maximum number of tokens",
			"reduce the length of the messages", "greater than the context length", "exceeded model token limit")
}

func (r errorResponse) wrongKey() bool {
	return r.has("invalid_api_key", "api_key_invalid", "authentication_error", "permission_error", "incorrect api key",
		"invalid api key", "invalid x-api-key")
}

func (r errorResponse) wrongRequest() bool {
	return r.quirk() != 0 || r.has("invalid_request_error", "invalid_argument", "invalid_prompt", "model_not_found",
		"not_found_error", "bio_policy", "policy_violation", "data_residency", "failed to parse tool call arguments", "jinja")
}

// quirk returns the workaround for an error that a differently written request avoids, or 0.
func (r errorResponse) quirk() Quirks {
	switch {
	case r.has("image", "multimodal") && r.has("not support", "only supported", "unsupported", "no endpoints found",
		"unknown variant", "not a multimodal", "could not process", "invalid_image", "image_too_", "image_parse", "image exceeds"):
		return NoImages
	case r.has("pattern must start with"):
		return NoPatterns
	case r.has("after role 'tool'", "roles must alternate", "with a length of 9"):
		return StrictTurns
	case r.has("max_completion_tokens") && r.has("instead"):
		return NewTokenLimit
	case r.has("reasoning_content") && r.has("missing", "must be passed"):
		return NeedsReasoning
	case r.has("encrypted content is not supported"):
		return NoEncryption
	case r.has("invalid_encrypted_content"), r.has("signature") && r.has("thinking", "thought"):
		return NoThinking
	}
	return 0
}

// setting returns the setting whose value an error refuses, or "".
func (r errorResponse) setting() Setting {
	switch {
	case r.has("temperature"):
		return Temperature
	case r.has("effort", "thinking level", "thinking_level"):
		return Effort
	}
	return ""
}

func (r errorResponse) has(phrases ...string) bool { return containsAny(r.text, phrases...) }

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}
