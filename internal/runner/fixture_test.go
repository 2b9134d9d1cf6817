package runner

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"log"
	"log/slog"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for timers, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// waitTimeout bounds each wait, so that a hang fails with a name.
const waitTimeout = 40 * time.Second

// A fixture is a store, and processes whose model calls wait for the test.
type fixture struct {
	*testing.T
	location, stateDir string
	store              *db.DB
	life               *lifecycle.Machine
	calls              chan *modelCall
	buildError         error // makes every turn fail
}

func newFixture(t *testing.T, location string) *fixture {
	f := &fixture{T: t, location: location, stateDir: t.TempDir(), life: &lifecycle.Machine{}, calls: make(chan *modelCall, 100)}
	f.store = f.open()
	f.write(func(tx *db.Tx) error { return tx.SaveTeam(&db.Team{ID: "team", User: "ada"}) })
	return f
}

func emptyStore(t *testing.T) string { return sqlitetest.Make(t, t.TempDir(), db.Open) }

func (f *fixture) open() *db.DB {
	store, err := db.Open(f.Context(), f.location)
	must(f.T, err)
	f.Cleanup(func() { must(f.T, store.Close()) })
	return store
}

func (f *fixture) write(fn func(*db.Tx) error) {
	f.Helper()
	must(f.T, f.store.Write(f.Context(), "ada", fn))
}

// upgrade does what a later version of the program would.
func (f *fixture) upgrade() {
	if f.store.Cluster() != nil {
		pgtest.Exec(f.T, f.location, `UPDATE mcp_subagents.schema_version SET version = version + 1`)
		return
	}
	file, err := sql.Open("sqlite", filepath.Join(f.location, "state.db")+"?_pragma=busy_timeout(30000)")
	must(f.T, err)
	_, err = file.Exec(`UPDATE schema_version SET version = version + 1`)
	must(f.T, errors.Join(err, file.Close()))
}

func (f *fixture) create(id string, change func(*db.Agent)) {
	f.write(func(tx *db.Tx) error { return f.insert(tx, id, change) })
}

// backlog creates agents whose ids are the prefix with a number, from 0.
func (f *fixture) backlog(prefix string, count int, change func(*db.Agent)) {
	f.write(func(tx *db.Tx) (err error) {
		for i := range count {
			err = errors.Join(err, f.insert(tx, prefix+strconv.Itoa(i), change))
		}
		return err
	})
}

func (f *fixture) insert(tx *db.Tx, id string, change func(*db.Agent)) error {
	a := &db.Agent{ID: id, Root: id, Team: "team", User: "ada", Workspace: "/near", Model: "scripted/m"}
	if change != nil {
		change(a)
	}
	return f.life.Create(tx, a, []byte("{}"), &db.Message{Recipient: id, Kind: journal.Assignment, Content: "Work."}, nil, lifecycle.Limits{})
}

func (f *fixture) insertClaimed(tx *db.Tx, id, owner string, change func(*db.Agent)) (*db.Agent, error) {
	if err := f.insert(tx, id, change); err != nil {
		return nil, err
	}
	return f.life.Claim(tx, id, owner)
}

func (f *fixture) agent(id string) *db.Agent {
	a, err := db.Query(f.Context(), f.store, func(tx *db.Tx) (*db.Agent, error) { return tx.Agent(id) })
	must(f.T, err)
	return a
}

func (f *fixture) is(id string, status db.Status) *db.Agent {
	f.Helper()
	a := f.agent(id)
	if a.Status != status {
		f.Fatalf("%s is %s, want %s", id, a.Status, status)
	}
	return a
}

func (f *fixture) await(id string, status db.Status) *db.Agent {
	f.Helper()
	changes, unsubscribe := f.store.Subscribe(f.agent(id).Root)
	defer unsubscribe()
	for {
		if a := f.agent(id); a.Status == status {
			return a
		}
		receive(f.T, changes, id+" is "+string(status))
	}
}

