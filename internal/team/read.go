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

var errOffset = remedy.InvalidArgument("offset", "must be 0 or more: pass the next_offset of the page before")

// ReadRequest is the arguments of AgentRead. Offset is in bytes.
type ReadRequest struct {
	Agent  string `json:"agent" jsonschema:"A name or id"`
	View   string `json:"view,omitempty" enum:"result,transcript,diff,tasks,messages" jsonschema:"Default: result. diff is what AgentMerge would bring"`
	Offset int    `json:"offset,omitempty" jsonschema:"The last next_offset"`
	Team   string `json:"team,omitempty" jsonschema:"Default: default"`
}

// Page is a part of a view. Its JSON form is public.
type Page struct {
	Agent      string `json:"agent"`
	View       string `json:"view"`
	Content    string `json:"text"`
	NextOffset int    `json:"next_offset,omitempty"`

	status string
}

// Text returns the text form of the page.
func (p Page) Text() string {
	page := fmt.Sprintf("The %s view of %s, which is %s:\n\n%s", p.View, p.Agent, p.status, cmp.Or(p.Content, "(empty)"))
	if p.NextOffset > 0 {
		page += fmt.Sprintf("\n\n[There is more: call AgentRead again with offset %d.]", p.NextOffset)
	}
	return page
}

// Read returns one page of a view. Reading a finished agent's result from its start delivers it, and the answer
// serves only to Confirm or Undo that.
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
	start := len(text.Head(whole, request.Offset)) // an offset inside a character moves back to its start
	pageOf := func(size int) Page {
		page := Page{Agent: a.Name, View: request.View, Content: text.Head(whole[start:], size), status: lifecycle.StatusText(a)}
		if end := start + len(page.Content); end < len(whole) {
			page.NextOffset = end
		}
		return page
	}
	page := pageOf(sort.Search(c.answerLimit(), func(size int) bool { return sizeOf(pageOf(size+1)) > c.answerLimit() }))
	answer := &Answer{EndsWebOnly: !a.WebOnly || request.View == DiffView}
	if request.View != ResultView || start > 0 || !a.Finished || !c.takesDelivery(a) {
		return page, answer, nil
	}
	build := func(*db.Tx) (*Answer, error) {
		return &Answer{EndsWebOnly: answer.EndsWebOnly, delivery: delivery{agents: []*db.Agent{a}}}, nil
	}
	if c.Worker != nil {
		answer, err = s.deliver(ctx, c, build)
		return page, answer, err
	}
	// A result that cannot be marked is shown all the same, and a wait will deliver it again.
	if marked, err := s.reservePromptly(ctx, c.User, build); err == nil {
		answer = marked
	}
	return page, answer, nil
}

// View returns an agent, and the whole text of one of its views with secrets redacted.
func (s *Service) View(ctx context.Context, c Caller, request ReadRequest) (a *db.Agent, whole string, err error) {
	whole, err = view(ctx, s, withAgent(c, request.Team, request.Agent, func(tx *db.Tx, found *db.Agent) (string, error) {
		a = found
		switch request.View {
		case TranscriptView:
			return transcriptText(tx, a)
		case TasksView:
			tasks, err := loadTasks(tx, a)
			return tasklist.Format(tasks), err
		case MessagesView:
			return messagesText(tx, a)
		case DiffView:
			return "", nil // git is not run inside a transaction
		default:
			work, err := tx.Work(a.ID)
			return work.Response, err
		}
	}))
	if err == nil && request.View == DiffView {
		whole, err = s.Patch(ctx, a, false)
	}
	return a, s.Secrets.Redact(whole), err
}

func messagesText(tx *db.Tx, a *db.Agent) (string, error) {
	messages, err := tx.MessagesOf(a.ID)
	var parts []string
	for _, m := range messages {
		if m.Kind == journal.Instruction || m.Kind == journal.Chat {
			parts = append(parts, fmt.Sprintf("To %s:\n%s", m.RecipientName, journal.WrapMessage(m.SenderName, m.Content)))
		}
	}
	return strings.Join(parts, "\n\n"), err
}
