package cli

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestPool(t *testing.T) {
	// Each case gets a pool of two, whose places the parents have.
	run := func(name string, test func(t *testing.T, admit func(context.Context, *Seat) <-chan error, parents []*Seat)) {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				pool := NewPool(2)
				admit := func(ctx context.Context, seat *Seat) <-chan error {
					done := make(chan error, 1)
					go func() { done <- pool.Admit(ctx, seat, noYield) }()
					synctest.Wait()
					return done
				}
				parents := []*Seat{{}, {}}
				for _, parent := range parents {
					<-admit(t.Context(), parent)
				}
				test(t, admit, parents)
			})
		})
	}
	type admitter = func(context.Context, *Seat) <-chan error
	run("a child takes the place of one waiting parent", func(t *testing.T, admit admitter, parents []*Seat) {
		parents[0].Rest()
		parents[1].Rest()
		if len(admit(t.Context(), &Seat{})) == 0 || parents[0].Taken() == parents[1].Taken() {
			t.Error("the child has no place, or both parents lost theirs")
		}
	})
	run("parents that begin to wait make room for their children", func(t *testing.T, admit admitter, parents []*Seat) {
		children := []*Seat{{}, {}}
		for _, child := range children {
			if len(admit(t.Context(), child)) > 0 {
				t.Error("a parent that works has lost its place")
			}
		}
		for i, parent := range parents {
			parent.Rest()
			if synctest.Wait(); !children[i].Taken() {
				t.Errorf("child %d has no place", i)
			}
		}
	})
	run("a long wait ends the CLI, unless the worker has gone on", func(t *testing.T, admit admitter, parents []*Seat) {
		parents[0].Rest()
		parents[1].Rest()
		admit(t.Context(), parents[1])
		time.Sleep(maxRest + time.Second)
		if parents[0].Taken() || !parents[1].Taken() {
			t.Error("the wrong seat has a place")
		}
	})
	run("a worker that is stopped in the queue takes no place", func(t *testing.T, admit admitter, parents []*Seat) {
		ctx, stop := context.WithCancel(t.Context())
		done := admit(ctx, &Seat{})
		stop()
		if err := <-done; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		if parents[0].Close(); len(admit(t.Context(), &Seat{})) == 0 {
			t.Error("the place is lost")
		}
	})
}
