package team

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// numberedBatch creates a batch whose items are the numbers from 1, and starts its first members.
func (f *fixture) numberedBatch(name string, items int) string {
	f.Helper()
	request := CreateRequest{Name: name, Prompt: "Look at {item}."}
	for n := range items {
		request.Items = append(request.Items, strconv.Itoa(n+1))
	}
	return f.beginBatch(f.leader, request)
}

// doneBatch returns a batch whose members have all given this response.
func (f *fixture) doneBatch(name string, items int, response string) string {
	f.Helper()
	id := f.numberedBatch(name, items)
	for position := 1; position <= items; position++ {
		f.finish(memberID(id, position), response)
		f.batchTurn(id)
	}
	return id
}

// page returns one page of an agent's result.
func (f *fixture) page(agent string, offset int) Page {
	f.Helper()
	page, _, err := f.Read(f.Context(), f.person, ReadRequest{Agent: agent, Offset: offset})
	f.must(err)
	return page
}

func TestATable(t *testing.T) {
	checkRules(t, []rule{
		{"a row says what has become of its item", func(f *fixture) {
			f.configure("", "MCP_SUBAGENTS_MAX_RUNNING=5")
			id := f.numberedBatch("all", 6)
			f.finish(memberID(id, 1), "")
			f.end(memberID(id, 2), journal.Completed, journal.Work{Response: `{"a": "<"}`, Output: json.RawMessage("{\n\"a\": \"<\"}")})
			f.fail(memberID(id, 3))
			f.finish(memberID(id, 4), "gone")
			f.remove("all.4")
			f.contains(f.read("all", ResultView, 0), `{"item":"6","agent":"all.6","status":"queued"}`)
			f.equal("the counts", f.stop(f.leader, "all").Agents[0].Batch, &BatchCounts{Total: 6, Done: 3, Failed: 2, Unfinished: 1})
			f.equal("the table", strings.Split(f.read("all", ResultView, 0), "\n"), []string{
				`{"item":"1","agent":"all.1","status":"done","response":""}`,
				`{"item":"2","agent":"all.2","status":"done","output":{"a":"<"}}`,
				`{"item":"3","agent":"all.3","status":"failed","error":"It went wrong."}`,
				`{"item":"4","agent":"all.4","status":"done","error":"This member has been deleted, with its result."}`,
				`{"item":"5","agent":"all.5","status":"stopped","error":"It was stopped."}`,
				`{"item":"6","agent":"all.6","status":"stopped","error":"The batch ended before this item was started."}`,
				"",
			})
		}},
		{"an entry is cut at a line and is small in both forms together, and any offset counts bytes", func(f *fixture) {
			f.doneBatch("all", 60, strings.Repeat(`é"`, 200))
			whole, err := f.View(f.Context(), f.person, ReadRequest{Agent: "all"})
			f.must(err)
			f.equal("lines", strings.Count(whole, "\n"), 60)
			entry := f.ends("all").Agents[0]
			f.equal("it is small", len(JSON(entry))+len(entry.Text()) <= MaxAnswer, true)
			f.equal("it ends with a line", strings.HasSuffix(entry.Response, "}\n"), true)
			f.equal("the table", entry.Response+f.read("all", ResultView, entry.NextOffset), whole)
			inside := strings.LastIndex(whole, "é")
			f.equal("from inside a character", f.read("all", ResultView, inside+1), whole[inside:])
			f.equal("from its end", f.read("all", ResultView, len(whole)), "")
			_, _, err = f.Read(f.Context(), f.leader, ReadRequest{Agent: "all", Offset: len(whole) + 1})
			f.contains(err, fmt.Sprintf("which has %d bytes", len(whole)))
		}},
		{"a line that is longer than a page takes several", func(f *fixture) {
			response := strings.Repeat("é", MaxAnswer)
			f.doneBatch("all", 2, response)
			const row = `{"item":"%d","agent":"all.%[1]d","status":"done","response":"%s"}` + "\n"
			f.equal("the table", f.read("all", ResultView, 0), fmt.Sprintf(row, 1, response)+fmt.Sprintf(row, 2, response))
		}},
		{"the next page starts at the next row, although an earlier one has grown", func(f *fixture) {
			id := f.numberedBatch("all", 600)
			first := f.page("all", 0)
			f.finish(memberID(id, 1), "a response")
			want := fmt.Sprintf(`{"item":"%d",`, strings.Count(first.Content, "\n")+1)
			f.equal("the start", f.page("all", first.NextOffset).Content[:len(want)], want)
			other, _ := f.anotherProcess()
			f.equal("the start, where no bookmark is", other.page("all", first.NextOffset).Content[:len(`{"item"`)], `{"item"`)
		}},
		{"the other views point to the members", func(f *fixture) {
			f.numberedBatch("all", 2)
			f.say(f.leader, "all", "be brief")
			f.contains(f.read("all", TranscriptView, 0), "all.1", "Look at {item}.", "0 of 2 done")
			f.contains(f.read("all", TasksView, 0), "all.1")
			f.contains(f.read("all", MessagesView, 0), "all.1", "be brief")
		}},
	})
}

