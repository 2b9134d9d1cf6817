package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// A writer is a claimed agent whose model call the test plays.
type writer struct {
	*activeTurn
	f     *fixture
	text  atomic.Pointer[string]
	reads atomic.Int64
}

// withWriters runs a case on synctest's clock, with so many writers in one process.
func withWriters(t *testing.T, name string, count int, test func(*fixture, []*writer)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, t.TempDir())
			r := New(f.store, f.life, nil, slog.New(slog.DiscardHandler))
			writers := make([]*writer, count)
			f.write(func(tx *db.Tx) error {
				for i := range writers {
					a, err := f.insertClaimed(tx, fmt.Sprint("a", i), r.owner, nil)
					if err != nil {
						return err
					}
					writers[i] = &writer{activeTurn: &activeTurn{Runner: r, agent: a}, f: f}
				}
				return nil
			})
			test(f, writers)
		})
	})
}

func (w *writer) writes(text string) {
	w.text.Store(&text)
	w.Show(func() journal.Live {
		w.reads.Add(1)
		return journal.Live{Activity: *w.text.Load(), Draft: journal.Draft{Text: *w.text.Load()}}
	})
}

func (w *writer) shows(want string) {
	w.f.Helper()
	draft, err := db.Query(w.f.Context(), w.f.store, func(tx *db.Tx) (journal.Draft, error) { return tx.Draft(w.agent.ID) })
	must(w.f.T, err)
	if activity := w.f.agent(w.agent.ID).Activity; activity != want || draft.Text != want {
		w.f.Errorf("the activity is %q and the draft %q, want %q", activity, draft.Text, want)
	}
}

func TestTheBoard(t *testing.T) {
	withWriters(t, "a quick reply costs no write, even beside a slow one", 2, func(f *fixture, w []*writer) {
		w[0].writes("slow")
		for range 20 {
			w[1].writes("quick")
			time.Sleep(showDelay / 3)
			w[1].Show(nil)
		}
		w[0].shows("slow")
		if slow, quick := w[0].reads.Load(), w[1].reads.Load(); slow != 1 || quick != 0 {
			f.Errorf("they were stored %d and %d times", slow, quick)
		}
	})
	withWriters(t, "many pieces make few writes, wake nobody, and the last one shows", showBatch+1, func(f *fixture, writers []*writer) {
		time.Sleep(time.Second) // the store's first poll wakes everyone
		changes, unsubscribe := f.store.Subscribe(db.Anything)
		defer unsubscribe()
		for piece := range 100 {
			for _, w := range writers {
				w.writes(fmt.Sprint(piece))
			}
			time.Sleep(10 * time.Millisecond)
		}
		time.Sleep(time.Second)
		for _, w := range writers {
			w.shows("99")
			if w.reads.Load() > 3 || len(changes) > 0 {
				f.Fatalf("it was stored %d times, with %d wake-ups", w.reads.Load(), len(changes))
			}
		}
	})
	withWriters(t, "many long drafts are cut to their ends, and one alone is not", 160, func(f *fixture, writers []*writer) {
		long := strings.Repeat("x", 16<<10)
		for _, w := range writers {
			w.writes(long)
		}
		time.Sleep(time.Second)
		draft, err := db.Query(f.Context(), f.store, func(tx *db.Tx) (journal.Draft, error) { return tx.Draft("a0") })
		if err != nil || len(draft.Text) != roundBytes/len(writers) || draft.End() != len(long) {
			f.Errorf("got %d bytes from %d on, and %v", len(draft.Text), draft.Start, err)
		}
		writers[0].writes(long + "y")
		time.Sleep(time.Second)
		writers[0].shows(long + "y")
	})
	withWriters(t, "a store that is stuck does not hold the stream up", 1, func(f *fixture, w []*writer) {
		w[0].writes("one")
		f.write(func(*db.Tx) error {
			time.Sleep(time.Minute)
			w[0].writes("two")
			return nil
		})
		time.Sleep(2 * time.Second)
		w[0].shows("two")
	})
	for name, end := range map[string]func(*fixture, *writer){
		"a reply": func(f *fixture, w *writer) {
			_, err := w.Commit(f.Context(), journal.Progress{}, journal.Entry{Reply: &journal.Reply{Model: "m"}})
			must(f.T, err)
		},
		"a stop": func(f *fixture, w *writer) { f.write(func(tx *db.Tx) error { return f.life.Stop(tx, w.agent.ID) }) },
		"a pause": func(f *fixture, w *writer) {
			f.write(func(tx *db.Tx) error {
				return f.life.Pause(tx, w.agent.ID, w.agent.Epoch, journal.Quota, remedy.Problem{})
			})
		},
		"a takeover": func(f *fixture, w *writer) { must(f.T, f.life.RecoverAll(f.Context(), f.store, w.owner)) },
	} {
		withWriters(t, name+" drops the draft, and a late write does not bring it back", 1, func(f *fixture, w []*writer) {
			w[0].writes("one")
			time.Sleep(time.Second)
			w[0].shows("one")
			w[0].writes("two")
			end(f, w[0])
			time.Sleep(time.Second)
			w[0].shows("")
		})
	}
}

func TestACallThatGaveNoStepIsCharged(t *testing.T) {
	usage := journal.Usage{Steps: 1, InputTokens: 10, OutputTokens: 5, CostUSD: new(0.5)}
	withWriters(t, "to the agent and its budget, even once the turn is cancelled", 1, func(f *fixture, w []*writer) {
		w[0].limits.Tree.Tokens = 30
		ctx, cancel := context.WithCancel(f.Context())
		cancel()
		for _, want := range []remedy.Remedy{"", remedy.RenewBudget} {
			if spent, err := w[0].Charge(ctx, "scripted/m", usage); err != nil || spent.Remedy != want {
				f.Errorf("got %v and %v, want %q", spent, err, want)
			}
		}
		if u := f.agent("a0").Usage; u.Steps != 0 || u.InputTokens != 20 || u.OutputTokens != 10 || *u.CostUSD != 1 {
			f.Errorf("its usage is %+v", u)
		}
	})
	t.Run("before the process that cuts it off ends", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, t.TempDir())
			f.create("a", nil)
			p := f.start(Scope{Slots: 1})
			call := f.nextOf("a")
			call.cutOff = func() {
				time.Sleep(100 * time.Millisecond) // Run would return first, if it did not wait
				_ = call.observer.BrokeOff(f.Context(), "scripted/m", llm.Usage{OutputTokens: 5})
			}
			p.cancel()
			must(t, receive(t, p.ended, "the process ends"))
			if a := f.agent("a"); a.Usage.OutputTokens != 5 || a.Owner != "" {
				f.Errorf("it was left as %+v", a)
			}
		})
	})
	withWriters(t, "to the day, if the reply came just after its agent was removed", 2, func(f *fixture, w []*writer) {
		f.write(func(tx *db.Tx) error { return f.life.Remove(tx, "a0") })
		_, err := w[0].Commit(f.Context(), journal.Progress{}, journal.Entry{Reply: &journal.Reply{Model: "m", Usage: usage}})
		if !errors.Is(err, lifecycle.ErrClaimLost) {
			f.Errorf("got %v", err)
		}
		w[1].limits.Day.USD = 0.5
		if inbox, err := w[1].Commit(f.Context(), journal.Progress{}); err != nil || inbox.Spent.Remedy != remedy.RaiseDailyLimit {
			f.Errorf("got %v and %v", inbox.Spent, err)
		}
	})
}
