package lifecycle

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	user    = "ada"
	process = "process-1"
)

// A fixture is a Machine on a SQLite store of its own, with the teams red and blue and a clock that the test moves.
// An agent's id is also its name. The methods end the test on an error, except for those that return one.
type fixture struct {
	*testing.T
	store   *db.DB
	machine Machine
	limits  Limits
	now     int64
	events  []Event
}

// rule runs one named case on a new fixture.
func rule(t *testing.T, name string, test func(*fixture)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		f := &fixture{T: t, now: time.Now().UnixMilli()}
		f.machine.Observe = func(event Event) { f.events = append(f.events, event) }
		var err error
		f.store, err = db.Open(t.Context(), sqlitetest.Make(t, t.TempDir(), db.Open))
		f.must(err)
		t.Cleanup(func() { f.must(f.store.Close()) })
		f.write(func(tx *db.Tx) error {
			return errors.Join(
				tx.SaveTeam(&db.Team{ID: "red", User: user, NameKey: "red"}),
				tx.SaveTeam(&db.Team{ID: "blue", User: user, NameKey: "blue"}),
			)
		})
		test(f)
	})
}

func (f *fixture) advance(d time.Duration) { f.now += d.Milliseconds() }

// try runs a transaction at the fixture's time.
func (f *fixture) try(change func(*db.Tx) error) error {
	return f.store.Write(f.Context(), user, func(tx *db.Tx) error {
		tx.Now = f.now
		return change(tx)
	})
}

func (f *fixture) write(change func(*db.Tx) error) {
	f.Helper()
	f.must(f.try(change))
}

// get returns the value of a transaction.
func get[T any](f *fixture, query func(*db.Tx) (T, error)) (value T) {
	f.Helper()
	f.write(func(tx *db.Tx) (err error) {
		value, err = query(tx)
		return err
	})
	return value
}

func (f *fixture) agent(id string) *db.Agent {
	f.Helper()
	return get(f, func(tx *db.Tx) (*db.Agent, error) { return tx.Agent(id) })
}

// edit changes a record as code outside this package does.
func (f *fixture) edit(id string, change func(*db.Agent)) {
	f.Helper()
	a := f.agent(id)
	change(a)
	f.write(func(tx *db.Tx) error { return tx.SaveAgent(a) })
}

// options are what an agent is created with. The zero value makes one of the leader's workers in team red.
type options struct {
	parent    string
	dependsOn []string
	ttl       time.Duration
	team      string
	template  string
}

func childOf(parent string) options { return options{parent: parent} }

func dependsOn(ids ...string) options { return options{dependsOn: ids} }

func record(id string) *db.Agent {
	return &db.Agent{ID: id, Name: id, NameKey: id, Root: id, User: user, Team: "red"}
}

func (f *fixture) tryCreate(id string, o options) error {
	a := record(id)
	a.Type = o.template
	if o.team != "" {
		a.Team = o.team
	}
	if o.parent != "" {
		a.Parent = o.parent
		a.Root = f.agent(o.parent).Root
	}
	if o.ttl != 0 {
		a.ExpiresAt = f.now + o.ttl.Milliseconds()
	}
	assignment := &db.Message{Recipient: id, Kind: journal.Assignment, Content: "Work."}
	return f.try(func(tx *db.Tx) error { return f.machine.Create(tx, a, []byte("{}"), assignment, o.dependsOn, f.limits) })
}

func (f *fixture) create(id string, o ...options) {
	f.Helper()
	f.must(f.tryCreate(id, append(o, options{})[0]))
}

// claim returns nil if the agent has no turn to take.
func (f *fixture) claim(id string) *db.Agent {
	f.Helper()
	return get(f, func(tx *db.Tx) (*db.Agent, error) { return f.machine.Claim(tx, id, process) })
}

// start creates an agent and claims it.
func (f *fixture) start(id string, o ...options) *db.Agent {
	f.Helper()
	f.create(id, o...)
	return f.claim(id)
}

// asHolder makes a change with the agent's present record, as the holder of its claim does.
func (f *fixture) asHolder(id string, change func(*db.Tx, *db.Agent) error) {
	f.Helper()
	a := f.agent(id)
	f.write(func(tx *db.Tx) error { return change(tx, a) })
}

func (f *fixture) finishWith(id string, ending journal.Ending) {
	f.Helper()
	f.asHolder(id, func(tx *db.Tx, a *db.Agent) error { return f.machine.Finish(tx, a, ending) })
}

