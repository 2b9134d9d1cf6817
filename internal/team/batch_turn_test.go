package team

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// batchTurn takes a batch's turn, as the runner would.
func (f *fixture) batchTurn(id string) string {
	f.Helper()
	f.must(f.RunBatch(f.Context(), f.claim(id), f.specOf(id)))
	return id
}

// beginBatch creates a batch over the items a and b, unless the request has others, and takes its first turn.
func (f *fixture) beginBatch(c Caller, request CreateRequest) string {
	f.Helper()
	if request.batchKind() == "" {
		request.Items = []string{"a", "b"}
	}
	return f.batchTurn(f.create(c, request))
}

// finishBatch makes every member of a batch done, and then the batch.
func (f *fixture) finishBatch(id string) string {
	f.Helper()
	for position := range f.get(id).Batch.Total {
		f.finish(memberID(id, position+1), "ok")
	}
	return f.batchTurn(id)
}

// startFinder creates a worker that a batch can take its items from.
func (f *fixture) startFinder(name string) string {
	f.Helper()
	return f.create(f.leader, CreateRequest{Name: name, OutputSchema: `{"type":"array"}`})
}

func (f *fixture) mailText(id string) string { return strings.Join(f.takeMail(id), "\n") }

func (f *fixture) refusesToCreate(request CreateRequest, parts ...string) {
	f.Helper()
	request.Prompt = "Work."
	f.contains(errOf(f.Create(f.Context(), f.leader, request)), parts...)
}

func TestArgumentsOfABatchThatDoNotGoTogether(t *testing.T) {
	f := newFixture(t)
	for name, test := range map[string]struct {
		request CreateRequest
		want    string
	}{
		"two sources":               {CreateRequest{Items: []string{"a"}, ItemsFrom: "files:*"}, "leave one out"},
		"an empty list":             {CreateRequest{Items: []string{}}, "items"},
		"one attempt":               {CreateRequest{Attempts: 1, Check: "true"}, "2 to 8"},
		"nine attempts":             {CreateRequest{Attempts: 9, Check: "true"}, "2 to 8"},
		"attempts with items":       {CreateRequest{Attempts: 2, Check: "true", ItemsFrom: "files:*"}, "cannot go with items"},
		"attempts with no check":    {CreateRequest{Attempts: 2, Check: " "}, "needs a check"},
		"attempts with no worktree": {CreateRequest{Attempts: 2, Check: "true", Isolation: "none"}, "needs a worktree"},
		"attempts outside git":      {CreateRequest{Attempts: 2, Check: "true"}, "git"},
		"more models than attempts": {CreateRequest{Attempts: 2, Check: "true", Model: "openai/a,openai/b,openai/c"}, "3 models"},
		"a model with no key":       {CreateRequest{Attempts: 2, Check: "true", Model: "openai/a,anthropic/b"}, "ANTHROPIC_API_KEY"},
		"a gap among the models":    {CreateRequest{Attempts: 3, Check: "true", Model: "openai/a, ,openai/b"}, "empty place"},
		"models without attempts":   {CreateRequest{Model: "openai/a,openai/b"}, "only with attempts"},
		"an unknown source":         {CreateRequest{ItemsFrom: "agent:nobody"}, `no agent "nobody"`},
	} {
		t.Run(name, func(t *testing.T) {
			f := f.in(t)
			test.request.Name = "all"
			f.refusesToCreate(test.request, test.want)
			f.equal("agents", names(f.list(f.leader, "")), "")
		})
	}
}

func TestTheNamesOfMembers(t *testing.T) {
	checkRules(t, []rule{
		{"a batch keeps them before they start, and no others", func(f *fixture) {
			f.create(f.leader, CreateRequest{Name: "All", Items: []string{"a", "b"}})
			f.refusesToCreate(CreateRequest{Name: "all.2"}, "a member of the unfinished batch")
			f.start("all.3")
			f.start("all.02")
		}},
		{"a batch does not take an unfinished agent's", func(f *fixture) {
			f.start("all.2")
			f.refusesToCreate(CreateRequest{Name: "all", Items: []string{"a", "b"}}, `"all.2"`)
			f.create(f.leader, CreateRequest{Name: "all", Items: []string{"a"}})
		}},
		{"a finished agent's passes on, unless it was woken", func(f *fixture) {
			idle, woken := f.finish(f.start("all.1"), "ok"), f.finish(f.start("all.2"), "ok")
			b := f.create(f.leader, CreateRequest{Name: "all", Items: []string{"a", "b"}})
			f.say(f.leader, "all.2", "More.")
			f.batchTurn(b)
			f.equal("who has them", f.newWait(f.leader, "all.1", "all.2").Agents, []string{memberID(b, 1), woken})
			f.equal("the other still has its name", f.get(idle).Named, false)
		}},
		{"they pass on with the batch's", func(f *fixture) {
			f.finishBatch(f.beginBatch(f.leader, CreateRequest{Name: "all"}))
			b := f.beginBatch(f.leader, CreateRequest{Name: "all", Items: []string{"c"}})
			f.equal("all.1", f.newWait(f.leader, "all.1").Agents, []string{memberID(b, 1)})
			f.contains(errOf(f.Wait(f.Context(), f.leader, WaitRequest{Agents: []string{"all.2"}})), "all.2")
		}},
		{"a member whose sibling has taken a name for its child is offered one of its own", func(f *fixture) {
			b := f.beginBatch(f.leader, CreateRequest{Name: "all"})
			f.create(f.as(memberID(b, 1)), CreateRequest{Name: "sub"})
			err := errOf(f.Create(f.Context(), f.as(memberID(b, 2)), CreateRequest{Name: "sub", Prompt: "Work."}))
			f.contains(err, `"sub-all.2"`)
			f.omits(err, "AgentStop")
			f.create(f.as(memberID(b, 2)), CreateRequest{Name: "sub-all.2"})
		}},
		{"they may pass the longest name", func(f *fixture) {
			name := strings.Repeat("n", maxName)
			b := f.beginBatch(f.leader, CreateRequest{Name: name})
			f.equal("the second", f.newWait(f.leader, name+".2").Agents, []string{memberID(b, 2)})
		}},
	})
}

