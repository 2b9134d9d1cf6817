package team

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// The size limits of an answer's parts, in bytes.
const (
	maxNote      = 700
	maxNotes     = 2200
	maxApprovals = 9500 // holds the longest summary, even if every character needs escaping
	reserved     = 900  // for the JSON around the lists, and the notes on what did not fit
)

// Answer is a report, with what its caller needs to pass it on.
type Answer struct {
	Report
	// CoveredApprovals are the report's approvals that the wait covers.
	// NewApprovals are those of them that are new, and so ended it early.
	CoveredApprovals, NewApprovals []Approval
	// EndsWebOnly says that it may hold text from the user's files. It is stored with the outcome of a worker's call.
	EndsWebOnly bool `json:"ends_web_only,omitempty"`

	delivery delivery
}

// reportContent is what a report would hold if there were no size limit.
type reportContent struct {
	team        *db.Team
	agents      []*db.Agent
	withResults bool              // the agents are shown with their responses and evidence, which delivers those
	prompts     map[string]string // in a list, the start of each agent's prompt, by its id
	messages    []*db.Message
	approvals   []*db.Approval // those that the wait covers, which come before the team's others
	blocking    bool           // the call was willing to wait, so the pauses and approvals that it shows end no later wait
	notes       []string
}

// buildAnswer fits content into an answer. What it leaves out is not in the answer's delivery, and so comes with a later call.
func (s *Service) buildAnswer(tx *db.Tx, c Caller, content reportContent) (*Answer, error) {
	answer := &Answer{Report: newReport(content.team), EndsWebOnly: slices.ContainsFunc(content.agents, notWebOnly)}
	// A worker is not shown the cost. It rises with every step, so the loop detector would never see the same result twice.
	if c.Worker != nil {
		answer.Report = Report{Team: content.team.Name}
	}
	answer.Notes = fitNotes(slices.Concat(content.notes, s.agentNotes(content.agents)))
	room := c.answerLimit() - sizeOf(answer.Report) - reserved
	if c.Worker == nil {
		used, err := answer.addApprovals(tx, c, content, min(room, maxApprovals))
		if err != nil {
			return nil, err
		}
		room -= used
	}
	keptForAgents := min(room/2, len(content.agents)*fairShare)
	room -= answer.addMessages(c, content.messages, room-keptForAgents)
	entryOf := s.entries(tx, content.prompts)
	if !content.withResults {
		answer.Agents, _ = fit(content.agents, room, func(a *db.Agent, share int) Entry { return fitEntry(entryOf(a), journal.Work{}, share) })
		return answer, nil
	}
	return answer, answer.addResults(tx, c, content, entryOf, room)
}

func (answer *Answer) addNote(format string, a ...any) {
	answer.Notes = append(answer.Notes, fmt.Sprintf(format, a...))
}

// addApprovals adds the open approvals that fit: first the new ones that the wait covers, then its others, then the team's.
func (answer *Answer) addApprovals(tx *db.Tx, c Caller, content reportContent, room int) (used int, err error) {
	all, err := tx.OpenApprovals(c.User)
	if err != nil {
		return 0, err
	}
	var fresh, announced, others []*db.Approval
	for _, a := range all {
		covered := slices.ContainsFunc(content.approvals, func(b *db.Approval) bool { return b.ID == a.ID })
		switch {
		case covered && !a.Announced:
			fresh = append(fresh, a)
		case covered:
			announced = append(announced, a)
		case a.Team == content.team.ID:
			others = append(others, a)
		}
	}
	open := slices.Concat(fresh, announced, others)
	answer.Approvals, used = fit(open, room, func(a *db.Approval, _ int) Approval { return NewApproval(a) })
	shown := len(answer.Approvals)
	answer.CoveredApprovals = slices.Clone(answer.Approvals[:min(shown, len(fresh)+len(announced))])
	if content.blocking && !c.Person {
		answer.delivery.approvals = fresh[:min(shown, len(fresh))]
		answer.NewApprovals = slices.Clone(answer.Approvals[:len(answer.delivery.approvals)])
	}
	if shown < len(open) {
		answer.addNote("%d more approvals wait behind these.", len(open)-shown)
	}
	return used, nil
}

