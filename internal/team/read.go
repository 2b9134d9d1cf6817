package team

import (
	"cmp"
	"context"
	"fmt"
	"sort"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// The views of an agent.
const (
	ResultView     = "result"
	TranscriptView = "transcript"
	DiffView       = "diff"
	TasksView      = "tasks"
	MessagesView   = "messages"
)

// ReadRequest asks for a view of an agent.
type ReadRequest struct {
	Team, Agent, View string
	Offset            int // in bytes
}

// Page is a part of a view. Its JSON form is public.
type Page struct {
	Agent      string `json:"agent"`
	View       string `json:"view"`
	Content    string `json:"text"`
	NextOffset int    `json:"next_offset,omitempty"`

	status string
}

// Text returns the page for a reader.
func (p Page) Text() string {
	page := fmt.Sprintf("The %s view of %s, which is %s:\n\n%s", p.View, p.Agent, p.status, cmp.Or(p.Content, "(empty)"))
	if p.NextOffset > 0 {
		page += fmt.Sprintf("\n\n[There is more: call AgentRead again with offset %d.]", p.NextOffset)
	}
	return page
}

// Read returns one page of a view. The answer is only for Undo: reading a result delivers it.
func (s *Service) Read(ctx context.Context, c Caller, request ReadRequest) (Page, *Answer, error) {
	if request.Offset < 0 {
		return Page{}, nil, errOffset
	}
	request.View = cmp.Or(request.View, ResultView)
	a, whole, err := s.View(ctx, c, request)
	if err != nil {
		return Page{}, nil, err
	}
	if request.Offset > len(whole) {
		return Page{}, nil, remedy.InvalidArgument("offset", "is past the end of this view, which has %d bytes", len(whole))
	}
	room, start := c.room(), len(text.Head(whole, request.Offset))
	pageOf := func(size int) Page {
		page := Page{Agent: a.Name, View: request.View, Content: text.Head(whole[start:], size), status: lifecycle.Ending(a)}
		if end := start + len(page.Content); end < len(whole) {
			page.NextOffset = end
		}
		return page
	}
	page := pageOf(sort.Search(room, func(size int) bool { return sizeOf(pageOf(size+1)) > room }))
	answer := &Answer{}
	if request.View == ResultView && a.Finished && c.owed(a) {
		answer.receipt.agents = []*db.Agent{a}
		err = s.DB.Write(ctx, c.User, func(tx *db.Tx) error { return answer.receipt.mark(tx, c, true) })
	}
	return page, answer, err
}

// View returns an agent, and the whole text of one of its views.
func (s *Service) View(ctx context.Context, c Caller, request ReadRequest) (a *db.Agent, whole string, err error) {
	whole, err = view(ctx, s, func(tx *db.Tx) (string, error) {
		if a, err = locate(tx, c, request.Team, request.Agent); err != nil {
			return "", err
		}
		switch request.View {
		case TranscriptView:
			return transcript(tx, a)
		case TasksView:
			tasks, err := taskList(tx, a)
			return tasklist.Format(tasks), err
		case MessagesView:
			return correspondence(tx, a)
		case DiffView:
			return "", nil // git is not run inside a transaction
		default:
			product, err := tx.Product(a.ID)
			return product.Response, err
		}
	})
	if err == nil && request.View == DiffView {
		whole, err = s.diff(ctx, a)
	}
	return a, s.Secrets.Redact(whole), err
}

func correspondence(tx *db.Tx, a *db.Agent) (string, error) {
	messages, err := tx.Correspondence(a.ID)
	var parts []string
	for _, m := range messages {
		if m.Kind == journal.Order || m.Kind == journal.Chat {
			parts = append(parts, fmt.Sprintf("To %s:\n%s", m.RecipientName, journal.WrapMessage(m.SenderName, m.Content)))
		}
	}
	return strings.Join(parts, "\n\n"), err
}

// Whole returns an agent's entry with nothing cut.
func (s *Service) Whole(ctx context.Context, c Caller, teamName, name string) (Entry, error) {
	return view(ctx, s, func(tx *db.Tx) (Entry, error) {
		a, err := locate(tx, c, teamName, name)
		if err != nil {
			return Entry{}, err
		}
		product, err := tx.Product(a.ID)
		entry := NewEntry(a)
		entry.Response, entry.Output, entry.Evidence = product.Response, product.Output, product.Evidence
		return entry, err
	})
}

// Inspect returns an agent with its spec and, once it has started, the setup of its conversation.
func (s *Service) Inspect(ctx context.Context, c Caller, teamName, name string) (a *db.Agent, r spec.Spec, setup *journal.Setup, err error) {
	err = s.DB.Read(ctx, func(tx *db.Tx) error {
		if a, err = locate(tx, c, teamName, name); err != nil {
			return err
		}
		if r, err = specOf(tx, a.ID); err != nil {
			return err
		}
		return tx.Replay(a.ID, 0, 1, func(entry journal.Entry) { setup = entry.Setup })
	})
	return a, r, setup, err
}
