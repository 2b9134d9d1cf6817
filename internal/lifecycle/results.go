package lifecycle

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// The size limits of a message with results, in bytes. The agents in it share those for all.
const (
	maxResultBytes     = 100_000 // of one agent's response; AgentRead has the rest
	maxAllResultsBytes = 400_000
	maxFactBytes       = 8000 // of one dependency's task, and of the list of its files
	maxAllFactsBytes   = 80_000
)

// sendDependencyResults sends an agent that has not started the task, evidence and result of each of its dependencies.
func sendDependencyResults(tx *db.Tx, to *db.Agent, dependencies ...*db.Agent) error {
	dependencies, err := withoutSource(tx, to, dependencies)
	if err != nil || len(dependencies) == 0 {
		return err
	}
	parts := []string{"The agents that your work depends on answered:"}
	for _, a := range dependencies {
		size := factSize(len(dependencies))
		task, err := tx.Prompt(a.ID, size+1)
		if err != nil {
			return err
		}
		result, err := dependencyResult(tx, to, a, len(dependencies))
		if err != nil {
			return err
		}
		if task != "" {
			result = fmt.Sprintf("The task of %s, which is not yours: %s\n%s", a.Name, quote(text.Shorten(task, size)), result)
		}
		parts = append(parts, result)
	}
	return send(tx, to, parts)
}

// SendNews sends an agent one message with those results of its dependencies that it has not had, followed by what has
// changed in its files, which may be "". It sends nothing if there is neither.
func SendNews(tx *db.Tx, to *db.Agent, dependencies []*db.Agent, files string) error {
	dependencies, err := withoutSource(tx, to, dependencies)
	if err != nil {
		return err
	}
	var fresh []*db.Agent
	for _, a := range dependencies {
		if _, err := tx.Effect(to.ID, resultKey(a)); errors.Is(err, db.ErrNotFound) {
			fresh = append(fresh, a)
		} else if err != nil {
			return err
		}
	}
	if len(fresh) == 0 && files == "" {
		return nil
	}
	parts := []string{"The work that you depend on has changed since you last looked."}
	for _, a := range fresh {
		result, err := dependencyResult(tx, to, a, len(fresh))
		if err != nil {
			return err
		}
		parts = append(parts, result)
	}
	if files != "" {
		if err := tx.EndWebOnly(to.ID); err != nil {
			return err
		}
		parts = append(parts, journal.EscapeTags(files))
	}
	return send(tx, to, parts)
}

// SendOnce sends an agent a message from the server, unless it has been sent one on that subject in this run.
func SendOnce(tx *db.Tx, to *db.Agent, subject, message string) error {
	if first, err := markSent(tx, to, fmt.Sprintf("%s:%d", subject, to.Run)); err != nil || !first {
		return err
	}
	return send(tx, to, []string{journal.EscapeTags(message)})
}

// markSent notes among an agent's effects that it is sent what key names, and reports whether that is the first time.
func markSent(tx *db.Tx, to *db.Agent, key string) (first bool, err error) {
	if _, err := tx.Effect(to.ID, key); !errors.Is(err, db.ErrNotFound) {
		return false, err
	}
	return true, tx.SaveEffect(to.ID, key, []byte("true"))
}

// resultKey names an agent's present result among the effects of a dependant that has been sent it.
func resultKey(a *db.Agent) string {
	return fmt.Sprintf("result:%s:%d:%t", a.ID, a.Run, a.Finished)
}

func factSize(dependencies int) int { return min(maxFactBytes, maxAllFactsBytes/dependencies) }

