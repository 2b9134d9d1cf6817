package app

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// dashboardOptions are those of a server, which shows the workspace whose agents it runs.
func (a *App) dashboardOptions() dashboard.Options {
	person := func(ctx context.Context) team.Caller { return a.Team.Person(endpoint.UserOf(ctx)) }
	return dashboard.Options{Team: a.Team, Person: person, Home: a.Config.Home}
}

// LocalDashboard returns the dashboard of all the local user's workspaces, with no MCP, and a new token that signs in
// to it. It runs no agent, and calls woken when one of a workspace may be able to go on. Call done before Close.
func (a *App) LocalDashboard(woken func(workspace string)) (handler http.Handler, token string, done func()) {
	options := a.dashboardOptions()
	options.Everywhere, options.Woken = true, woken
	token = rand.Text()
	a.Secrets.Add(token)
	guarded := endpoint.NewHandler(noTools{}, a.endpointOptions(""), endpoint.HTTP{
		Auth:   endpoint.NewAuth(endpoint.AuthOptions{Tokens: map[string]string{token: team.LocalUser}}),
		Routes: map[string]http.Handler{"/": dashboard.New(options)},
	})
	mux := http.NewServeMux()
	mux.Handle("/", guarded)
	for _, path := range []string{"/mcp", "/mcp/", "/sse", "/sse/"} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, errNoMCP.Error(), http.StatusNotFound) })
	}
	return mux, token, guarded.Close
}

var errNoMCP = errors.New("this is only the dashboard: `mcp-subagents serve` serves MCP")

// noTools is the backend of an endpoint that serves only pages.
type noTools struct{}

func (noTools) Tools(context.Context, string) ([]tool.Tool, error)   { return nil, errNoMCP }
func (noTools) Decide(context.Context, string, string, string) error { return errNoMCP }
func (noTools) WatchTools(ctx context.Context, _ func(string))       { <-ctx.Done() }
func (noTools) Call(context.Context, endpoint.Request) (endpoint.Answer, error) {
	return endpoint.Answer{}, errNoMCP
}
