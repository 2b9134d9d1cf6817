package llm

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	failuresBeforeFallback = 3
	firstBackOff           = 400 * time.Millisecond
	maxBackOff             = 30 * time.Second
)

// candidate is a model that may answer one request, with its failures so far.
type candidate struct {
	model     *model
	failures  int
	last      *Error
	notBefore time.Time
}

// Complete asks models[0]. Temporary faults are retried, and after three the next model takes over, in rotation,
// until retry_seconds have gone by since the first. A fallback that is not set up, or fails CheckPrice, is skipped.
// The error is an *Error, or that of ctx.
func (r *Registry) Complete(ctx context.Context, models []string, request Request) (Reply, error) {
	candidates, err := r.candidates(models)
	if err != nil {
		return Reply{}, err
	}
	var deadline time.Time
	for turn := 0; ; {
		c := candidates[turn%len(candidates)]
		if err := sleep(ctx, time.Until(c.notBefore)); err != nil {
			return Reply{}, err
		}
		reply, err := c.model.complete(ctx, request)
		failed, ok := errors.AsType[*Error](err)
		if !ok || failed.Kind != Unreachable {
			return reply, err
		}
		if deadline.IsZero() {
			deadline = time.Now()
			if !request.NoRetry {
				deadline = deadline.Add(r.retryFor)
			}
		}
		c.fail(failed)
		if c.failures%failuresBeforeFallback == 0 {
			turn++
		}
		// A model that was never asked has no time to wait for, so each gets its chance even past the deadline.
		inTime := func(c *candidate) bool {
			return c.notBefore.Before(deadline) && (c.last == nil || time.Now().Before(deadline))
		}
		for passed := 0; !inTime(candidates[turn%len(candidates)]); passed++ {
			if passed == len(candidates) {
				return Reply{}, outage(candidates)
			}
			turn++
		}
	}
}

func (r *Registry) candidates(names []string) ([]*candidate, error) {
	if len(names) == 0 {
		return nil, newError(Rejected, "no model is set. %s", r.choices())
	}
	var candidates []*candidate
	for i, name := range names {
		m, err := r.model(name)
		if err != nil && i == 0 {
			return nil, newError(Rejected, "%v", err)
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

// fail sets the time of the next attempt. The jitter comes on top of Retry-After, so that workers which were refused
// together do not come back together.
func (c *candidate) fail(failed *Error) {
	half := min(firstBackOff<<min(c.failures, 16), maxBackOff) / 2
	c.failures++
	c.last = failed
	c.notBefore = time.Now().Add(max(failed.RetryAfter, half)).Add(rand.N(half))
}

// outage returns one error with the last fault of every model.
func outage(candidates []*candidate) *Error {
	first := *candidates[0].last
	for _, c := range candidates[1:] {
		first.Message += "; " + c.last.Error()
		first.RetryAfter = min(first.RetryAfter, c.last.RetryAfter)
	}
	return &first
}

func sleep(ctx context.Context, wait time.Duration) error {
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
