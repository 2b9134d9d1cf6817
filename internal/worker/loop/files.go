package loop

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// Files is the loop's only view of the place where a worker's files are: the workspace, or a worktree.
type Files interface {
	// Open is called before the turn does anything. It returns the context to run the turn in, and a function to call at its end.
	Open(ctx context.Context) (context.Context, func(), error)
	// Gather brings in the work of finished children, and returns more Notices. It is given the agent's count of signals,
	// and does nothing unless that has changed.
	Gather(ctx context.Context, signals int64) (notices []string, err error)
	// Audit wraps each run of the check, which reports whether it passed. It returns the tests and scripts that the worker
	// changed, if the check passes only because of that.
	Audit(ctx context.Context, check func() (passed bool, err error)) (tampered []string, err error)
	// ChangedByCommands returns the changed files that the results of the worker's calls do not name.
	ChangedByCommands(ctx context.Context) []string
	// Changed returns the files to report at the worker's end, given those that its journal names.
	Changed(ctx context.Context, journaled []string) ([]string, error)
}

// PlainFiles is the Files of a worker about which nothing is known but what its calls report.
type PlainFiles struct{}

// Open does nothing.
func (PlainFiles) Open(ctx context.Context) (context.Context, func(), error) {
	return ctx, func() {}, nil
}

// Gather does nothing.
func (PlainFiles) Gather(context.Context, int64) ([]string, error) { return nil, nil }

// Audit only runs the check.
func (PlainFiles) Audit(_ context.Context, check func() (bool, error)) ([]string, error) {
	_, err := check()
	return nil, err
}

// ChangedByCommands knows of none.
func (PlainFiles) ChangedByCommands(context.Context) []string { return nil }

// Changed returns journaled.
func (PlainFiles) Changed(_ context.Context, journaled []string) ([]string, error) {
	return journaled, nil
}

// recordChanges stores the files that the worker's commands have changed, as far as the journal lacks them.
func (t *turn) recordChanges(ctx context.Context) error {
	known := slices.Sorted(slices.Values(t.state.Evidence.FilesChanged))
	changed := slices.DeleteFunc(t.files.ChangedByCommands(ctx), func(name string) bool {
		_, isKnown := slices.BinarySearch(known, name)
		return isKnown
	})
	if len(changed) == 0 {
		return nil
	}
	return t.commit(ctx, journal.Entry{Changed: changed})
}
