package db

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for timers, so more of them can run at once than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m)
}

// waitTimeout bounds each wait, so that a hang fails with a name.
const waitTimeout = 30 * time.Second

var errOnPurpose = errors.New("on purpose")

// A fixture is an open store that has the team t1 of the user ada.
type fixture struct {
	*testing.T
	*DB
	location string
}

func open(t *testing.T, location string) *DB {
	t.Helper()
	d, err := Open(t.Context(), location)
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// emptyStore returns the folder of a SQLite store that has its tables.
func emptyStore(t *testing.T) string { return sqlitetest.Make(t, t.TempDir(), Open) }

func newFixture(t *testing.T, location string) fixture {
	t.Helper()
	f := fixture{t, open(t, location), location}
	f.write(func(tx *Tx) {
		f.ok(tx.SaveTeam(&Team{ID: "t1", User: "ada", Workspace: "/w", NameKey: "red", Name: "Red"}))
	})
	return f
}

// write runs fn in a transaction. On SQLite that is another goroutine, so checks in fn report without ending the test.
func (f fixture) write(fn func(*Tx)) {
	f.Helper()
	must(f.T, f.Write(f.Context(), "ada", func(tx *Tx) error {
		fn(tx)
		return nil
	}))
}

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Error(err)
	}
}

// add stores a queued agent of ada's.
func (f fixture) add(tx *Tx, id string, change func(*Agent)) *Agent {
	f.Helper()
	a := &Agent{ID: id, Team: "t1", User: "ada", Workspace: "/w", Root: id, Name: id, NameKey: id, Named: true, Status: Queued, TouchedAt: tx.Now}
	if change != nil {
		change(a)
	}
	f.ok(tx.InsertAgent(a, []byte(`{"of":"`+id+`"}`)))
	return a
}

// gives checks the results of a call: f.gives(want)(tx.Method()).
func (f fixture) gives(want any) func(any, error) {
	return func(got any, err error) {
		f.Helper()
		if err != nil || !reflect.DeepEqual(got, want) {
			show := func(v any) []byte {
				shown, _ := json.Marshal(v)
				return shown
			}
			f.Errorf("got %T %s, %v\nwant %T %s", got, show(got), err, want, show(want))
		}
	}
}

// lists checks the ids of the agents that a call returns.
func (f fixture) lists(want string) func([]*Agent, error) {
	return func(agents []*Agent, err error) {
		f.Helper()
		var ids []string
		for _, a := range agents {
			ids = append(ids, a.ID)
		}
		f.gives(want)(strings.Join(ids, " "), err)
	}
}

func (f fixture) missing(_ any, err error) {
	f.Helper()
	if !errors.Is(err, ErrNotFound) {
		f.Errorf("got %v, want ErrNotFound", err)
	}
}

func (f fixture) spent(account string) (int64, error) {
	spend, err := Query(f.Context(), f.DB, func(tx *Tx) (Spend, error) { return tx.Spend(account) })
	return spend.Tokens, err
}

func charge(account string) func(*Tx) error {
	return func(tx *Tx) error { return tx.AddSpend(account, Spend{Tokens: 1}) }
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

// failsWith checks the type of an error, and parts of its text.
func failsWith[E error](t *testing.T, err error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[E](err); !ok {
		t.Fatalf("got %v, want a %s", err, reflect.TypeFor[E]())
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("no %q in %q", part, err)
		}
	}
}
