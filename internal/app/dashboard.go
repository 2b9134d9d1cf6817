package app

import (
	"context"
	"crypto/rand"
	"net/http"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// dashboardOptions are those of a server, which shows the workspace whose agents it runs.
func (a *App) dashboardOptions() dashboard.Options {
	person := func(ctx context.Context) team.Caller { return a.Team.Person(auth.IdentityOf(ctx).User) }
	return dashboard.Options{Team: a.Team, Person: person, Home: a.Config.Home}
}

// LocalDashboard returns the dashboard of all the local user's workspaces, with no MCP, and a new token that signs in
// to it. It runs no agent, and calls woken when an agent of a workspace may be able to go on.
func (a *App) LocalDashboard(woken func(workspace string)) (handler http.Handler, token string) {
	options := a.dashboardOptions()
	options.Everywhere = true
	options.Woken = woken
	token = rand.Text()
	a.Secrets.Add(token)
	guard := auth.New(auth.Options{Tokens: map[string]string{token: team.LocalUser}, Log: a.Log})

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
