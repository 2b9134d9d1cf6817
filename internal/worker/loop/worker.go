// Package loop is one worker's loop: call the model, run its calls, repeat. It is the journal's only writer, and
// keeps no state but what the journal folds into, so it can stop anywhere and go on in another process.
package loop

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/gate"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/output"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Log is the loop's only view of storage.
type Log interface {
	// Commit makes entries durable. It holds while the store is away, and fails once the agent is no longer this loop's.
	Commit(ctx context.Context, progress journal.Progress, entries ...journal.Entry) (journal.News, error)
	// Settle ends the run, unless mail has come, or the ending is an answer and children are still at work.
	// With no ending, it only says whether an answer would stand.
	Settle(ctx context.Context, ending *journal.Ending) (Settlement, error)
}

// Settlement is the answer to Settle.
type Settlement struct {
	journal.News
	Waiting bool // for children
}

// Models calls models by name.
type Models interface {
	Complete(ctx context.Context, models []string, request llm.Request) (llm.Reply, error)
	Window(ctx context.Context, model string) int
	WindowSetting(ctx context.Context, model string) string
}

// Worker is an agent, equipped for one turn.
type Worker struct {
	Begin    journal.Begin
	Template templates.Template // with its defaults
	Models   Models
	Choices  []string // its model, then the fallbacks
	Gate     *gate.Gate
	Shell    tool.Tool // runs the check
	// Setup is what the conversation began with, or is to begin with.
	Setup journal.Setup
	// Notices are what Setup does not say of the worker's surroundings. The model is told each that it has not heard.
	Notices []string
	// Note is what the leader should know of how the worker runs, such as an MCP server that cannot be reached.
	Note string
	// ChangedFiles, if set, returns the files that the worker has changed, where that is known better than from its calls.
	ChangedFiles func(context.Context) ([]string, error)
	// Trace, if set, returns the context to run the turn in, and a function to call at its end.
	Trace func(context.Context) (context.Context, func())
	// Probing says that its provider was unreachable, so that one try is enough.
	Probing bool
}

// Rest is why a turn ended. At most one field is set; none is if the run has ended.
type Rest struct {
	Park  *Park
	Ask   *gate.Request
	Pause *journal.Ending
}

// Park waits for a signal.
type Park struct {
	Signals int64 // the count before the worker last looked
	Until   int64 // epoch milliseconds, or 0
}

// turn is a worker at work.
type turn struct {
	*Worker
	log      Log
	state    *journal.State
	news     journal.News
	activity string
	schema   *output.Schema
}

// Turn goes on from state until the run ends or has to wait.
func (w *Worker) Turn(ctx context.Context, log Log, state *journal.State, news journal.News) (Rest, error) {
	if w.Trace != nil {
		var end func()
		ctx, end = w.Trace(ctx)
		defer end()
	}
	t := &turn{Worker: w, log: log, state: state, news: news}
	if err := t.begin(ctx); err != nil {
		return Rest{}, err
	}
	for ctx.Err() == nil {
		rest, err := t.next(ctx)
		if err != nil {
			return Rest{}, err
		}
		if rest != nil {
			return *rest, nil
		}
	}
	return Rest{}, ctx.Err()
}

func (t *turn) begin(ctx context.Context) (err error) {
	if t.Template.OutputSchema != nil {
		if t.schema, err = output.Compile(t.Template.OutputSchema); err != nil {
			return err
		}
	}
	var entries []journal.Entry
	if t.state.Setup == nil {
		entries = append(entries, journal.Entry{Setup: &t.Setup})
	}
	if t.state.Begin != t.Begin {
		t.Gate.Begin(ctx)
		entries = append(entries, journal.Entry{Begin: &t.Begin})
		if len(t.news.Mail) > 0 {
			entries = append(entries, journal.Entry{Mail: t.news.Mail})
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return t.commit(ctx, entries...)
}

// next does the one thing that the state calls for. It returns nil if the turn goes on.
func (t *turn) next(ctx context.Context) (*Rest, error) {
	if reason, why := t.failure(); reason != "" {
		return t.fail(ctx, reason, why)
	}
	if len(t.state.Calls) > 0 {
		return t.runCalls(ctx)
	}
	if len(t.news.Mail) > 0 {
		return nil, t.takeMail(ctx)
	}
	if t.state.Answer != "" {
		return t.conclude(ctx)
	}
	if t.news.Spent.Cause != "" {
		return &Rest{Pause: &journal.Ending{Reason: journal.Budget, Problem: t.news.Spent}}, nil
	}
	if notice := t.notice(); notice != nil {
		return nil, t.commit(ctx, journal.Entry{Notice: notice})
	}
	return t.step(ctx)
}

func (t *turn) takeMail(ctx context.Context) error {
	return t.commit(ctx, journal.Entry{Mail: t.news.Mail})
}

// commit folds entries into the state, and stores them.
func (t *turn) commit(ctx context.Context, entries ...journal.Entry) (err error) {
	for _, entry := range entries {
		t.state.Apply(entry)
	}
	progress := journal.Progress{Activity: t.Gate.Secrets.Redact(t.activity)}
	if slices.ContainsFunc(entries, shows) {
		progress.Product = new(t.product())
	}
	t.news, err = t.log.Commit(ctx, progress, entries...)
	return err
}

// shows reports whether an entry changes what the worker has to show.
func shows(e journal.Entry) bool {
	return e.Reply != nil && e.Reply.Text != "" || e.Check != nil || e.Result != nil && (len(e.Result.Changed) > 0 || e.Result.Refused != "")
}

func (t *turn) product() journal.Product {
	return journal.Product{Response: t.Gate.Secrets.Redact(t.state.Response()), Evidence: t.state.Evidence}
}

func (t *turn) fail(ctx context.Context, reason journal.Reason, why string) (*Rest, error) {
	return t.settle(ctx, &journal.Ending{Reason: reason, Problem: remedy.Problem{Cause: why}, Product: t.product()})
}

// settle returns nil if the run goes on.
func (t *turn) settle(ctx context.Context, ending *journal.Ending) (*Rest, error) {
	if ending != nil && t.ChangedFiles != nil {
		changed, err := t.ChangedFiles(ctx)
		if err != nil {
			return nil, err
		}
		ending.Product.Evidence.FilesChanged = changed
	}
	settlement, err := t.log.Settle(ctx, ending)
	t.news = settlement.News
	switch {
	case err != nil:
		return nil, err
	case len(t.news.Mail) > 0:
		return nil, t.takeMail(ctx)
	case settlement.Waiting:
		return &Rest{Park: &Park{Signals: t.news.Signals}}, nil
	case ending == nil:
		return nil, nil
	}
	return &Rest{}, nil
}
