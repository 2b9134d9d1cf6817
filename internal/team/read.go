package team

import (
	"cmp"
	"context"
	"fmt"
	"math"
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
	a, part, err := s.viewExcerpt(ctx, c, request, c.answerLimit())
	if err != nil {
		return Page{}, nil, err
	}
	if end := part.offset + len(part.text); request.Offset > end {
		return Page{}, nil, remedy.InvalidArgument("offset", "is past the end of this view, which has %d bytes", end)
	}
	before := text.Head(part.text, request.Offset-part.offset) // an offset inside a character moves back to its start
	head := text.Head
	isTable := request.View == ResultView && a.HasTable()
	if isTable {
		head = lifecycle.TableHead
		// No page ends within a short line, so the lines before it have changed since the offset was given.
		if line, _, _ := strings.Cut(part.text, "\n"); !a.Finished && len(line) < c.answerLimit()/4 {
			before = ""
		}
	}
	start := part.offset + len(before)
	rest := part.text[len(before):]
	pageOf := func(size int) Page {
		page := Page{Agent: a.Name, View: request.View, Content: head(rest, size), status: lifecycle.StatusText(a)}
		if len(page.Content) < len(rest) {
			page.NextOffset = start + len(page.Content)
		}
		return page
	}
	page := pageOf(sort.Search(c.answerLimit(), func(size int) bool { return sizeOf(pageOf(size+1)) > c.answerLimit() }))
	if isTable && page.NextOffset > 0 {
		s.markTable(a, part, page.NextOffset)
	}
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

// View returns the whole text of one of an agent's views, with secrets redacted.
func (s *Service) View(ctx context.Context, c Caller, request ReadRequest) (string, error) {
	request.Offset = 0
	_, part, err := s.viewExcerpt(ctx, c, request, math.MaxInt)
	return part.text, err
}

// viewExcerpt returns an agent, and size bytes of one of its views from the request's offset. Short views come whole.
func (s *Service) viewExcerpt(ctx context.Context, c Caller, request ReadRequest, size int) (a *db.Agent, part excerpt, err error) {
	part, err = view(ctx, s, withAgent(c, request.Team, request.Agent, func(tx *db.Tx, found *db.Agent) (excerpt, error) {
		a = found
		if cmp.Or(request.View, ResultView) == ResultView && a.HasTable() {
			return s.tableExcerpt(tx, a, request.Offset, size)
		}
		if request.View == TranscriptView {
			return s.transcriptExcerpt(tx, a, request.Offset, size)
		}
		whole, err := s.storedView(tx, a, request.View)
		return excerpt{text: s.Secrets.Redact(whole)}, err
	}))
	if err == nil && request.View == DiffView {
		part, err = s.diffExcerpt(ctx, a, request.Offset, size)
	}
	return a, part, err
}

// storedView returns the text of a view that the store holds.
func (s *Service) storedView(tx *db.Tx, a *db.Agent, name string) (string, error) {
	switch name {
	case TasksView:
		if a.IsBatch() {
			return membersHaveIt(a, name), nil
		}
		tasks, err := s.loadTasks(tx, a)
		return tasklist.Format(tasks), err
	case MessagesView:
		messages, err := messagesText(tx, a)
		if a.IsBatch() {
			messages = strings.TrimSpace(membersHaveIt(a, name) + "\n\n" + messages)
		}
		return messages, err
	case DiffView:
		return "", nil // git is not run inside a transaction
	default:
		work, err := tx.Work(a.ID)
		return work.Response, err
	}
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
