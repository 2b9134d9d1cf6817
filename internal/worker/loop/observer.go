package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// maxDelay is the most bytes in the activity that says why a call waits.
const maxDelay = 240

// errSpent ends the retries of a model call, once those that broke off have spent a budget.
var errSpent = errors.New("a limit on spending is reached")

// observer is the llm.Observer of one model call. It shows how the call goes, and charges the attempts that break off.
type observer struct {
	turn        *turn
	summarising bool                // what the model writes is a summary, and no reply
	idle        string              // the activity while nothing else is to be said
	read        func() journal.Live // the method live, bound once and not for each piece

	mu             sync.Mutex
	text, thinking draft  // of the attempt under way
	isThinking     bool   // its latest piece was thinking
	delay          string // why the call waits, while it does
}

func (t *turn) newObserver(summarising bool) *observer {
	o := &observer{turn: t, summarising: summarising, idle: t.activity}
	o.read = o.live
	if summarising {
		o.idle = "Summarising its older steps"
		t.log.Show(o.read)
	}
	return o
}

// Text implements llm.Observer.
func (o *observer) Text(piece string) { o.add(&o.text, piece) }

// Thinking implements llm.Observer.
func (o *observer) Thinking(piece string) { o.add(&o.thinking, piece) }

func (o *observer) add(to *draft, piece string) {
	if piece == "" || o.summarising {
		return
	}
	o.change(func() {
		to.add(piece)
		o.isThinking = to == &o.thinking
	})
}

// BrokeOff implements llm.Observer.
func (o *observer) BrokeOff(ctx context.Context, model string, spent llm.Usage) error {
	o.change(func() {
		o.text = draft{}
		o.thinking = draft{}
	})
	limit, err := o.turn.log.Charge(ctx, model, usage(spent))
	if err != nil || limit.Cause == "" {
		return err
	}
	o.turn.inbox.Spent = limit
	return errSpent
}

// Wait implements llm.Observer.
func (o *observer) Wait(ctx context.Context, why llm.Delay, wait func() error) error {
	return o.turn.log.Yield(ctx, func() error {
		o.change(func() { o.delay = describeDelay(why) })
		defer o.change(func() { o.delay = "" })
		return wait()
	})
}

// describeDelay gives the time of day, since a duration would soon be wrong.
func describeDelay(why llm.Delay) string {
	if why.Fault == nil {
		return fmt.Sprintf("Waiting for %s, whose provider is at its max_concurrent", why.Model)
	}
	return journal.Retrying + fmt.Sprintf("%s at %s UTC, after: %s", why.Model, why.Until.UTC().Format(time.TimeOnly), why.Fault.Message)
}

// change runs fn under the lock, and has the outcome shown.
func (o *observer) change(fn func()) {
	o.mu.Lock()
	fn()
	o.mu.Unlock()
	o.turn.log.Show(o.read)
}

// live returns what to show at this moment. It may be called from any goroutine.
func (o *observer) live() journal.Live {
	secrets := o.turn.Gate.Secrets
	o.mu.Lock()
	live := journal.Live{Draft: o.text.read(secrets)}
	written, thought := live.Draft.Text, o.thinking.read(secrets).Text
	isThinking, delay := o.isThinking, o.delay
	o.mu.Unlock()

	switch {
	case delay != "":
		live.Activity = text.Line(secrets.Redact(delay), maxDelay)
	case thought != "" && (isThinking || written == ""):
		live.Activity = lastWords("Thinking", thought)
	case written != "":
		live.Activity = lastWords("Writing", written)
	default:
		live.Activity = secrets.Redact(o.idle)
	}
	live.Activity = text.Plain(live.Activity)
	return live
}

// lastWords returns a label and the end of a text, as one line.
func lastWords(label, whole string) string {
	line := strings.Join(strings.Fields(text.Tail(whole, 4*maxActivity)), " ")
	if len(line) > maxActivity {
		line = "…" + text.Tail(line, maxActivity)
	}
	return strings.TrimSpace(label + ": " + line)
}
