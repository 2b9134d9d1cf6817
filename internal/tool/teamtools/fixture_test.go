package teamtools

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// fixture is the team tools on real SQLite and a real workspace. No worker runs.
type fixture struct {
	*testing.T
	leader  *Set
	workers *Set
	service *team.Service
}

// newFixture starts with this configuration file, and these variables besides a model and its key.
func newFixture(t *testing.T, yaml string, environ ...string) *fixture {
	f := &fixture{T: t}
	home := t.TempDir()
	f.must(os.Mkdir(filepath.Join(home, "mcp-subagents"), 0o700))
	f.must(os.WriteFile(filepath.Join(home, "mcp-subagents", "config.yaml"), []byte(yaml), 0o600))
	cfg, err := config.Load(config.Sources{Dir: t.TempDir(), Environ: append([]string{
		"HOME=" + home, "USERPROFILE=" + home, "XDG_CONFIG_HOME=" + home,
		"OPENAI_API_KEY=sk-for-the-test", "MCP_SUBAGENTS_MODEL=openai/usual", "MCP_SUBAGENTS_SANDBOX=off",
	}, environ...)})
	f.must(err)
	store, err := db.Open(t.Context(), sqlitetest.Make(t, t.TempDir(), db.Open))
	f.must(err)
	t.Cleanup(func() { f.must(store.Close()) })
	registry := workspace.NewRegistry(workspace.Options{Config: cfg})
	ws, err := registry.Get(cfg.Workspace)
	f.must(err)
	f.service = &team.Service{
		DB: store, Lifecycle: &lifecycle.Machine{}, Workspaces: registry, Worktrees: worktree.New(registry.Host, t.TempDir()),
		Secrets: &secret.Set{}, CheckRunnable: func(*db.Agent) error { return nil },
	}
	f.service.Process = runner.New(store, f.service.Lifecycle, nil, slog.New(slog.DiscardHandler))
	options := Options{Team: f.service, Workspace: ws, Log: slog.New(slog.DiscardHandler)}
	f.leader = NewSet(options)
	options.ForWorker = true
	f.workers = NewSet(options)
	return f
}

// in returns the fixture for a subtest, which shares its store.
func (f *fixture) in(t *testing.T) *fixture {
	sub := *f
	sub.T = t
	return &sub
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// contains checks that value, as it prints, has every part. A nil error has none.
func (f *fixture) contains(value any, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(value), part) {
			f.Errorf("no %q in %.1500q", part, fmt.Sprint(value))
		}
	}
}

func (f *fixture) try(name, arguments string) (Reply, error) {
	reply, err := f.leader.CallAsLeader(f.Context(), f.service.Leader(team.LocalUser), name, json.RawMessage(arguments))
	f.must(f.service.Confirm(f.Context(), reply.Answer))
	return reply, err
}

// call makes a call of the leader's, and decodes its structured answer.
func call[T any](f *fixture, name, arguments string) (answer T) {
	f.Helper()
	reply, err := f.try(name, arguments)
	f.must(err)
	f.must(json.Unmarshal(reply.Structured, &answer))
	if size := max(len(reply.Structured), len(reply.Text)); size > team.MaxAnswer && name != "ListTools" {
		f.Errorf("%s answered with %d bytes", name, size)
	}
	return answer
}

// claimed creates a worker of the leader's, and claims it as the runner would.
func (f *fixture) claimed(name string) (a *db.Agent) {
	f.Helper()
	id := call[team.Report](f, "AgentCreate", `{"prompt":"Work.","name":"`+name+`"}`).Agents[0].ID
	f.must(f.service.DB.Write(f.Context(), team.LocalUser, func(tx *db.Tx) error {
		assignment, err := tx.Unread(id)
		if err != nil {
			return err
		}
		if a, err = f.service.Lifecycle.Claim(tx, id, "the test"); err != nil {
			return err
		}
		return tx.SetTaken(assignment[0].ID, true)
	}))
	return a
}

func (f *fixture) finish(a *db.Agent, response string) {
	f.Helper()
	ending := journal.Ending{Reason: journal.Completed, Work: journal.Work{Response: response}}
	f.must(f.service.DB.Write(f.Context(), a.User, func(tx *db.Tx) error { return f.service.Lifecycle.Finish(tx, a, ending) }))
}

// members returns the default team's names and statuses, newest first.
func (f *fixture) members() string {
	f.Helper()
	var list []string
	for _, entry := range call[team.Report](f, "AgentList", "{}").Agents {
		list = append(list, entry.Name+":"+string(entry.Status))
	}
	return strings.Join(list, " ")
}
