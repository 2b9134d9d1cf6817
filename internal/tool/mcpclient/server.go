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
	unset      []string // variables in the settings that had no value
	life       context.Context
	end        context.CancelCauseFunc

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

// spent reports whether the next need calls for a new attempt.
func (a *attempt) spent() bool {
	select {
	case <-a.done:
		return a.err == nil && a.conn.life.Err() != nil || a.err != nil && !time.Now().Before(a.retryAt)
	default:
		return false
	}
}

// dial returns the attempt that is under way or still good, or starts one. It belongs to no caller, so that one who
// gives up does not fail the others.
func (s *server) dial() *attempt {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	if s.life.Err() != nil {
		closed := &attempt{done: make(chan struct{}), err: errClosed}
		close(closed.done)
		return closed
	}
	if s.latest == nil || s.latest.spent() {
		next := &attempt{done: make(chan struct{})}
		s.latest = next
		s.pool.running.Go(func() {
			defer close(next.done)
			start := time.Now()
			next.conn, next.err = s.tryThrice()
			// The longer it took to fail, the longer workers are spared another wait.
			next.retryAt = time.Now().Add(2 * time.Since(start))
		})
	}
	return s.latest
}

func (s *server) connection(ctx context.Context) (*connection, error) {
	current := s.dial()
	select {
	case <-current.done:
		return current.conn, current.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (s *server) tryThrice() (conn *connection, err error) {
	for try, limit := range s.pool.patience.tries {
		select {
		case <-time.After(time.Duration(try) * 100 * time.Millisecond):
		case <-s.life.Done():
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
