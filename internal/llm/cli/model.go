package cli

import (
	"context"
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
	// Sandbox is nil if the user has turned that off.
	Sandbox *Sandbox
}

var _ llms.Model = (*Model)(nil)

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
	m.Seat.startsOver.Store(false)
	return reply.Response(), nil
}

// generate goes on in the CLI that is running, else in the session that it has kept, else in a new one.
func (m *Model) generate(ctx context.Context, call *wire.Call, h history) (wire.Reply, error) {
	if r := m.Seat.current(); r != nil && r.goOn(call, h) {
		return m.reply(ctx, r, call, h)
	}
	if session := h.session(m.Owner); session != "" && !m.Seat.startsOver.Load() {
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
		return nil, errEnded()
	}
	r.place = h.place()
	r.told = len(h.afterLastReply())
	if resume == "" {
		r.prompt(r.writer.opening(h.exchanges))
	} else {
		r.prompt(r.writer.resumption(h.exchanges[h.last:]))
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
	place := digest(h.exchanges)
	reply.Tokens = r.meter.charge(counted, fresh, len(reply.Calls) > 0, estimate(call, h, reply))
	reply.TokensFinal = true
	if strings.TrimSpace(reply.Text) != "" || len(reply.Calls) > 0 { // An empty reply does not enter the conversation.
		r.place = place
		r.told = 0
	}
	reply.Native, err = text.JSON(bookmark{Session: session, Owner: m.Owner, Place: place})
	return reply, err
}
