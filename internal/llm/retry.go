package llm

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	failuresBeforeFallback = 3
	firstBackOff           = 400 * time.Millisecond
	maxBackOff             = 30 * time.Second
)

// candidate is a model that may answer one request, with its failures so far.
type candidate struct {
	model    *model
	failures int
	delay    Delay // until its next attempt; it has no Fault before the first
}

// Complete asks models[0]. Temporary faults are retried, and after three the next model takes over, in rotation,
// until retry_seconds have gone by since the first. A model that is at a limit hands over at once. A fallback that is not
// set up, or fails CheckPrice, is skipped.
// The error is a *fault.Error, that of ctx, or the Observer's.
func (r *Registry) Complete(ctx context.Context, models []string, request Request) (Reply, error) {
	candidates, err := r.candidates(models)
	if err != nil {
		return Reply{}, err
	}
	if request.Session == nil {
		request.Session = &Session{}
		defer request.Session.Close()
	}
	if request.Observer == nil {
		request.Observer = noObserver{}
	}
	var deadline time.Time
	for turn := 0; ; {
		c := candidates[turn%len(candidates)]
		failures := c.failures
		reply, answered, err := r.try(ctx, c, request)
		if answered || err != nil {
			return reply, err
		}
		// A fallback without credit must not keep the worker from going on when the limit of another model resets.
		failed := c.delay.Fault
		if !failed.Passes() && (failed.Kind != fault.Quota || !slices.ContainsFunc(candidates, (*candidate).awaitsReset)) {
			return Reply{}, failed
		}
		if deadline.IsZero() {
			deadline = time.Now()
			if !request.NoRetry {
				deadline = deadline.Add(r.retryFor)
			}
		}
		if failed.Kind == fault.Limit || (c.failures > failures && c.failures%failuresBeforeFallback == 0) {
			turn++
		}
		for passed := 0; !candidates[turn%len(candidates)].isDueBy(deadline); passed++ {
			if passed == len(candidates) {
				return Reply{}, outage(candidates, request.Session.Owner)
			}
			turn++
		}
	}
}

func (r *Registry) candidates(names []string) ([]*candidate, error) {
	if len(names) == 0 {
		return nil, fault.New(fault.Rejected, "no model is set. %s", r.choices())
	}
	var candidates []*candidate
	for i, name := range names {
		m, err := r.model(name)
		if err != nil && i == 0 {
			return nil, fault.New(fault.Rejected, "%v", err)
		}
		if err == nil {
			err = r.CheckPrice(name)
		}
		if err != nil && i == 0 {
			return nil, err
		}
		if err == nil && !slices.ContainsFunc(candidates, func(c *candidate) bool { return c.model == m }) {
			candidates = append(candidates, &candidate{model: m})
		}
	}
	return candidates, nil
}

// try waits for the candidate's time and for a place among the provider's calls, and then asks it, unless another worker
// has been told to wait longer. If there is neither an answer nor an error, c.delay has the fault.
func (r *Registry) try(ctx context.Context, c *candidate, request Request) (reply Reply, answered bool, err error) {
	m := c.model
	if wait := time.Until(c.delay.Until); wait > 0 {
		if err := request.Observer.Wait(ctx, c.delay, func() error { return sleep(ctx, wait) }); err != nil {
			return Reply{}, false, err
		}
	}
	release, err := m.provider.admit(ctx, m.id, request)
	if err != nil {
		return Reply{}, false, err
	}
	if held := m.cooldown.remaining(request); held != nil {
		release()
		request.Session.Close()
		c.backOff(held)
		return Reply{}, false, nil
	}
	reply, failed := m.attempt(ctx, request)
	if failed != nil && failed.Passes() {
		// An error in a stream has the status of the stream.
		if (failed.Status == http.StatusTooManyRequests || failed.Status == http.StatusOK) && failed.RetryAfter > r.retryFor {
			failed.Kind = fault.Limit
		}
		m.cooldown.extend(failed) // before the next in line is admitted
	}
	release()
	if failed == nil {
		m.cooldown.answered()
		return reply, true, nil
	}
	turnedAway := failed.Written == 0 && (failed.Kind == fault.Limit || failed.Kind == fault.Quota) // also if a stream had opened
	if failed.BrokeOff && !turnedAway {
		err = request.Observer.BrokeOff(ctx, m.id, m.usageOfBroken(request, failed))
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return Reply{}, false, err
	}
	c.backOff(failed)
	c.failures++
	return Reply{}, false, nil
}

// backOff sets the time of the next attempt. The jitter comes on top of what the provider asked for, so that workers which
// were refused together do not come back together.
func (c *candidate) backOff(failed *fault.Error) {
	half := min(firstBackOff<<min(c.failures, 16), maxBackOff) / 2
	c.delay = Delay{Model: c.model.id, Fault: failed, Until: time.Now().Add(max(failed.RetryAfter, half)).Add(rand.N(half))}
}

// isDueBy reports whether the candidate gets another attempt. One that was never asked gets its chance even past the deadline.
func (c *candidate) isDueBy(deadline time.Time) bool {
	failed := c.delay.Fault
	if failed == nil {
		return true
	}
	passes := failed.Kind == fault.Unreachable || c.awaitsReset()
	return passes && c.delay.Until.Before(deadline) && time.Now().Before(deadline)
}

// awaitsReset reports whether the candidate is at a limit that resets at a known time.
func (c *candidate) awaitsReset() bool {
	return c.delay.Fault != nil && c.delay.Fault.Kind == fault.Limit && c.delay.Fault.RetryAfter > 0
}

// outage returns one error with the last fault of every model. Unless one of them is unreachable, it is a fault.Limit, whose
// RetryAfter is the time until the first that is known to reset.
func outage(candidates []*candidate, owner string) *fault.Error {
	all := *candidates[0].delay.Fault
	all.Kind = fault.Limit
	var wait time.Duration
	for i, c := range candidates {
		failed := c.delay.Fault
		if i > 0 {
			all.Message += "; " + failed.Error()
		}
		if failed.Kind == fault.Unreachable {
			all.Kind = fault.Unreachable
		}
		if failed.Passes() && failed.RetryAfter > 0 {
			left := max(time.Until(c.delay.Until), c.model.cooldown.leastPause())
			wait = min(cmp.Or(wait, left), left)
		}
	}
	for _, c := range candidates {
		c.model.cooldown.pause(owner, wait)
	}
	if all.Kind == fault.Limit {
		all.RetryAfter = wait
	}
	return &all
}

func sleep(ctx context.Context, wait time.Duration) error {
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return ctx.Err()
}
