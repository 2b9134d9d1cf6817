package endpoint

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
)

const (
	healthTimeout = 3 * time.Second
	headerTimeout = 10 * time.Second
	bodyTimeout   = 30 * time.Second
	idleTimeout   = 2 * time.Minute
	drainTimeout  = 500 * time.Millisecond
)

// HTTP says what a Handler serves beside MCP, and to whom.
type HTTP struct {
	Auth *auth.Guard
	// Routes are mounted by their ServeMux patterns, behind auth.Guard.RequireSignIn.
	Routes  map[string]http.Handler
	Healthy func(context.Context) error // nil is always healthy
}

// Handler serves streamable HTTP at /mcp, SSE at /sse, /healthz and the routes.
type Handler struct {
	service *service
	routes  http.Handler
	ssePath string // /sse as clients see it
}

// NewHandler returns a Handler, which must be closed.
func NewHandler(backend Backend, options Options, config HTTP) *Handler {
	s := newService(backend, options)
	h := &Handler{service: s, ssePath: config.Auth.PublicPath("/sse")}
	mux := http.NewServeMux()
	for _, end := range []string{"", "/{$}"} { // people paste these addresses with a last slash
		mux.Handle("/mcp"+end, config.Auth.RequireToken(s.withQuota(serveStreamable)))
		mux.Handle("/sse"+end, config.Auth.RequireToken(s.withQuota(h.serveSSE)))
	}
	for pattern, route := range config.Routes {
		metered := s.withQuota(func(w http.ResponseWriter, r *http.Request, _ *reservation) { route.ServeHTTP(w, r) })
		mux.Handle(pattern, config.Auth.RequireSignIn(metered))
	}
	mux.Handle("GET /healthz", Health(config.Healthy, s.log))
	h.routes = config.Auth.Protect(mux)
	return h
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.service.ctx.Err() != nil {
		http.Error(w, errStopping.Error(), http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(h.service.ctx, func() { cancel(errStopping) })()
	h.routes.ServeHTTP(w, r.WithContext(ctx))
}

// Close ends every stream and call, and waits briefly for unwritten answers to be undone: call it before closing the backend.
func (h *Handler) Close() { h.service.close() }

// Health returns the handler of /healthz. It is open to anyone, so the cause of a failure goes only to the log.
// A nil check always passes.
func Health(check func(context.Context) error, log *slog.Logger) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), healthTimeout)
		defer cancel()
		if check != nil {
			if err := check(ctx); err != nil {
				log.Warn("not healthy", "error", err)
				http.Error(w, "not healthy", http.StatusServiceUnavailable)
				return
			}
		}
		_, _ = io.WriteString(w, "ok\n")
	})
}

// Serve serves HTTP with time-outs until ctx is done, and then returns nil within a second.
// Quick requests finish, and waiting calls are told to call again.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	requests, endRequests := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endRequests(errStopping)
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       bodyTimeout, // stops counting once the body has been read
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return errors.Join(err, server.Close())
	case <-ctx.Done():
	}
	defer time.AfterFunc(finishTimeout, func() { endRequests(errStopping) }).Stop()
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		_ = server.Close()
	}
	<-failed
	return nil
}
