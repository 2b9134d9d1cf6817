package shell

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/memo"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/snapshot"
)

const (
	// idleDelay is how long after a command its changes are looked for, unless another follows. Waiting for the end of
	// the turn would miss a file that someone else writes again meanwhile.
	idleDelay = 250 * time.Millisecond
	// maxChangedFiles bounds what one turn adds to a worker's evidence.
	maxChangedFiles = 10_000
)

// A Tracker learns which files a worker's commands change during one turn in a git workspace.
//
// It takes a snapshot before the first command that may write. From then on a command only records when it ran, and the
// files are compared with the snapshot while the worker is idle, or when Changed is called. A difference is the worker's
// if the file's change time lies within one of its commands.
type Tracker struct {
	commands ledger.Ledger
	agent    string

	mu      sync.Mutex
	shell   *shell        // nil until the first command
	guard   *policy.Guard // likewise
	entry   *ledger.Entry // likewise
	before  snapshot.Snapshot
	running int            // the number of commands under way
	folders []scan.Listing // as they were last seen with no command under way
	stale   bool           // a command has run since the last comparison
	idle    *time.Timer    // starts a comparison

	comparing sync.Mutex // taken before mu
	changed   []string   // sorted
}

type trackerKey struct{}

// Track returns a context whose commands report to a new Tracker, which the caller must close.
func Track(ctx context.Context, stateDir, agent string) (context.Context, *Tracker) {
	t := &Tracker{commands: ledger.In(stateDir), agent: agent}
	return context.WithValue(ctx, trackerKey{}, t), t
}

// track tells the context's Tracker, if it has one, of a command that is about to start. The caller must call end after
// the command. started is when the call began.
func (s *shell) track(ctx context.Context, call tool.Call, started time.Time) (end func(ended time.Time), err error) {
	t, _ := ctx.Value(trackerKey{}).(*Tracker)
	switch {
	case t == nil || call.Guard.Worktree != "" || len(snapshot.VersionedDirectories(call.Guard)) == 0: // a worktree lists its own changes
	case call.IsCheck(): // what it writes is not the worker's, and must not hide what is
		t.compare(ctx)
	default:
		return t.begin(ctx, s, call.Guard, started)
	}
	return func(time.Time) {}, nil
}

// trackLasting is track for a command that may outlast the turn, and so has a Tracker of its own. Its changes reach the
// worker's evidence through the ledger.
func (s *shell) trackLasting(ctx context.Context, call tool.Call) (end func(ended time.Time), err error) {
	ctx, t := Track(context.WithoutCancel(ctx), call.Guard.State, call.Agent())
	endSpan, err := s.track(ctx, call, time.Now())
	if err != nil || t.entry == nil {
		return endSpan, err
	}
	return func(ended time.Time) {
		endSpan(ended)
		_ = t.Close(ctx) // only the evidence can be lost
	}, t.entry.MarkLasting()
}

func (t *Tracker) begin(ctx context.Context, s *shell, g *policy.Guard, started time.Time) (end func(time.Time), err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	folders := s.index.WalkSince(ctx, g, started, g.Directories()...).Folders
	if t.entry == nil {
		before := s.files.Take(ctx, g)
		err := treeOf(g).Locked(ctx, func() (err error) {
			t.entry, err = baseline{Guard: g, Files: before}.open(t.agent)
			return err
		})
		if err != nil {
			return nil, err
		}
		t.before, t.folders = before, folders
		t.idle = time.AfterFunc(idleDelay, func() { t.compare(ctx) })
	}
	t.idle.Stop()
	t.shell, t.guard = s, g
	if t.running == 0 {
		t.noteOthers(folders)
	}
	t.running++
	t.stale = true
	t.entry.BeginSpan()
	return func(ended time.Time) {
		ctx := context.WithoutCancel(ctx)
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.running--; t.running == 0 {
			t.entry.EndSpan(ended)
			t.folders = s.index.WalkSince(ctx, g, ended, g.Directories()...).Folders
			t.idle.Reset(idleDelay)
		}
	}, nil
}

