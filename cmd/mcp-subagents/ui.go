package main

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
)

func (c *cli) uiCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "ui",
		Short: "Watch and steer your teams in a browser",
		Long: `It serves the dashboard for the local store on loopback, and prints a link that signs a browser in.
The link holds until the command ends. The dashboard shows your teams in every workspace, this one's first.`,
		Example: `  mcp-subagents ui
  mcp-subagents ui --addr 127.0.0.1:8766`,
		Args: cobra.NoArgs,
		RunE: c.asServer(func(ctx context.Context, cmd *cobra.Command, a *app.App) error {
			if resolved, err := net.ResolveTCPAddr("tcp", address); err == nil && !resolved.IP.IsLoopback() {
				return fmt.Errorf("ui listens on loopback only, and %s is not: "+
					"use 127.0.0.1, or `mcp-subagents serve` for other machines", address)
			}
			listener, err := listen(address, false)
			if err != nil {
				return err
			}
			defer listener.Close()
			handler, token := a.LocalDashboard(func(workspace string) { c.detachIfNeeded(cmd, a, workspace) })
			c.printf("The dashboard is at http://%s/?token=%s\nPress Ctrl-C to close it. Your agents go on.\n",
				listener.Addr(), token)
			var background sync.WaitGroup
			defer background.Wait()
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			background.Go(func() { a.SettleMerges(ctx) })
			return endpoint.Serve(ctx, listener, handler)
		}),
	}
	cmd.Flags().StringVar(&address, "addr", "127.0.0.1:0", "The loopback address to listen on; port 0 is any free one")
	return cmd
}
