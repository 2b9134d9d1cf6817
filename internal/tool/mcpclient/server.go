package mcpclient

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/templates"
)

var errClosed = errors.New("it has been closed")

// server is one MCP server for as long as anyone holds it, through any number of connections.
type server struct {
	pool       *Pool
	alias, dir string
	settings   templates.MCPServer
	unset      []string        // variables in the settings that had no value
	ctx        context.Context // ends when the server is closed
	cancel     context.CancelCauseFunc

	// The pool's lock guards these.
	holders map[string]bool
	latest  *attempt
}

// attempt is three tries at connecting. Its other fields are set when done closes.
type attempt struct {
	done    chan struct{}
	conn    *connection
	err     error
	retryAt time.Time
}

// expired reports whether a new attempt is due: the connection has ended, or the wait after a failure is over.
func (a *attempt) expired() bool {
	select {
	case <-a.done:
		return (a.err == nil && a.conn.ctx.Err() != nil) || (a.err != nil && !time.Now().Before(a.retryAt))
	default:
		return false
	}
}

// dial returns the attempt that is under way or still good, or starts one. An attempt does not use its caller's context, so
// that a caller who gives up does not fail the others. It returns nil if the server is closed.
func (s *server) dial() *attempt {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil
	}
	if s.latest == nil || s.latest.expired() {
		next := &attempt{done: make(chan struct{})}
		s.latest = next
		s.pool.running.Go(func() {
			defer close(next.done)
			start := time.Now()
			next.conn, next.err = s.connectWithRetries()
			// The longer it took to fail, the longer workers are spared another wait.
			next.retryAt = time.Now().Add(2 * time.Since(start))
		})
	}
	return s.latest
}

func (s *server) connection(ctx context.Context) (*connection, error) {
	current := s.dial()
	if current == nil {
		return nil, errClosed
	}
	select {
	case <-current.done:
		return current.conn, current.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *server) connectWithRetries() (conn *connection, err error) {
	for try, limit := range s.pool.timeouts.tries {
		select {
		case <-time.After(time.Duration(try) * 100 * time.Millisecond):
		case <-s.ctx.Done():
			return nil, errClosed
		}
		// Some older servers exit when the first message is not initialize, so the second try begins with that.
		if conn, err = s.connect(limit, try == 1); err == nil {
			return conn, nil
		}
		s.pool.log.Debug("MCP server did not connect", "alias", s.alias, "try", try+1, "error", s.pool.explain(err))
	}
	if len(s.unset) > 0 {
		err = fmt.Errorf("%s is not set; %w", strings.Join(s.unset, ", "), err)
	}
	return nil, fmt.Errorf("three tries failed (check its entry under mcp_servers): %w", err)
}
