package dashboard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/pgtest"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// storeKey is a secret that no page may show.
const storeKey = "sk-a-key-that-must-not-show"

// A seeded is a dashboard on a real store that a test fills with records. No worker runs. Ada is signed in, and has the team "red".
type seeded struct {
	testing.TB
	service *team.Service
	handler http.Handler
	person  team.Caller
}

// idle is a process that runs no agent, and has a key only for OpenAI.
type idle struct{ *runner.Runner }

func (idle) CannotRun(a *db.Agent) error {
	if a.Model != "" && !strings.HasPrefix(a.Model, "openai/") {
		return errors.New("no key for " + a.Model)
	}
	return nil
}

// onBothStores runs each case on a new store in SQLite, and on one in PostgreSQL.
func onBothStores(t *testing.T, cases map[string]func(*seeded)) {
	t.Parallel()
	run := func(t *testing.T, location func(testing.TB) string) {
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(newSeeded(t, location(t))) })
		}
	}
	t.Run("SQLite", func(t *testing.T) { run(t, emptyStore) })
	t.Run("PostgreSQL", func(t *testing.T) { run(t, pgtest.Start(t).NewDatabase) })
}

func emptyStore(tb testing.TB) string { return sqlitetest.Make(tb, tb.TempDir(), db.Open) }

func newSeeded(tb testing.TB, location string) *seeded {
	s := &seeded{TB: tb}
	store, err := db.Open(tb.Context(), location)
	s.must(err)
	tb.Cleanup(func() { s.must(store.Close()) })
	home := fsx.RealPath(tb.TempDir())
	cfg, err := config.Load(config.Sources{Dir: tb.TempDir(), Environ: []string{
		"HOME=" + home, "USERPROFILE=" + home, "XDG_CONFIG_HOME=" + home, "OPENAI_API_KEY=" + storeKey,
		"MCP_SUBAGENTS_MODEL=openai/gpt-4o", "MCP_SUBAGENTS_SANDBOX=off", "MCP_SUBAGENTS_DAILY_USD=5",
	}})
	s.must(err)
	machine, secrets := &lifecycle.Machine{}, &secret.Set{}
	host := proc.NewHost(cfg.Environ(), secrets)
	s.service = &team.Service{
		DB: store, Lifecycle: machine, Secrets: secrets, CheckRunnable: idle{}.CannotRun,
		Process:    idle{runner.New(store, machine, nil, slog.New(slog.DiscardHandler))},
		Workspaces: workspace.NewRegistry(workspace.Options{Config: cfg, Secrets: secrets, Host: host}),
		Worktrees:  worktree.New(host, filepath.Join(home, "worktrees")),
	}
	s.person = s.service.Person("ada")
	s.handler = New(Options{Team: s.service, Person: func(context.Context) team.Caller { return s.person }})
	s.write(func(tx *db.Tx) error { return s.addTeam(tx, "red") })
	return s
}

func (s *seeded) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *seeded) write(change func(*db.Tx) error) {
	s.Helper()
	s.must(s.service.DB.Write(s.Context(), s.person.User, change))
}

// addTeam stores a team whose id is its name.
func (s *seeded) addTeam(tx *db.Tx, name string) error {
	return tx.SaveTeam(&db.Team{ID: name, Name: name, NameKey: name, User: s.person.User, Workspace: s.person.Workspace})
}

// add stores an agent whose name is its id. Unless it says otherwise, it is in "red" and done.
func (s *seeded) add(tx *db.Tx, a db.Agent, work journal.Work) error {
	a.Name, a.NameKey, a.Named, a.Root, a.Run = a.ID, a.ID, true, cmp.Or(a.Parent, a.ID), 1
	a.User, a.Workspace, a.Team, a.Status = s.person.User, s.person.Workspace, cmp.Or(a.Team, "red"), cmp.Or(a.Status, db.Done)
	a.Finished = a.Status == db.Done || a.Status == db.Failed || a.Status == db.Stopped
	a.CreatedAt, a.TouchedAt = cmp.Or(a.CreatedAt, tx.Now), tx.Now
	return cmp.Or(tx.InsertAgent(&a, []byte("{}")), tx.SaveWork(a.ID, work))
}

func (s *seeded) request(path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	s.handler.ServeHTTP(response, httptest.NewRequestWithContext(s.Context(), http.MethodGet, path, nil))
	return response
}

// get returns the body of an answer that must be OK.
func (s *seeded) get(path string) string {
	s.Helper()
	response := s.request(path)
	if response.Code != http.StatusOK {
		s.Fatalf("%s has the status %d: %s", path, response.Code, response.Body)
	}
	return response.Body.String()
}

func (s *seeded) has(page string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) {
			s.Errorf("no %q in %.6000s", part, page)
		}
	}
}

func (s *seeded) lacks(page string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if strings.Contains(page, part) {
			s.Errorf("%q must not be in %.6000s", part, page)
		}
	}
}

// rows checks the ids of the table rows of a page.
func (s *seeded) rows(page string, want ...string) {
	s.Helper()
	var ids []string
	for _, match := range regexp.MustCompile(`<tr id="([^"]+)"`).FindAllStringSubmatch(page, -1) {
		ids = append(ids, match[1])
	}
	if got, want := strings.Join(ids, " "), strings.Join(want, " "); got != want {
		s.Errorf("the rows are\n%s\nand not\n%s", got, want)
	}
}
