package llm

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
	// Unreachable is a temporary fault. Complete returns it after all retries and fallbacks.
	Unreachable
	// Unpriced is a model that was not called, because a limit in dollars needs its price and that is unknown.
	Unpriced
)

// Error is a failed model call.
type Error struct {
	Kind Kind
	// Model is the PROVIDER/NAME that failed, which may be a fallback.
	Model string
	// Message has the provider's words, and never a key.
	Message string
	// Status is the HTTP status, or 0 if there was none.
	Status int
	// RetryAfter is how long the provider asked its client to wait.
	RetryAfter time.Duration

	quirk         quirks // the workaround that would get the request accepted, if there is one
	malformedCall bool   // the provider could not parse the model's tool call
}

func (e *Error) Error() string {
	if e.Model == "" {
		return e.Message
	}
	return e.Model + ": " + e.Message
}

func newError(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}
