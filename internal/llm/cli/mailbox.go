package cli

import (
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const (
	// maxRefusals is how often in a row a CLI may ask for a tool of its own. Those requests are no steps, so no other limit holds.
	maxRefusals = 8
	// parallelTime is the time within which two calls that are alike count as those of one message.
	parallelTime = 5 * time.Second
)

// mailbox gathers what a CLI does, on any goroutine, for the call that waits for its reply. It implements Events and toolHandler.
type mailbox struct {
	changed chan struct{} // holds a value if there is news
	abort   func()        // ends the CLI

	mu       sync.Mutex
	news     news
	open     []*toolCall // those that were taken, and have no answer yet
	session  string
	counted  wire.Tokens // all that the CLI has reported
	refusals int
	// awaited is how many calls have come before their announcements. It is negative if the announcements are ahead.
	awaited int
	// overdue says that an announcement has not come in time. None is waited for until the CLI has caught up.
	overdue bool
}

// news is what has happened since the mailbox was last emptied.
type news struct {
	pieces  []piece
	calls   []*toolCall
	notes   []string
	counted bool // the CLI has reported tokens
	worked  bool // its model has done something
	ended   bool // its turn is over, with stop or err
	stop    wire.Stop
	err     error
}

// piece is a part of the model's text or thinking, or the start of a new message.
type piece struct {
	text       string
	thinking   bool
	newMessage bool
}

func (m *mailbox) update(change func()) {
	m.mu.Lock()
	change()
	m.mu.Unlock()
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *mailbox) take() news {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.news
	m.news = news{}
	m.open = append(m.open, taken.calls...)
	return taken
}

// closeReply returns the calls of the last reply, which are about to be answered, and reports whether the CLI's turn has ended
// meanwhile. It forgets the text that has come since: that belongs to the reply, whose call outran it.
func (m *mailbox) closeReply() (open []*toolCall, ended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	open = m.open
	m.open = nil
	m.news.pieces = nil
	return open, m.news.ended
}

func (m *mailbox) totals() (session string, counted wire.Tokens) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.session, m.counted
}

func (m *mailbox) add(p piece) {
	m.update(func() {
		m.news.pieces = append(m.news.pieces, p)
		m.news.worked = true
	})
}

func (m *mailbox) Text(text string)     { m.add(piece{text: text}) }
func (m *mailbox) Thinking(text string) { m.add(piece{text: text, thinking: true}) }
func (m *mailbox) NewMessage()          { m.add(piece{newMessage: true}) }
func (m *mailbox) Alive()               { m.update(func() { m.news.worked = true }) }
func (m *mailbox) Session(id string)    { m.update(func() { m.session = id }) }

func (m *mailbox) Note(note string) { m.update(func() { m.news.notes = append(m.news.notes, note) }) }

func (m *mailbox) Calling() {
	m.update(func() {
		m.awaited--
		m.overdue = m.overdue && m.awaited > 0
	})
}

// awaitsAnnouncement reports whether text may yet come for the calls so far. With late set, it gives up on that.
func (m *mailbox) awaitsAnnouncement(late bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.overdue = m.awaited > 0 && (m.overdue || late)
	return m.awaited > 0 && !m.overdue
}

func (m *mailbox) Used(tokens wire.Tokens) {
	m.update(func() {
		m.counted = sum(m.counted, tokens.Clamped())
		m.news.counted = true
	})
}

func (m *mailbox) Refused(tool string) {
	m.NewMessage()
	m.update(func() {
		if m.awaited < 0 { // It was announced, and will not come.
			m.awaited++
		}
		if m.refusals++; m.refusals >= maxRefusals {
			m.endLocked(0, fault.New(fault.Rejected, "the CLI kept asking for %s, and was refused. "+
				"Switch its own tools off in its settings and allow the MCP server "+serverName+" there, or fork the worker onto another model", tool))
		}
	})
}

// called takes a call for the next reply. One that repeats a call which is under way shows that the CLI has given up on that.
func (m *mailbox) called(call *toolCall) {
	isRepeated := func(open *toolCall) bool {
		return open.name == call.name && open.arguments == call.arguments && call.at.Sub(open.at) > parallelTime
	}
	m.update(func() {
		if slices.ContainsFunc(m.open, isRepeated) {
			m.abortLocked(call)
			return
		}
		m.news.calls = append(m.news.calls, call)
		m.news.worked = true
		m.refusals = 0
		m.awaited++
	})
}

func (m *mailbox) gaveUp(call *toolCall) {
	m.update(func() {
		if at := slices.Index(m.news.calls, call); at >= 0 {
			m.news.calls = slices.Delete(m.news.calls, at, at+1)
			return
		}
		m.abortLocked(call)
	})
}

// abortLocked ends a CLI that has given up on a call which the loop is running. Its model would otherwise make the call again.
func (m *mailbox) abortLocked(call *toolCall) {
	m.endLocked(0, fault.New(fault.Unreachable, "the CLI stopped waiting for its call of %s", call.name))
	m.abort()
}

// end records the end of the CLI's turn.
func (m *mailbox) end(stop wire.Stop, err error) { m.update(func() { m.endLocked(stop, err) }) }

func (m *mailbox) endLocked(stop wire.Stop, err error) {
	if !m.news.ended {
		m.news.ended = true
		m.news.stop = stop
		m.news.err = err
	}
}
