// Package fault says what a failed model call means. Error is the one type for such a failure, classify.go reads it from
// a provider's response by the table in rules.go, wait.go reads when to ask again, and quirks.go names the changes to a
// request that some failures call for.
package fault

import (
	"fmt"
	"time"
)

// Kind says what a caller can do about an Error.
type Kind int

const (
	// Rejected is a wrong key or request. Sending it again cannot help.
	Rejected Kind = iota
	// Overflow is a request that does not fit the model's window.
	Overflow
	// Quota is exhausted credit.
	Quota
	// Unreachable is a temporary fault, which is worth another attempt.
	Unreachable
	// Unpriced is a model that was not called, because a limit in dollars needs its price and that is unknown.
	Unpriced
	// Limit is a limit on usage that resets, such as a plan's. RetryAfter says when, or is 0 if that is not known.
	Limit
)

// Error is a failed model call.
type Error struct {
	Kind Kind
	// Model is the PROVIDER/NAME that failed, which may be a fallback.
	Model string
	// Message has the provider's words. Keys are redacted from it before it leaves package llm.
	Message string
	// Status is the HTTP status, or 0 if there was none.
	Status int
	// RetryAfter is how long the provider asked its client to wait.
	RetryAfter time.Duration

	// Quirk is the workaround that would get the request accepted, or 0.
	Quirk Quirks
	// Setting is the setting whose value the model refused, or "".
	Setting Setting
	// MalformedCall says that the provider could not parse the model's tool call.
	MalformedCall bool

	// BrokeOff says that the model had begun on the request, so that the provider may charge for it.
	BrokeOff bool
	// Written is how many bytes of text, thinking and arguments had arrived by then.
	Written int
}

// New returns an Error with a formatted message.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Passes reports whether the fault ends by itself.
func (e *Error) Passes() bool { return e.Kind == Unreachable || e.Kind == Limit }

func (e *Error) Error() string {
	if e.Model == "" {
		return e.Message
	}
	return e.Model + ": " + e.Message
}
