package mcpclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	maxMessage     = 8 << 20
	maxTools       = 500
	maxSchema      = 64 << 10
	maxDescription = 2000
	closeTimeout   = 300 * time.Millisecond // how long a server gets to close gracefully
	// lastAnswerTimeout bounds the wait for an exchange whose connection has ended.
	lastAnswerTimeout = 10 * time.Second
)

// ownName is what this program calls itself in MCP, as a client and as a server.
const ownName = "mcp-subagents"

var errTimeout = errors.New("no answer came in time")

// connection is one session with a server. It is closed when ctx ends, for any cause.
type connection struct {
	ctx        context.Context
	cancel     context.CancelCauseFunc
	client     *client.Client
	name       string // what the server calls itself
	tools      []listedTool
	incomplete bool     // some tools were past a limit
	progress   sync.Map // maps each call's progress token to a func() that resets its idle timer
}

// connect makes one try, which begins with initialize, as older protocol versions do, if legacy is set. A URL with no type is
// tried as streamable HTTP, and then as SSE if its answer suggests that.
func (s *server) connect(limit time.Duration, legacy bool) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(s.ctx, limit, fmt.Errorf("it gave no answer within %s", limit))
	defer cancel()
	if s.settings.Type != "" || s.settings.Command != "" {
		return s.connectBy(ctx, cmp.Or(s.settings.Type, "stdio"), legacy)
	}
	conn, err := s.connectBy(ctx, "http", legacy)
	if errors.Is(err, transport.ErrLegacySSEServer) || errors.Is(err, transport.ErrSessionTerminated) {
		return s.connectBy(ctx, "sse", legacy)
	}
	return conn, err
}

func (s *server) connectBy(ctx context.Context, kind string, legacy bool) (*connection, error) {
	conn := &connection{}
	conn.ctx, conn.cancel = context.WithCancelCause(s.ctx)
	link, err := s.transport(conn, kind)
	if err != nil {
		conn.cancel(err)
		return nil, withoutURL(err)
	}
	options := []client.ClientOption{client.WithDiscoverTimeout(2 * time.Second)}
	if legacy || kind == "sse" {
		options = append(options, client.WithProtocolVersion(mcp.LATEST_LEGACY_PROTOCOL_VERSION))
	}
	conn.client = client.NewClient(link, options...)
	conn.client.OnNotification(conn.onNotification)
	conn.client.OnConnectionLost(func(err error) { conn.cancel(errors.Join(errors.New("the connection was lost"), err)) })
	s.pool.running.Go(conn.closeWhenDone)
	if err := conn.do(ctx, conn.initialize); err != nil {
		conn.cancel(err)
		return nil, err
	}
	return conn, nil
}

// transport returns a transport of the given kind. The library gets no log, as it would write addresses and payloads there.
func (s *server) transport(conn *connection, kind string) (transport.Interface, error) {
	switch kind {
	case "stdio":
		return s.startProgram(conn)
	case "sse":
		return transport.NewSSE(s.settings.URL, transport.WithHeaders(s.settings.Headers), transport.WithMaxMessageBytes(maxMessage),
			transport.WithResponseTimeout(s.pool.timeouts.call), transport.WithSSELogger(slog.New(slog.DiscardHandler)))
	}
	return transport.NewStreamableHTTP(s.settings.URL, transport.WithHTTPHeaders(s.settings.Headers),
		transport.WithHTTPMaxMessageBytes(maxMessage), transport.WithHTTPLogger(slog.New(slog.DiscardHandler)))
}

func (c *connection) closeWhenDone() {
	<-c.ctx.Done()
	closing, closed := context.WithTimeout(context.Background(), closeTimeout)
	go func() {
		defer closed()
		_ = c.client.Close()
	}()
	<-closing.Done()
}

