package shell

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	// settleTimeout bounds the clearing up after a command, which goes on when its worker is stopped.
	settleTimeout = 2 * time.Minute
	// maxShownMoves is how many of the paths that were moved aside the model is told of.
	maxShownMoves = 10
)

// baseline is all that any process needs to clear up after a command. It is stored in the ledger as a gob, which
// unlike JSON keeps a file name that is not UTF-8.
type baseline struct {
	Key string
	// Guard has the worker's rules and paths. Its functions are not stored.
	Guard *policy.Guard
	// Protection is nil outside the sandbox.
	Protection *protection
	// Files is nil if the command's changes are not listed.
	Files *inventory
}

// watch follows one command that may write, from before its start until it has been cleared up after.
type watch struct {
	baseline
	shell *shell
	entry *ledger.Entry
	until time.Time // set if the command died with its server: when it had ended at the latest
}

func treeOf(g *policy.Guard) ledger.Tree {
	return ledger.In(g.State).Tree(cmp.Or(g.Worktree, g.Workspace))
}

// watch records the state of the files before a command, and makes the locked paths read-only in box, which is nil
// outside the sandbox. It returns nil if there is nothing to watch. Otherwise the caller must call finish.
func (s *shell) watch(ctx context.Context, call tool.Call, line string, box *sandbox) (*watch, error) {
	g := call.Guard
	started := time.Now()
	lists := g.Worktree == "" && !call.IsCheck() && slices.ContainsFunc(g.Directories(), func(dir string) bool {
		return newRepositoryTops(g).of(dir) != ""
	})
	if (box == nil && (!lists || g.ReadsOnly(line))) || (box != nil && box.readOnly) {
		return nil, nil
	}
	w := &watch{baseline: baseline{Key: call.Key, Guard: g}, shell: s}
	tree := treeOf(g)
	err := tree.Locked(ctx, func() error {
		s.settleAbandoned(ctx, tree) // or what such a command planted would pass for the user's
		found := s.index.walk(ctx, g, g.Directories()...)
		if box != nil {
			w.Protection = s.index.protect(ctx, g, box.Writable, found)
			box.Protected = append(box.Protected, w.Protection.regions()...)
		}
		if lists {
			w.Files = &inventory{Started: started, Folders: found.folders}
		}
		var stored bytes.Buffer
		err := cmp.Or(ctx.Err(), gob.NewEncoder(&stored).Encode(w.baseline))
		if err == nil {
			w.entry, err = tree.Open(call.Agent(), stored.Bytes())
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if lists {
		w.entry.AwaitClock(started)
	}
	return w, nil
}

// finish clears up after the command, however it ended, and returns what it did.
func (w *watch) finish(ctx context.Context) (ledger.Outcome, error) {
	if w == nil {
		return ledger.Outcome{}, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	var found findings
	outcome := ledger.Outcome{Key: w.Key}
	err := w.entry.Tree.Locked(ctx, func() error {
		found, outcome.MovedAside = w.sweep(ctx)
		return ctx.Err()
	})
	if err != nil {
		w.entry.Release() // the next command, or the server's next round, tries again
		return outcome, fmt.Errorf("the command has run, but its files could not be checked: %w", err)
	}
	return w.close(ctx, found, outcome)
}

// sweep restores the locked paths. It returns a walk of the worker's directories, and a line for each path that it
// touched. The caller must hold the tree's lock.
func (w *watch) sweep(ctx context.Context) (findings, []string) {
	if w.Protection == nil {
		return w.shell.index.walk(ctx, w.Guard, w.Guard.Directories()...), nil
	}
	s := sweep{protection: w.Protection, guard: w.Guard, tree: w.entry.Tree, until: w.until}
	found := s.run(ctx, &w.shell.index, w.entry.Notes())
	return found, s.lines
}

// close adds the changed files to outcome, and stores it.
func (w *watch) close(ctx context.Context, found findings, outcome ledger.Outcome) (ledger.Outcome, error) {
	if w.Files != nil {
		for _, path := range w.changedFiles(ctx, found) {
			outcome.Changed = append(outcome.Changed, w.Guard.Relative(path))
		}
	}
	return outcome, w.entry.Close(outcome)
}

// settleAbandoned clears up after the tree's commands whose server died. The caller must hold the tree's lock.
func (s *shell) settleAbandoned(ctx context.Context, tree ledger.Tree) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	for _, entry := range tree.Abandoned() {
		w := &watch{shell: s, entry: entry, until: entry.EndedBy()}
		stored, _ := entry.Baseline()
		if gob.NewDecoder(bytes.NewReader(stored)).Decode(&w.baseline) != nil { // the command had not started, or is settled
			_ = entry.Close(ledger.Outcome{})
			continue
		}
		found, moved := w.sweep(ctx)
		_, _ = w.close(ctx, found, ledger.Outcome{Key: w.Key, MovedAside: moved}) // only the evidence can be lost
	}
}

// SettleAbandoned clears up after every command whose server died while it ran.
func SettleAbandoned(ctx context.Context, host *proc.Host, stateDir, cacheDir string) (err error) {
	for _, tree := range ledger.In(stateDir).Busy() {
		s := &shell{Options: Options{Host: host, CacheDir: cacheDir}}
		err = errors.Join(err, tree.Locked(ctx, func() error {
			s.settleAbandoned(ctx, tree)
			return nil
		}))
	}
	return err
}

// recall returns what a command did that was interrupted before its result was stored.
func (s *shell) recall(ctx context.Context, call tool.Call) tool.Result {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	_ = SettleAbandoned(ctx, s.Host, call.Guard.State, s.CacheDir) // the server's next round tries again
	ledger.In(call.Guard.State).Await(ctx, call.Agent())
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
