package db

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { runConformance(t, emptyStore, t.TempDir()) })
	t.Run("PostgreSQL", func(t *testing.T) {
		// The store must not depend on the server's default.
		server := pgtest.Start(t, "default_transaction_isolation=serializable")
		runConformance(t, func(t *testing.T) string { return server.NewDatabase(t) }, server.NewDatabase(t))
	})
}

// runConformance runs each test at a new location. blank is one that has no tables yet.
func runConformance(t *testing.T, newLocation func(*testing.T) string, blank string) {
	for name, test := range queryTests() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, newLocation(t))
			f.write(func(tx *Tx) { test(f, tx) })
		})
	}
	for name, test := range map[string]func(fixture){
		"a failed write changes nothing":    failedWrite,
		"a cancelled write changes nothing": cancelledWrite,
		"a read sees one snapshot":          snapshotRead,
		"writes of one user never overlap":  exclusiveWrites,
		"subscribers hear their topics":     ownTopics,
		"other processes' writes are heard": foreignTopics,
		"a newer store is refused":          newerStore,
		"the store's time is near this one": storeTime,
		"any text can be stored":            oddText,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, newLocation(t)))
		})
	}
	t.Run("first opens do not race", func(t *testing.T) {
		var opens sync.WaitGroup
		for range 6 {
			opens.Go(func() {
				d, err := Open(t.Context(), blank)
				if err == nil {
					err = errors.Join(d.Append(t.Context(), "ada", charge("opens")), d.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		opens.Wait()
		f := newFixture(t, blank)
		f.gives(int64(6))(f.spent("opens"))
	})
}

// One text serves both databases, so a query that has run on only one may be wrong.
func TestEveryQueryIsInTheSuite(t *testing.T) {
	var suite strings.Builder
	for _, name := range []string{"fixture", "conformance", "queries", "needs", "paging", "removal", "turns"} {
		source, err := os.ReadFile(name + "_test.go")
		must(t, err)
		suite.Write(source)
	}
	for method := range reflect.TypeFor[*Tx]().Methods() {
		if !strings.Contains(suite.String(), "tx."+method.Name+"(") {
			t.Errorf("call Tx.%s in one of queryTests", method.Name)
		}
	}
}

func failedWrite(f fixture) {
	announced := false
	err := f.Write(f.Context(), "ada", func(tx *Tx) error {
		tx.After(func() { announced = true })
		return errors.Join(charge("a")(tx), errOnPurpose)
	})
	if _, away := errors.AsType[*UnavailableError](err); !errors.Is(err, errOnPurpose) || away || announced {
		f.Errorf("got %v, and announced: %t", err, announced)
	}
	f.gives(int64(0))(f.spent("a"))
	f.write(func(tx *Tx) { tx.After(func() { announced = true }) })
	f.gives(true)(announced, nil)
}

func cancelledWrite(f fixture) {
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	f.gives(true)(errors.Is(f.Write(ctx, "ada", charge("a")), context.Canceled), nil)
	f.gives(int64(0))(f.spent("a"))
}

func snapshotRead(f fixture) {
	must(f.T, f.Read(f.Context(), func(tx *Tx) error {
		f.ok(f.Write(f.Context(), "ada", charge("a")))
		f.gives(Spend{})(tx.Spend("a"))
		return nil
	}))
	f.gives(int64(1))(f.spent("a"))
}

// Two processes read a record and write it back whole, while steps change one column of it.
func exclusiveWrites(f fixture) {
	const rounds = 20
	f.write(func(tx *Tx) { f.add(tx, "a", nil) })
	var writers sync.WaitGroup
	// The queue can be longer than a request waits for its lock, so each is made again then, as a worker's is.
	start := func(write func() error) {
		writers.Go(func() { f.ok(Retry(f.Context(), slog.New(slog.DiscardHandler), write)) })
	}
	for _, d := range []*DB{f.DB, open(f.T, f.location)} {
		for range rounds {
			start(func() error {
				return d.Write(f.Context(), "ada", func(tx *Tx) error {
					a, err := tx.Agent("a")
					if err != nil {
						return err
					}
					a.Signals++
					return tx.SaveAgent(a)
				})
			})
			start(func() error {
				return d.Append(f.Context(), "ada", func(tx *Tx) error { return tx.exec(`UPDATE agents SET steps = steps + 1`) })
			})
		}
	}
	writers.Wait()
	a, err := Query(f.Context(), f.DB, func(tx *Tx) (*Agent, error) { return tx.Agent("a") })
	must(f.T, err)
	f.gives([]int64{2 * rounds, 2 * rounds})([]int64{a.Signals, a.Usage.Steps}, nil)
}

func ownTopics(f fixture) {
	for _, topic := range []string{"t1", "a", Anything} {
		changes, cancel := f.Subscribe(topic)
		f.write(func(tx *Tx) { f.ok(tx.InsertMessage(&Message{Team: "t1"}, "a")) })
		f.gives(1)(len(changes), nil)
		cancel()
	}
	changes, cancel := f.Subscribe("unrelated")
	defer cancel()
	f.write(func(tx *Tx) { tx.NotifyAll() })
	f.gives(1)(len(changes), nil)
}

func foreignTopics(f fixture) {
	other := open(f.T, f.location)
	changes, cancel := other.Subscribe("t1")
	defer cancel()
	// A subscriber may be woken once for no reason as its store starts, so once is no proof. The last write has more
	// topics than a notification holds.
	for _, roots := range []int{1, 1, 1, 600} {
		f.write(func(tx *Tx) {
			for range roots {
				f.ok(tx.InsertMessage(&Message{Team: "t1"}, NewID("sub")))
			}
		})
		receive(f.T, changes, "the other process hears")
	}
}

func newerStore(f fixture) {
	f.write(func(tx *Tx) { f.ok(tx.exec(`UPDATE schema_version SET version = ?`, Version+1)) })
	untouched := func(*Tx) error { return errOnPurpose }
	_, err := Open(f.Context(), f.location)
	for _, err := range []error{
		err, f.Read(f.Context(), untouched), f.Write(f.Context(), "ada", untouched), f.Append(f.Context(), "ada", untouched),
	} {
		failsWith[*NewerError](f.T, err, "upgrade mcp-subagents")
	}
}

func storeTime(f fixture) {
	before := time.Now().UnixMilli()
	f.write(func(tx *Tx) {
		if after := time.Now().UnixMilli(); tx.Now < before || tx.Now > after || tx.StoreTime(after) < tx.Now {
			f.Errorf("the store's time is %d, and this machine's from %d to %d", tx.Now, before, after)
		}
		f.gives(int64(0))(tx.StoreTime(0), nil)
	})
}

func oddText(f fixture) {
	f.write(func(tx *Tx) {
		const clean = "it's ? $1 \\x00 ✓ \"; DROP TABLE agents; --"
		f.add(tx, "clean", func(a *Agent) { a.Problem.Cause = clean })
		f.add(tx, "broken", func(a *Agent) { a.Problem.Cause = "before\x00\xffafter" })
		agents, err := tx.Listed("t1", 0, 2)
		f.ok(err)
		if err == nil {
			f.gives(clean)(agents[1].Problem.Cause, nil)
			f.gives(true)(strings.HasPrefix(agents[0].Problem.Cause, "before") && strings.HasSuffix(agents[0].Problem.Cause, "after"), nil)
		}
		f.missing(tx.Agent("no\x00such"))
	})
}
