package leader

import (
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/endpoint"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

const apiKey = "sk-a-key-that-must-not-show"

// fixture is a Backend on real SQLite and a real workspace. No worker runs.
type fixture struct {
	*testing.T
	*Backend
}

func newFixture(t *testing.T) fixture {
	f := fixture{T: t}
	home := t.TempDir()
	cfg, err := config.Load(config.Sources{Dir: t.TempDir(), Environ: []string{
		"HOME=" + home, "USERPROFILE=" + home, "OPENAI_API_KEY=" + apiKey, "MCP_SUBAGENTS_MODEL=openai/usual", "MCP_SUBAGENTS_SANDBOX=off",
	}})
	f.must(err)
	store, err := db.Open(t.Context(), sqlitetest.Make(t, t.TempDir(), db.Open))
	f.must(err)
	t.Cleanup(func() { f.must(store.Close()) })
	secrets := &secret.Set{}
	f.Backend = NewBackend(&team.Service{
		DB: store, Lifecycle: &lifecycle.Machine{}, Workspaces: workspace.NewRegistry(workspace.Options{Config: cfg, Secrets: secrets}),
		Secrets: secrets, CheckRunnable: func(*db.Agent) error { return nil },
		Process: runner.New(store, &lifecycle.Machine{}, nil, slog.New(slog.DiscardHandler)),
	}, nil, slog.New(slog.DiscardHandler))
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func request(tool, arguments string) endpoint.Request {
	return endpoint.Request{User: team.LocalUser, Tool: tool, Arguments: json.RawMessage(arguments)}
}

func (f fixture) call(request endpoint.Request) endpoint.Answer {
	f.Helper()
	answer, err := f.Call(f.Context(), request)
	f.must(err)
	return answer
}

// askApproval creates a worker that asks for the approval apr-1.
func (f fixture) askApproval() {
	f.Helper()
	wait, err := f.team.Create(f.Context(), f.team.Leader(team.LocalUser), team.CreateRequest{Name: "a", Prompt: "Work."})
	f.must(err)
	f.must(f.team.DB.Write(f.Context(), team.LocalUser, func(tx *db.Tx) error {
		a, err := f.team.Lifecycle.Claim(tx, wait.Agents[0], "the test")
		if err != nil {
			return err
		}
		return f.team.Lifecycle.Ask(tx, a.Epoch, &db.Approval{ID: "apr-1", User: a.User, Team: a.Team, Agent: a.ID, Summary: "make"})
	}))
}

func TestBackend(t *testing.T) {
	for _, tc := range []struct {
		name string
		test func(f fixture)
	}{
		{"an approval that ends a wait can be put to a person, and the wait resumed", func(f fixture) {
			f.askApproval()
			answer := f.call(request("AgentWait", `{"wait_seconds":10}`))
			if len(answer.Approvals) != 1 || answer.WaitLeft != 10*time.Second {
				f.Fatalf("got the approvals %v, with %v left", answer.Approvals, answer.WaitLeft)
			}
			f.must(f.Decide(f.Context(), team.LocalUser, answer.Approvals[0].ID, "allow"))
			if resumed := f.call(answer.Resume(0)); !strings.Contains(resumed.Text, "queued") || len(resumed.Approvals) > 0 {
				f.Errorf("the resumed wait says %q", resumed.Text)
			}
		}},
		{"Undo makes what an answer held new again", func(f fixture) {
			f.askApproval()
			f.call(request("AgentWait", "{}")).Undo()
			if again := f.call(request("AgentWait", "{}")); len(again.Approvals) != 1 {
				f.Errorf("the next wait ended for %v", again.Approvals)
			}
		}},
		{"a person cannot answer another user's approval", func(f fixture) {
			f.askApproval()
			if err := f.Decide(f.Context(), "lee", "apr-1", "allow"); err == nil {
				f.Error("it was answered")
			}
		}},
		{"an error shows no secret", func(f fixture) {
			_, err := f.Call(f.Context(), request("AgentRead", `{"agent":"`+apiKey+`"}`))
			if err == nil || !strings.Contains(err.Error(), "no agent") || strings.Contains(err.Error(), apiKey) {
				f.Errorf("got %v", err)
			}
		}},
		{"a user who has listed the tools hears once of a new template, which is then offered", func(f fixture) {
			changes := make(chan string, 10)
			go f.WatchTools(f.Context(), func(user string) { changes <- user })
			for range 2 {
				_, err := f.Tools(f.Context(), team.LocalUser)
				f.must(err)
			}
			dir := filepath.Join(f.team.Workspaces.DirOf(team.LocalUser), ".claude", "agents")
			f.must(os.MkdirAll(dir, 0o700))
			f.must(os.WriteFile(filepath.Join(dir, "miner.md"), []byte("---\ndescription: Digs.\n---\n"), 0o600))
			time.Sleep(2 * time.Second)
			tools, err := f.Tools(f.Context(), team.LocalUser)
			f.must(err)
			if len(changes) != 1 || !strings.Contains(string(tools[0].Schema), "miner") {
				f.Errorf("after %d notifications, the schema is %s", len(changes), tools[0].Schema)
			}
		}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { tc.test(newFixture(t)) })
		})
	}
}

func TestNoClientCutsTheInstructions(t *testing.T) {
	if length := utf8.RuneCountInString(Instructions + RemoteInstructions); length > 2000 {
		t.Errorf("they have %d characters", length)
	}
}
