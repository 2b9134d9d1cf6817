// Package loop is one worker's loop: call the model, run its calls, repeat. It is the journal's only writer, and
// keeps no state but what the journal folds into, so it can stop anywhere and go on in another process.
//
// Start at turn.next, which picks the next thing to do. step.go calls the model, observer.go shows how that goes,
// compact.go shortens a long conversation, calls.go runs tool calls, answer.go tests a final answer, limits.go says when
// to warn or fail, files.go is what the loop knows of the worker's files, and instructions.go gives it those of a subfolder.
package loop

import (
	"cmp"
	"context"
	"slices"
	"strings"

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
	// Commit makes entries durable. It blocks while the store is unavailable, and fails if the agent's claim is lost.
	Commit(ctx context.Context, progress journal.Progress, entries ...journal.Entry) (journal.Inbox, error)
	// Settle ends the run, unless there is unread mail, or the ending is journal.Completed and a child is unfinished.
	// With a nil ending it ends nothing, and only reports the mail and children that would keep an answer from being final.
	Settle(ctx context.Context, ending *journal.Ending) (inbox journal.Inbox, childrenUnfinished bool, err error)
	// Yield calls wait, which blocks while the worker can only wait for its provider. Others may take turns meanwhile.
	Yield(ctx context.Context, wait func() error) error
	// Show says that the model call under way has changed, and does not block. If the call lasts, live is soon called from
	// another goroutine, and its result shows until the next commit or the end of the claim. nil says that the call is over.
	Show(live func() journal.Live)
	// Charge counts a model call that gave no reply, even if the claim is lost or ctx is done. It is no step. Charge returns the
	// limit on spending that is then reached, if one is.
	Charge(ctx context.Context, model string, usage journal.Usage) (spent remedy.Problem, err error)
	// SaveNote stores what the leader should know of how the worker runs. It costs nothing if that is unchanged.
	SaveNote(ctx context.Context, note string) error
}

// Models is the part of llm.Registry that the loop uses.
type Models interface {
	Complete(ctx context.Context, models []string, request llm.Request) (llm.Reply, error)
	Window(ctx context.Context, model string) int
	WindowSetting(ctx context.Context, model string) string
}

// Background is what a worker's commands have left running.
type Background interface {
	Running() bool
	// End ends all of it, and returns a line for each protected path that was moved aside and that no result has named.
	End(ctx context.Context) (movedAside []string)
}

// Worker holds all that an agent needs for one turn.
type Worker struct {
	Begin      journal.Begin      // identifies the agent and its current run
	Template   templates.Template // with its defaults
	Models     Models
	ModelNames []string // its model, then the fallbacks
	Gate       *gate.Gate
	Shell      tool.Tool // runs the check
	// CheckApproved says that a person typed the check, which approves it.
	CheckApproved bool
	// Setup is what the conversation began with, or is to begin with.
	Setup journal.Setup
	// Notices are facts about the worker's environment that Setup lacks. Each is sent unless the conversation holds it.
	Notices []string
	// Instructions gives it more of the project's instructions as it uses files. Nil means none.
	Instructions Instructions
	// Note is what the leader should know of how the worker runs, such as an MCP server that cannot be reached.
	// The turn adds the notes of its model calls.
	Note string
	// Files is where its files are. Nil means PlainFiles.
	Files Files
	// Background is ended with the run, before the evidence is taken. It may be nil.
	Background Background
	// Trace, if set, returns the context to run the turn in, and a function to call at its end.
	Trace func(context.Context) (context.Context, func())
	// AfterOutage says that the provider was unreachable, so model calls are not retried until one has succeeded.
	AfterOutage bool
}

// Suspension says why a turn ended. At most one field is set, and none if the agent is finished.
type Suspension struct {
	Park  *Park
	Ask   *gate.Request
	Pause *journal.Ending
}

// Park asks for the agent's next turn to start at its next signal, or at a deadline.
type Park struct {
	Signals int64 // its count of signals from before it last looked at what it waits for
	Until   int64 // epoch milliseconds, or 0 for no deadline
}

// turn is the state of one call of Worker.Turn. Those of its methods that return a *Suspension return nil if the turn goes on.
type turn struct {
	*Worker
	log      Log
	files    Files
	state    *journal.State
	inbox    journal.Inbox
	activity string
	schema   *output.Schema
}

// Turn runs the worker from state, which it updates, until the agent is finished or has to wait. After an error, state
// may be ahead of the journal, and must not be used again.
func (w *Worker) Turn(ctx context.Context, log Log, state *journal.State, inbox journal.Inbox) (Suspension, error) {
	if w.Trace != nil {
		var end func()
		ctx, end = w.Trace(ctx)
		defer end()
	}
	files := cmp.Or[Files](w.Files, PlainFiles{})
	ctx, end, err := files.Open(ctx)
	if err != nil {
		return Suspension{}, err
	}
	defer end()
	t := &turn{Worker: w, log: log, files: files, state: state, inbox: inbox}
	if err := t.begin(ctx); err != nil {
		return Suspension{}, err
	}
	for ctx.Err() == nil {
		suspension, err := t.next(ctx)
		if err != nil {
			return Suspension{}, err
		}
		if suspension == nil {
			continue
		}
		if *suspension != (Suspension{}) { // the next turn may be on another machine
			err = t.recordChanges(ctx)
		}
		return *suspension, err
	}
	return Suspension{}, ctx.Err()
}

