package cli

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// maxRest is how long a CLI is kept while its worker waits. It takes hundreds of MiB, and some give up on a call after minutes.
const maxRest = 4 * time.Minute

// Pool bounds how many of one provider's CLIs run at once. One whose worker waits, for an approval or for a child, is
// ended as soon as another needs its place. It is safe for concurrent use.
type Pool struct {
	places  *semaphore.Weighted
	waiting atomic.Int32 // how many seats wait for a place

	mu    sync.Mutex
	seats map[*Seat]bool // those with a place
}

// NewPool returns a Pool with a number of places.
func NewPool(size int) *Pool {
	return &Pool{places: semaphore.NewWeighted(int64(size)), seats: map[*Seat]bool{}}
}

// Seat holds one worker's place in a Pool, and the CLI that runs there. The zero value has no place. It is safe for
// concurrent use.
type Seat struct {
	mu      sync.Mutex
	pool    *Pool
	run     *run
	resting *time.Timer // nil while its worker works

	startsOver atomic.Bool
}

// Admit gives a seat a place, unless it has one here. If it has to wait for one, it does so through yield.
func (p *Pool) Admit(ctx context.Context, seat *Seat, yield func(wait func() error) error) error {
	if seat.wakeIn(p) {
		return nil
	}
	seat.Close()
	if p.places.TryAcquire(1) {
		p.place(seat)
		return nil
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	_ = slices.ContainsFunc(p.seated(), (*Seat).closeIfResting) // One is enough.
	err := yield(func() error {
		err := p.places.Acquire(ctx, 1)
		if err == nil {
			p.place(seat)
		}
		return err
	})
	if err != nil {
		seat.Close()
	}
	return err
}

func (p *Pool) seated() []*Seat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.seats))
}

func (p *Pool) place(seat *Seat) {
	seat.mu.Lock()
	defer seat.mu.Unlock()
	seat.pool = p
	p.mu.Lock()
	defer p.mu.Unlock()
	p.seats[seat] = true
}

func (p *Pool) vacate(seat *Seat) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.seats, seat)
	p.places.Release(1)
}

// Taken reports whether the seat has a place.
func (s *Seat) Taken() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pool != nil
}

// StartOver ends the seat's CLI, and has the next reply come from a new session. A request for a summary needs that, since it has
// only the first part of the conversation, and the CLI's own session has all of it.
func (s *Seat) StartOver() {
	s.startsOver.Store(true)
	s.replace(nil)
}

// Rest says that the seat's worker has begun to wait.
func (s *Seat) Rest() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.pool == nil || s.resting != nil:
	case s.pool.waiting.Load() > 0:
		s.close()
	default:
		s.resting = time.AfterFunc(maxRest, func() { s.closeIfResting() })
	}
}

// wakeIn ends the seat's rest, and reports whether it has a place in the pool.
func (s *Seat) wakeIn(pool *Pool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endRest()
	return s.pool == pool
}

func (s *Seat) endRest() {
	if s.resting != nil {
		s.resting.Stop()
		s.resting = nil
	}
}

func (s *Seat) closeIfResting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	resting := s.resting != nil
	if resting {
		s.close()
	}
	return resting
}

// Close ends the seat's CLI, and gives up its place. The seat can be used again.
func (s *Seat) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.close()
}

func (s *Seat) close() {
	s.endRest()
	if s.run != nil {
		s.run.close()
		s.run = nil
	}
	if s.pool != nil {
		s.pool.vacate(s)
		s.pool = nil
	}
}

func (s *Seat) current() *run {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.run
}

// replace ends the seat's CLI, and has next take its place. It reports false if the seat has been closed meanwhile.
func (s *Seat) replace(next *run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.run != nil {
		s.run.close()
		s.run = nil
	}
	if s.pool != nil {
		s.run = next
	}
	return s.pool != nil
}