// noteOthers records the names that have come or gone since the last command as none of the worker's. No change time
// tells when a file was deleted, or was moved with its folder. The caller must hold t.mu.
func (t *Tracker) noteOthers(folders []scan.Listing) {
	if !slices.Equal(t.folders, folders) {
		t.entry.Note(scan.ChangedNames(t.folders, folders)...)
		t.folders = folders
	}
}

// compare brings t.changed up to date, and returns it. Commands may start and end meanwhile.
func (t *Tracker) compare(ctx context.Context) []string {
	t.comparing.Lock()
	defer t.comparing.Unlock()
	t.mu.Lock()
	s, g, stale := t.shell, t.guard, t.stale
	t.stale = t.running > 0
	t.mu.Unlock()
	if !stale {
		return t.changed
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	differences := t.before.Differences(s.files.List(ctx, g))
	t.mu.Lock()
	if t.running == 0 {
		t.noteOthers(s.index.Walk(ctx, g, g.Directories()...).Folders)
	}
	t.mu.Unlock()
	t.changed = attribute(g, t.entry, differences, t.changed, time.Time{})
	return t.changed
}

// Changed returns the files that the worker's commands have changed, made or deleted, as it would write them. That
// includes those of its interrupted turns on this machine.
func (t *Tracker) Changed(ctx context.Context) []string {
	changed := slices.Clone(t.compare(ctx))
	for _, outcome := range t.commands.Outcomes(t.agent) {
		changed = append(changed, outcome.Changed...)
	}
	return slices.Compact(slices.Sorted(slices.Values(changed)))
}

// Close leaves the turn's changes in the ledger, in case it was interrupted. No command may be under way.
func (t *Tracker) Close(ctx context.Context) error {
	if t.entry == nil {
		return nil
	}
	t.idle.Stop()
	return t.entry.Close(ledger.Outcome{Changed: t.compare(ctx)})
}

// attribute returns the names of the differences that are the work of an entry's commands, sorted. Those in known are,
// whoever wrote them last. died is when the entry's server had died at the latest, or zero if it lives.
func attribute(g *policy.Guard, entry *ledger.Entry, differences []snapshot.Difference, known []string, died time.Time) (names []string) {
	spans := entry.Spans(cmp.Or(died, time.Now()))
	byOthers := map[string]int64{}
	for _, note := range entry.Notes() {
		byOthers[note.Path] = note.Changed
	}
	for _, d := range differences {
		name := g.Relative(d.Path)
		if _, isKnown := slices.BinarySearch(known, name); isKnown || (!isNoted(d, byOthers) && liesIn(d, spans, died)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names[:min(len(names), maxChangedFiles)]
}

// isNoted reports whether a file is as a note says that someone else left it. notes has their change times by path.
func isNoted(d snapshot.Difference, notes map[string]int64) bool {
	if !d.Changed.IsZero() {
		return notes[d.Path] == d.Changed.UnixNano()
	}
	for path := d.Path; path != filepath.Dir(path); path = filepath.Dir(path) {
		if changed, noted := notes[path]; noted && changed == 0 {
			return true
		}
	}
	return false
}

// liesIn reports whether a difference can have come about during one of spans.
func liesIn(d snapshot.Difference, spans []ledger.Span, died time.Time) bool {
	if d.Changed.IsZero() || d.Moved { // notes tell of what others did, for as long as there is a server to write them
		return died.IsZero() || !lastChangeAbove(d.Path).After(died)
	}
	latest := d.Changed
	if d.Changed.Nanosecond() == 0 { // its file system keeps no fractions of a second
		latest = latest.Add(memo.TimestampResolution)
	}
	return slices.ContainsFunc(spans, func(s ledger.Span) bool { return latest.After(s.Start) && !d.Changed.After(s.End) })
}

// lastChangeAbove returns the change time of the nearest folder above a path. The path came or went no later than that.
func lastChangeAbove(path string) time.Time {
	for {
		path = filepath.Dir(path)
		if status, err := fsx.Lstat(path); err == nil || path == filepath.Dir(path) {
			return status.Changed
		}
	}
}
