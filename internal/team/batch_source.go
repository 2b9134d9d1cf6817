package team

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/batch"
	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/files"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

// The kinds of items_from.
const (
	fromFiles = "files"
	fromRows  = "rows"
	fromAgent = "agent"
)

// itemSet is the items of a batch.
type itemSet struct {
	items       []batch.Item
	endsWebOnly bool     // they are from files, or from an agent that is not WebOnly
	notes       []string // for the creator
}

// itemSource reads the items of one batch.
type itemSource struct {
	*Service
	ws      *workspace.Workspace
	creator Caller
	task    batch.Task
	spec.Batch
}

func splitItemsFrom(itemsFrom string) (kind, subject string) {
	kind, subject, _ = strings.Cut(itemsFrom, ":")
	return strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(subject)
}

// sourceAgent returns the name of the agent whose output holds the items, if the request names one.
func (r CreateRequest) sourceAgent() (name string, ok bool) {
	kind, name := splitItemsFrom(r.ItemsFrom)
	return name, kind == fromAgent && name != ""
}

// readItems returns the items of a new batch, whose record, spec and dependencies are set. It returns none if they are to be
// read when the batch starts, and then refuses what is already known to be wrong.
func (cr *creation) readItems(ctx context.Context) (set itemSet, err error) {
	task := batch.Task{Prompt: cr.request.Prompt, Check: cr.spec.Template.Check}
	if _, _, err := task.Fit(nil); err != nil {
		return set, remedy.BlameArgument("check", err)
	}
	source := itemSource{Service: cr.Service, ws: cr.ws, creator: cr.caller, task: task, Batch: cr.spec.Batch}
	argument := "items_from"
	switch {
	case source.ItemsFrom == "":
		argument = "items"
		set, err = source.given(cr.request.Items)
	case source.Source != "":
		err = source.explain(source.checkAgent(ctx, cr.source))
	case slices.ContainsFunc(cr.dependencies, func(a *db.Agent) bool { return a.Status != db.Done }): // it may yet write the files
		_, err = source.lookup(ctx)
		err = source.explain(err)
	default:
		set, err = source.read(ctx)
	}
	if err != nil {
		return itemSet{}, remedy.BlameArgument(argument, err)
	}
	cr.notes = append(cr.notes, set.notes...)
	return set, nil
}

// readItemsAtStart returns the items of a claimed batch that was stored without any. Its source, if it has one, is finished
// or deleted. An error fails the batch, unless it is the store's or ctx is done.
func (s *Service) readItemsAtStart(ctx context.Context, ws *workspace.Workspace, b *db.Agent, sp spec.Spec) (itemSet, error) {
	source, err := db.Query(ctx, s.DB, func(tx *db.Tx) (source itemSource, err error) {
		source = itemSource{Service: s, ws: ws, task: batch.Task{Check: sp.Template.Check}, Batch: sp.Batch}
		if source.task.Prompt, err = tx.Prompt(b.ID, MaxText); err != nil || b.Parent == db.Leader {
			return source, err
		}
		parent, parentErr := tx.Agent(b.Parent)
		parentSpec, specErr := loadSpec(tx, b.Parent)
		source.creator.Worker = &Worker{Agent: parent, Spec: parentSpec}
		return source, cmp.Or(parentErr, specErr)
	})
	if err != nil {
		return itemSet{}, err
	}
	if sp.Imported && sp.Batch.Source == "" { // whoever made it is not the creator that this store knows
		return itemSet{}, source.explain(errors.New("the batch was imported before it had read them: create it again"))
	}
	return source.read(ctx)
}

func (s itemSource) given(texts []string) (set itemSet, err error) {
	if len(texts) == 0 {
		return set, errors.New("there are no items: give at least one, or leave the argument out")
	}
	set.items, set.notes, err = s.task.Fit(textItems(texts))
	return set, err
}

func textItems(texts []string) []batch.Item {
	items := make([]batch.Item, len(texts))
	for i, s := range texts {
		items[i] = batch.Text(s)
	}
	return items
}

// read returns the items that ItemsFrom names. The set says whether they end WebOnly even with an error, which may quote them.
func (s itemSource) read(ctx context.Context) (set itemSet, err error) {
	if s.Source != "" {
		set, err = s.readAgent(ctx)
	} else {
		set, err = s.readFiles(ctx)
	}
	if err != nil {
		return set, s.explain(err)
	}
	items, notes, err := s.task.Fit(set.items)
	set.items = items
	set.notes = append(set.notes, notes...)
	return set, s.explain(err)
}

func (s itemSource) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("no items can be taken from %q: %w", text.Shorten(s.ItemsFrom, 200), err)
}

// checkAgent refuses a source that will never have items, or whose items are there and do not fit. It says nothing about
// those to a WebOnly creator, which hears of them when the batch has failed.
func (s itemSource) checkAgent(ctx context.Context, source *db.Agent) error {
	sp, err := s.Spec(ctx, source.ID)
	switch {
	case err != nil:
		return err
	case source.Batch.Kind != db.OverItems && sp.Template.OutputSchema == nil:
		return errors.New("that agent has no output_schema, and so no output: create it with one that has an array")
	case source.Status != db.Done || (s.creator.Worker != nil && s.creator.Worker.Agent.WebOnly):
		return nil
	}
	set, err := s.readAgent(ctx)
	if err == nil {
		_, _, err = s.task.Fit(set.items)
	}
	return err
}

