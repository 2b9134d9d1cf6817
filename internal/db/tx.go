package db

import (
	"cmp"
	"database/sql"
	"strings"
	"time"
)

// connection runs SQL with ? for its parameters.
type connection interface {
	// exec also takes several statements at once, if they have no parameters.
	exec(query string, args ...any) error
	query(query string, args ...any) (*sql.Rows, error)
}

// Tx is a transaction. It is valid only inside the function that was given it.
type Tx struct {
	// Now is when the transaction began, in epoch milliseconds, as every time in the store is.
	// On PostgreSQL it is the database's time, so all nodes go by one clock.
	Now int64

	connection
	skew   int64    // the store's clock minus this machine's, in milliseconds
	stripe int64    // the row of a shared total that it adds to; always 0 on SQLite, which has one writer
	topics []string // whose subscribers are woken after the commit
	after  []func()
}

func newTx(conn connection) *Tx {
	return &Tx{Now: time.Now().UnixMilli(), connection: conn}
}

// StoreTime converts a time from this machine's clock to the store's. 0, for "none", stays 0.
func (tx *Tx) StoreTime(local int64) int64 {
	if local == 0 {
		return 0
	}
	return local + tx.skew
}

// After has fn called once the transaction is durable. fn must not block.
func (tx *Tx) After(fn func()) {
	tx.after = append(tx.after, fn)
}

// NotifyAll wakes every subscriber once the transaction is durable.
func (tx *Tx) NotifyAll() {
	tx.topics = append(tx.topics, topicAll)
}

// committed wakes this process's subscribers, and calls the functions given to After.
func (tx *Tx) committed(hub *hub) {
	hub.publish(tx.topics)
	for _, fn := range tx.after {
		fn()
	}
}

// each calls fn for every row. fn must not use tx.
func (tx *Tx) each(fn func(*sql.Rows) error, query string, args ...any) error {
	rows, err := tx.query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := fn(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// list scans every row into the fields of a new T.
func list[T any](tx *Tx, fields func(*T) []any, query string, args ...any) ([]*T, error) {
	var all []*T
	err := tx.each(func(rows *sql.Rows) error {
		all = append(all, new(T))
		return rows.Scan(fields(all[len(all)-1])...)
	}, query, args...)
	return all, err
}

// first returns the first row of a query's result, or ErrNotFound if it has none.
func first[T any](all []T, err error) (T, error) {
	if err != nil || len(all) == 0 {
		var none T
		return none, cmp.Or(err, ErrNotFound)
	}
	return all[0], nil
}

// column returns the one column of every row.
func column[T any](tx *Tx, query string, args ...any) ([]T, error) {
	var all []T
	err := tx.each(func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		all = append(all, value)
		return err
	}, query, args...)
	return all, err
}

// keyed returns the rows by their first column. The other columns are scanned into the fields of a T.
func keyed[T any](tx *Tx, fields func(*T) []any, query string, args ...any) (map[string]T, error) {
	all := map[string]T{}
	err := tx.each(func(rows *sql.Rows) error {
		var key string
		var value T
		err := rows.Scan(append([]any{&key}, fields(&value)...)...)
		all[key] = value
		return err
	}, query, args...)
	return all, err
}

// scalar returns the one column of the first row.
func scalar[T any](tx *Tx, query string, args ...any) (T, error) {
	return first(column[T](tx, query, args...))
}

// placeholders returns "(?, ?, …)" with n parameters.
func placeholders(n int) string {
	return "(?" + strings.Repeat(", ?", n-1) + ")"
}
