package app

import (
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func open(tb testing.TB) *App {
	tb.Helper()
	cfg, err := config.Load(config.Sources{Environ: []string{"HOME=" + tb.TempDir(), "USERPROFILE=" + tb.TempDir()}, Dir: tb.TempDir()})
	if err != nil {
		tb.Fatal(err)
	}
	a, err := New(tb.Context(), Options{Config: cfg, Log: slog.New(slog.DiscardHandler), Secrets: &secret.Set{}})
	if err != nil {
		tb.Fatal(err)
	}
	return a
}

// A report looks up its workspace inside its transaction, which Close waits for.
func TestCloseLetsAReportUnderWayEnd(t *testing.T) {
	a, closed := open(t), make(chan error, 1)
	go func() {
		_ = a.db.Read(t.Context(), func(*db.Tx) error {
			go func() { closed <- a.Close(0) }()
			for a.db.Read(t.Context(), func(*db.Tx) error { return nil }) == nil {
				runtime.Gosched()
			}
			_, err := a.Workspaces.Get(a.Workspaces.DirOf(team.LocalUser))
			return err
		})
	}()
	select {
	case err := <-closed:
		if err != nil {
			t.Fatal(err)
		}
	case <-time.After(20 * time.Second):
		t.Fatal("Close and the report wait for each other")
	}
}
