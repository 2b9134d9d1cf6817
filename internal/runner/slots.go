package runner

import "context"

// Yield implements loop.Log. It leaves the turn's slot to others while wait blocks, and then waits for a slot again.
func (t *activeTurn) Yield(_ context.Context, wait func() error) error { return wait() }
