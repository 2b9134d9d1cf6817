package db

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// channel carries topics between processes: a line with the sender's id, then one for each topic.
	channel = "mcp_subagents"
	// maxPayload is PostgreSQL's limit on a notification.
	maxPayload = 7999
	// listenTimeout is how long the listener hears nothing before it checks its connection.
	listenTimeout = 5 * time.Second
	relistenDelay = 250 * time.Millisecond
)

// notify tells the other processes of the topics, once the transaction is durable.
func (c *postgresConn) notify(topics []string) error {
	if len(topics) == 0 {
		return nil
	}
	lines := strings.Join(slices.Compact(slices.Sorted(slices.Values(topics))), "\n")
	if len(c.engine.id)+1+len(lines) > maxPayload {
		lines = topicAll
	}
	return c.exec(`SELECT pg_notify('`+channel+`', ?)`, c.engine.id+"\n"+lines)
}

// listen passes on the topics of other processes until the store is closed.
func (e *postgresEngine) listen() {
	for {
		if conn, err := pgx.ConnectConfig(e.lifetime, e.config.ConnConfig); err == nil {
			e.relay(conn)
			_ = conn.Close(e.lifetime) // it has failed, or is no longer wanted
		}
		select {
		case <-e.lifetime.Done():
			return
		case <-time.After(relistenDelay):
		}
	}
}

// relay publishes the notifications that arrive on conn, until that fails.
func (e *postgresEngine) relay(conn *pgx.Conn) {
	withTimeout := func(fn func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(e.lifetime, listenTimeout)
		defer cancel()
		return fn(ctx)
	}
	subscribe := func(ctx context.Context) error { return conn.PgConn().Exec(ctx, "LISTEN "+channel).Close() }
	receive := func(ctx context.Context) error {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return err
		}
		if lines := strings.Split(notification.Payload, "\n"); lines[0] != e.id {
			e.hub.publish(lines[1:])
		}
		return nil
	}
	if withTimeout(subscribe) != nil {
		return
	}
	e.hub.publish([]string{topicAll}) // for what happened while nobody listened
	for {
		err := withTimeout(receive)
		if pgconn.Timeout(err) {
			err = withTimeout(conn.Ping)
		}
		if err != nil {
			return
		}
	}
}
