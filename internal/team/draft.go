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

const (
	maxNote  = 700
	maxNotes = 2200
	// roomForMore is kept for the JSON around the lists, and the notes on what did not fit.
	roomForMore = 600
	// maxApprovals holds the longest summary, even if every character needs escaping.
	maxApprovals = 9500
)

// draft is what a report should hold if there were room.
type draft struct {
	team      *db.Team
	agents    []*db.Agent
	results   bool // with responses and evidence; otherwise a page of a list
	messages  []*db.Message
	heard     []*db.Approval // come before the team's other approvals
	listening bool
	notes     []string
}

// report fits a draft into an answer. What is left out is not in the receipt, and so stays undelivered.
func (s *Service) report(tx *db.Tx, c Caller, d draft) (*Answer, error) {
	answer := &Answer{Report: Report{Team: d.team.Name}}
	if c.Worker == nil { // it rises with each of a worker's steps, so that none of its calls would seem a repeat
		answer.TeamCostUSD = rounded(d.team.CostUSD)
	}
	answer.Notes = fitNotes(slices.Concat(d.notes, s.agentNotes(d.agents)))
	room := c.room() - sizeOf(answer.Report) - roomForMore
	if c.Worker == nil {
		used, err := answer.addApprovals(tx, c, d, min(room, maxApprovals))
		if err != nil {
			return nil, err
		}
		room -= used
	}
	forMessages := room - min(room/2, len(d.agents)*fairShare)
	messages, used := fit(len(d.messages), forMessages, func(i, share int) Message {
		message := Message{From: d.messages[i].SenderName, Content: cut(d.messages[i].Content, share, "messages")}
		if d.messages[i].Awaited {
			message.Asker = d.messages[i].Sender
		}
		return message
	})
	answer.Messages = messages
	if !c.Person {
		answer.receipt.messages = d.messages[:len(messages)]
	}
	if left := len(d.messages) - len(messages); left > 0 {
		answer.Notes = append(answer.Notes, fmt.Sprintf("%d more messages did not fit: call AgentWait for them.", left))
	}
	err := answer.addAgents(tx, c, d, room-used)
	return answer, err
}

func (answer *Answer) addApprovals(tx *db.Tx, c Caller, d draft, room int) (used int, err error) {
	open, err := tx.OpenApprovals(c.User)
	if err != nil || len(open) == 0 {
		return 0, err
	}
	isHeard := func(a *db.Approval) bool {
		return slices.ContainsFunc(d.heard, func(h *db.Approval) bool { return h.ID == a.ID })
	}
	rank := func(a *db.Approval) int { return countFalse(isHeard(a) && !a.Announced, isHeard(a)) }
	open = slices.DeleteFunc(open, func(a *db.Approval) bool { return a.Team != d.team.ID && !isHeard(a) })
	slices.SortStableFunc(open, func(a, b *db.Approval) int { return rank(a) - rank(b) })
	answer.Approvals, used = fit(len(open), room, func(i, _ int) Approval { return NewApproval(open[i]) })
	for i, shown := range answer.Approvals {
		if isHeard(open[i]) {
			answer.Heard = append(answer.Heard, shown)
		}
		if d.listening && !c.Person && rank(open[i]) == 0 {
			answer.Asks, answer.receipt.approvals = append(answer.Asks, shown), append(answer.receipt.approvals, open[i])
		}
	}
	if left := len(open) - len(answer.Approvals); left > 0 {
		answer.Notes = append(answer.Notes, fmt.Sprintf("%d more approvals wait behind these.", left))
	}
	return used, nil
}

// NewApproval returns a request as a report shows it.
func NewApproval(a *db.Approval) Approval {
	const maxReason = 400
	return Approval{ID: a.ID, Agent: a.AgentName, Tool: a.Tool, Summary: a.Summary, Reason: text.Line(text.Plain(a.Reason), maxReason)}
}

// countFalse ranks: the more conditions hold, the earlier.
func countFalse(conditions ...bool) (count int) {
	for _, holds := range conditions {
		if !holds {
			count++
		}
	}
	return count
}