// dependencyResult returns the evidence and result of a, which is one of count dependencies, and records that to is sent them.
// The evidence stands outside the wrapper, so that no response can pose as what the server saw.
func dependencyResult(tx *db.Tx, to, a *db.Agent, count int) (string, error) {
	work, err := tx.Work(a.ID)
	if err != nil {
		return "", err
	}
	if _, err := markSent(tx, to, resultKey(a)); err != nil {
		return "", err
	}
	facts := describeEvidence(a.Name, work.Evidence, factSize(count))
	// The leader may have given a check to an agent that is WebOnly itself, and a command's output can hold any file.
	if !a.WebOnly || len(facts) > 0 {
		if err := tx.EndWebOnly(to.ID); err != nil {
			return "", err
		}
	}
	if !a.Finished {
		facts = append(facts, a.Name+" has not finished, so what you see of its work may be half done.")
	}
	result, err := wrapResult(tx, a, count)
	return strings.Join(append(facts, result), "\n"), err
}

// describeEvidence returns a line for each thing that the server saw of the named agent's work.
func describeEvidence(name string, e journal.Evidence, size int) (lines []string) {
	if len(e.FilesChanged) > 0 {
		lines = append(lines, fmt.Sprintf("The files that %s changed: %s", name, QuoteFiles(e.FilesChanged, size)))
	}
	check := e.Check
	if check == nil {
		return lines
	}
	outcome := "passed"
	if check.Refused {
		outcome = "was not allowed to run"
	} else if check.ExitCode != 0 {
		outcome = fmt.Sprintf("failed with exit code %d", check.ExitCode)
	}
	line := fmt.Sprintf("The check of %s, %s, %s.", name, quote(text.Shorten(check.Command, size/4)), outcome)
	if output := strings.TrimSpace(check.Output); output != "" && (check.Refused || check.ExitCode != 0) {
		line += " Its output ends: " + quote(text.Tail(output, size/4))
	}
	lines = append(lines, line)
	if len(check.Tampered) > 0 {
		lines = append(lines, fmt.Sprintf("%s changed tests or scripts, and the check fails with them as they were: %s",
			name, QuoteFiles(check.Tampered, size/2)))
	}
	return lines
}

// QuoteFiles lists as many files as fit in size bytes on one line of a message, and counts the rest.
func QuoteFiles(files []string, size int) string {
	var quoted []string
	for i, file := range files {
		file = quote(file)
		if size -= len(file) + len(", "); size < 0 {
			quoted = append(quoted, fmt.Sprintf("[%d more]", len(files)-i))
			break
		}
		quoted = append(quoted, file)
	}
	return strings.Join(quoted, ", ")
}

// quote keeps another agent's text on one line, where it can pose neither as a line of the server's nor as a wrapper.
func quote(s string) string { return strconv.Quote(journal.EscapeTags(s)) }

// sendChildResults sends an agent the results of its children.
func sendChildResults(tx *db.Tx, to *db.Agent, children []*db.Agent) error {
	parts := []string{"The agents that you created have finished. Take in their results, then give your final answer."}
	for _, a := range children {
		result, err := wrapResult(tx, a, len(children))
		if err != nil {
			return err
		}
		if to.WebOnly && !a.WebOnly {
			if err := tx.EndWebOnly(to.ID); err != nil {
				return err
			}
		}
		parts = append(parts, result)
	}
	return send(tx, to, parts)
}

// wrapResult returns the status, problem and response of an agent that is one of count in a message.
func wrapResult(tx *db.Tx, a *db.Agent, count int) (string, error) {
	response, next, err := ResponseHead(tx, a, min(maxResultBytes, maxAllResultsBytes/count))
	if next > 0 {
		response += fmt.Sprintf("\n[Cut. The rest is in AgentRead with agent %s and offset %d.]", a.ID, next)
	}
	return journal.WrapResult(a.Name, StatusText(a), strings.TrimSpace(a.Problem.Error()+"\n\n"+response)), err
}

// send stores a message from the server.
func send(tx *db.Tx, to *db.Agent, paragraphs []string) error {
	return tx.InsertMessage(&db.Message{
		User: to.User, Team: to.Team, Recipient: to.ID, RecipientName: to.Name, SenderName: "server",
		Kind: journal.Results, CreatedAt: tx.Now, Content: text.Storable(strings.Join(paragraphs, "\n\n")),
	}, to.Root)
}
