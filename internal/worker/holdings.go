package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
)

// reviewInterval is the least time between two looks at the waiting agents that this process holds something for.
const reviewInterval = 250 * time.Millisecond

// Holdings owns what this process holds for agents between their turns: the session of their commands, and their agent CLI.
// It keeps those through waits and approvals, and closes them when the agent finishes, pauses, is removed or is claimed by
// another process. It is safe for concurrent use.
type Holdings struct {
	team   *team.Service
	host   *proc.Host
	server string

	mu      sync.Mutex
	byAgent map[string]*holding
}

// holding is what is held for one run of one agent.
type holding struct {
	session *shell.Session
	models  *llm.Session
	lock    *flock.Flock // held from the end of its first turn, to show the machine's other processes that this one has it
	claim   db.Agent     // as this process last claimed it; guarded by Holdings.mu
	inTurn  atomic.Bool
}

// NewHoldings returns Holdings, which must be closed.
func NewHoldings(service *team.Service, host *proc.Host) *Holdings {
	return &Holdings{team: service, host: host, server: rand.Text()[:8], byAgent: map[string]*holding{}}
}

// attach gives a worker what is held for its agent, for one turn.
func (h *Holdings) attach(ctx context.Context, w *loop.Worker, a *db.Agent) {
	h.releaseIf(ctx, a.ID, func(held *holding) bool { return held.claim.Run != a.Run })
	h.mu.Lock()
	defer h.mu.Unlock()
	held := h.byAgent[a.ID]
	if held == nil {
		held = &holding{session: shell.NewSession(h.host, h.server), models: &llm.Session{Owner: a.ID}, lock: flock.New(h.lockFile(a.ID))}
		h.byAgent[a.ID] = held
	}
	held.claim = *a
	held.models.Sandbox = sandboxForCLI(w.Gate.Guard)
	w.Models = &heldModels{Models: w.Models, session: held.models}
	w.Background = held.session
	w.Files = heldFiles{Files: w.Files, held: held, endTurn: func(ctx context.Context) { h.endTurn(ctx, a.ID, held) }}
}

// sandboxForCLI returns the sandbox of a worker's agent CLI, or nil if the user has turned that off.
func sandboxForCLI(g *policy.Guard) *cli.Sandbox {
	if !g.SandboxWanted {
		return nil
	}
	hidden := slices.Concat(g.Directories(), []string{g.Workspace, g.Worktrees}, g.Private)
	return &cli.Sandbox{Hidden: hidden, Required: g.SandboxRequired}
}

// heldModels makes a turn's model calls in its agent's session.
type heldModels struct {
	loop.Models
	session *llm.Session
}

func (m *heldModels) Complete(ctx context.Context, models []string, request llm.Request) (llm.Reply, error) {
	if request.Summary {
		m.session.StartOver()
	}
	request.Session = m.session
	return m.Models.Complete(ctx, models, request)
}

// heldFiles runs a turn's commands in its agent's session.
type heldFiles struct {
	loop.Files
	held    *holding
	endTurn func(context.Context)
}

func (f heldFiles) Open(ctx context.Context) (context.Context, func(), error) {
	f.held.inTurn.Store(true)
	opened, end, err := f.Files.Open(f.held.session.Attach(ctx))
	if err != nil {
		f.endTurn(ctx)
		return nil, nil, err
	}
	return opened, func() {
		f.endTurn(ctx)
		end()
	}, nil
}

// endTurn keeps a holding for the agent's next turn, unless it is empty or this turn was cut short.
func (h *Holdings) endTurn(ctx context.Context, agent string, held *holding) {
	if ctx.Err() == nil {
		held.models.Rest()
		if (held.session.Used() || held.models.HasCLI()) && h.keep(agent, held) {
			return
		}
	}
	held.models.Close() // The turn may have started a CLI after its holding was released.
	h.releaseIf(ctx, agent, func(other *holding) bool { return other == held })
}

// keep has a holding wait for the agent's next turn. It reports false if the holding has been released.
func (h *Holdings) keep(agent string, held *holding) bool {
	held.session.Rest()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byAgent[agent] != held {
		return false
	}
	held.inTurn.Store(false)
	if os.MkdirAll(filepath.Dir(held.lock.Path()), 0o700) == nil {
		_, _ = held.lock.TryLock() // without it, another process only takes the agent sooner
	}
	return true
}

func (h *Holdings) lockFile(agent string) string {
	return filepath.Join(h.team.Workspaces.Config.StateDir, "holdings", agent)
}

// HeldElsewhere reports whether another process on this machine holds something for an agent.
func (h *Holdings) HeldElsewhere(agent string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byAgent[agent] != nil {
		return false
	}
	lock := flock.New(h.lockFile(agent), flock.SetFlag(os.O_RDONLY))
	free, err := lock.TryRLock()
	if free { // its holder has died
		_ = lock.Unlock()
		_ = os.Remove(lock.Path())
	}
	return !free && err == nil
}

// review releases what is held for an agent, unless its record says that it runs here, or waits.
func (h *Holdings) review(ctx context.Context, a *db.Agent) {
	h.releaseIf(ctx, a.ID, func(held *holding) bool {
		switch {
		case a.Epoch < held.claim.Epoch: // the record is older than the claim
			return false
		case a.Finished || a.Run != held.claim.Run:
			return true
		case a.Owner == "":
			return a.Status == db.Paused
		}
		return a.Owner != held.claim.Owner
	})
}

// release closes what is held for an agent.
func (h *Holdings) release(ctx context.Context, agent string) {
	h.releaseIf(ctx, agent, func(*holding) bool { return true })
}

func (h *Holdings) releaseIf(ctx context.Context, agent string, over func(*holding) bool) {
	h.mu.Lock()
	held := h.byAgent[agent]
	if held == nil || !over(held) {
		h.mu.Unlock()
		return
	}
	delete(h.byAgent, agent)
	if held.lock.Locked() {
		_ = held.lock.Unlock()
		_ = os.Remove(held.lock.Path())
	}
	h.mu.Unlock()
	held.models.Close()
	held.session.Close()
	if !held.session.Used() {
		return
	}
	// The agent may have been stopped from another machine, which cannot read this one's ledger.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), evidenceTimeout)
	defer cancel()
	_ = h.team.RecordOutcomes(ctx, &held.claim) // they stay in the ledger, for the agent's next turn
}

// Watch follows what other processes do to the waiting agents that this one holds something for, until ctx is done.
func (h *Holdings) Watch(ctx context.Context) {
	changes, unsubscribe := h.team.DB.Subscribe(db.Anything)
	defer unsubscribe()
	for {
		var again <-chan time.Time
		for _, id := range h.waiting() {
			again = time.After(2 * reviewInterval) // a notification may be lost
			a, err := h.team.Record(ctx, id)
			if errors.Is(err, db.ErrNotFound) {
				h.release(ctx, id)
			} else if err == nil {
				h.review(ctx, a)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reviewInterval):
		}
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-again:
		}
	}
}

// waiting returns the agents with a holding and no turn. The runner ends the turn of one that this process loses.
func (h *Holdings) waiting() (agents []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for id, held := range h.byAgent {
		if !held.inTurn.Load() {
			agents = append(agents, id)
		}
	}
	return agents
}

// Close releases everything.
func (h *Holdings) Close(ctx context.Context) {
	h.mu.Lock()
	agents := slices.Collect(maps.Keys(h.byAgent))
	h.mu.Unlock()
	var closing sync.WaitGroup
	for _, id := range agents {
		closing.Go(func() { h.release(ctx, id) })
	}
	closing.Wait()
}
