package loop

import (
	"context"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
)

// observer is the llm.Observer of one model call.
type observer struct {
	*turn
}

func (o *observer) Text(string)     {}
func (o *observer) Thinking(string) {}

func (o *observer) BrokeOff(context.Context, string, llm.Usage) error { return nil }

func (o *observer) Wait(ctx context.Context, _ llm.Delay, wait func() error) error {
	return o.log.Yield(ctx, wait)
}