func TestMembersShowOnlyWhenNamed(t *testing.T) {
	checkRules(t, []rule{
		{"lists, errors and progress have the batch in place of its members and theirs", func(f *fixture) {
			id := f.numberedBatch("all", 100)
			f.edit(f.startChild(memberID(id, 1), "helper"), func(a *db.Agent) { a.Activity = "Grep" })
			listed := f.list(f.leader, "")
			f.equal("the list", []string{names(listed), listed.Agents[0].Task}, []string{"all", "Look at {item}."})
			f.equal("the wait", names(f.timesOut()), "all")
			f.equal("the progress", f.activities(f.Context(), f.leader, f.newWait(f.leader)), "all: 0 of 100 done, 100 unfinished")
			f.omits(errOf(f.Agent(f.Context(), f.leader, "", "nobody")), "all.1", "helper")
			f.contains(errOf(f.Agent(f.Context(), f.as(memberID(id, 1)), "", "nobody")), "helper")
			f.contains(errOf(f.Agent(f.Context(), f.leader, "", "all.100")), "has not started that member")
			f.equal("those named", names(f.timesOut("all.1", "helper")), "all.1 helper")
			deleted, err := f.DeleteTeam(f.Context(), f.leader, DefaultTeam, false)
			f.must(err)
			f.equal("the deleted", names(deleted), "all")
		}},
		{"a name means a member's own child, although another member's has taken it", func(f *fixture) {
			id := f.numberedBatch("all", 2)
			own := f.finish(f.startChild(memberID(id, 1), "helper"), "for the first")
			others := f.startChild(memberID(id, 2), "helper")
			for c, want := range map[*Caller]string{new(f.as(memberID(id, 1))): own, &f.leader: others} {
				found, err := f.Agent(f.Context(), *c, "", "helper")
				f.must(err)
				f.equal("the helper of "+c.name(), found.ID, want)
			}
		}},
		{"a member's pause ends only a wait that names it", func(f *fixture) {
			f.pause(memberID(f.numberedBatch("all", 2), 1))
			f.equal("the leader's wait", names(f.timesOut("all")), "all")
			results, err := f.AwaitResults(f.Context(), f.person, f.newWait(f.person, "all"), time.Second)
			f.must(err)
			f.equal("a person's wait is over", results.Over, false)
			f.equal("the wait for it", names(f.ends("all.1")), "all.1")
		}},
		{"a batch's approval ends the wait for a member that needs it", func(f *fixture) {
			id := f.numberedBatch("all", 2)
			f.edit(memberID(id, 1), func(a *db.Agent) { a.Status = db.NeedsApproval })
			b := f.get(id)
			f.transact(func(tx *db.Tx) error {
				return tx.SaveApproval(&db.Approval{ID: "apr-1", User: b.User, Team: b.Team, Agent: id, AgentName: b.Name, Tool: "Bash"})
			})
			f.timesOut("all.2")
			results, err := f.AwaitResults(f.Context(), f.person, f.newWait(f.person, "all.1"), time.Second)
			f.must(err)
			f.equal("a person's approvals", len(results.Approvals), 1)
			f.equal("the leader's", len(f.ends("all.1").CoveredApprovals), 1)
		}},
		{"a member's approval ends the wait for its batch", func(f *fixture) {
			f.ask(memberID(f.numberedBatch("all", 2), 2), "make")
			f.equal("who asks", f.ends("all").Approvals[0].Agent, "all.2")
		}},
	})
}
