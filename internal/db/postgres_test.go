package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
)

func TestAWrongURLIsNotQuoted(t *testing.T) {
	for _, location := range []string{
		"postgres://u:hidden@127.0.0.1:port/d", "postgres://u:hid/den@127.0.0.1/d",
		"postgres://u:1/hidden@127.0.0.1/d", "password=hidden port=x",
	} {
		_, err := parsePostgres(location)
		if err == nil || strings.Contains(err.Error(), "hid") || !strings.Contains(err.Error(), "DATABASE_URL") {
			t.Errorf("%s: %v", location, err)
		}
	}
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "deadlock_timeout=20ms")
	for name, test := range map[string]func(fixture){
		"keywords and a schema of one's own":     otherConnectionStrings,
		"a wrong password is not shown":          wrongPassword,
		"steps and other users overlap":          overlaps,
		"a user's steps lock no common row":      stepsShareNoRow,
		"a caller that has left costs nothing":   callerHasLeft,
		"a deadlock is retried":                  deadlock,
		"a frozen node keeps no lock":            frozenNode,
		"nodes are listed with their heartbeats": heartbeats,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, server.NewDatabase(t)))
		})
	}
}

func otherConnectionStrings(f fixture) {
	u, err := url.Parse(f.location)
	must(f.T, err)
	keywords := fmt.Sprintf("host=127.0.0.1 port=%s user=postgres password=%s dbname=%s pool_max_conns=2",
		u.Port(), pgtest.Password, u.Path[1:])
	must(f.T, open(f.T, keywords).Write(f.Context(), "ada", charge("a")))
	f.gives(int64(1))(f.spent("a"))

	_, err = Open(f.Context(), f.location+"&search_path=mine")
	failsWith[*UnavailableError](f.T, err, "search_path")
	pgtest.Exec(f.T, f.location, `CREATE SCHEMA mine`)
	f.gives(int64(0))(newFixture(f.T, f.location+"&search_path=mine").spent("a"))
}

func callerHasLeft(f fixture) {
	backend := func(tx *Tx) (int, error) { return scalar[int](tx, `SELECT pg_backend_pid()`) }
	store := open(f.T, f.location+"&pool_max_conns=1")
	before, err := Query(f.Context(), store, backend)
	must(f.T, err)
	left, leave := context.WithCancel(f.Context())
	leave()
	for range 20 {
		_, err := Query(left, store, backend)
		f.gives(true)(errors.Is(err, context.Canceled), nil)
	}
	f.gives(before)(Query(f.Context(), store, backend))
}

func wrongPassword(f fixture) {
	_, err := Open(f.Context(), strings.Replace(f.location, pgtest.Password, "mistyped", 1))
	failsWith[*UnavailableError](f.T, err, "127.0.0.1", "Check the user, the password")
	f.gives(false)(strings.Contains(err.Error(), "mistyped"), nil)
}

// The inner step commits while the outer holds its locks, so it would fail if it needed one of them.
func stepsShareNoRow(f fixture) {
	step := func(tx *Tx) error {
		spend := DailySpend{Day: tx.Day(0), Model: "p/m", Spend: Spend{Tokens: 1}}
		return errors.Join(tx.AddTeamCost("t1", 1), tx.AddDailySpend("ada", spend))
	}
	for range stripes { // so that the rows come to exist
		must(f.T, f.Append(f.Context(), "ada", func(tx *Tx) error { return errors.Join(step(tx), f.Append(f.Context(), "ada", step)) }))
	}
	f.write(func(tx *Tx) {
		rows, err := tx.SpendSince("ada", "")
		var total int64
		for _, row := range rows {
			total += row.Tokens
		}
		f.gives(int64(2*stripes))(total, err)
	})
}

func overlaps(f fixture) {
	must(f.T, f.Append(f.Context(), "ada", func(*Tx) error {
		return errors.Join(f.Append(f.Context(), "ada", charge("a")), f.Write(f.Context(), "bob", charge("a")))
	}))
	f.gives(int64(2))(f.spent("a"))
}

func deadlock(f fixture) {
	var halfway, writers sync.WaitGroup
	halfway.Add(2)
	for _, order := range [][2]string{{"a", "b"}, {"b", "a"}} {
		meet := sync.OnceFunc(func() {
			halfway.Done()
			halfway.Wait()
		})
		writers.Go(func() {
			f.ok(f.Append(f.Context(), "ada", func(tx *Tx) error {
				err := charge(order[0])(tx)
				meet()
				return errors.Join(err, charge(order[1])(tx))
			}))
		})
	}
	writers.Wait()
	f.gives(int64(2))(f.spent("a"))
	f.gives(int64(2))(f.spent("b"))
}

// The frozen node has one transaction that holds the lock, and more that wait for it.
func frozenNode(f fixture) {
	frozen := open(f.T, f.location).engine.(*postgresEngine)
	var transactions []*sql.Tx
	var waiters sync.WaitGroup
	for range 5 { // first, as connecting takes long
		tx, err := frozen.pool.BeginTx(f.Context(), nil)
		must(f.T, err)
		transactions = append(transactions, tx)
	}
	for i, tx := range transactions {
		waiters.Go(func() { _, _ = tx.Exec(openExclusive, "ada") })
		if i == 0 {
			waiters.Wait()
		}
	}
	must(f.T, f.Write(f.Context(), "ada", charge("a")))
	waiters.Wait()
	for _, tx := range transactions {
		f.gives(true)(tx.Commit() != nil, nil)
	}
}

func heartbeats(f fixture) {
	cluster := f.Cluster()
	f.write(func(tx *Tx) { f.add(tx, "held", func(a *Agent) { a.Owner = "silent" }) })
	beat, err := cluster.Heartbeat(f.Context(), "beating")
	must(f.T, err)
	f.gives([]*Node{{"beating", beat}, {"silent", 0}})(cluster.Nodes(f.Context()))
	must(f.T, cluster.RemoveNode(f.Context(), "beating"))
	f.gives([]*Node{{"silent", 0}})(cluster.Nodes(f.Context()))
}

func TestAnOutageIsReportedAndPasses(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t)
	f := newFixture(t, server.NewDatabase(t))
	other := open(t, f.location)
	crash := sync.OnceFunc(server.Crash)
	midway := f.Write(t.Context(), "ada", func(tx *Tx) error {
		err := charge("a")(tx)
		crash()
		return errors.Join(err, charge("a")(tx))
	})
	_, opening := Open(t.Context(), f.location)
	_, reading := f.spent("a")
	for _, err := range []error{midway, opening, reading, other.Append(t.Context(), "ada", charge("a"))} {
		failsWith[*UnavailableError](t, err, "127.0.0.1", "when it is back")
		f.gives(false)(strings.Contains(err.Error(), pgtest.Password), nil)
	}

	changes, cancel := other.Subscribe("t1")
	defer cancel()
	server.Resume()
	receive(t, changes, "subscribers are told to look for what they have missed")
	f.gives(int64(0))(f.spent("a"))
	f.write(func(tx *Tx) { f.add(tx, "a", nil) })
	receive(t, changes, "notifications flow again")

	// Connections that broke unnoticed cost no call.
	server.Crash()
	server.Resume()
	must(t, f.Write(t.Context(), "ada", charge("a")))
	f.gives(int64(1))(f.spent("a"))
}
