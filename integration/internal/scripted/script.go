package scripted

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const cueStart, cueEnd = "(script ", ")"

// A Script is the model's side of one conversation. Printed or marshalled it is its cue, so it can serve as a prompt.
type Script struct {
	number int
	steps  []Step
	rest   Step

	mu       sync.Mutex
	count    int
	requests []*Request
	asked    chan struct{} // closed and replaced at each request
}

// Script adds a script. A request past its last step is rejected.
func (m *Model) Script(steps ...Step) *Script { return m.add(steps, nil) }

// Endless adds a script whose last step answers every request from there on.
func (m *Model) Endless(steps ...Step) *Script { return m.add(steps, steps[len(steps)-1]) }

// Uncued is Endless for the conversations that hold no cue, such as those of an example that is run as it is written.
func (m *Model) Uncued(steps ...Step) *Script {
	s := m.Endless(steps...)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uncued = s
	return s
}

func (m *Model) add(steps []Step, rest Step) *Script {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := &Script{number: len(m.scripts) + 1, steps: steps, rest: rest, asked: make(chan struct{})}
	m.scripts = append(m.scripts, s)
	return s
}

func (m *Model) script(number int) *Script {
	m.mu.Lock()
	defer m.mu.Unlock()
	if number == 0 {
		return m.uncued
	}
	if number < 0 || number > len(m.scripts) {
		return nil
	}
	return m.scripts[number-1]
}

// String returns the cue: a user message that holds it starts this script.
func (s *Script) String() string { return cueStart + strconv.Itoa(s.number) + cueEnd }

// MarshalText returns the cue.
func (s *Script) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// lastCue returns the number of the last script cued in text, or 0.
func lastCue(text string) int {
	at := strings.LastIndex(text, cueStart)
	if at < 0 {
		return 0
	}
	digits, _, _ := strings.Cut(text[at+len(cueStart):], cueEnd)
	number, _ := strconv.Atoi(digits)
	return number
}

func (s *Script) step(n int) Step {
	if n < len(s.steps) {
		return s.steps[n]
	}
	return s.rest
}

func (s *Script) record(request *Request, forget bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if !forget {
		s.requests = append(s.requests, request)
	}
	close(s.asked)
	s.asked = make(chan struct{})
}

// Count returns how many requests have arrived.
func (s *Script) Count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count
}

// Requests returns the requests so far, in order of arrival.
func (s *Script) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Await returns request n, counted from 0, once it has arrived.
func (s *Script) Await(ctx context.Context, n int) (*Request, error) {
	for {
		s.mu.Lock()
		requests, asked := s.requests, s.asked
		s.mu.Unlock()
		if n < len(requests) {
			return requests[n], nil
		}
		select {
		case <-asked:
		case <-ctx.Done():
			return nil, fmt.Errorf("script %d got %d requests, not %d: %w", s.number, len(requests), n+1, ctx.Err())
		}
	}
}
