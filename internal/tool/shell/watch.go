package shell

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/protect"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/snapshot"
)

const (
	// settleTimeout bounds the clearing up after a command, which goes on when its worker is stopped.
	settleTimeout = 2 * time.Minute
	// maxShownMoves is how many of the paths that were moved aside the model is told of.
	maxShownMoves = 10
)

// baseline is all that any process needs to follow up an entry of the ledger. It is stored as a gob, which unlike JSON
// keeps a file name that is not UTF-8.
type baseline struct {
	// Guard has the worker's rules and paths. Its functions are not stored.
	Guard *policy.Guard
	// Key and Protection are set for a sandboxed command.
	Key        string
	Protection *protect.State
	// Files is set for a turn.
	Files snapshot.Snapshot
}

// open adds the baseline to the ledger. The caller must hold the tree's lock.
func (b baseline) open(agent string) (*ledger.Entry, error) {
	var stored bytes.Buffer
	if err := gob.NewEncoder(&stored).Encode(b); err != nil {
		return nil, err
	}
	return treeOf(b.Guard).Open(agent, stored.Bytes())
}

func treeOf(g *policy.Guard) ledger.Tree {
	return ledger.In(g.State).Tree(cmp.Or(g.Worktree, g.Workspace))
}

// watch follows one sandboxed command that may write, from before its start until its locked paths are restored.
type watch struct {
	baseline
	index        *scan.Index
	entry        *ledger.Entry
	placeholders protect.Placeholders
	approved     []string // the protected files that a person has let it make

	mu       sync.Mutex // held during a sweep
	finished bool
}

// watch records the locked paths before a command, and makes them read-only in box. It returns nil if box is nil or
// read-only. Otherwise the caller must call finish. started is when the call began.
func (s *shell) watch(ctx context.Context, call tool.Call, line string, box *sandbox, started time.Time) (*watch, error) {
	if box == nil || box.readOnly {
		return nil, nil
	}
	g := call.Guard
	w := &watch{baseline: baseline{Key: call.Key, Guard: g}, index: &s.index}
	w.approved = slices.DeleteFunc(box.guard.ApprovedFiles(line), func(path string) bool {
		_, err := fsx.Lstat(path)
		return err == nil
	})
	session, lasts := sessionOf(ctx)
	if lasts && len(w.approved) > 0 { // a placeholder may stand in their way
		session.dropPlaceholders()
	}
	tree := treeOf(g)
	err := tree.Locked(ctx, func() (err error) {
		s.settleAbandoned(ctx, tree) // or what such a command planted would pass for the user's
		found := s.index.WalkSince(ctx, g, started, g.Directories()...)
		w.placeholders = protect.PlaceFolders(slices.DeleteFunc(protect.PlaceholderPaths(g), func(dir string) bool {
			return !fsx.WithinAny(box.Writable, dir) || slices.ContainsFunc(w.approved, func(path string) bool { return fsx.Within(dir, path) })
		}))
		if lasts {
			session.keepPlaceholders(w.placeholders)
		}
		w.Protection = protect.Record(ctx, s.Host, &s.index, g, &box.Sandbox, found)
		box.Protected = append(box.Protected, w.Protection.Regions()...)
		if err = ctx.Err(); err == nil {
			w.entry, err = w.open(call.Agent())
		}
		return err
	})
	if err != nil {
		w.placeholders.Remove()
		return nil, err
	}
	return w, nil
}

