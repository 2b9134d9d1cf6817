package direct

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/sqlitetest"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/runner"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// fixture is a Run under way, on real SQLite and with a fake clock. The test takes the place of its worker.
type fixture struct {
	*testing.T
	*team.Service
	cancel  context.CancelCauseFunc
	worker  *db.Agent
	done    chan struct{}
	outcome Outcome
	err     error
}

func start(t *testing.T, callbacks Callbacks) *fixture {
	return startWith(t, team.CreateRequest{Prompt: "Work."}, callbacks)
}

func startWith(t *testing.T, request team.CreateRequest, callbacks Callbacks) *fixture {
	f := &fixture{T: t, done: make(chan struct{})}
	home := t.TempDir()
	cfg, err := config.Load(config.Sources{Dir: t.TempDir(), Environ: []string{
		"HOME=" + home, "USERPROFILE=" + home, "OPENAI_API_KEY=sk-test", "MCP_SUBAGENTS_MODEL=openai/usual", "MCP_SUBAGENTS_SANDBOX=off",
	}})
	f.must(err)
	store, err := db.Open(t.Context(), sqlitetest.Make(t, t.TempDir(), db.Open))
	f.must(err)
	t.Cleanup(func() { f.must(store.Close()) })
	registry := workspace.NewRegistry(workspace.Options{Config: cfg})
	f.Service = &team.Service{
		DB: store, Lifecycle: &lifecycle.Machine{}, Workspaces: registry, Worktrees: worktree.New(registry.Host, t.TempDir()),
		Secrets: &secret.Set{}, CheckRunnable: func(*db.Agent) error { return nil },
	}
	f.Process = runner.New(store, f.Lifecycle, nil, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancelCause(t.Context())
	f.cancel = cancel
	created := make(chan string, 1)
	callbacks.Started = func(wait team.Wait) { created <- wait.Agents[0] }
	go func() {
		defer close(f.done)
		defer close(created)
		f.outcome, f.err = Run(ctx, f.Service, team.LocalUser, request, callbacks)
	}()
	id := <-created
	f.act(func(tx *db.Tx) (err error) {
		f.worker, err = f.Lifecycle.Claim(tx, id, "the test")
		return err
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// act changes the store as the worker's runner would, and lets Run react.
func (f *fixture) act(fn func(*db.Tx) error) {
	f.Helper()
	f.must(f.DB.Write(f.Context(), team.LocalUser, fn))
	time.Sleep(time.Second)
}

// finish makes the worker done, and waits for Run to return.
func (f *fixture) finish(response string) {
	f.Helper()
	f.act(func(tx *db.Tx) error {
		a, err := tx.Agent(f.worker.ID)
		if err != nil {
			return err
		}
		return f.Lifecycle.Finish(tx, a, journal.Ending{Reason: journal.Completed, Work: journal.Work{Response: response}})
	})
	<-f.done
	f.must(f.err)
}

func (f *fixture) askApproval() {
	a := f.worker
	f.act(func(tx *db.Tx) error {
		return f.Lifecycle.Ask(tx, a.Epoch, &db.Approval{ID: "apr-1", User: a.User, Team: a.Team, Agent: a.ID, Summary: "make"})
	})
}

func (f *fixture) status() db.Status {
	f.Helper()
	a, err := f.Agent(f.Context(), f.Person(team.LocalUser), "", f.worker.ID)
	f.must(err)
	return a.Status
}

func TestHowARunEnds(t *testing.T) {
	long := strings.Repeat("word ", 8000)
	pause := func(f *fixture) {
		f.act(func(tx *db.Tx) error {
			return f.Lifecycle.Pause(tx, f.worker.ID, f.worker.Epoch, journal.Quota, remedy.Problem{})
		})
	}
	for _, tc := range []struct {
		name     string
		end      func(*fixture)
		status   db.Status
		response string
		err      error
	}{
		{"with the worker's whole result", func(f *fixture) { f.finish(long) }, db.Done, long, nil},
		{"when the worker pauses", pause, db.Paused, "", nil},
		{"cancelled, it stops the worker", func(f *fixture) { f.cancel(nil) }, db.Stopped, "", context.Canceled},
		{"with ErrLeaving, it leaves the worker", func(f *fixture) { f.cancel(ErrServerClosed) }, db.Running, "", ErrServerClosed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, Callbacks{})
				tc.end(f)
				<-f.done
				if !errors.Is(f.err, tc.err) || f.status() != tc.status {
					t.Fatalf("the worker is %s, and the error is %v", f.status(), f.err)
				}
				if tc.status == db.Running {
					return
				}
				if entry := f.outcome.Report.Agents[0]; entry.Status != tc.status || entry.Response != tc.response {
					t.Errorf("the report has it as %s, with a response of %d bytes", entry.Status, len(entry.Response))
				}
			})
		})
	}
}

