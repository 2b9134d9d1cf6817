package cli

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Model is a CLI as the llms.Model of one conversation. Its Seat must have been admitted to a Pool before each call.
type Model struct {
	Program  Program
	Launcher *Launcher
	Seat     *Seat
	// Owner tells the conversation from its forks, which have its history but must not write to its session.
	Owner string
	// Hidden lists the folders that the CLI must not see, besides those that the Launcher hides.
	Hidden []string
	// Sandbox is nil if the user has turned that off.
	Sandbox *Sandbox
}

var _ llms.Model = (*Model)(nil)

// bookmark is the wire.Reply.Native of a CLI's reply: where to resume from.
type bookmark struct {
	Session string `json:"session"`
	Owner   string `json:"owner"`
	// Reply is the reply's number in the conversation, from 1. It is wrong once a summary has replaced earlier ones.
	Reply int `json:"reply"`
}

// history is the conversation of one call.
type history struct {
	exchanges []wire.Exchange
	replies   int // how many of them are the model's
	last      int // the index of the last of those, or -1
}

func historyOf(call *wire.Call) history {
	h := history{exchanges: call.Exchanges(), last: -1}
	for i, exchange := range h.exchanges {
		if exchange.User == nil {
			h.replies++
			h.last = i
		}
	}
	return h
}

func (h history) lastReply() wire.Exchange { return h.exchanges[h.last] }

func (h history) afterLastReply() []wire.Exchange { return h.exchanges[h.last+1:] }

// session returns the CLI's session that has this conversation up to its last reply, or "".
func (h history) session(owner string) string {
	var mark bookmark
	if h.last < 0 || json.Unmarshal(h.lastReply().Native.JSON, &mark) != nil || mark.Owner != owner || mark.Reply != h.replies {
		return ""
	}
	return mark.Session
}

// Call implements llms.Model.
func (m *Model) Call(ctx context.Context, prompt string, options ...llms.CallOption) (string, error) {
	return llms.GenerateFromSinglePrompt(ctx, m, prompt, options...)
}

// GenerateContent implements llms.Model. After an error the CLI has ended, and the Seat has no place.
func (m *Model) GenerateContent(
	ctx context.Context, messages []llms.MessageContent, options ...llms.CallOption,
) (*llms.ContentResponse, error) {
	call := wire.NewCall(messages, options)
	reply, err := m.generate(ctx, call, historyOf(call))
	if err != nil {
		m.Seat.Close()
		return nil, err
	}
	return reply.Response(), nil
}

// generate goes on in the CLI that is running, else in the session that it has kept, else in a new one.
func (m *Model) generate(ctx context.Context, call *wire.Call, h history) (wire.Reply, error) {
	if r := m.Seat.current(); r != nil && r.goOn(call, h) {
		return m.reply(ctx, r, call, h)
	}
	if session := h.session(m.Owner); session != "" {
		r, err := m.start(ctx, call, h, session)
		if err != nil {
			return wire.Reply{}, err
		}
		reply, err := m.reply(ctx, r, call, h)
		if err == nil || ctx.Err() != nil || r.worked || wire.AsFault(err).Kind != fault.Rejected {
			return reply, err
		}
	}
	r, err := m.start(ctx, call, h, "")
	if err != nil {
		return wire.Reply{}, err
	}
	return m.reply(ctx, r, call, h)
}

// start starts the CLI on the session resume, or on a new one, and gives it its first prompt.
func (m *Model) start(ctx context.Context, call *wire.Call, h history, resume string) (*run, error) {
	m.Seat.replace(nil) // Two CLIs must not have one session.
	environment, err := m.Launcher.Prepare(m.Program, m.Sandbox)
	if err != nil {
		return nil, err
	}
	r, err := startRun(ctx, environment, call, resume)
	if err != nil {
		environment.Close(0)
		return nil, err
	}
	if !m.Seat.replace(r) {
		r.close()
		return nil, fault.New(fault.Unreachable, "the CLI was ended")
	}
	r.replies = h.replies
	r.told = len(h.afterLastReply())
	if resume == "" {
		r.prompt(r.script.opening(h.exchanges))
	} else {
		r.prompt(r.script.resumption(h.exchanges[h.last:]))
	}
	return r, nil
}

// reply waits for the CLI's reply, and completes it with its tokens and its bookmark.
func (m *Model) reply(ctx context.Context, r *run, call *wire.Call, h history) (wire.Reply, error) {
	reply, fresh, err := r.await(ctx, call)
	if err != nil {
		failed := wire.AsFault(err)
		if _, exited := errors.AsType[*ExitError](err); exited && !r.worked {
			failed.Kind = fault.Rejected
			failed.Message += ". Run it in a terminal to see why"
		}
		failed.Written = call.Written()
		failed.BrokeOff = failed.Written > 0
		return wire.Reply{}, failed
	}
	session, counted := r.mailbox.totals()
	reply.Tokens = r.meter.charge(counted, fresh, estimate(call, h, reply))
	reply.TokensFinal = true
	if strings.TrimSpace(reply.Text) != "" || len(reply.Calls) > 0 { // An empty reply does not enter the conversation.
		r.replies++
		r.told = 0
	}
	reply.Native, err = text.JSON(bookmark{Session: session, Owner: m.Owner, Reply: h.replies + 1})
	return reply, err
}
