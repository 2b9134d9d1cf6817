package team

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

const apiKey = "sk-a-key-that-must-not-show"

// rule is one named case. The rules of a use case are listed in the test file that is named after it.
type rule struct {
	name string
	test func(*fixture)
}

// checkRules runs each rule on a fixture of its own, with a fake clock, so that waiting takes no time.
func checkRules(t *testing.T, rules []rule) {
	t.Parallel()
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				r.test(newFixture(t))
				synctest.Wait() // for what the rule did with time.AfterFunc
			})
		})
	}
}

// fixture is a Service on real SQLite and a real workspace. No worker runs: a test moves agents along through package
// lifecycle, as the runner would.
type fixture struct {
	testing.TB
	*Service
	root   string
	leader Caller
	person Caller
}

func newFixture(tb testing.TB) *fixture {
	f := &fixture{TB: tb, root: fsx.RealPath(tb.TempDir())}
	store, err := db.Open(tb.Context(), sqlitetest.Make(tb, filepath.Join(f.root, "state"), db.Open))
	f.must(err)
	tb.Cleanup(func() { f.must(store.Close()) })
	f.Service = &Service{DB: store, Lifecycle: &lifecycle.Machine{}, Secrets: &secret.Set{}, CheckRunnable: func(*db.Agent) error { return nil }}
	f.Process = runner.New(store, f.Lifecycle, nil, slog.New(slog.DiscardHandler))
	f.writeFile("work/README", "A project.\n")
	f.configure("")
	return f
}

// in returns the fixture for a subtest, which shares its store.
func (f *fixture) in(t *testing.T) *fixture {
	sub := *f
	sub.TB = t
	return &sub
}

// configure replaces the user's configuration file and environment, as a restart with other settings would.
func (f *fixture) configure(yaml string, environ ...string) {
	f.Helper()
	home := filepath.Join(f.root, "home")
	if !strings.HasPrefix(yaml, "model:") {
		yaml += "\nmodel: openai/usual"
	}
	f.writeFile("home/mcp-subagents/config.yaml", yaml)
	cfg, err := config.Load(config.Sources{Dir: filepath.Join(f.root, "work"), Environ: append([]string{
		"HOME=" + home, "USERPROFILE=" + home, "XDG_CONFIG_HOME=" + home, "PATH=" + os.Getenv("PATH"),
		"OPENAI_API_KEY=" + apiKey, "MCP_SUBAGENTS_SANDBOX=off",
	}, environ...)})
	f.must(err)
	host := proc.NewHost(cfg.Environ(), f.Secrets)
	f.Workspaces = workspace.NewRegistry(workspace.Options{Config: cfg, Secrets: f.Secrets, Host: host})
	f.Worktrees = worktree.New(host, filepath.Join(f.root, "worktrees"))
	f.leader = f.Leader(LocalUser)
	f.person = f.Person(LocalUser)
}

func (f *fixture) writeFile(name, content string) {
	f.Helper()
	if !filepath.IsAbs(name) {
		name = filepath.Join(f.root, name)
	}
	f.must(os.MkdirAll(filepath.Dir(name), 0o755))
	f.must(os.WriteFile(name, []byte(content), 0o644))
}

// Assertions.

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %.600s\nwant %.600s", what, fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want))
	}
}

// contains checks that value, as it prints, has every part. A nil error has none.
func (f *fixture) contains(value any, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(value), part) {
			f.Errorf("no %.200q in %.1500q", part, fmt.Sprint(value))
		}
	}
}

func (f *fixture) omits(value any, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if strings.Contains(fmt.Sprint(value), part) {
			f.Errorf("%.200q must not be in %.1500q", part, fmt.Sprint(value))
		}
	}
}

// is checks an agent's state, such as "queued" or "failed (max_iters)".
func (f *fixture) is(id, state string) {
	f.Helper()
	f.equal("the state of "+f.get(id).Name, lifecycle.StatusText(f.get(id)), state)
}

// errOf drops the value of a call whose error is what matters.
func errOf[T any](_ T, err error) error { return err }

// names returns the names of an answer's agents, in order and with spaces between.
func names(answer *Answer) string {
	var list []string
	for _, entry := range answer.Agents {
		list = append(list, entry.Name)
	}
	return strings.Join(list, " ")
}

// The use cases, for calls that must succeed.

// create returns the id of the agent. The prompt may be left out.
func (f *fixture) create(c Caller, request CreateRequest) string {
	f.Helper()
	request.Prompt = cmp.Or(request.Prompt, "Work.")
	wait, err := f.Create(f.Context(), c, request)
	f.must(err)
	return wait.Agents[0]
}

