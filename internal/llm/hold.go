package llm

import (
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// hold is the time for which a provider has asked not to be called on one model. All of a process's workers heed it.
type hold struct {
	mu     sync.Mutex
	fault  *fault.Error
	until  time.Time
	paused map[string]bool // the owners of the sessions that were paused until then
}

// extend records the Retry-After of a failure, unless an earlier one lasts longer.
func (h *hold) extend(failed *fault.Error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if until := time.Now().Add(failed.RetryAfter); failed.RetryAfter > 0 && until.After(h.until) {
		h.fault = failed
		h.until = until
	}
}

// pause records that a worker is paused until the hold ends.
func (h *hold) pause(owner string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.paused == nil {
		h.paused = map[string]bool{}
	}
	h.paused[owner] = true
}

// remaining returns the failure that holds a worker back, with the time that is left as its RetryAfter, or nil. A paused
// worker that is back early was resumed by hand, perhaps after the limit was raised, so the hold ends with it.
func (h *hold) remaining(owner string) *fault.Error {
	h.mu.Lock()
	defer h.mu.Unlock()
	left := time.Until(h.until)
	if left <= 0 || (owner != "" && h.paused[owner]) {
		h.until = time.Time{}
		h.paused = nil
		return nil
	}
	failed := *h.fault
	failed.RetryAfter = left
	return &failed
}
