package cli

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// serverName is short, since CLIs put it in front of each tool's name, which may have 64 characters in all.
	serverName  = "worker"
	maxToolName = 64 - len("mcp__"+serverName+"__")
	// keepAliveInterval is well below the time after which CLIs, and Node's fetch, give up on a silent request.
	keepAliveInterval = 20 * time.Second
)

// toolCall is an MCP request that waits for the worker's loop.
type toolCall struct {
	name, arguments string
	at              time.Time
	result          chan *mcp.CallToolResult // has room for the one result
}

// toolHandler takes the calls of a tool server.
type toolHandler interface {
	called(call *toolCall)
	// gaveUp says that the CLI no longer waits for a call's result.
	gaveUp(call *toolCall)
	// Refused says that the CLI has called a tool that is not served.
	Refused(tool string)
}

// toolServer serves one CLI's tools on loopback, to whoever has its token.
type toolServer struct {
	address ToolServer
	reached atomic.Bool // a request with the token has come

	handler   toolHandler
	keepAlive time.Duration
	protocol  *server.MCPServer
	transport http.Handler
	http      *http.Server
}

// serveTools starts a toolServer with a new token. It must be closed.
func serveTools(tools []llms.Tool, handler toolHandler, keepAlive time.Duration) (*toolServer, error) {
	s := &toolServer{address: ToolServer{Name: serverName, Token: rand.Text()}, handler: handler, keepAlive: keepAlive}
	var hooks server.Hooks
	hooks.AddOnError(func(_ context.Context, _ any, _ mcp.MCPMethod, message any, err error) {
		if request, ok := message.(*mcp.CallToolRequest); ok && errors.Is(err, server.ErrToolNotFound) {
			handler.Refused(request.Params.Name)
		}
	})
	s.protocol = server.NewMCPServer(serverName, "1", server.WithToolCapabilities(false), server.WithLogging(), server.WithHooks(&hooks))
	for _, tool := range tools {
		schema, err := text.JSON(tool.Function.Parameters)
		if err != nil {
			return nil, err
		}
		served := mcp.NewToolWithRawSchema(servedName(tool.Function.Name), tool.Function.Description, schema)
		// Without this, Claude Code moves a long result to a file, which its model cannot read.
		served.Meta = mcp.NewMetaFromMap(map[string]any{"anthropic/maxResultSizeChars": 500_000})
		s.protocol.AddTool(served, s.handlerOf(tool.Function.Name))
		s.address.Tools = append(s.address.Tools, served.Name)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.address.URL = "http://" + listener.Addr().String() + "/mcp"
	s.transport = server.NewStreamableHTTPServer(s.protocol, server.WithStateLess(true), server.WithDisableStreaming(true),
		server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))
	s.http = &http.Server{Handler: s, ReadHeaderTimeout: time.Minute}
	go func() { _ = s.http.Serve(listener) }() // It ends at close.
	return s, nil
}

func (s *toolServer) close() { _ = s.http.Close() }

// servedName returns a tool's name, with a digest in place of its middle if it would be too long with a CLI's prefix.
func servedName(name string) string {
	if len(name) <= maxToolName {
		return name
	}
	middle := fmt.Sprintf("_%08x_", crc32.ChecksumIEEE([]byte(name)))
	kept := (maxToolName - len(middle)) / 2
	return name[:kept] + middle + name[len(name)-kept:]
}

// ServeHTTP refuses what has no token, or comes from a web page. The transport refuses a foreign Host.
func (s *toolServer) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch origin := request.Header.Get("Origin"); {
	case origin != "" && origin+"/mcp" != s.address.URL:
		http.Error(w, "foreign origin", http.StatusForbidden)
	case subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+s.address.Token)) != 1:
		http.Error(w, "wrong token", http.StatusUnauthorized)
	default:
		s.reached.Store(true)
		s.transport.ServeHTTP(w, request)
	}
}

// handlerOf returns the handler that passes on a tool's calls, and waits for their results.
func (s *toolServer) handlerOf(name string) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments := string(request.Params.RawArguments)
		if arguments == "" || arguments == "null" {
			arguments = "{}"
		}
		call := &toolCall{name: name, arguments: arguments, at: time.Now(), result: make(chan *mcp.CallToolResult, 1)}
		s.handler.called(call)
		for beat := 1; ; beat++ {
			select {
			case result := <-call.result:
				return result, nil
			case <-ctx.Done():
				s.handler.gaveUp(call)
				return nil, ctx.Err()
			case <-time.After(s.keepAlive):
				s.showLife(ctx, request.Params.Meta, beat)
			}
		}
	}
}

// showLife sends a notification on a call's own response: of progress if that was asked for, and else a line for the log.
func (s *toolServer) showLife(ctx context.Context, meta *mcp.Meta, beat int) {
	method := "notifications/message"
	params := map[string]any{"level": mcp.LoggingLevelDebug, "data": "The call is under way."}
	if meta != nil && meta.ProgressToken != nil {
		method = "notifications/progress"
		params = map[string]any{"progressToken": meta.ProgressToken, "progress": beat}
	}
	_ = s.protocol.SendNotificationToClient(ctx, method, params) // If the CLI has gone, ctx is done.
}