// start creates a worker of the leader's.
func (f *fixture) start(name string) string {
	f.Helper()
	return f.create(f.leader, CreateRequest{Name: name})
}

// startChild has a worker create another.
func (f *fixture) startChild(parent, name string) string {
	f.Helper()
	return f.create(f.as(parent), CreateRequest{Name: name})
}

func (f *fixture) say(c Caller, to, content string) Wait {
	f.Helper()
	wait, err := f.Say(f.Context(), c, SayRequest{To: to, Content: content})
	f.must(err)
	return wait
}

// sayAndWait sends a message whose caller will wait for an answer.
func (f *fixture) sayAndWait(c Caller, to, content string) Wait {
	f.Helper()
	wait, err := f.Say(f.Context(), c, SayRequest{To: to, Content: content, WaitSeconds: 45})
	f.must(err)
	return wait
}

func (f *fixture) newWait(c Caller, agents ...string) Wait {
	f.Helper()
	wait, err := f.Wait(f.Context(), c, WaitRequest{Agents: agents})
	f.must(err)
	return wait
}

// await waits for a second, and reports whether the wait ended before that was over.
func (f *fixture) await(c Caller, wait Wait) (answer *Answer, early bool) {
	f.Helper()
	began := time.Now()
	answer, err := f.Await(f.Context(), c, wait, time.Second)
	f.must(err)
	f.must(f.Confirm(f.Context(), answer))
	f.withinLimit(answer.Report)
	return answer, time.Since(began) < time.Second
}

// unwritten returns the answer to the leader's wait, neither confirmed nor undone.
func (f *fixture) unwritten(wait Wait) *Answer {
	f.Helper()
	answer, err := f.Await(f.Context(), f.leader, wait, time.Second)
	f.must(err)
	return answer
}

func (f *fixture) withinLimit(p part) {
	f.Helper()
	if size := max(len(JSON(p)), len(p.Text())); size > MaxAnswer {
		f.Errorf("an answer takes %d bytes", size)
	}
}

// ends checks that the leader's wait for these agents ends before its timeout.
func (f *fixture) ends(agents ...string) *Answer {
	f.Helper()
	answer, early := f.await(f.leader, f.newWait(f.leader, agents...))
	f.equal("the wait ended early", early, true)
	return answer
}

// timesOut checks that the leader's wait for these agents lasts until its timeout.
func (f *fixture) timesOut(agents ...string) *Answer {
	f.Helper()
	answer, early := f.await(f.leader, f.newWait(f.leader, agents...))
	f.equal("the wait ended early", early, false)
	return answer
}

// poll returns the answer to a worker's wait, or nil if the wait goes on.
func (f *fixture) poll(c Caller, wait Wait) *Answer {
	f.Helper()
	answer, err := f.Poll(f.Context(), c, wait, false)
	f.must(err)
	return answer
}

func (f *fixture) stop(c Caller, agents ...string) *Answer {
	f.Helper()
	answer, err := f.Stop(f.Context(), c, StopRequest{Agents: agents})
	f.must(err)
	f.must(f.Confirm(f.Context(), answer))
	return answer
}

func (f *fixture) remove(agents ...string) *Answer {
	f.Helper()
	answer, err := f.Stop(f.Context(), f.leader, StopRequest{Agents: agents, Delete: true})
	f.must(err)
	return answer
}

func (f *fixture) list(c Caller, team string) *Answer {
	f.Helper()
	answer, err := f.List(f.Context(), c, team, 0)
	f.must(err)
	return answer
}

// read returns a view from an offset to its end, page by page.
func (f *fixture) read(agent, view string, offset int) (whole string) {
	f.Helper()
	for {
		page, answer, err := f.Read(f.Context(), f.leader, ReadRequest{Agent: agent, View: view, Offset: offset})
		f.must(err)
		f.must(f.Confirm(f.Context(), answer))
		f.withinLimit(page)
		whole += page.Content
		if page.NextOffset == 0 {
			return whole
		}
		offset = page.NextOffset
	}
}

// The store, and what the runner does with an agent.

func (f *fixture) transact(fn func(*db.Tx) error) {
	f.Helper()
	f.must(f.DB.Write(f.Context(), LocalUser, fn))
}

func (f *fixture) get(id string) *db.Agent {
	f.Helper()
	a, err := db.Query(f.Context(), f.DB, func(tx *db.Tx) (*db.Agent, error) { return tx.Agent(id) })
	f.must(err)
	return a
}

// edit changes an agent's record directly.
func (f *fixture) edit(id string, change func(*db.Agent)) {
	f.Helper()
	a := f.get(id)
	change(a)
	f.transact(func(tx *db.Tx) error { return tx.SaveAgent(a) })
}

