package llm

import (
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// hold is the time for which a provider has asked not to be called on one model. All of a process's workers heed it.
type hold struct {
	mu           sync.Mutex
	fault        *fault.Error
	until        time.Time            // by the calendar, so that it also passes while the machine sleeps
	refusedSince time.Time            // of the first such request since the model last answered
	paused       map[string]time.Time // by the owner of a session, the time that it was told to come back at
}

// extend records the Retry-After of a failure, unless an earlier one lasts longer.
func (h *hold) extend(failed *fault.Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now().Round(0)
	if until := now.Add(failed.RetryAfter); failed.RetryAfter > 0 && until.After(h.until) {
		h.fault = failed
		h.until = until
		if h.refusedSince.IsZero() {
			h.refusedSince = now
		}
	}
}

// answered records that the model has given a reply.
func (h *hold) answered() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusedSince = time.Time{}
}

// leastPause returns the shortest pause that is worth making. It grows to a minute while the model only refuses, so that a
// provider which keeps promising to be back in a second is not asked every second.
func (h *hold) leastPause() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.refusedSince.IsZero() {
		return time.Second
	}
	return min(max(time.Since(h.refusedSince)/2, time.Second), time.Minute)
}

// pause records that a worker has been told to come back after so long.
func (h *hold) pause(owner string, wait time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if owner == "" {
		return
	}
	if h.paused == nil {
		h.paused = map[string]time.Time{}
	}
	h.paused[owner] = time.Now().Round(0).Add(wait)
}

// remaining returns the failure that holds a request back, with the time that is left as its RetryAfter, or nil. A paused
// worker that is back early, and not for its attempt of each minute, was resumed by hand, perhaps after the limit was raised.
// The hold then ends.
func (h *hold) remaining(request Request) *fault.Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := time.Until(h.until)
	if left <= 0 || (!request.NoRetry && time.Now().Before(h.paused[request.Session.Owner])) {
		h.until = time.Time{}
		h.paused = nil
		return nil
	}
	failed := *h.fault
	failed.RetryAfter = left
	return &failed
}
