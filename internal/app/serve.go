package app

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/leader"
	"github.com/mcpsubagents/mcp-subagents/internal/release/version"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

func (a *App) endpointOptions(moreInstructions string) endpoint.Options {
	instructions := leader.Instructions + moreInstructions
	return endpoint.Options{Name: "mcp-subagents", Version: version.Read().Version, Instructions: instructions, Log: a.Log}
}

func (a *App) leaderBackend() endpoint.Backend {
	return leader.NewBackend(a.Team, a.builder.ListTools, a.Log)
}

// ServeStdio serves one client until its input or ctx ends.
func (a *App) ServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	return endpoint.ServeStdio(ctx, a.leaderBackend(), a.endpointOptions(""), endpoint.Stdio{In: in, Out: out, User: team.LocalUser})
}

// WorkAndServeStdio is ServeStdio that also runs the workspace's agents. With no workspace, it first takes one from
// the client's roots.
func (a *App) WorkAndServeStdio(ctx context.Context, in io.Reader, out io.Writer) error {
	stdio := endpoint.Stdio{In: in, Out: out, User: team.LocalUser}
	workspaceKnown := make(chan struct{})
	if a.Config.NoWorkspace {
		stdio.Roots = func(roots []string) {
			a.Workspaces.UseRoots(roots)
			close(workspaceKnown)
		}
	} else {
		close(workspaceKnown)
	}
	work := func(ctx context.Context) error {
		select {
		case <-workspaceKnown:
			return a.Work(ctx, Scope{Workspace: a.Workspaces.DirOf(team.LocalUser)})
		case <-ctx.Done():
			return nil
		}
	}
	serve := func(ctx context.Context) error {
		return endpoint.ServeStdio(ctx, a.leaderBackend(), a.endpointOptions(""), stdio)
	}
	return workWhile(ctx, work, serve)
}

// Access says who may use the HTTP endpoint.
type Access struct {
	guard *auth.Guard
	// Token is the local user's token. It is set only if the settings name no user.
	Token string
}

// Access returns who may connect: everyone if open, else the users in the settings, else the local user.
func (a *App) Access(open bool) (Access, error) {
	cfg := a.Config
	if open {
		return Access{guard: auth.New(auth.Options{Anonymous: team.LocalUser, PublicURL: cfg.PublicURL, Log: a.Log})}, nil
	}
	options := auth.Options{Tokens: cfg.Tokens, OIDC: auth.OIDC(cfg.OIDC), Sessions: storedSessions{a.db}, PublicURL: cfg.PublicURL, Log: a.Log}
	if len(cfg.Tokens) > 0 || cfg.OIDC.Issuer != "" {
		return Access{guard: auth.New(options)}, nil
	}
	token, err := auth.LocalToken(a.TokenFile())
	if err != nil {
		return Access{}, fmt.Errorf("cannot keep a token in the state directory: %w", err)
	}
	a.Secrets.Add(token)
	options.Tokens = map[string]string{token: team.LocalUser}
	return Access{guard: auth.New(options), Token: token}, nil
}

// TokenFile returns where the local user's token is kept.
func (a *App) TokenFile() string {
	return filepath.Join(a.Config.StateDir, "token")
}

// Handler returns the HTTP endpoint, which must be closed before the App is.
func (a *App) Handler(access Access) *endpoint.Handler {
	healthy := func(ctx context.Context) error { return a.db.Read(ctx, func(*db.Tx) error { return nil }) }
	countByStatus := func(ctx context.Context) (map[string]int, error) { return db.Query(ctx, a.db, (*db.Tx).CountByStatus) }
	return endpoint.NewHandler(a.leaderBackend(), a.endpointOptions(leader.RemoteInstructions), endpoint.HTTP{
		Auth: access.guard, Healthy: healthy,
		Routes: map[string]http.Handler{"/": dashboard.New(a.dashboardOptions(access.guard)), "/metrics": a.telemetry.Metrics(countByStatus)},
	})
}

// dashboardOptions are those of a server, which shows the workspace whose agents it runs.
func (a *App) dashboardOptions(guard *auth.Guard) dashboard.Options {
	person := func(ctx context.Context) team.Caller { return a.Team.Person(auth.IdentityOf(ctx).User) }
	return dashboard.Options{Team: a.Team, Person: person, Session: guard.Session, Home: a.Config.Home}
}

// LocalDashboard returns the dashboard of all the local user's workspaces, with no MCP, and a new token that signs in
// to it. It runs no agent, and calls woken when an agent of a workspace may be able to go on.
func (a *App) LocalDashboard(woken func(workspace string)) (handler http.Handler, token string) {
	token = rand.Text()
	a.Secrets.Add(token)
	guard := auth.New(auth.Options{Tokens: map[string]string{token: team.LocalUser}, Log: a.Log})
	options := a.dashboardOptions(guard)
	options.Everywhere = true
	options.Woken = woken

	mux := http.NewServeMux()
	mux.Handle("/", guard.RequireSignIn(dashboard.New(options)))
	mux.Handle("GET /healthz", endpoint.Health(nil, a.Log))
	for _, path := range []string{"/mcp", "/mcp/", "/sse", "/sse/"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "this is only the dashboard: `mcp-subagents serve` serves MCP", http.StatusNotFound)
		})
	}
	return guard.Protect(mux), token
}
