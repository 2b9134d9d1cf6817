package team

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

func TestRefusedCreateRequests(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	shared.start("veteran")
	for _, tc := range []struct {
		name   string
		change func(*CreateRequest)
		want   []string
	}{
		{"a blank prompt", func(r *CreateRequest) { r.Prompt = " " }, []string{`"prompt" must not be empty`}},
		{"a prompt over the limit", func(r *CreateRequest) { r.Prompt = strings.Repeat("x", MaxText+1) }, []string{`"prompt"`, "1 MiB"}},
		{"a negative time to live", func(r *CreateRequest) { r.TTLSeconds = -1 }, []string{`"ttl_seconds"`}},
		{"a bad team name", func(r *CreateRequest) { r.Team = "a/b" }, []string{`"team"`}},
		{"an unknown template", func(r *CreateRequest) { r.Type = "explore r" }, []string{`"subagent_type"`, "explorer", "default"}},
		{"an unknown provider", func(r *CreateRequest) { r.Model = "nobody/x" }, []string{`"model"`, "nobody", "openai"}},
		{"a bare model name with no alias", func(r *CreateRequest) { r.Model = "sonnet" }, []string{`"model"`, "sonnet", "openai"}},
		{"an output schema that is no JSON", func(r *CreateRequest) { r.OutputSchema = "{" }, []string{`"output_schema"`}},
		{"an output schema that nests too deep", func(r *CreateRequest) {
			r.OutputSchema = strings.Repeat(`{"not":`, 70) + "{}" + strings.Repeat("}", 70)
		}, []string{`"output_schema"`, "64"}},
		{"an unknown dependency", func(r *CreateRequest) { r.DependsOn = []string{"veteran", "ghost"} }, []string{`"depends_on"`, "ghost"}},
		{"an unknown agent to fork", func(r *CreateRequest) { r.ForkFrom = "ghost" }, []string{`"fork_from"`, "ghost", "veteran"}},
		{"a fork with a template", func(r *CreateRequest) {
			r.ForkFrom = "veteran"
			r.Type = "explorer"
		}, []string{"fork_from", "subagent_type"}},
		{"a mistake in a team that is new", func(r *CreateRequest) {
			r.Team = "fresh"
			r.Type = "ghost"
		}, []string{"ghost"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			request := CreateRequest{Name: "new", Prompt: "Work."}
			tc.change(&request)
			f.contains(errOf(f.Create(t.Context(), f.leader, request)), tc.want...)
			after := f.list(f.leader, "")
			f.equal("members", names(after), "veteran")
			f.omits(after.Notes, "fresh")
		})
	}
}

func TestCreate(t *testing.T) {
	checkRules(t, []rule{
		{"a worker is queued with its prompt as its first message", func(f *fixture) {
			prompt := strings.Repeat("x", MaxText)
			id := f.create(f.leader, CreateRequest{Name: "a", Prompt: prompt})
			f.is(id, "queued")
			f.equal("its messages", f.takeMail(id), []string{prompt})
		}},
		{"the first message gives the tasks, the check and the schema", func(f *fixture) {
			f.configure("agents: {planner: {description: D., tasks_context: {tasks: [{subject: Draw the plan}]}}}")
			id := f.create(f.leader, CreateRequest{Name: "a", Type: "planner", Check: "make test", OutputSchema: `{"type":"object"}`})
			f.contains(f.takeMail(id), "Draw the plan", "`make test`", `{"type":"object"}`)
		}},
		{"past its time to live a worker is stopped, and takes no message", func(f *fixture) {
			id := f.create(f.leader, CreateRequest{Name: "a", TTLSeconds: 1})
			time.Sleep(time.Second)
			f.equal("at the limit", f.list(f.leader, "").Agents[0].Status, db.Queued)
			time.Sleep(time.Millisecond)
			f.contains(errOf(f.Say(f.Context(), f.leader, SayRequest{To: "a", Content: "hello"})), "has expired", "fork_from")
			f.is(id, "stopped (expired)")
		}},
		{"MAX_AGENTS limits the unfinished ones", func(f *fixture) {
			f.configure("", "MCP_SUBAGENTS_MAX_AGENTS=1")
			id := f.start("a")
			f.contains(errOf(f.Create(f.Context(), f.leader, CreateRequest{Name: "b", Prompt: "Work."})), "MAX_AGENTS")
			f.finish(id, "ok")
			f.start("b")
		}},
		{"settings that have become unreadable stop new agents, and not repeats", func(f *fixture) {
			id := f.start("a")
			f.writeFile("home/mcp-subagents/config.yaml", "forbid: ['Bash(rm']")
			time.Sleep(time.Second)
			f.contains(errOf(f.Create(f.Context(), f.leader, CreateRequest{Name: "b", Prompt: "Work."})), "config.yaml")
			f.equal("the repeat", f.start("a"), id)
		}},
		{"only the leader is told of the workspace's problems", func(f *fixture) {
			f.writeFile("work/.claude/agents/bad.md", "---\nmemory: forever\n---\n")
			wait, err := f.Create(f.Context(), f.leader, CreateRequest{Name: "a", Prompt: "Work."})
			f.must(err)
			f.contains(wait.AllNotes(error.Error), "bad.md")
			wait, err = f.Create(f.Context(), f.as(wait.Agents[0]), CreateRequest{Name: "b", Prompt: "Work."})
			f.must(err)
			f.omits(wait.AllNotes(error.Error), "bad.md")
		}},
	})
}