// finish clears up after the command, however it ended, and returns what it did to the locked paths.
func (w *watch) finish(ctx context.Context) (ledger.Outcome, error) {
	if w == nil {
		return ledger.Outcome{}, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.finished = true
	outcome, err := w.restore(ctx, w.placeholders)
	if err != nil {
		w.placeholders.Remove()
		w.entry.Release() // the next command, or the server's next round, tries again
		return outcome, fmt.Errorf("the command has run, but its files could not be checked: %w", err)
	}
	return outcome, w.entry.Close(outcome)
}

// interim restores the locked paths while the command may still run, and returns what it has done to them since the last time.
func (w *watch) interim(ctx context.Context) ledger.Outcome {
	if w == nil {
		return ledger.Outcome{}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished {
		return ledger.Outcome{}
	}
	outcome, _ := w.restore(ctx, nil) // finish does all of it again, and reports its errors
	_ = w.entry.Record(ledger.Outcome{Key: w.Key, MovedAside: outcome.MovedAside})
	return outcome
}

// restore sweeps, and then gives up done. The caller must hold w.mu.
func (w *watch) restore(ctx context.Context, done protect.Placeholders) (ledger.Outcome, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	outcome := ledger.Outcome{Key: w.Key}
	err := w.entry.Tree.Locked(ctx, func() error {
		for _, path := range w.approved {
			if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && fsx.RealPath(path) == path {
				w.entry.Tree.Note(path)
				outcome.Changed = append(outcome.Changed, w.Guard.Relative(path))
			}
		}
		outcome.MovedAside = w.Protection.Sweep(ctx, w.index, w.Guard, w.entry, time.Time{})
		done.Remove()
		return ctx.Err()
	})
	return outcome, err
}

// settleAbandoned clears up after the tree's commands whose server died. The caller must hold the tree's lock.
func (s *shell) settleAbandoned(ctx context.Context, tree ledger.Tree) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	turns := map[*ledger.Entry]baseline{}
	for _, entry := range tree.Abandoned() {
		var b baseline
		stored, _ := entry.Baseline()
		switch {
		case gob.NewDecoder(bytes.NewReader(stored)).Decode(&b) != nil: // nothing had started, or it is settled
			_ = entry.Close(ledger.Outcome{})
		case b.Protection == nil:
			turns[entry] = b
			protect.AdoptPlaceholders(b.Guard).Remove()
		default:
			moved := b.Protection.Sweep(ctx, &s.index, b.Guard, entry, entry.EndedBy())
			_ = entry.Close(ledger.Outcome{Key: b.Key, MovedAside: moved}) // only the evidence can be lost
			protect.AdoptPlaceholders(b.Guard).Remove()
		}
	}
	for entry, b := range turns { // last, so that nothing counts as changed that has been moved aside
		differences := b.Files.Differences(s.files.List(ctx, b.Guard))
		_ = entry.Close(ledger.Outcome{Changed: attribute(b.Guard, entry, differences, nil, entry.EndedBy())})
	}
}

// SettleAbandoned clears up after every command whose server died while it ran.
func SettleAbandoned(ctx context.Context, host *proc.Host, stateDir, cacheDir string) (err error) {
	for _, tree := range ledger.In(stateDir).Busy() {
		s := newShell(Options{Host: host, CacheDir: cacheDir})
		err = errors.Join(err, tree.Locked(ctx, func() error {
			s.settleAbandoned(ctx, tree)
			return nil
		}))
	}
	return err
}

// AwaitInterrupted returns once the ledger has the outcome of all that an agent had under way when it was interrupted.
func AwaitInterrupted(ctx context.Context, host *proc.Host, stateDir, cacheDir, agent string) {
	if commands := ledger.In(stateDir); commands.HasOpen(agent) {
		ctx, cancel := context.WithTimeout(ctx, settleTimeout)
		defer cancel()
		_ = SettleAbandoned(ctx, host, stateDir, cacheDir) // the server's next round tries again
		commands.AwaitTurn(ctx, agent)
	}
}

// recall returns what a command did that was interrupted before its result was stored.
func (s *shell) recall(ctx context.Context, call tool.Call) tool.Result {
	AwaitInterrupted(ctx, s.Host, call.Guard.State, s.CacheDir, call.Agent())
	return resultOf(call.Guard, storedOutcome(call))
}

// storedOutcome joins the outcomes that the ledger has of a call.
func storedOutcome(call tool.Call) (all ledger.Outcome) {
	for _, outcome := range ledger.In(call.Guard.State).Outcomes(call.Agent()) {
		if outcome.Key == call.Key {
			all.Changed = append(all.Changed, outcome.Changed...)
			all.MovedAside = append(all.MovedAside, outcome.MovedAside...)
		}
	}
	return all
}

// resultOf returns an outcome as a tool's result, whose text is empty unless something was moved aside.
func resultOf(g *policy.Guard, outcome ledger.Outcome) tool.Result {
	result := tool.Result{MovedAside: outcome.MovedAside}
	for _, name := range outcome.Changed {
		result.Changed = append(result.Changed, filepath.Clean(fsx.Abs(g.Dir(), name)))
	}
	if len(outcome.MovedAside) == 0 {
		return result
	}
	lines := slices.Clone(outcome.MovedAside[:min(len(outcome.MovedAside), maxShownMoves)])
	if more := len(outcome.MovedAside) - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	result.Text = "A sandboxed command cannot leave a protected path, or one under an Edit rule. These appeared or changed while " +
		"it ran, and nothing of them is deleted:\n" + strings.Join(lines, "\n") + "\nIf you need one only for a moment, make and use " +
		"it in one command, or under $TMPDIR. To keep one, use Write, which may ask for approval. If your command did not make " +
		"one, it is someone else's: say in your answer where it went.\n\n"
	return result
}