func TestWhatAMemberStartsWith(t *testing.T) {
	checkRules(t, []rule{
		{"its own prompt and check, and the batch's depth and time to live", func(f *fixture) {
			b := f.beginBatch(f.leader, CreateRequest{Name: "all", Prompt: "Fix {item}.", Check: "test {item}", TTLSeconds: 60})
			member := f.get(memberID(b, 2))
			check := f.specOf(member.ID).Template.Check
			f.contains(check, "test ", "b")
			f.omits(check, "{item}")
			f.contains(f.mailText(member.ID), "`"+check+"`", "Fix b.")
			f.equal("depth", member.Depth, 1)
			time.Sleep(61 * time.Second)
			f.must(f.Lifecycle.ExpireAll(f.Context(), f.DB))
			f.is(b, "stopped (expired)")
			f.omits(f.get(b).Problem.Cause, "fork")
			f.equal("the member", f.get(member.ID).Status, db.Stopped)
			f.contains(errOf(f.Say(f.Context(), f.leader, SayRequest{To: "all.2", Content: "Go on."})), "has expired")
		}},
		{"the conversation that the batch was forked from, even once that is deleted", func(f *fixture) {
			original := f.start("original")
			f.step(original, setupEntry("You know it all."), replyEntry("I have read it."))
			b := f.create(f.leader, CreateRequest{Name: "all", Items: []string{"a"}, ForkFrom: f.finish(original, "ok")})
			f.remove("original")
			f.batchTurn(b)
			f.contains(f.read("all.1", TranscriptView, 0), "I have read it.")
			f.contains(f.mailText(memberID(b, 1)), "your name is all.1")
			f.refusesToCreate(CreateRequest{Name: "fork", ForkFrom: "all"}, "is a batch", "all.1")
		}},
		{"the results of the batch's dependencies, but not the list of all items", func(f *fixture) {
			source, other := f.startFinder("find"), f.start("other")
			b := f.create(f.leader, CreateRequest{Name: "all", ItemsFrom: "agent:find", DependsOn: []string{"other"}})
			f.end(source, journal.Completed, journal.Work{Response: `["red","green"]`, Output: json.RawMessage(`["red","green"]`)})
			f.finish(other, "the plan")
			heard := f.mailText(memberID(f.batchTurn(b), 1))
			f.contains(heard, "the plan", "red")
			f.omits(heard, "green")
		}},
		{"a new member takes the place of a deleted one that failed", func(f *fixture) {
			b := f.beginBatch(f.leader, CreateRequest{Name: "all", Prompt: "Fix {item}."})
			f.say(f.leader, "all", "Be brief.")
			f.remove("all.1")
			f.say(f.leader, "all", "Again.")
			f.contains(f.mailText(memberID(f.batchTurn(b), 1)), "Fix a.", "Be brief.", "Again.")
		}},
	})
}

