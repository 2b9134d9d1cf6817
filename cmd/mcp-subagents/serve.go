package main

import (
	"context"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
)

func (c *cli) serveCommand() *cobra.Command {
	var address string
	var open bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP over HTTP and SSE, and the dashboard",
		Long: `Streamable HTTP is at /mcp, SSE at /sse, the dashboard at /, and /healthz and /metrics beside them.
Clients send "Authorization: Bearer TOKEN". With no --tokens and no OIDC issuer, a token is made and shown.`,
		Example: `  mcp-subagents serve
  MCP_SUBAGENTS_TOKENS=ada:TOKEN1,bob:TOKEN2 mcp-subagents serve --addr :8765 --workspace '/srv/work/{user}'`,
		Args: cobra.NoArgs,
		RunE: c.asServer(func(ctx context.Context, _ *cobra.Command, a *app.App) error { return c.serve(ctx, a, address, open) }),
	}
	cmd.Flags().StringVar(&address, "addr", "127.0.0.1:8765", "The address to listen on")
	cmd.Flags().BoolVar(&open, "no-auth", false, "Admit everyone as the local user (on loopback only)")
	return cmd
}

func (c *cli) serve(ctx context.Context, a *app.App, address string, open bool) error {
	if err := a.Check(); err != nil {
		return err
	}
	listener, err := listen(address, open)
	if err != nil {
		return err
	}
	defer listener.Close()
	access, err := a.Access(open)
	if err != nil {
		return err
	}
	handler := a.Handler(access)
	defer handler.Close()
	if access.Token != "" { // not through the log, which hides it
		c.printf("Token: %s\nIt is kept in %s. Clients send it as \"Authorization: Bearer TOKEN\".\n", access.Token, a.TokenFile())
	}
	a.Log.Info("listening on http://" + listener.Addr().String())
	return a.WorkWhile(ctx, a.ServerScope(), func(ctx context.Context) error { return endpoint.Serve(ctx, listener, handler) })
}

// listen opens the address. A server that is open to everyone may listen only on loopback.
func listen(address string, open bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--addr must be HOST:PORT, such as 127.0.0.1:8765: %w", err)
	}
	if open && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("--no-auth works on loopback only, and %s is not: listen on 127.0.0.1, or use tokens", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another with --addr", err)
	}
	return listener, nil
}