func TestARefusedCreateDoesNotUseUpTheNoteThatNoSandboxWorks(t *testing.T) {
	f := newFixture(t)
	f.configure("", "MCP_SUBAGENTS_SANDBOX=auto", "MCP_SUBAGENTS_MAX_AGENTS=1", "PATH="+t.TempDir())
	if f.Workspaces.Host.SandboxError() == nil {
		t.Skip("this system finds its sandbox without PATH")
	}
	withoutBash := f.create(f.leader, CreateRequest{Name: "a", Type: "researcher"})
	request := CreateRequest{Name: "b", Prompt: "Work."}
	f.contains(errOf(f.Create(t.Context(), f.leader, request)), "MAX_AGENTS")
	f.finish(withoutBash, "ok")
	wait, err := f.Create(t.Context(), f.leader, request)
	f.must(err)
	f.contains(wait.AllNotes(error.Error), "without a sandbox")
}

func TestRepeatedCreate(t *testing.T) {
	checkRules(t, []rule{
		{"it is the same agent until the result is delivered", func(f *fixture) {
			id := f.start("a")
			f.equal("while it is unfinished", f.start("A"), id)
			f.finish(id, "paid for once")
			f.equal("while its result is undelivered", f.start("a"), id)
			f.ends("a")
			f.omits(f.start("a"), id)
		}},
		{"calls at the same time make one agent", func(f *fixture) {
			var calls sync.WaitGroup
			for range 10 {
				calls.Go(func() {
					f.equal("the error", errOf(f.Create(f.Context(), f.leader, CreateRequest{Name: "a", Prompt: "Work."})), nil)
				})
			}
			calls.Wait()
			f.equal("members", names(f.list(f.leader, "")), "a")
		}},
		{"any other request for an unfinished agent's name is refused", func(f *fixture) {
			id := f.start("scout")
			for _, other := range []CreateRequest{{Name: "SCOUT", Prompt: "Other."}, {Name: "scout", Prompt: "Work.", Type: "explorer"}} {
				f.contains(errOf(f.Create(f.Context(), f.leader, other)), "the name of an unfinished agent", id)
			}
			f.contains(errOf(f.Create(f.Context(), f.as(f.start("peer")), CreateRequest{Name: "scout", Prompt: "Work."})), id)
		}},
		{"a finished agent's name passes on, and it keeps its id and its undelivered result", func(f *fixture) {
			old := f.finish(f.start("scout"), "old result")
			f.finish(f.create(f.leader, CreateRequest{Name: "Scout", Prompt: "Other."}), "new result")
			f.equal("by name", f.read("scout", ResultView, 0), "new result")
			f.contains(f.ends().Text(), "old result")
			f.say(f.leader, old, "more")
			f.contains(f.timesOut(old).Notes, fmt.Sprintf(`{"agents":[%q]}`, old))
		}},
		{"a worker's call that runs again gets its first agent, even once that is gone", func(f *fixture) {
			call := f.as(f.start("parent"))
			child := f.create(call, CreateRequest{Name: "child"})
			f.remove(child)
			f.equal("the agent", f.create(call, CreateRequest{Name: "child"}), child)
			f.equal("members", names(f.list(f.leader, "")), "parent")
		}},
		{"a worker that has lost its claim creates nothing", func(f *fixture) {
			call := f.as(f.start("parent"))
			f.stop(f.leader, "parent")
			_, err := f.Create(f.Context(), call, CreateRequest{Name: "child", Prompt: "Work."})
			f.equal("the claim is lost", errors.Is(err, lifecycle.ErrClaimLost), true)
		}},
	})
}