// begin compiles the output schema, and stores the entries that open a conversation and a run, if they are missing.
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
		entries = append(entries, t.interruptedResults(ctx)...)
		added := t.Gate.RunStartHooks(ctx)
		entries = append(entries, journal.Entry{Begin: &t.Begin})
		if len(t.inbox.Mail) > 0 {
			entries = append(entries, journal.Entry{Mail: t.inbox.Mail})
		}
		if added != "" && !t.hasHeard(added) { // It is stored with Begin, since the hooks do not run again after a crash.
			entries = append(entries, journal.Entry{Notice: &journal.Notice{Kind: journal.NoticeInstructions, Text: added}})
		}
	}
	if len(entries) > 0 {
		if err := t.commit(ctx, entries...); err != nil {
			return err
		}
	}
	return t.saveNote(ctx)
}

// saveNote adds the journal's notes to Note, and stores that.
func (t *turn) saveNote(ctx context.Context) error {
	for _, note := range t.state.Notes {
		if !strings.Contains(t.Note, note) {
			t.Note = strings.TrimSpace(t.Note + " " + note)
		}
	}
	return t.log.SaveNote(ctx, t.Note)
}

// next does the one thing that the state calls for. The order of the tests is their priority.
func (t *turn) next(ctx context.Context) (*Suspension, error) {
	notices, err := t.files.Gather(ctx, t.inbox.Signals)
	if err != nil {
		return nil, err
	}
	t.Notices = append(t.Notices, notices...)
	if reason, why := t.failure(); reason != "" {
		return t.fail(ctx, reason, why)
	}
	if len(t.state.Calls) > 0 {
		return t.runCalls(ctx)
	}
	if len(t.inbox.Mail) > 0 {
		return nil, t.commit(ctx, journal.Entry{Mail: t.inbox.Mail})
	}
	if t.state.Answer != "" {
		return t.conclude(ctx)
	}
	if t.inbox.Spent.Cause != "" {
		return pause(journal.Budget, t.inbox.Spent), nil
	}
	if notice := t.dueInstructions(ctx); notice != nil {
		return nil, t.commit(ctx, journal.Entry{Notice: notice})
	}
	if kind, notice := t.dueNotice(); kind != "" {
		return nil, t.notify(ctx, kind, notice)
	}
	return t.step(ctx)
}

func (t *turn) notify(ctx context.Context, kind journal.NoticeKind, notice string) error {
	return t.commit(ctx, journal.Entry{Notice: &journal.Notice{Kind: kind, Text: notice}})
}

// commit folds entries into the state, and stores them.
func (t *turn) commit(ctx context.Context, entries ...journal.Entry) (err error) {
	for _, entry := range entries {
		t.state.Apply(entry)
	}
	progress := journal.Progress{Activity: t.Gate.Secrets.Redact(t.activity), CallsOpen: len(t.state.Calls) > 0}
	if slices.ContainsFunc(entries, changesWork) {
		progress.Work = new(t.work())
	}
	t.inbox, err = t.log.Commit(ctx, progress, entries...)
	return err
}

// changesWork reports whether an entry changes the worker's response or evidence.
func changesWork(e journal.Entry) bool {
	if e.Result != nil {
		return len(e.Result.Changed) > 0 || len(e.Result.MovedAside) > 0 || e.Result.Refused != ""
	}
	return e.Check != nil || len(e.Changed) > 0 || (e.Reply != nil && e.Reply.Text != "")
}

// work returns the response and evidence so far.
func (t *turn) work() journal.Work {
	return journal.Work{Response: t.Gate.Secrets.Redact(t.state.Response()), Evidence: t.state.Evidence}
}

func (t *turn) fail(ctx context.Context, reason journal.Reason, why string) (*Suspension, error) {
	return t.settle(ctx, &journal.Ending{Reason: reason, Problem: remedy.Problem{Cause: why}, Work: t.work()})
}

// settle tries to end the run through Log.Settle. If mail has come it takes that instead, and if a child is unfinished it parks.
func (t *turn) settle(ctx context.Context, ending *journal.Ending) (*Suspension, error) {
	if ending != nil && t.Background != nil {
		if ending.Reason == journal.Completed && t.Background.Running() { // mail or a child may make the worker go on
			if suspension, err := t.settle(ctx, nil); suspension != nil || err != nil || t.state.Answer == "" {
				return suspension, err
			}
		}
		ending.Work.Evidence.MovedAside = slices.Concat(ending.Work.Evidence.MovedAside, t.Background.End(ctx))
	}
	if ending != nil {
		if err := t.recordChanges(ctx); err != nil {
			return nil, err
		}
		changed, err := t.files.Changed(ctx, t.state.Evidence.FilesChanged)
		if err != nil {
			return nil, err
		}
		ending.Work.Evidence.FilesChanged = changed
	}
	inbox, childrenUnfinished, err := t.log.Settle(ctx, ending)
	t.inbox = inbox
	switch {
	case err != nil:
		return nil, err
	case len(t.inbox.Mail) > 0:
		return nil, t.commit(ctx, journal.Entry{Mail: t.inbox.Mail})
	case childrenUnfinished:
		return &Suspension{Park: &Park{Signals: t.inbox.Signals}}, nil
	case ending == nil:
		return nil, nil
	}
	return &Suspension{}, nil
}
