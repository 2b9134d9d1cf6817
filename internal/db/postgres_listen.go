package db

import (
	"context"
	"slices"
	"strings"
	"time"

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
	config := e.config.ConnConfig.Config.Copy()
	config.OnNotification = func(_ *pgconn.PgConn, notification *pgconn.Notification) {
		if lines := strings.Split(notification.Payload, "\n"); lines[0] != e.id {
			e.hub.publish(lines[1:])
		}
	}
	for {
		if conn, err := pgconn.ConnectConfig(e.lifetime, config); err == nil {
			e.receive(conn)
			_ = conn.Close(e.lifetime) // it has failed, or is no longer wanted
		}
		select {
		case <-e.lifetime.Done():
			return
		case <-time.After(relistenDelay):
		}
	}
}

// receive has conn take notifications until it fails.
func (e *postgresEngine) receive(conn *pgconn.PgConn) {
	withTimeout := func(fn func(context.Context) error) error {
		ctx, cancel := context.WithTimeout(e.lifetime, listenTimeout)
		defer cancel()
		return fn(ctx)
	}
	if withTimeout(func(ctx context.Context) error { return conn.Exec(ctx, "LISTEN "+channel).Close() }) != nil {
		return
	}
	e.hub.publish([]string{topicAll}) // for what happened while nobody listened
	for {
		err := withTimeout(conn.WaitForNotification)
		if pgconn.Timeout(err) {
			err = withTimeout(conn.Ping)
		}
		if err != nil {
			return
		}
	}
}