func (f *fixture) complete(id, response string) {
	f.Helper()
	f.finishWith(id, journal.Ending{Reason: journal.Completed, Work: journal.Work{Response: response}})
}

func (f *fixture) fail(id string) {
	f.Helper()
	f.finishWith(id, journal.Ending{Reason: journal.MaxIters, Problem: remedy.Problem{Cause: "Out of steps."}})
}

func (f *fixture) pause(id string, reason journal.Reason) {
	f.Helper()
	f.asHolder(id, func(tx *db.Tx, a *db.Agent) error {
		return f.machine.Pause(tx, id, a.Epoch, reason, remedy.Problem{Cause: "Paused."})
	})
}

// park parks an agent that has seen all of its signals.
func (f *fixture) park(id string, until int64) {
	f.Helper()
	f.asHolder(id, func(tx *db.Tx, a *db.Agent) error { return f.machine.Park(tx, id, a.Epoch, a.Signals, until, f.limits) })
}

// await links an agent to those that one of its calls waits for, and parks it.
func (f *fixture) await(id string, targets ...string) {
	f.Helper()
	f.write(func(tx *db.Tx) error { return tx.SetLinks(id, db.Awaits, targets) })
	f.park(id, 0)
}

// ask has an agent ask for approval, and returns the approval's id.
func (f *fixture) ask(id, command string) string {
	f.Helper()
	approvalID := id + ": " + command
	f.asHolder(id, func(tx *db.Tx, a *db.Agent) error {
		return f.machine.Ask(tx, a.Epoch, &db.Approval{
			ID: approvalID, User: user, Team: a.Team, Agent: id, AgentName: a.Name,
			CallKey: "call " + command, Tool: "Bash", Summary: command, Permit: command,
		})
	})
	return approvalID
}

// reply stores a step in which the model replied.
func (f *fixture) reply(id string, usage journal.Usage) {
	f.Helper()
	f.asHolder(id, func(tx *db.Tx, a *db.Agent) error {
		_, err := f.machine.CommitStep(tx, a, stepOf(a, usage), []string{"{}"})
		return err
	})
}

func stepOf(a *db.Agent, usage journal.Usage) db.Step {
	return db.Step{Agent: a.ID, Epoch: a.Epoch, From: a.Entries, To: a.Entries + 1, Model: "a/model", Usage: usage}
}

func (f *fixture) stop(id string) {
	f.Helper()
	f.write(func(tx *db.Tx) error { return f.machine.Stop(tx, id) })
}

func (f *fixture) remove(id string) {
	f.Helper()
	f.write(func(tx *db.Tx) error { return f.machine.Remove(tx, id) })
}

func (f *fixture) broadcast(id string) {
	f.Helper()
	f.write(func(tx *db.Tx) error { return f.machine.Signal(tx, id) })
}

func (f *fixture) leaderMessage(id string) {
	f.Helper()
	f.write(func(tx *db.Tx) error { return f.machine.WakeByLeader(tx, id, f.limits) })
}

func (f *fixture) workerMessage(id string) (whyNot string) {
	f.Helper()
	return get(f, func(tx *db.Tx) (string, error) { return f.machine.WakeByWorker(tx, id, f.limits) })
}

func (f *fixture) inbox(id string) journal.Inbox {
	f.Helper()
	a := f.agent(id)
	return get(f, func(tx *db.Tx) (journal.Inbox, error) { return ReadInbox(tx, a, a.Signals, f.limits) })
}

// results returns the messages in which an agent was sent the results of others.
func (f *fixture) results(id string) []string {
	f.Helper()
	var texts []string
	for _, mail := range f.inbox(id).Mail {
		if mail.Kind == journal.Results {
			texts = append(texts, mail.Text)
		}
	}
	return texts
}

func (f *fixture) work(id string) journal.Work {
	f.Helper()
	return get(f, func(tx *db.Tx) (journal.Work, error) { return tx.Work(id) })
}

// is checks an agent's status and reason, and whether it is "claimed", "due" or "due later": "paused/unreachable, due later".
func (f *fixture) is(id, want string) {
	f.Helper()
	a := f.agent(id)
	got := strings.TrimSuffix(string(a.Status)+"/"+string(a.Reason), "/")
	if a.Owner != "" {
		got += ", claimed"
	}
	if a.RunAt > f.now {
		got += ", due later"
	} else if a.RunAt != 0 {
		got += ", due"
	}
	f.equal(id, got, want)
	f.equal(id+" is finished", a.Finished, a.Status == db.Done || a.Status == db.Failed || a.Status == db.Stopped)
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func (f *fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("no %q in %.500q", part, text)
		}
	}
}
