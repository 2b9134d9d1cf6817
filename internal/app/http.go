package app

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/leader"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// Access says who may use the HTTP endpoint.
type Access struct {
	auth *endpoint.Auth
	// Token is set if the settings name no user, so that the local user's own token is the way in.
	Token string
}

// Access returns who may connect: everyone if open, else the users in the settings, else the local user.
func (a *App) Access(open bool) (access Access, err error) {
	cfg := a.Config
	options := endpoint.AuthOptions{Tokens: cfg.Tokens, OIDC: endpoint.OIDC(cfg.OIDC), PublicURL: cfg.PublicURL}
	switch {
	case open:
		options = endpoint.AuthOptions{Anonymous: team.LocalUser, PublicURL: cfg.PublicURL}
	case len(cfg.Tokens) == 0 && cfg.OIDC.Issuer == "":
		if access.Token, err = a.localToken(); err != nil {
			return access, fmt.Errorf("cannot keep a token in the state directory: %w", err)
		}
		options.Tokens = map[string]string{access.Token: team.LocalUser}
	}
	access.auth = endpoint.NewAuth(options)
	return access, nil
}

// TokenFile returns where the local user's token is kept.
func (a *App) TokenFile() string {
	return filepath.Join(a.Config.StateDir, "token")
}

func (a *App) localToken() (string, error) {
	if err := os.MkdirAll(a.Config.StateDir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(a.TokenFile() + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	kept, err := os.ReadFile(a.TokenFile())
	token := strings.TrimSpace(string(kept))
	if token == "" && (err == nil || errors.Is(err, os.ErrNotExist)) {
		token = rand.Text()
		err = os.WriteFile(a.TokenFile(), []byte(token+"\n"), 0o600)
	}
	a.Secrets.Add(token)
	return token, err
}

// Handler returns the HTTP endpoint, which must be closed before the App is.
func (a *App) Handler(access Access) *endpoint.Handler {
	healthy := func(ctx context.Context) error { return a.db.Read(ctx, func(*db.Tx) error { return nil }) }
	census := func(ctx context.Context) (map[string]int, error) { return db.Query(ctx, a.db, (*db.Tx).Census) }
	return endpoint.NewHandler(leader.NewBackend(a.Team, a.builder.ListTools, a.Log), a.endpointOptions(leader.RemoteInstructions), endpoint.HTTP{
		Auth: access.auth, Healthy: healthy,
		Routes: map[string]http.Handler{"/": dashboard.New(a.dashboardOptions()), "/metrics": a.telemetry.Metrics(census)},
	})
}