func (answer *Answer) addMessages(c Caller, messages []*db.Message, room int) (used int) {
	answer.Messages, used = fit(messages, room, func(m *db.Message, share int) Message {
		message := Message{From: m.SenderName, Content: cut(m.Content, share, MessagesView)}
		if m.Awaited {
			message.Asker = m.Sender
		}
		return message
	})
	shown := len(answer.Messages)
	if !c.Person {
		answer.delivery.messages = messages[:shown]
	}
	if shown < len(messages) {
		answer.addNote("%d more messages did not fit: call AgentWait for them.", len(messages)-shown)
	}
	return used
}

// addResults adds the agents that fit, with their results. New results are chosen first, so that calling again always
// brings more. A peer's result is never new to a worker, since showing it is not recorded.
func (answer *Answer) addResults(tx *db.Tx, c Caller, content reportContent, entryOf func(*db.Agent) Entry, room int) (firstErr error) {
	var fresh, others []*db.Agent
	for _, a := range content.agents {
		hasNews := a.Finished || (a.Status == db.Paused && content.blocking)
		if hasNews && !c.hasReceived(a) && (c.Worker == nil || a.Parent == c.id()) {
			fresh = append(fresh, a)
		} else {
			others = append(others, a)
		}
	}
	agents := slices.Concat(fresh, others)
	loaded := map[string]journal.Work{} // filled on demand, as few of many agents may fit
	answer.Agents, _ = fit(agents, room, func(a *db.Agent, share int) Entry {
		if _, ok := loaded[a.ID]; !ok {
			work, err := loadWork(tx, a, MaxAnswer)
			firstErr = cmp.Or(firstErr, err)
			if !a.Finished {
				work.Response = ""
			}
			loaded[a.ID] = work
		}
		if a.HasTable() {
			return fitTable(entryOf(a), loaded[a.ID], share)
		}
		return fitEntry(entryOf(a), loaded[a.ID], share)
	})
	answer.noteTampering()
	shown := len(answer.Agents)
	for _, a := range fresh[:min(shown, len(fresh))] {
		if c.takesDelivery(a) {
			answer.delivery.agents = append(answer.delivery.agents, a)
		}
	}
	if shown < len(fresh) {
		answer.addNote("More results did not fit: call AgentWait again for them.")
	} else if shown < len(agents) {
		answer.addNote("%d more agents did not fit, from %s on: name only those to see them.", len(agents)-shown, agents[shown].Name)
	}
	slices.SortFunc(answer.Agents, func(a, b Entry) int { return indexOf(content.agents, a.ID) - indexOf(content.agents, b.ID) })
	return firstErr
}

// noteTampering asks for a look at the work of the agents whose check passes only with their own changes to it.
func (answer *Answer) noteTampering() {
	const maxNames = 100
	var names []string
	for _, e := range answer.Agents {
		if check := e.Evidence.Check; check != nil && len(check.Tampered) > 0 {
			names = append(names, e.Name)
		}
	}
	if len(names) > 0 {
		answer.addNote("%s changed tests or scripts, and the check fails with them as they were. A rename or an intended change of "+
			"behaviour does that too. Look at those files in the diff: only force merges it.", text.Shorten(strings.Join(names, ", "), maxNames))
	}
}

// agentNotes returns what the leader should know of how these agents run, or why they do not.
func (s *Service) agentNotes(agents []*db.Agent) (notes []string) {
	for _, a := range agents[:min(len(agents), maxEntries)] {
		if a.Note != "" {
			notes = append(notes, a.Name+": "+a.Note)
		}
		if a.RunAt > 0 && a.Status != db.Paused {
			if err := s.CheckRunnable(a); err != nil {
				notes = append(notes, fmt.Sprintf("%s waits for another process, as this one cannot run it: %v", a.Name, err))
			}
		}
	}
	return notes
}

func fitNotes(notes []string) (kept []string) {
	used := 0
	for _, note := range notes {
		note = text.Shorten(text.Plain(note), maxNote)
		used += len(JSON(note))
		if used > maxNotes {
			return append(kept, "There are more notes: `mcp-subagents doctor` shows those on settings and templates.")
		}
		kept = append(kept, note)
	}
	return kept
}
