// Package server runs mcp-subagents inside a Go program, with that program's own templates, tools and models.
//
// A [Server] can serve MCP over stdio, give an [http.Handler], or run a task directly. Its workers are stored as
// the command's are, so they go on when the program starts again with the same tools and models.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/app"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team/direct"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/templates"
	"github.com/mcpsubagents/mcp-subagents/tools"
)

// Options configures a Server. What it leaves out comes from the environment and the configuration files,
// as it does for the command.
type Options struct {
	// Templates come before those from any other source.
	Templates []templates.Template
	// Tools are offered beside the built-in ones, and templates and rules name them in the same way.
	Tools []tools.Tool
	// Model is the workers' default model. Reports call it "custom/default".
	Model llms.Model
	// Providers holds more models, by the provider name that a template or AgentCreate chooses them with.
	Providers map[string]llms.Model
	// Workspace is the folder that workers work in.
	Workspace string
	// StateDir is the folder of the store.
	StateDir string
	// Settings holds any other setting by its key, such as "mode": "accept_edits". Like flags, they beat the environment.
	Settings map[string]string
	// Logger may be nil, to log nothing.
	Logger *slog.Logger
}

const customProvider = "custom"

func (o Options) config() (*config.Config, error) {
	flags := map[string]string{}
	if o.Model != nil {
		flags["model"] = customProvider
	}
	var keys []string
	for _, variable := range config.Variables() {
		keys = append(keys, variable.Key())
	}
	for key, value := range o.Settings {
		if !slices.Contains(keys, key) {
			return nil, fmt.Errorf("unknown key %q in Settings: the keys are %s", key, strings.Join(keys, ", "))
		}
		flags[key] = value
	}
	flags["workspace"] = cmp.Or(o.Workspace, flags["workspace"])
	flags["state_dir"] = cmp.Or(o.StateDir, flags["state_dir"])
	return config.Load(config.Sources{Flags: flags, Environ: os.Environ(), Dir: "."})
}

// Server runs workers from New until Close. It is safe for concurrent use.
type Server struct {
	app *app.App
	// working is done once no worker can run here any more.
	working context.Context
	stop    context.CancelFunc
	worked  chan error   // receives the outcome of App.Work
	close   func() error // runs shutDown once

	mu      sync.Mutex
	handler *endpoint.Handler
}

// New opens the store, and starts running the workspace's workers, those left by an earlier process included.
// ctx bounds only the opening.
func New(ctx context.Context, options Options) (*Server, error) {
	cfg, err := options.config()
	if err != nil {
		return nil, err
	}
	models := map[string]llms.Model{}
	maps.Copy(models, options.Providers)
	if options.Model != nil {
		models[customProvider] = options.Model
	}
	log := cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	a, err := app.New(ctx, app.Options{
		Config: cfg, Log: log, Secrets: &secret.Set{}, Templates: options.Templates, Tools: options.Tools, Models: models,
	})
	if err != nil {
		return nil, err
	}
	if err := a.Check(); err != nil {
		return nil, errors.Join(err, a.Close(0))
	}
	s := &Server{app: a, worked: make(chan error, 1)}
	s.working, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.close = sync.OnceValue(s.shutDown)
	go func() {
		defer s.stop()
		s.worked <- a.Work(s.working, a.ServerScope())
	}()
	return s, nil
}

// ServeStdio serves MCP on standard input and output until the input ends, ctx is done or the Server is closed.
func (s *Server) ServeStdio(ctx context.Context) error {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	return s.app.ServeStdio(ctx, os.Stdin, os.Stdout)
}

// Handler returns what `mcp-subagents serve` serves: streamable HTTP at /mcp, SSE at /sse, /healthz, /metrics and the
// dashboard. Callers need a bearer token from the "tokens" setting or the OIDC issuer. With neither, the token is
// in the file named token in the state directory.
func (s *Server) Handler() (http.Handler, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.working.Err() != nil {
		return nil, errClosed
	}
	if s.handler == nil {
		access, err := s.app.Access(false)
		if err != nil {
			return nil, fmt.Errorf("no handler: %w", err)
		}
		s.handler = s.app.Handler(access)
	}
	return http.HandlerFunc(s.handler.ServeHTTP), nil
}

// Close ends every call, and leaves unfinished workers in the store for the next process. It takes about a second at most,
// or up to ten while a sign-in to ChatGPT is being refreshed.
func (s *Server) Close() error {
	return s.close()
}

var errClosed = errors.New("the server is closed")

func (s *Server) shutDown() error {
	const gracePeriod = 300 * time.Millisecond
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handler != nil {
		s.handler.Close()
	}
	return errors.Join(<-s.worked, s.app.Close(gracePeriod))
}

// bound returns a context that also ends when the Server does.
func (s *Server) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.working, func() { cancel(direct.ErrServerClosed) })
	return ctx, func() { stop(); cancel(nil) }
}
