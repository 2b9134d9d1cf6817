package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// closeGrace is how long a CLI whose turn has ended may take to save its session and exit.
const closeGrace = 500 * time.Millisecond

// run is a CLI from its start to its end. Only close may be called from another goroutine than the worker's.
type run struct {
	environment *Environment
	mailbox     *mailbox
	script      script
	stopServer  func()
	cancel      context.CancelFunc
	prompts     chan []llms.ContentPart
	idle        atomic.Bool // its turn has ended

	settings wire.Settings
	replies  int         // how many replies the conversation had when the CLI last heard of it, or added to it
	told     int         // how many user messages after the last of those it has been sent
	open     []*toolCall // the calls of its last reply, until they are answered
	worked   bool        // its model has done something
	meter    meter
}

// startRun starts a CLI in the background, which then waits for a prompt.
func startRun(ctx context.Context, environment *Environment, call *wire.Call, resume string) (*run, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r := &run{
		environment: environment, mailbox: &mailbox{changed: make(chan struct{}, 1), abort: cancel, session: resume},
		script: script{word: strings.ToLower(rand.Text()[:8])}, cancel: cancel, prompts: make(chan []llms.ContentPart, 1),
		settings: call.Settings,
	}
	tools, stopServer, err := serveTools(call.Tools, r.mailbox)
	if err != nil {
		cancel()
		return nil, err
	}
	r.stopServer = stopServer
	setup := Setup{Model: call.Model, System: call.System + toolsNote, Effort: call.Effort, Tools: tools, Resume: resume, Events: r.mailbox}
	go r.converse(ctx, setup)
	return r, nil
}

// converse gives the CLI each prompt, until one fails or ctx is done.
func (r *run) converse(ctx context.Context, setup Setup) {
	conversation, err := r.environment.Program.Driver.Open(ctx, r.environment, setup)
	for err == nil {
		select {
		case <-ctx.Done():
			err = fault.New(fault.Unreachable, "the CLI was ended")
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
	r.stopServer()
}

func (r *run) prompt(parts []llms.ContentPart) {
	r.idle.Store(false)
	r.prompts <- parts
}

// goOn tells the CLI what is new in a conversation. It reports false if the CLI cannot go on from there.
func (r *run) goOn(call *wire.Call, h history) bool {
	later := h.afterLastReply()
	if ended := r.mailbox.dropText(); ended || call.Settings != r.settings || h.replies != r.replies || len(later) < r.told {
		return false
	}
	later = later[r.told:]
	switch {
	case len(r.open) > 0 && len(h.lastReply().Results) == len(r.open):
		for i, result := range r.script.results(h.lastReply().Results, later) {
			r.open[i].result <- result
		}
		r.open = nil
	case len(r.open) == 0 && len(later) > 0:
		r.prompt(userParts(later))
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
	var text strings.Builder
	var closed bool // text is that of a message which has ended
	for {
		taken := r.mailbox.take()
		r.worked = r.worked || taken.worked
		counted = counted || taken.counted
		for _, p := range taken.pieces {
			switch {
			case p.newMessage:
				closed = true
			case p.thinking:
				err = errors.Join(err, call.GotThinking(ctx, p.text))
			default:
				if closed {
					text.Reset()
					closed = false
				}
				text.WriteString(p.text)
				err = errors.Join(err, call.GotText(ctx, p.text))
			}
		}
		switch {
		case err != nil || taken.err != nil:
			return wire.Reply{}, false, errors.Join(err, taken.err)
		case taken.ended:
			r.idle.Store(true)
			if closed {
				text.Reset()
			}
			return wire.Reply{Text: text.String(), Stop: taken.stop}, counted, nil
		case len(taken.calls) > 0:
			r.open = taken.calls
			reply.Text = text.String()
			for _, open := range r.open {
				reply.Calls = append(reply.Calls, wire.ToolCall(call.IDs.Unique(""), open.name, open.arguments))
			}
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