// do runs an exchange, and returns as soon as ctx or the connection ends, even if a write to the server is stuck.
func (c *connection) do(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- exchange(ctx) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done: // it tells the server of the cancellation
		case <-time.After(50 * time.Millisecond):
			err = ctx.Err()
		}
	case <-c.ctx.Done():
		// The closing of the transport ends the exchange. To cancel it could lose an answer that came just before the server's end.
		select {
		case err = <-done:
		case <-ctx.Done():
			err = ctx.Err()
		case <-time.After(lastAnswerTimeout):
			err = c.ctx.Err()
		}
	}
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), context.Cause(c.ctx), withoutURL(err))
}

// withoutURL drops the address from an error, since it may hold a key.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return transport.NewError(wrapped.Err)
	}
	return err
}

func (c *connection) initialize(ctx context.Context) error {
	if err := c.client.Start(c.ctx); err != nil {
		return err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: ownName, Version: "1"}}
	server, err := c.client.Initialize(ctx, mcp.InitializeRequest{Params: hello})
	if err != nil {
		return err
	}
	c.name = server.ServerInfo.Name
	if err = c.listTools(ctx); errors.Is(err, mcp.ErrMethodNotFound) && server.Capabilities.Tools == nil {
		return nil
	}
	return err
}

func (c *connection) listTools(ctx context.Context) error {
	seen := map[string]bool{"": true}
	for listed, err := range c.client.IterTools(ctx, mcp.ListToolsRequest{}) {
		if err != nil {
			return err
		}
		if seen[listed.Name] {
			continue
		}
		seen[listed.Name] = true
		if len(seen) > maxTools+1 {
			c.incomplete = true
			break
		}
		input := newInputSchema(listed.InputSchema)
		schema := input.portable()
		if schema == nil {
			c.incomplete = true
			continue
		}
		description := text.Shorten(strings.TrimSpace(cmp.Or(listed.Description, listed.Title, listed.Name)), maxDescription)
		c.tools = append(c.tools, listedTool{tool.Definition{Name: listed.Name, Description: description, Schema: schema}, input})
	}
	return nil
}

func (c *connection) onNotification(notification mcp.JSONRPCNotification) {
	if token, ok := notification.Params.AdditionalFields["progressToken"].(string); ok {
		if report, ok := c.progress.Load(token); ok {
			report.(func())()
		}
	}
}

// call makes one call, and gives up when the server has reported no progress for the idle timeout.
func (c *connection) call(ctx context.Context, name string, arguments json.RawMessage, timeouts timeouts) (*mcp.CallToolResult, error) {
	ctx, stop := context.WithTimeoutCause(ctx, timeouts.call, errTimeout)
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(timeouts.idle, func() { cancel(errTimeout) })
	defer idle.Stop()
	token := rand.Text()
	c.progress.Store(token, func() { idle.Reset(timeouts.idle) })
	defer c.progress.Delete(token)

	var answer *mcp.CallToolResult
	params := mcp.CallToolParams{Name: name, Arguments: arguments, Meta: &mcp.Meta{ProgressToken: token}}
	if err := c.do(ctx, func(ctx context.Context) (err error) {
		answer, err = c.client.CallTool(ctx, mcp.CallToolRequest{Params: params})
		return err
	}); err != nil {
		return nil, err
	}
	return answer, nil
}

// sessionExpired reports whether a remote server has restarted or dropped the session. It is asked before each call,
// since a call that fails cannot be repeated. In a protocol without sessions it sends nothing.
func (c *connection) sessionExpired(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := c.do(ctx, c.client.Ping) //nolint:staticcheck // only the protocols that have sessions send it
	return err != nil && ctx.Err() == nil && !errors.Is(err, mcp.ErrMethodNotFound)
}

// responds reports whether the server still answers. It asks for the tools, since the newest protocol has no ping.
func (c *connection) responds(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return c.do(ctx, func(ctx context.Context) error {
		_, err := c.client.ListToolsByPage(ctx, mcp.ListToolsRequest{})
		return err
	}) == nil
}
