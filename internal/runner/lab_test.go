package runner

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// patience bounds each wait, so that a hang fails with a name.
const patience = 40 * time.Second

// A lab is a store, and processes whose model calls wait for the test.
type lab struct {
	*testing.T
	location, stateDir string
	store              *db.DB
	life               *lifecycle.Machine
	calls              chan *modelCall
}

func newLab(t *testing.T, location string) *lab {
	l := &lab{T: t, location: location, stateDir: t.TempDir(), life: &lifecycle.Machine{}, calls: make(chan *modelCall, 100)}
	l.store = l.open()
	l.write(func(tx *db.Tx) error { return tx.SaveTeam(&db.Team{ID: "team", User: "ada"}) })
	return l
}

func (l *lab) open() *db.DB {
	store, err := db.Open(l.Context(), l.location)
	must(l.T, err)
	l.Cleanup(func() { must(l.T, store.Close()) })
	return store
}

func (l *lab) write(fn func(*db.Tx) error) {
	l.Helper()
	must(l.T, l.store.Write(l.Context(), "ada", fn))
}

// upgrade does what a later version of the program would.
func (l *lab) upgrade() {
	if l.store.Cluster() != nil {
		pgtest.Exec(l.T, l.location, `UPDATE mcp_subagents.schema_version SET version = version + 1`)
		return
	}
	file, err := sql.Open("sqlite", filepath.Join(l.location, "state.db")+"?_pragma=busy_timeout(30000)")
	must(l.T, err)
	_, err = file.Exec(`UPDATE schema_version SET version = version + 1`)
	must(l.T, errors.Join(err, file.Close()))
}

func (l *lab) create(id string, change func(*db.Agent)) {
	l.write(func(tx *db.Tx) error { return l.insert(tx, id, change) })
}

func (l *lab) insert(tx *db.Tx, id string, change func(*db.Agent)) error {
	a := &db.Agent{ID: id, Root: id, Team: "team", User: "ada", Workspace: "/near", Model: "scripted/m"}
	if change != nil {
		change(a)
	}
	return l.life.Create(tx, a, []byte("{}"), &db.Message{Recipient: id, Kind: journal.Assignment, Content: "Work."}, nil, lifecycle.Limits{})
}

func (l *lab) insertClaimed(tx *db.Tx, id, owner string, change func(*db.Agent)) (*db.Agent, error) {
	if err := l.insert(tx, id, change); err != nil {
		return nil, err
	}
	return l.life.Claim(tx, id, owner)
}

func (l *lab) agent(id string) *db.Agent {
	a, err := db.Query(l.Context(), l.store, func(tx *db.Tx) (*db.Agent, error) { return tx.Agent(id) })
	must(l.T, err)
	return a
}

func (l *lab) is(id string, status db.Status) *db.Agent {
	l.Helper()
	a := l.agent(id)
	if a.Status != status {
		l.Fatalf("%s is %s, want %s", id, a.Status, status)
	}
	return a
}

func (l *lab) await(id string, status db.Status) *db.Agent {
	l.Helper()
	changes, unsubscribe := l.store.Subscribe(id)
	defer unsubscribe()
	for {
		if a := l.agent(id); a.Status == status {
			return a
		}
		receive(l.T, changes, id+" is "+string(status))
	}
}

// A process has a connection and a dispatcher of its own.
type process struct {
	*Runner
	lab         *lab
	hasOtherKey atomic.Bool
	cancel      context.CancelFunc
	ended       chan error // closed after its one value
	pruned      chan struct{}
}

func (l *lab) start(scope Scope) *process {
	ctx, cancel := context.WithCancel(l.Context())
	p := &process{lab: l, cancel: cancel, ended: make(chan error, 1), pruned: make(chan struct{}, 10)}
	p.Runner = New(l.open(), l.life, p, slog.New(slog.DiscardHandler))
	scope.StateDir, scope.Prune = l.stateDir, func(context.Context) { p.pruned <- struct{}{} }
	go func() {
		p.ended <- p.Run(ctx, scope)
		close(p.ended)
	}()
	l.Cleanup(func() { must(l.T, <-p.ended) })
	return p
}

func (p *process) Limits(turn *db.Turn) (lifecycle.Limits, error) {
	if turn.Model == "other/m" && !p.hasOtherKey.Load() {
		return lifecycle.Limits{}, errors.New("no key")
	}
	return lifecycle.Limits{}, nil
}

func (p *process) Build(_ context.Context, a *db.Agent, s spec.Spec, _ *journal.Setup, approvals gate.Approvals) (*loop.Worker, error) {
	return &loop.Worker{
		Begin: journal.Begin{Agent: a.ID, Run: a.Run, Seen: a.Seen}, Probing: a.Status == db.Paused,
		Template: s.Template.WithDefaults(), Choices: []string{a.Model}, Models: model{p, a.ID},
		Gate: &gate.Gate{Hooks: hooks.New(nil, nil, a.Workspace, p.log), Secrets: &secret.Set{}, Approvals: approvals},
	}, nil
}

type model struct {
	process *process
	agent   string
}

type modelCall struct {
	model
	answer    chan struct{}
	cancelled <-chan struct{}
}

func (m model) Complete(ctx context.Context, models []string, _ llm.Request) (llm.Reply, error) {
	call := &modelCall{m, make(chan struct{}), ctx.Done()}
	m.process.lab.calls <- call
	select {
	case <-call.answer:
		return llm.Reply{Model: models[0], Text: "Done."}, nil
	case <-ctx.Done():
		return llm.Reply{}, ctx.Err()
	}
}

func (model) Window(context.Context, string) int           { return 0 }
func (model) WindowSetting(context.Context, string) string { return "" }

func (l *lab) next() *modelCall {
	l.Helper()
	return receive(l.T, l.calls, "the model is called")
}

func (l *lab) nextOf(id string) *modelCall {
	l.Helper()
	call := l.next()
	if call.agent != id {
		l.Fatalf("%s runs, want %s", call.agent, id)
	}
	return call
}

func (l *lab) finish(call *modelCall) {
	l.Helper()
	close(call.answer)
	l.await(call.agent, db.Done)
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
	case <-time.After(patience):
		t.Fatalf("gave up waiting until %s", what)
		panic("unreachable")
	}
}