func TestABatchAmongOtherAgents(t *testing.T) {
	checkRules(t, []rule{
		{"a repeat finds it, and other items do not", func(f *fixture) {
			request := CreateRequest{Name: "all", Items: []string{"a"}}
			f.equal("the repeat", f.create(f.leader, request), f.create(f.leader, request))
			f.refusesToCreate(CreateRequest{Name: "all", Items: []string{"b"}}, "unfinished agent")
		}},
		{"a source with no items makes it done, and one with no list fails it", func(f *fixture) {
			f.end(f.startFinder("none"), journal.Completed, journal.Work{Output: json.RawMessage(`[]`)})
			empty := f.beginBatch(f.leader, CreateRequest{Name: "empty", ItemsFrom: "agent:none"})
			f.is(empty, "done")
			f.contains(f.get(empty).Note, "no items")
			prose := f.startFinder("prose")
			b := f.create(f.leader, CreateRequest{Name: "lost", ItemsFrom: "agent:prose"})
			f.finish(prose, "Some words.")
			f.is(f.batchTurn(b), "failed (dependency_failed)")
			f.contains(f.get(b).Problem.Cause, "a message has the batch read them again")
		}},
		{"it waits for a source that was woken before its turn", func(f *fixture) {
			source := f.startFinder("find")
			b := f.create(f.leader, CreateRequest{Name: "all", ItemsFrom: "agent:find"})
			f.end(source, journal.Completed, journal.Work{Output: json.RawMessage(`["a"]`)})
			f.say(f.leader, "find", "Look again.")
			f.is(f.batchTurn(b), "running")
			f.end(source, journal.Completed, journal.Work{Output: json.RawMessage(`["a","b"]`)})
			f.equal("items", f.get(f.batchTurn(b)).Batch.Total, 2)
		}},
		{"it tells of a placeholder that fits none of the items that it gets later", func(f *fixture) {
			source := f.startFinder("find")
			b := f.create(f.leader, CreateRequest{Name: "all", Prompt: "Fix {file}.", ItemsFrom: "agent:find"})
			f.end(source, journal.Completed, journal.Work{Output: json.RawMessage(`[{"path":"a"}]`)})
			const note = "No item has a field for {file}, so that stays as text. The placeholders are {item}, {path}."
			f.equal("the note at the start", f.get(f.batchTurn(b)).Note, note)
			f.equal("the note at the end", f.get(f.finishBatch(b)).Note, note)
		}},
		{"a dependant gets its table", func(f *fixture) {
			b := f.beginBatch(f.leader, CreateRequest{Name: "all"})
			sum := f.create(f.leader, CreateRequest{Name: "sum", DependsOn: []string{"all"}})
			f.finishBatch(b)
			f.contains(f.mailText(sum), `{"item":"b","agent":"all.2","status":"done","response":"ok"}`)
		}},
		{"a worker's batch has its depth and budget, and tells it of failing", func(f *fixture) {
			parent := f.start("parent")
			b := f.beginBatch(f.as(parent), CreateRequest{Name: "all", Items: strings.Split("abcdef", "")})
			member := f.get(memberID(b, 6))
			f.equal("depth and root", []any{member.Depth, member.Root}, []any{2, parent})
			for position := range 5 {
				f.fail(memberID(b, position+1))
			}
			f.contains(f.mailText(parent), "paused (failing)", "It went wrong.")
			f.say(f.as(parent), "all", "Do it this way.")
			f.is(f.batchTurn(b), "running")
			f.is(memberID(b, 1), "queued")
		}},
		{"the leader's broadcast reaches each member once, and a member's only those at work", func(f *fixture) {
			f.configure("", "MCP_SUBAGENTS_MAX_RUNNING=2")
			b := f.beginBatch(f.leader, CreateRequest{Name: "all", Items: []string{"a", "b", "c"}})
			f.equal("who is waited for", f.say(f.leader, "", "From above.").Agents, []string{b})
			f.say(f.as(memberID(b, 1)), "", "From beside.")
			f.contains(errOf(f.Say(f.Context(), f.as(memberID(b, 1)), SayRequest{To: "all", Content: "Help."})), "your batch")
			heard := f.mailText(memberID(b, 2))
			f.equal("times heard", []int{strings.Count(heard, "From above."), strings.Count(heard, "From beside.")}, []int{1, 1})
			f.finish(memberID(b, 1), "ok")
			heard = f.mailText(memberID(f.batchTurn(b), 3))
			f.contains(heard, "From above.")
			f.omits(heard, "From beside.")
		}},
		{"a message to a batch that is done says that nothing runs", func(f *fixture) {
			b := f.finishBatch(f.beginBatch(f.leader, CreateRequest{Name: "all"}))
			f.contains(f.say(f.leader, "all", "More.").Notes, "all.1")
			f.is(f.batchTurn(b), "done")
			f.equal("runs", f.get(memberID(b, 1)).Run, 1)
		}},
		{"text from a worker with files ends web-only for the batch and its members", func(f *fixture) {
			b := f.beginBatch(f.leader, CreateRequest{Name: "all", Type: "researcher"})
			webOnly := func() []bool { return []bool{f.get(b).WebOnly, f.get(memberID(b, 1)).WebOnly} }
			f.equal("before", webOnly(), []bool{true, true})
			f.say(f.as(f.start("reader")), "all", "From a file.")
			f.equal("after", webOnly(), []bool{false, false})
		}},
		{"a message from its creator is an instruction to a member", func(f *fixture) {
			parent := f.start("parent")
			member := memberID(f.beginBatch(f.as(parent), CreateRequest{Name: "all"}), 1)
			f.takeMail(member)
			f.say(f.as(parent), "all.1", "Hurry.")
			unread, err := db.Query(f.Context(), f.DB, func(tx *db.Tx) ([]*db.Message, error) { return tx.Unread(member) })
			f.must(err)
			f.equal("kind", unread[0].Kind, journal.Instruction)
		}},
	})
}
