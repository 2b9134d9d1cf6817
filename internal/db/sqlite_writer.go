package db

import (
	"context"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// maxGroup bounds the writes that share one commit, and so one sync of the disk.
	maxGroup = 256
	// pollInterval is how soon a write by another process is noticed.
	pollInterval = 160 * time.Millisecond
	// turnstileFile is the lock by which processes take turns to write, and turnPatience how long one waits for it.
	turnstileFile = "write.lock"
	turnPatience  = time.Second
)

// writeRequest is a write that waits for the writer.
type writeRequest struct {
	cancelled func() error // the Err method of the caller's context
	fn        func(*Tx) error
	tx        *Tx
	err       error
	done      chan struct{}
}

// Append is Write, since SQLite has one writer.
func (e *sqliteEngine) Append(ctx context.Context, user string, fn func(*Tx) error) error {
	return e.Write(ctx, user, fn)
}

// Write hands fn to the one writer. Once handed over it waits for the outcome, so an error always means "not stored".
func (e *sqliteEngine) Write(ctx context.Context, _ string, fn func(*Tx) error) error {
	r := &writeRequest{cancelled: ctx.Err, fn: fn, done: make(chan struct{})}
	select {
	case e.requests <- r:
	case <-e.closing:
		return errClosed
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-r.done:
	case <-e.closed:
		if r.tx == nil && r.err == nil {
			return errClosed
		}
	}
	return e.explain(r.err)
}

// runWriter is the one writer. It commits the waiting writes together, and in between polls for those of other processes.
func (e *sqliteEngine) runWriter(writer *sqliteConn) {
	defer close(e.closed)
	defer writer.close()
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	var seen int64
	for {
		select {
		case r := <-e.requests:
			group := []*writeRequest{r}
			for len(group) < maxGroup && len(e.requests) > 0 {
				group = append(group, <-e.requests)
			}
			e.commit(writer, group)
		case <-poll.C:
			if version, err := scalar[int64](newTx(writer), "PRAGMA data_version"); err == nil && version != seen {
				seen = version
				e.hub.publish([]string{topicAll})
			}
		case <-e.closing:
			return
		}
	}
}

// commit stores a group of writes in one transaction, and tells each its outcome.
func (e *sqliteEngine) commit(writer *sqliteConn, group []*writeRequest) {
	err := e.begin(writer)
	if err == nil {
		err = writer.end(e.applyAll(writer, group))
	}
	for _, r := range group {
		if err != nil {
			r.err = err
		} else if r.err == nil {
			r.tx.committed(e.hub)
		}
		close(r.done)
	}
}

// begin takes SQLite's write lock. SQLite keeps no queue for that, so a busy process would take it again before one that
// waits had looked. A process therefore holds the turnstile while it waits, and the busy one has to pass that first.
func (e *sqliteEngine) begin(writer *sqliteConn) error {
	e.awaitTurn()
	defer e.turnstile.Close()
	for deadline := time.Now().Add(rewritePatience); ; {
		err := e.retryWhileBusy(context.Background(), func() error { return writer.exec("BEGIN IMMEDIATE") })
		if primaryCode(err) != sqlite3.SQLITE_BUSY || !e.isBeingRewritten() || time.Now().After(deadline) {
			return err
		}
	}
}

// awaitTurn takes the turnstile. It does without if the file cannot be locked, or if its holder seems to be suspended.
func (e *sqliteEngine) awaitTurn() {
	for deadline := time.Now().Add(turnPatience); time.Now().Before(deadline); {
		if taken, err := e.turnstile.TryLock(); taken || err != nil {
			return
		}
		select {
		case <-e.closing:
			return
		case <-time.After(time.Millisecond):
		}
	}
}

func (e *sqliteEngine) applyAll(writer *sqliteConn, group []*writeRequest) error {
	if _, err := checkVersion(writer, e.path); err != nil {
		return err
	}
	for _, r := range group {
		if err := r.apply(writer); err != nil {
			return err
		}
	}
	return nil
}

// apply runs the request so that its own failure undoes only itself. It returns an error if the transaction is lost.
func (r *writeRequest) apply(writer *sqliteConn) error {
	if r.err = r.cancelled(); r.err != nil {
		return nil
	}
	if err := writer.exec("SAVEPOINT request"); err != nil {
		return err
	}
	r.tx = newTx(writer)
	if r.err = r.fn(r.tx); r.err != nil {
		if err := writer.exec("ROLLBACK TO request"); err != nil {
			return r.err
		}
	}
	return writer.exec("RELEASE request")
}
