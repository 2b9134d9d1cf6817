package app

import (
	"context"
	"sync"
)

// background runs the jobs that outlive a request, until the App is closed.
type background struct {
	ctx    context.Context
	cancel context.CancelFunc
	jobs   sync.WaitGroup
}

func newBackground(ctx context.Context) *background {
	b := &background{}
	b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	return b
}

func (b *background) start(job func(context.Context)) { b.jobs.Go(func() { job(b.ctx) }) }

// close cancels the jobs, and waits until they have cleaned up or ctx is done.
func (b *background) close(ctx context.Context) {
	b.cancel()
	done := make(chan struct{})
	go func() {
		b.jobs.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}
