package llm

import (
	"context"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Observer follows one call of Registry.Complete, on whose goroutine its methods run.
type Observer interface {
	// Text is given each piece of the reply's text as it arrives, and Thinking each piece of the model's thinking.
	// They must not block. Only Complete's result may be acted on.
	Text(piece string)
	Thinking(piece string)
	// BrokeOff says that an attempt has failed after the model had begun on it, so the pieces so far are void. spent is
	// an estimate of what it cost. ctx may be done. An error ends Complete, which returns it.
	BrokeOff(ctx context.Context, model string, spent Usage) error
	// Wait must call wait, which blocks while the call can only wait for its provider. An error ends Complete, which
	// returns it.
	Wait(ctx context.Context, why Delay, wait func() error) error
}

// Delay says why a call waits for a model.
type Delay struct {
	Model string
	// Fault is the model's last failure, which may be another worker's. It is nil in a wait for max_concurrent.
	Fault *fault.Error
	// Until is when the model is tried again after Fault.
	Until time.Time
}

type noObserver struct{}

func (noObserver) Text(string)                                   {}
func (noObserver) Thinking(string)                               {}
func (noObserver) BrokeOff(context.Context, string, Usage) error { return nil }

func (noObserver) Wait(_ context.Context, _ Delay, wait func() error) error { return wait() }