// A process has a connection and a dispatcher of its own.
type process struct {
	*Runner
	fixture     *fixture
	hasOtherKey atomic.Bool
	hasGoTools  atomic.Bool
	asked       atomic.Int64 // counts the turns that the dispatcher has asked about
	cancel      context.CancelFunc
	ended       chan error // closed after its one value
	pruned      chan struct{}
}

func (f *fixture) start(scope Scope) *process {
	ctx, cancel := context.WithCancel(f.Context())
	p := &process{fixture: f, cancel: cancel, ended: make(chan error, 1), pruned: make(chan struct{}, 10)}
	p.Runner = New(f.open(), f.life, p, slog.New(slog.DiscardHandler))
	p.firstPrune = time.Millisecond
	p.shutdownTimeout = waitTimeout
	scope.StateDir = f.stateDir
	scope.Prune = func(context.Context) { p.pruned <- struct{}{} }
	go func() {
		p.ended <- p.Run(ctx, scope)
		close(p.ended)
	}()
	f.Cleanup(func() { must(f.T, <-p.ended) })
	return p
}

func (p *process) HeldElsewhere(agent string) bool {
	p.asked.Add(1)
	return strings.HasPrefix(agent, "held")
}

func (p *process) Limits(turn *db.Turn) (lifecycle.Limits, error) {
	p.asked.Add(1)
	if turn.Model == "other/m" && !p.hasOtherKey.Load() {
		return lifecycle.Limits{}, errors.New("no key")
	}
	if turn.GoTools != "" && !p.hasGoTools.Load() {
		return lifecycle.Limits{}, errors.New("no such tool")
	}
	return lifecycle.Limits{}, nil
}

func (p *process) Build(_ context.Context, a *db.Agent, s spec.Spec, _ *journal.Setup, approvals gate.Approvals) (*loop.Worker, error) {
	if p.fixture.buildError != nil {
		return nil, p.fixture.buildError
	}
	return &loop.Worker{
		Begin: journal.Begin{Agent: a.ID, Run: a.Run, Seen: a.Seen}, AfterOutage: a.Status == db.Paused,
		Template: s.Template.WithDefaults(), ModelNames: []string{a.Model}, Models: model{p, a.ID},
		Gate: &gate.Gate{Hooks: hooks.New(nil, nil, a.Workspace, p.log), Secrets: &secret.Set{}, Approvals: approvals},
	}, nil
}

func (p *process) RunBatch(context.Context, *db.Agent, spec.Spec) error { return errors.ErrUnsupported }

type model struct {
	process *process
	agent   string
}

type modelCall struct {
	model
	answer    chan struct{}
	cancelled <-chan struct{}
	observer  llm.Observer
	cutOff    func() // if set before the call is cancelled, it runs before the call returns
}

func (m model) Complete(ctx context.Context, models []string, request llm.Request) (llm.Reply, error) {
	call := &modelCall{m, make(chan struct{}), ctx.Done(), request.Observer, nil}
	m.process.fixture.calls <- call
	select {
	case <-call.answer:
		return llm.Reply{Model: models[0], Text: "Done."}, nil
	case <-ctx.Done():
		if call.cutOff != nil {
			call.cutOff()
		}
		return llm.Reply{}, ctx.Err()
	}
}

func (model) Window(context.Context, string) int           { return 0 }
func (model) WindowSetting(context.Context, string) string { return "" }

func (f *fixture) next() *modelCall {
	f.Helper()
	return receive(f.T, f.calls, "the model is called")
}

func (f *fixture) nextOf(id string) *modelCall {
	f.Helper()
	call := f.next()
	if call.agent != id {
		f.Fatalf("%s runs, want %s", call.agent, id)
	}
	return call
}

func (f *fixture) finish(call *modelCall) {
	f.Helper()
	close(call.answer)
	f.await(call.agent, db.Done)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func receive[T any](t *testing.T, events <-chan T, what string) T {
	t.Helper()
	select {
	case event := <-events:
		return event
	case <-time.After(waitTimeout):
		t.Fatalf("gave up waiting until %s", what)
		panic("unreachable")
	}
}
