package mcpclient

import (
	"cmp"
	"context"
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
)

const (
	maxMessage     = 8 << 20
	maxTools       = 500
	maxSchema      = 64 << 10
	maxDescription = 2000
	// farewell is how long a server gets to close in good order.
	farewell = 300 * time.Millisecond
)

// connection is one session with a server. When its life ends, for any cause, it is closed.
type connection struct {
	life       context.Context
	end        context.CancelCauseFunc
	client     *client.Client
	tools      []remoteTool
	incomplete bool     // some tools were past a limit
	progress   sync.Map // by token, the function that a call's reports of progress run
}

type remoteTool struct {
	name, description string
	schema            json.RawMessage
}

// connect makes one try. An address with no type may be of either kind, and only its answer tells.
func (s *server) connect(limit time.Duration, legacy bool) (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(s.life, limit, fmt.Errorf("it gave no answer within %s", limit))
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
	conn.life, conn.end = context.WithCancelCause(s.life)
	wire, err := s.transport(conn, kind)
	if err != nil {
		conn.end(err)
		return nil, withoutURL(err)
	}
	options := []client.ClientOption{client.WithDiscoverTimeout(2 * time.Second)}
	if legacy || kind == "sse" {
		options = append(options, client.WithProtocolVersion(mcp.LATEST_LEGACY_PROTOCOL_VERSION))
	}
	conn.client = client.NewClient(wire, options...)
	conn.client.OnNotification(conn.notified)
	conn.client.OnConnectionLost(func(err error) { conn.end(errors.Join(errors.New("the connection was lost"), err)) })
	s.pool.running.Go(conn.closeAtEnd)
	if err := conn.do(ctx, conn.begin); err != nil {
		conn.end(err)
		return nil, err
	}
	return conn, nil
}

// transport makes the way to the server. The library gets no log, as it would write addresses and payloads there.
func (s *server) transport(conn *connection, kind string) (transport.Interface, error) {
	switch kind {
	case "stdio":
		return s.startProgram(conn)
	case "sse":
		return transport.NewSSE(s.settings.URL, transport.WithHeaders(s.settings.Headers), transport.WithMaxMessageBytes(maxMessage),
			transport.WithResponseTimeout(s.pool.patience.call), transport.WithSSELogger(slog.New(slog.DiscardHandler)))
	}
	return transport.NewStreamableHTTP(s.settings.URL, transport.WithHTTPHeaders(s.settings.Headers),
		transport.WithHTTPMaxMessageBytes(maxMessage), transport.WithHTTPLogger(slog.New(slog.DiscardHandler)))
}

func (c *connection) closeAtEnd() {
	<-c.life.Done()
	closed := make(chan struct{})
	go func() {
		_ = c.client.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(farewell):
	}
}

// do runs an exchange, and returns as soon as ctx or the connection ends, even if a write to the server is stuck.
func (c *connection) do(ctx context.Context, exchange func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.life, func() { cancel(context.Cause(c.life)) })()
	done := make(chan error, 1)
	go func() { done <- exchange(ctx) }()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		select {
		case err = <-done: // a server's last answer may arrive just before its end
		case <-time.After(50 * time.Millisecond):
			err = ctx.Err()
		}
	}
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), context.Cause(c.life), withoutURL(err))
}

// withoutURL drops the address from an error, since it may hold a key.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return transport.NewError(wrapped.Err)
	}
	return err
}

func (c *connection) begin(ctx context.Context) error {
	if err := c.client.Start(c.life); err != nil {
		return err
	}
	hello := mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "mcp-subagents", Version: "1"}}
	server, err := c.client.Initialize(ctx, mcp.InitializeRequest{Params: hello})
	if err != nil {
		return err
	}
	if err = c.listTools(ctx); errors.Is(err, mcp.ErrMethodNotFound) && server.Capabilities.Tools == nil {
		return nil
	}
	return err
}

func (c *connection) listTools(ctx context.Context) error {
	seen := map[string]bool{"": true}
	for tool, err := range c.client.IterTools(ctx, mcp.ListToolsRequest{}) {
		if err != nil {
			return err
		}
		if seen[tool.Name] {
			continue
		}
		if seen[tool.Name] = true; len(seen) > maxTools+1 {
			c.incomplete = true
			break
		}
		// Providers refuse the whole request for one schema that is no object or has no properties.
		if tool.InputSchema.Type = "object"; tool.InputSchema.Properties == nil {
			tool.InputSchema.Properties = map[string]any{}
		}
		schema, err := json.Marshal(tool.InputSchema)
		if err != nil || len(schema) > maxSchema {
			c.incomplete = true
			continue
		}
		description := strings.TrimSpace(cmp.Or(tool.Description, tool.Title, tool.Name))
		c.tools = append(c.tools, remoteTool{tool.Name, text.Shorten(description, maxDescription), schema})
	}
	return nil
}

func (c *connection) notified(notification mcp.JSONRPCNotification) {
	if token, ok := notification.Params.AdditionalFields["progressToken"].(string); ok {
		if report, ok := c.progress.Load(token); ok {
			report.(func())()
		}
	}
}
