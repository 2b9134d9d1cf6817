package endpoint

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

const (
	// progressInterval is the longest time between two progress notifications of a call.
	progressInterval = 5 * time.Second
	// activityInterval is how often a call looks for a change of activity, which it tells of at once.
	activityInterval = time.Second
)

// progress sends the progress notifications of one call.
type progress struct {
	exchange *exchange
	token    mcp.ProgressToken
	activity atomic.Pointer[func(context.Context) string] // nil until the call waits
	waited   time.Duration
	told     string // the activity in the last notification
}

// follow is the call's Request.OnWait.
func (p *progress) follow(activity func(context.Context) string) { p.activity.Store(&activity) }

// tick must be called after each activityInterval.
func (p *progress) tick(ctx context.Context) {
	p.waited += activityInterval
	activity := ""
	if read := p.activity.Load(); read != nil {
		readCtx, cancel := context.WithTimeout(ctx, activityInterval) // a slow store must not make the client give up
		activity = (*read)(readCtx)
		cancel()
	}
	if ctx.Err() != nil || (activity == p.told && p.waited%progressInterval != 0) {
		return
	}
	p.told = activity
	message := fmt.Sprintf("Waiting for %s", p.waited)
	if activity != "" {
		message += " · " + activity
	}
	_ = p.exchange.out.send(ctx, notification(mcp.MethodNotificationProgress, mcp.ProgressNotificationParams{
		ProgressToken: p.token, Progress: p.waited.Seconds(), Message: message,
	}))
}
