package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// These are how long a command waits, as it ends, for hooks and clean-ups under way.
const (
	serverGrace  = 200 * time.Millisecond // a server exits within a second
	commandGrace = time.Minute
)

// withApp opens the store for fn, and closes it afterwards.
func (c *cli) withApp(cmd *cobra.Command, grace time.Duration, fn func(*app.App) error) error {
	cfg, err := c.config(cmd)
	if err != nil {
		return err
	}
	secrets := &secret.Set{}
	a, err := app.New(cmd.Context(), app.Options{Config: cfg, Log: c.logger(cfg, secrets), Secrets: secrets})
	if err == nil {
		err = fn(a)
		if closeErr := a.Close(grace); err == nil {
			err = closeErr
		}
	}
	return redacted(err, secrets)
}

// redacted returns an error that holds none of the secrets.
func redacted(err error, secrets *secret.Set) error {
	if err != nil && secrets.In(err.Error()) {
		return errors.New(secrets.Redact(err.Error()))
	}
	return err
}

// asServer returns the RunE of a command that opens the store, and serves until a signal ends its context.
func (c *cli) asServer(serve func(context.Context, *cobra.Command, *app.App) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		ctx, stop := untilSignal(cmd.Context())
		defer stop()
		return c.withApp(cmd, serverGrace, func(a *app.App) error { return serve(ctx, cmd, a) })
	}
}

var errInterrupted = errors.New("interrupted")

// untilSignal returns a context that ends on SIGINT, with the cause errInterrupted, or on SIGTERM or SIGHUP.
// Meanwhile a closed pipe is an error of the write, and not the end of the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	ignored := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	signal.Notify(ignored, syscall.SIGPIPE) // not signal.Ignore, which child processes would inherit
	go func() {
		select {
		case <-ctx.Done():
		case received := <-signals:
			if received == os.Interrupt {
				cancel(errInterrupted)
			}
			cancel(nil)
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		signal.Stop(ignored)
		cancel(nil)
	}
}