func TestATreeEndsAtMaxDepth(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, setting string
		depth         int
	}{{"by default", "", 2}, {"at 1", "1", 1}, {"at 3", "3", 3}} {
		t.Run(tc.name, func(t *testing.T) {
			f := newFixture(t)
			f.configure("", "MCP_SUBAGENTS_MAX_DEPTH="+tc.setting)
			root := f.start("level 1")
			deepest := root
			for level := 2; level <= tc.depth; level++ {
				deepest = f.startChild(deepest, fmt.Sprint("level ", level))
			}
			f.equal("depth and root", []any{f.get(deepest).Depth, f.get(deepest).Root}, []any{tc.depth, root})
			f.equal("the tools at the bottom", f.specOf(deepest).Tools, f.specOf(root).Tools)
			f.contains(errOf(f.Create(t.Context(), f.as(deepest), CreateRequest{Name: "more", Prompt: "Work."})), "MAX_DEPTH")
		})
	}
}

func TestDependencies(t *testing.T) {
	checkRules(t, []rule{
		{"a worker starts when all are done, with their responses", func(f *fixture) {
			a := f.start("a")
			f.finish(f.start("b"), "from b")
			last := f.create(f.leader, CreateRequest{Name: "last", DependsOn: []string{"a", "b"}})
			f.equal("it is due", f.get(last).RunAt > 0, false)
			f.finish(a, "from a")
			f.equal("it is due", f.get(last).RunAt > 0, true)
			f.contains(f.takeMail(last), "from a", "from b")
		}},
		{"it fails with a dependency, and a message then starts it", func(f *fixture) {
			f.fail(f.start("a"))
			last := f.create(f.leader, CreateRequest{Name: "last", DependsOn: []string{"a"}})
			f.is(last, "failed (dependency_failed)")
			f.say(f.leader, "last", "go on")
			f.is(last, "queued")
		}},
		{"a child cannot depend on its parent", func(f *fixture) {
			request := CreateRequest{Name: "child", Prompt: "Work.", DependsOn: []string{"parent"}}
			f.contains(errOf(f.Create(f.Context(), f.as(f.start("parent")), request)), `"depends_on"`, "cycle")
		}},
		{"a child cannot depend on an agent that depends on its parent", func(f *fixture) {
			parent := f.start("parent")
			f.create(f.leader, CreateRequest{Name: "later", DependsOn: []string{"parent"}})
			request := CreateRequest{Name: "child", Prompt: "Work.", DependsOn: []string{"later"}}
			f.contains(errOf(f.Create(f.Context(), f.as(parent), request)), "later cannot finish before you do")
		}},
	})
}

func TestForks(t *testing.T) {
	checkRules(t, []rule{
		{"a fork has the conversation up to the last whole step", func(f *fixture) {
			f.step(f.start("original"), setupEntry("The rules."), replyEntry("first step", "Read"), resultEntry(0, "a file"),
				replyEntry("open step", "Read", "Bash"), resultEntry(0, "half of it"))
			fork := f.create(f.leader, CreateRequest{Name: "offshoot", Prompt: "Go on.", ForkFrom: "original"})
			f.contains(f.read(fork, TranscriptView, 0), "The rules.", "first step", "a file")
			f.omits(f.read(fork, TranscriptView, 0), "open step", "half of it")
			f.contains(f.takeMail(fork), "your name is offshoot", "Go on.")
		}},
		{"it keeps the template as it was, and outlives the original", func(f *fixture) {
			f.configure("agents: {surveyor: {description: D., prompt: First revision., tools: [Read]}}")
			original := f.create(f.leader, CreateRequest{Name: "original", Type: "surveyor"})
			f.step(original, setupEntry("The rules."), replyEntry("surveyed"))
			before := f.specOf(original)
			f.configure("")
			fork := f.create(f.leader, CreateRequest{Name: "fork", ForkFrom: "original"})
			f.remove(original)
			f.equal("the template", f.specOf(fork).Template, before.Template)
			f.equal("the tools", f.specOf(fork).Tools, before.Tools)
			f.contains(f.read(fork, TranscriptView, 0), "surveyed")
		}},
		{"it has the original's model, unless it asks for another", func(f *fixture) {
			f.create(f.leader, CreateRequest{Name: "original", Model: "openai/chosen"})
			same := f.create(f.leader, CreateRequest{Name: "same", ForkFrom: "original"})
			other := f.create(f.leader, CreateRequest{Name: "other", ForkFrom: "original", Model: "openai/other"})
			f.equal("models", []string{f.get(same).Model, f.get(other).Model}, []string{"openai/chosen", "openai/other"})
		}},
		{"it has the template's check and schema, and not those given for the original's task", func(f *fixture) {
			f.configure("agents: {tester: {description: D., check: make test}}")
			f.create(f.leader, CreateRequest{Name: "original", Type: "tester", Check: "make other", OutputSchema: "{}"})
			template := f.specOf(f.create(f.leader, CreateRequest{Name: "fork", ForkFrom: "original"})).Template
			f.equal("check and schema", []string{template.Check, string(template.OutputSchema)}, []string{"make test", ""})
		}},
	})
}
