package runner

import (
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
)

// idleDispatcher returns a dispatcher that does not run, so that a test can take it through single rounds.
func (f *fixture) idleDispatcher(scope Scope) (*dispatcher, *process) {
	p := &process{fixture: f}
	p.Runner = New(f.store, f.life, p, slog.New(slog.DiscardHandler))
	return newDispatcher(p.Runner, scope), p
}

// picks returns the agents whose turns the dispatcher would start, separated by spaces.
func (f *fixture) picks(d *dispatcher) string {
	heads, err := d.heads(f.Context())
	must(f.T, err)
	heads = slices.DeleteFunc(heads, func(c candidate) bool { return c.RunAt > c.seen })
	picked, err := d.pick(f.Context(), heads, d.capacity())
	must(f.T, err)
	var agents []string
	for _, c := range picked {
		agents = append(agents, c.Agent)
	}
	return strings.Join(agents, " ")
}

func TestARoundCostsTheSameWhateverTheBacklog(t *testing.T) {
	const slots = 2
	for name, c := range map[string]struct {
		prefix string
		change func(*db.Agent)
		busy   func(*dispatcher)
		want   string
	}{
		"of another workspace": {change: func(a *db.Agent) { a.Workspace = "/far" }, want: "last"},
		"without a key":        {change: func(a *db.Agent) { a.Model = "other/m" }, want: "last"},
		"without a Go tool":    {change: func(a *db.Agent) { a.GoTools = "Deploy" }, want: "last"},
		"held elsewhere":       {prefix: "held"},
		"of suspects": {
			change: func(a *db.Agent) { a.Crashes = lifecycle.SuspectCrashes }, want: "last",
			busy: func(d *dispatcher) { d.suspect.Store(&activeTurn{}) },
		},
		"of a provider in trouble": {
			change: func(a *db.Agent) { a.Model = "slow/m" }, want: "last",
			busy: func(d *dispatcher) { d.byProvider.add("slow", slots) },
		},
		"of another user": {change: func(a *db.Agent) { a.User = "bob" }, want: "a0 last"},
		"of one tree":     {change: func(a *db.Agent) { a.Root = "batch" }, want: "a0 last"},
		"of single ones":  {want: "a0 a1"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var asked []int64
			for _, size := range []int{200, 400} {
				f := newFixture(t, emptyStore(t))
				f.backlog(c.prefix+"a", size, c.change)
				f.create("last", nil)
				d, p := f.idleDispatcher(Scope{Workspace: "/near", Slots: slots})
				if c.busy != nil {
					c.busy(d)
				}
				if got := f.picks(d); got != c.want {
					t.Errorf("behind %d it picks %q, want %q", size, got, c.want)
				}
				asked = append(asked, p.asked.Load())
			}
			if asked[0] != asked[1] {
				t.Errorf("it looked at %d turns, and at %d of twice as many", asked[0], asked[1])
			}
		})
	}
}

func TestARoundAsksAboutFewOfManyUsers(t *testing.T) {
	const users = 3 * recheckedLanes
	f := newFixture(t, emptyStore(t))
	f.backlog("a", users, func(a *db.Agent) { a.User, a.Model = a.ID, "other/m" })
	d, p := f.idleDispatcher(Scope{Slots: 1})
	round := func() string {
		p.asked.Store(0)
		picked := f.picks(d)
		if asked := p.asked.Load(); asked > recheckedLanes+2 {
			t.Errorf("it asked about %d turns", asked)
		}
		return picked
	}
	if got := f.picks(d) + round(); got != "" {
		t.Errorf("without the key it picks %q", got)
	}
	p.hasOtherKey.Store(true)
	if got := []string{round(), round(), round(), round()}; got[0] == "" || got[3] != "a0" {
		t.Errorf("with the key it picks %q", got)
	}
	p.hasOtherKey.Store(false)
	if got := f.picks(d) + round(); got != "" {
		t.Errorf("once the key is gone it picks %q", got)
	}
}

func TestEveryTreeOfALaneComesRound(t *testing.T) {
	f := newFixture(t, emptyStore(t))
	const perRound = tourPages * (1 + lookAhead)
	f.backlog("held", 2*perRound, nil)
	f.create("last", nil)
	d, _ := f.idleDispatcher(Scope{Slots: 1})
	if got := []string{f.picks(d), f.picks(d), f.picks(d)}; !slices.Equal(got, []string{"", "", "last"}) {
		t.Errorf("three rounds pick %q", got)
	}
}

func TestFreeSlotsAreSharedEvenly(t *testing.T) {
	f := newFixture(t, emptyStore(t))
	for _, tree := range []party{{"ada", "a"}, {"ada", "b"}, {"bob", "c"}} {
		f.backlog(tree.root, 3*lookAhead, func(a *db.Agent) { a.User, a.Root = tree.user, tree.root })
	}
	d, _ := f.idleDispatcher(Scope{Slots: 8})
	if got, want := f.picks(d), "a0 c0 b0 c1 a1 c2 b1 c3"; got != want {
		t.Errorf("it picks %q, want %q", got, want)
	}
}