func (s itemSource) readAgent(ctx context.Context) (set itemSet, err error) {
	var content string
	parse := batch.Elements
	err = s.DB.Read(ctx, func(tx *db.Tx) error {
		source, err := tx.Agent(s.Source)
		if errors.Is(err, db.ErrNotFound) {
			return errors.New("that agent has been deleted")
		} else if err != nil {
			return err
		}
		set.endsWebOnly = !source.WebOnly
		if source.Status != db.Done {
			return fmt.Errorf("that agent is %s, and must be done", source.Status)
		}
		if source.Batch.Kind != db.OverItems {
			work, err := tx.Work(source.ID)
			content = string(work.Output)
			return err
		}
		table, next, err := lifecycle.ResponseHead(tx, source, batch.MaxSize)
		if next > 0 {
			return fmt.Errorf("its rows pass the limit of %d MiB: have its members answer more briefly", batch.MaxSize>>20)
		}
		content, parse = table, batch.Lines
		return err
	})
	if err == nil {
		set.items, err = parse(content)
	}
	return set, err
}

func (s itemSource) readFiles(ctx context.Context) (set itemSet, err error) {
	set.endsWebOnly = true
	lookup, err := s.lookup(ctx)
	if err != nil {
		return set, err
	}
	var note string
	if kind, path := splitItemsFrom(s.ItemsFrom); kind == fromRows {
		set.items, note, err = s.readRows(lookup, path)
	} else {
		var paths []string
		paths, note, err = lookup.Glob(ctx, batch.MaxItems+1)
		set.items = textItems(paths)
	}
	if note != "" {
		set.notes = []string{note}
	}
	return set, err
}

func (s itemSource) readRows(lookup files.Lookup, path string) (items []batch.Item, note string, err error) {
	data, err := lookup.Read()
	if err != nil {
		return nil, "", err
	}
	content, err := batch.Decode(data)
	if err != nil {
		return nil, "", err
	}
	if items, note, err = s.task.Rows(path, s.Secrets.Redact(content)); err == nil && len(items) == 0 {
		err = errors.New("it has no rows; a CSV or TSV file needs a header, and a row for each item below it")
	}
	return items, note, err
}

// lookup returns the Glob or the Read that finds the items, if the creator could make that call without being asked.
// The hooks that guard such a call have their say too.
func (s itemSource) lookup(ctx context.Context) (lookup files.Lookup, err error) {
	kind, subject := splitItemsFrom(s.ItemsFrom)
	toolName, argument, allow := "Read", "file_path", files.AllowRead
	if kind == fromFiles {
		toolName, argument, allow = "Glob", "pattern", files.AllowGlob
	}
	if subject == "" || (kind != fromFiles && kind != fromRows) {
		return lookup, errors.New("it must be files:GLOB, rows:PATH or agent:NAME")
	}
	event := hooks.Event{Name: hooks.PreToolUse, AgentName: leaderName, ToolName: toolName}
	if worker := s.creator.Worker; worker != nil {
		if !slices.Contains(worker.Spec.Tools.Names, toolName) {
			return lookup, fmt.Errorf("that takes the tool %s, which you do not have: pass items", toolName)
		}
		event.AgentID, event.AgentName = worker.Agent.ID, worker.Agent.Name
		event.AgentType = cmp.Or(worker.Spec.Template.AgentType, worker.Agent.Type)
	}
	guard, err := s.creatorGuard(ctx)
	if err != nil {
		return lookup, err
	}
	if lookup, err = allow(guard, subject); err != nil {
		return lookup, err
	}
	event.Cwd = guard.Dir()
	event.ToolInput, _ = json.Marshal(map[string]string{argument: subject}) // plain values cannot fail
	if hooked := s.ws.Hooks.Run(ctx, event); hooked.Block+hooked.Ask != "" {
		return lookup, fmt.Errorf("it may not be read unasked (%s): pass items", text.Line(s.Secrets.Redact(cmp.Or(hooked.Block, hooked.Ask)), 400))
	}
	if kind == fromRows {
		err = batch.CheckFileName(subject)
	}
	return lookup, err
}

// creatorGuard returns the guard of the worker that makes the batch, or one with the leader's rules.
func (s itemSource) creatorGuard(ctx context.Context) (*policy.Guard, error) {
	sp := creatorSpec(s.creator, s.ws)
	if s.creator.Worker == nil {
		sp.Permissions = []policy.Context{s.ws.Config.Permissions}
	} else if id := s.creator.Worker.Agent.Worktree; id != "" {
		checkout, err := s.WorktreesOf(s.ws, sp).Ensure(ctx, id)
		return s.GuardOf(s.ws, sp, checkout.Dir), err
	}
	return s.GuardOf(s.ws, sp, ""), nil
}