func TestAResultThatIsNotHandedOnGoesToTheLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, Callbacks{})
		f.finish("the result")
		f.must(f.Undo(t.Context(), f.outcome.Delivery))
		a, err := f.Agent(t.Context(), f.Person(team.LocalUser), "", f.worker.ID)
		f.must(err)
		if a.DeliveredToLeader {
			t.Error("it counts as delivered")
		}
	})
}

func TestInputThatComesAsTheWorkerFinishesHasItGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		input := make(chan string, 1)
		f := start(t, Callbacks{Input: func() string {
			select {
			case text := <-input:
				return text
			default:
				return ""
			}
		}})
		synctest.Wait()
		input <- "late"
		f.act(func(tx *db.Tx) error {
			return f.Lifecycle.Finish(tx, f.worker, journal.Ending{Reason: journal.Completed, Work: journal.Work{Response: "first"}})
		})
		a, err := f.Agent(t.Context(), f.Person(team.LocalUser), "", f.worker.ID)
		f.must(err)
		if a.Status != db.Queued || a.Seen {
			t.Errorf("the worker is %s, and Seen is %v", a.Status, a.Seen)
		}
		f.finish("second")
	})
}

func TestApprovals(t *testing.T) {
	for _, tc := range []struct {
		name       string
		approve    func(context.Context, team.Approval) (db.Decision, string)
		elsewhere  db.Decision // a person's answer in another process
		want       db.Decision
		unattended bool
	}{
		{name: "with nobody to ask, it is denied", want: db.Deny, unattended: true},
		{name: "the callback decides", want: db.Allow, approve: func(context.Context, team.Approval) (db.Decision, string) {
			return db.Allow, ""
		}},
		{
			name: "an answer from elsewhere ends the question", elsewhere: db.Allow, want: db.Allow,
			approve: func(ctx context.Context, _ team.Approval) (db.Decision, string) {
				<-ctx.Done()
				return db.Undecided, ""
			},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, Callbacks{Approve: tc.approve})
				person := f.Person(team.LocalUser)
				f.askApproval()
				if tc.elsewhere != db.Undecided {
					_, err := f.Approve(t.Context(), person, team.ApproveRequest{ID: "apr-1", Decision: tc.elsewhere})
					f.must(err)
				}
				f.finish("ok")
				approval, err := f.Approval(t.Context(), person, "apr-1")
				f.must(err)
				if approval.Decision != tc.want || f.outcome.Unattended != tc.unattended {
					t.Errorf("the decision is %q, and Unattended is %v", approval.Decision, f.outcome.Unattended)
				}
			})
		})
	}
}

func TestMessages(t *testing.T) {
	tabs := func(context.Context, team.Message) string { return "Tabs." }
	for _, tc := range []struct {
		name        string
		onMessage   func(context.Context, team.Message) string
		waitSeconds float64
		want        string // the start of the last message to or from the worker
	}{
		{"with nobody to ask, the worker is told to decide", nil, 45, "Nobody is here"},
		{"the callback answers a question", tabs, 45, "Tabs."},
		{"a message that is no question gets no reply", tabs, 0, "Which?"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := start(t, Callbacks{Message: tc.onMessage})
				caller := f.Leader(team.LocalUser)
				caller.Worker = &team.Worker{Agent: f.worker, CallKey: "call-1"}
				_, err := f.Say(t.Context(), caller, team.SayRequest{To: "leader", Content: "Which?", WaitSeconds: tc.waitSeconds})
				f.must(err)
				time.Sleep(time.Second)
				f.finish("ok")
				last, err := f.Messages(t.Context(), f.Person(team.LocalUser), "", f.worker.ID, db.Paging{Size: 1}, 100)
				f.must(err)
				if !strings.HasPrefix(last.Rows[0].Content, tc.want) || len(f.outcome.Report.Messages) != 1 {
					t.Errorf("the last message is %q, and the report has %v", last.Rows[0].Content, f.outcome.Report.Messages)
				}
			})
		})
	}
}

func TestAMembersPauseDoesNotEndTheRunOfItsBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWith(t, team.CreateRequest{Name: "all", Prompt: "Work.", Items: []string{"a", "b"}}, Callbacks{})
		person := f.Person(team.LocalUser)
		_, batchSpec, _, err := f.Inspect(f.Context(), person, "", "all")
		f.must(err)
		f.must(f.RunBatch(f.Context(), f.worker, batchSpec))
		member, err := f.Agent(f.Context(), person, "", "all.1")
		f.must(err)
		member.Status, member.Reason = db.Paused, journal.Quota
		f.act(func(tx *db.Tx) error { return tx.SaveAgent(member) })
		select {
		case <-f.done:
			t.Fatal("the run has ended while a member could go on")
		default:
		}
		f.cancel(nil)
		<-f.done
		if got := f.outcome.Report.Agents; len(got) != 1 || strings.Count(got[0].Response, `"status":"stopped"`) != 2 {
			t.Errorf("the report has %+v, want only the batch, with two stopped rows", got)
		}
	})
}
