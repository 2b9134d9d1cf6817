package llm

import (
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// cooldown is the time for which a provider has asked not to be called on one model. All of a process's workers heed it.
type cooldown struct {
	mu           sync.Mutex
	fault        *fault.Error
	until        time.Time            // by the calendar, so that it also passes while the machine sleeps
	refusedSince time.Time            // of the first such request since the model last answered
	paused       map[string]time.Time // by the owner of a session, the time that it was told to come back at
}

// extend records the Retry-After of a failure, unless an earlier one lasts longer.
func (c *cooldown) extend(failed *fault.Error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now().Round(0)
	if until := now.Add(failed.RetryAfter); failed.RetryAfter > 0 && until.After(c.until) {
		c.fault = failed
		c.until = until
		if c.refusedSince.IsZero() {
			c.refusedSince = now
		}
	}
}

// answered records that the model has given a reply.
func (c *cooldown) answered() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusedSince = time.Time{}
}

// leastPause returns the shortest pause that is worth making. It grows to a minute while the model only refuses, so that a
// provider which keeps promising to be back in a second is not asked every second.
func (c *cooldown) leastPause() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusedSince.IsZero() {
		return time.Second
	}
	return min(max(time.Since(c.refusedSince)/2, time.Second), time.Minute)
}

// pause records that a worker has been told to come back after so long.
func (c *cooldown) pause(owner string, wait time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if owner == "" {
		return
	}
	if c.paused == nil {
		c.paused = map[string]time.Time{}
	}
	c.paused[owner] = time.Now().Round(0).Add(wait)
}

// remaining returns the failure that holds a request back, with the time that is left as its RetryAfter, or nil. A paused
// worker that is back early, and not for its attempt of each minute, was resumed by hand, perhaps after the limit was raised.
// The cooldown then ends.
func (c *cooldown) remaining(request Request) *fault.Error {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := time.Until(c.until)
	if left <= 0 || (!request.NoRetry && time.Now().Before(c.paused[request.Session.Owner])) {
		c.until = time.Time{}
		c.paused = nil
		return nil
	}
	failed := *c.fault
	failed.RetryAfter = left
	return &failed
}