func (f *fixture) specOf(id string) spec.Spec {
	f.Helper()
	sp, err := db.Query(f.Context(), f.DB, func(tx *db.Tx) (spec.Spec, error) { return loadSpec(tx, id) })
	f.must(err)
	return sp
}

// claim starts an agent's turn, unless it is in one, and returns its record.
func (f *fixture) claim(id string) *db.Agent {
	f.Helper()
	if f.get(id).Owner == "" {
		f.transact(func(tx *db.Tx) error { return errOf(f.Lifecycle.Claim(tx, id, "the test")) })
	}
	a := f.get(id)
	if a.Owner == "" {
		f.Fatalf("%s is %s, and has no turn to take", a.Name, a.Status)
	}
	return a
}

// as returns an agent as the caller in a new tool call. It has read its messages, as it would have before that step.
func (f *fixture) as(id string) Caller {
	f.Helper()
	a := f.claim(id)
	f.takeMail(id)
	return Caller{User: a.User, Workspace: a.Workspace, Worker: &Worker{Agent: a, Spec: f.specOf(id), CallKey: db.NewID("call"), ResultLimit: MaxAnswer}}
}

func (f *fixture) end(id string, reason journal.Reason, product journal.Work) string {
	f.Helper()
	ending := journal.Ending{Reason: reason, Work: product}
	if reason != journal.Completed {
		ending.Problem.Cause = "It went wrong."
	}
	a := f.claim(id)
	f.transact(func(tx *db.Tx) error { return f.Lifecycle.Finish(tx, a, ending) })
	return id
}

// finish makes an agent done, and returns its id.
func (f *fixture) finish(id, response string) string {
	f.Helper()
	return f.end(id, journal.Completed, journal.Work{Response: response})
}

func (f *fixture) fail(id string) string {
	f.Helper()
	return f.end(id, journal.MaxIters, journal.Work{})
}

func (f *fixture) pause(id string) string {
	f.Helper()
	a := f.claim(id)
	f.transact(func(tx *db.Tx) error {
		return f.Lifecycle.Pause(tx, id, a.Epoch, journal.Quota, remedy.Problem{Cause: "No credit."})
	})
	return id
}

// ask has an agent ask for approval of a command, and returns the approval's id.
func (f *fixture) ask(id, summary string) string {
	f.Helper()
	return f.askFor(id, db.Approval{Tool: "Bash", Summary: summary})
}

func (f *fixture) askFor(id string, approval db.Approval) string {
	f.Helper()
	a := f.claim(id)
	approval.ID = db.NewID("apr")
	approval.CallKey = db.NewID("call")
	approval.User = a.User
	approval.Team = a.Team
	approval.Agent = id
	approval.AgentName = a.Name
	approval.Permit = string(JSON(map[string]string{"target": approval.Summary}))
	f.transact(func(tx *db.Tx) error { return f.Lifecycle.Ask(tx, a.Epoch, &approval) })
	return approval.ID
}

// step appends to an agent's journal.
func (f *fixture) step(id string, entries ...journal.Entry) {
	f.Helper()
	a := f.claim(id)
	var encoded []string
	for _, entry := range entries {
		line, err := entry.Encode()
		f.must(err)
		encoded = append(encoded, line)
	}
	step := db.Step{Agent: id, Epoch: a.Epoch, From: a.Entries, To: a.Entries + len(entries)}
	f.transact(func(tx *db.Tx) error { return errOf(f.Lifecycle.CommitStep(tx, a, step, encoded)) })
}

// takeMail returns an agent's unread messages, its assignment included, and marks them as read.
func (f *fixture) takeMail(id string) (contents []string) {
	f.Helper()
	f.transact(func(tx *db.Tx) error {
		unread, err := tx.Unread(id)
		for _, m := range unread {
			contents = append(contents, m.Content)
			err = cmp.Or(err, tx.SetTaken(m.ID, true))
		}
		return err
	})
	return contents
}

// Journal entries.

func setupEntry(system string) journal.Entry {
	return journal.Entry{Setup: &journal.Setup{System: system}}
}

func replyEntry(text string, tools ...string) journal.Entry {
	reply := &journal.Reply{Text: text}
	for _, name := range tools {
		reply.Calls = append(reply.Calls, journal.Call{ID: name, Name: name, Arguments: "{}"})
	}
	return journal.Entry{Reply: reply}
}

func resultEntry(call int, text string) journal.Entry {
	return journal.Entry{Result: &journal.Result{Call: call, Text: text}}
}