func (answer *Answer) addAgents(tx *db.Tx, c Caller, d draft, room int) (err error) {
	agents := slices.Clone(d.agents)
	// News is what this answer would use up. A peer's result is never that, however often a worker is shown it.
	isNews := func(a *db.Agent) bool {
		return (a.Finished || a.Status == db.Paused && d.listening) && !c.told(a) && (c.Worker == nil || a.Parent == c.id())
	}
	if d.results { // news goes first, so that calling again always brings more
		slices.SortStableFunc(agents, func(a, b *db.Agent) int { return countFalse(isNews(a)) - countFalse(isNews(b)) })
	}
	products := map[int]journal.Product{}
	answer.Agents, _ = fit(len(agents), room, func(i, share int) Entry {
		product, loaded := products[i]
		if !loaded && d.results && err == nil {
			if product, err = tx.Product(agents[i].ID); !agents[i].Finished {
				product.Response = ""
			}
			products[i] = product
		}
		return show(NewEntry(agents[i]), product, share)
	})
	if !d.results {
		return err
	}
	for _, a := range agents[:len(answer.Agents)] {
		if c.owed(a) && isNews(a) {
			answer.receipt.agents = append(answer.receipt.agents, a)
		}
	}
	if left := agents[len(answer.Agents):]; len(left) > 0 && isNews(left[0]) {
		answer.Notes = append(answer.Notes, "More results did not fit: call AgentWait again for them.")
	} else if len(left) > 0 {
		answer.Notes = append(answer.Notes, fmt.Sprintf("%d more agents did not fit, from %s on: name only those to see them.", len(left), left[0].Name))
	}
	position := func(e Entry) int { return slices.IndexFunc(d.agents, func(a *db.Agent) bool { return a.ID == e.ID }) }
	slices.SortFunc(answer.Agents, func(a, b Entry) int { return cmp.Compare(position(a), position(b)) })
	return err
}

// agentNotes returns what the leader should know of how these agents run.
func (s *Service) agentNotes(agents []*db.Agent) (notes []string) {
	for _, a := range agents[:min(len(agents), maxEntries)] {
		if a.Note != "" {
			notes = append(notes, a.Name+": "+a.Note)
		}
		if a.RunAt > 0 && a.Status != db.Paused {
			if err := s.Obstacle(a); err != nil {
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
		if used += len(JSON(note)); used > maxNotes {
			return append(kept, "There are more notes: `mcp-subagents doctor` shows those on settings and templates.")
		}
		kept = append(kept, note)
	}
	return kept
}

// adviseWaiting says how to go on from a wait that has ended.
func adviseWaiting(c Caller, wait Wait, scene scene, agents []*db.Agent) (notes []string) {
	if scene.mail {
		notes = append(notes, "A message has come for you, and follows.")
	} else if wait.Reply {
		notes = append(notes, "No message came in that time. One that comes later reaches you before your next step.")
	}
	if len(scene.asking) > 0 {
		notes = append(notes, "An approval waits. The user can answer it with `mcp-subagents approve ID`; if you have AgentApprove, call it with the id and the exact summary.")
	}
	var names []string
	for _, a := range agents {
		if a.Finished {
			continue
		}
		if names = append(names, a.Name); !a.Named || a.Team != scene.team.ID {
			names[len(names)-1] = a.ID
		}
	}
	if len(names) == 0 {
		if wait.Own && len(agents) == 0 {
			notes = append(notes, "None of your workers is unfinished or has a new result. Name an agent to see its result again.")
		}
		return notes
	}
	var arguments []string
	if list := JSON(names); !wait.Own && len(list) < maxNote/2 {
		arguments = append(arguments, fmt.Sprintf(`"agents":%s`, list))
	}
	if c.Worker == nil && scene.team.NameKey != DefaultTeam {
		arguments = append(arguments, fmt.Sprintf(`"team":%s`, JSON(scene.team.Name)))
	}
	return append(notes, fmt.Sprintf("%d unfinished: call AgentWait with {%s} to wait for the result.", len(names), strings.Join(arguments, ",")))
}
