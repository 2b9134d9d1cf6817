package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const (
	// closeGrace is how long a CLI whose turn has ended may take to save its session and exit.
	closeGrace = 500 * time.Millisecond
	// gatherTime is how long a reply waits after its first call for the calls that were made with it.
	gatherTime = time.Millisecond
)

// run is a CLI from its start to its end. Only close may be called from another goroutine than the worker's.
type run struct {
	environment *Environment
	mailbox     *mailbox
	writer      promptWriter
	tools       *toolServer
	cancel      context.CancelFunc
	prompts     chan []llms.ContentPart
	idle        atomic.Bool // its turn has ended

	settings wire.Settings
	place    string // the digest of what came before the last reply that it knows
	told     int    // how many user messages after that reply it has been sent
	worked   bool   // its model has done something
	meter    meter
}

// startRun starts a CLI in the background, which then waits for a prompt.
func startRun(ctx context.Context, environment *Environment, call *wire.Call, resume string) (*run, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r := &run{
		environment: environment, mailbox: &mailbox{changed: make(chan struct{}, 1), abort: cancel, session: resume},
		writer: promptWriter{word: strings.ToLower(rand.Text()[:8])}, cancel: cancel, prompts: make(chan []llms.ContentPart, 1),
		settings: call.Settings,
	}
	var err error
	if r.tools, err = serveTools(call.Tools, r.mailbox, keepAliveInterval); err != nil {
		cancel()
		return nil, err
	}
	setup := Setup{
		Model: call.Model, System: call.System + toolsNote, Effort: call.Effort, Tools: r.tools.address, Resume: resume, Events: r.mailbox,
	}
	go r.converse(ctx, setup)
	return r, nil
}

// converse gives the CLI each prompt, until one fails or ctx is done.
func (r *run) converse(ctx context.Context, setup Setup) {
	conversation, err := r.environment.Program.Driver.Open(ctx, r.environment, setup)
	for err == nil {
		select {
		case <-ctx.Done():
			err = errEnded()
		case parts := <-r.prompts:
			var stop wire.Stop
			if stop, err = conversation.Prompt(ctx, parts); err == nil {
				r.mailbox.end(stop, nil)
			}
		}
	}
	r.mailbox.end(0, err)
}

func (r *run) close() {
	var grace time.Duration
	if r.idle.Load() {
		grace = closeGrace
	}
	r.environment.Close(grace)
	r.cancel()
	r.tools.close()
}

func (r *run) prompt(parts []llms.ContentPart) {
	r.idle.Store(false)
	r.prompts <- parts
}

// goOn tells the CLI what is new in a conversation. It reports false if the CLI cannot go on from there.
func (r *run) goOn(call *wire.Call, h history) bool {
	later := h.afterLastReply()
	open, ended := r.mailbox.closeReply()
	if ended || call.Settings != r.settings || h.place() != r.place || len(later) < r.told {
		return false
	}
	later = later[r.told:]
	switch {
	case len(open) > 0 && h.last >= 0 && len(h.lastReply().Results) == len(open):
		for i, result := range r.writer.results(h.lastReply().Results, later) {
			open[i].result <- result
		}
	case len(open) == 0 && len(later) > 0:
		r.prompt(joinTexts(r.writer.transcript(later)))
	default:
		return false
	}
	r.told += len(later)
	return true
}

// await returns the CLI's next reply: the calls that it makes, or the text that ends its turn.
func (r *run) await(ctx context.Context, call *wire.Call) (reply wire.Reply, counted bool, err error) {
	program := r.environment.Program
	silence := time.NewTimer(program.Timeout)
	defer silence.Stop()
	var written draft
	for {
		taken := r.mailbox.take()
		r.worked = r.worked || taken.worked
		counted = counted || taken.counted
		if err := errors.Join(written.add(ctx, call, taken.pieces), taken.err); err != nil {
			return wire.Reply{}, false, err
		}
		reply.Notes = slices.Compact(append(reply.Notes, taken.notes...))
		for _, open := range taken.calls {
			reply.Calls = append(reply.Calls, wire.ToolCall(call.IDs.Unique(""), open.name, open.arguments))
		}
		switch {
		case taken.ended && len(call.Tools) > 0 && !r.tools.reached.Load(): // Its model could only say that it has no tools.
			return wire.Reply{}, false, fault.New(fault.Rejected,
				"%s did not connect to the worker's tools. Check that its policy allows MCP servers on 127.0.0.1", program.Command)
		case taken.ended:
			r.idle.Store(true)
			if written.over { // Its last message has no text.
				written.text.Reset()
			}
			return wire.Reply{Text: written.text.String(), Stop: taken.stop, Notes: reply.Notes}, counted, nil
		case len(taken.calls) > 0 && len(taken.calls) == len(reply.Calls): // They are its first.
			r.gather()
			continue
		case len(reply.Calls) > 0:
			reply.Text = written.text.String()
			return reply, counted, nil
		}
		select {
		case <-r.mailbox.changed:
			silence.Reset(program.Timeout)
		case <-silence.C:
			return wire.Reply{}, false, fault.New(fault.Unreachable,
				"%s was silent for %s (the provider's timeout_seconds). Run it in a terminal to see why", program.Command, program.Timeout)
		case <-ctx.Done():
			return wire.Reply{}, false, ctx.Err()
		}
	}
}

// gather waits for the rest of a reply. Its calls come over HTTP and its text on the CLI's output, so that the text is whole only
// once the calls are announced there. A CLI that announces none is waited for once.
func (r *run) gather() {
	const patience = 50 * time.Millisecond
	began := time.Now()
	time.Sleep(gatherTime)
	for r.mailbox.awaitsAnnouncement(time.Since(began) > patience) {
		time.Sleep(gatherTime)
	}
}

// draft is the text of the model's latest message.
type draft struct {
	text strings.Builder
	over bool // another message has begun, and has no text yet
}

// add takes pieces, and passes them on to the caller.
func (d *draft) add(ctx context.Context, call *wire.Call, pieces []piece) (err error) {
	for _, p := range pieces {
		switch {
		case p.newMessage:
			d.over = true
		case p.thinking:
			err = errors.Join(err, call.GotThinking(ctx, p.text))
		default:
			if d.over {
				*d = draft{}
			}
			d.text.WriteString(p.text)
			err = errors.Join(err, call.GotText(ctx, p.text))
		}
	}
	return err
}
