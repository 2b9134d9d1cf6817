package cli

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// serverName is short, since CLIs put it in front of each tool's name, which may have 64 characters in all.
const serverName = "worker"

// toolCall is an MCP request that waits for the worker's loop.
type toolCall struct {
	name, arguments string
	result          chan *mcp.CallToolResult // has room for the one result
}

// toolHandler takes the calls of a tool server.
type toolHandler interface {
	called(call *toolCall)
	// gaveUp says that the CLI no longer waits for a call's result.
	gaveUp(call *toolCall)
}

// serveTools serves tools on loopback, to whoever has a new token, until stop is called.
func serveTools(tools []llms.Tool, handler toolHandler) (address ToolServer, stop func(), err error) {
	address = ToolServer{Name: serverName, Token: rand.Text()}
	protocol := server.NewMCPServer(serverName, "1", server.WithToolCapabilities(false))
	for _, tool := range tools {
		schema, err := text.JSON(tool.Function.Parameters)
		if err != nil {
			return ToolServer{}, nil, err
		}
		protocol.AddTool(mcp.NewToolWithRawSchema(tool.Function.Name, tool.Function.Description, schema), passTo(handler))
		address.Tools = append(address.Tools, tool.Function.Name)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return ToolServer{}, nil, err
	}
	address.URL = "http://" + listener.Addr().String() + "/mcp"
	transport := server.NewStreamableHTTPServer(protocol,
		server.WithStateLess(true), server.WithStreamableHTTPLogger(slog.New(slog.DiscardHandler)))
	httpServer := &http.Server{Handler: requireToken(address.Token, transport), ReadHeaderTimeout: time.Minute}
	go func() { _ = httpServer.Serve(listener) }() // It ends at Close.
	return address, func() { _ = httpServer.Close() }, nil
}

func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, request)
	})
}

func passTo(handler toolHandler) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		arguments := request.Params.RawArguments
		if len(arguments) == 0 {
			arguments = json.RawMessage("{}")
		}
		call := &toolCall{name: request.Params.Name, arguments: string(arguments), result: make(chan *mcp.CallToolResult, 1)}
		handler.called(call)
		select {
		case result := <-call.result:
			return result, nil
		case <-ctx.Done():
			handler.gaveUp(call)
			return nil, ctx.Err()
		}
	}
}
