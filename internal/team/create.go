package team

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/db/legacy"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// CreateRequest is the arguments of AgentCreate.
type CreateRequest struct {
	Name         string   `json:"name" jsonschema:"A short name to address it by"`
	Prompt       string   `json:"prompt" jsonschema:"The whole task: goal, context, constraints, what to report. It sees none of your conversation"`
	Description  string   `json:"description,omitempty" jsonschema:"Its role, in a few words"`
	Type         string   `json:"subagent_type,omitempty"`
	Model        string   `json:"model,omitempty"`
	DependsOn    []string `json:"depends_on,omitempty" jsonschema:"Agents that must be done first. It gets their results and unmerged changes"`
	ForkFrom     string   `json:"fork_from,omitempty" jsonschema:"An agent whose conversation and template it starts from"`
	Isolation    string   `json:"isolation,omitempty" enum:"none,worktree" jsonschema:"worktree: it edits its own copy, to be merged. Default: the template's"`
	Ref          string   `json:"ref,omitempty" jsonschema:"A branch or commit to work on, in a worktree"`
	Check        string   `json:"check,omitempty" jsonschema:"A shell command, such as the tests, that must pass for it to be done"`
	OutputSchema string   `json:"output_schema,omitempty" jsonschema:"A JSON Schema, as JSON text, that its answer must fit"`
	Items        []string `json:"items,omitempty" jsonschema:"Makes a batch, with a worker for each. {item} in prompt and check is the item"`
	ItemsFrom    string   `json:"items_from,omitempty" jsonschema:"A batch over files:GLOB, rows:PATH (csv, tsv, json, jsonl; {FIELD} is a column) or agent:NAME (its output)"`
	Attempts     int      `json:"attempts,omitempty" jsonschema:"2 to 8 tries in worktrees; the first to pass check wins. model may be a list with commas"`
	TTLSeconds   float64  `json:"ttl_seconds,omitempty" jsonschema:"Stop it after this long"`
	WaitSeconds  float64  `json:"wait_seconds,omitempty" jsonschema:"Wait this long for its result. Default 0; 45 suits every client"`
	Team         string   `json:"team,omitempty" jsonschema:"Default: default"`
}

func (r CreateRequest) validate() error {
	if nameKey(r.Name) == leaderName {
		return remedy.BlameArgument("name", errors.New(`"leader" is the leader's own name; choose another`))
	}
	if r.TTLSeconds < 0 {
		return remedy.InvalidArgument("ttl_seconds", "must be more than 0; leave it out for no limit")
	}
	if r.ForkFrom != "" && r.Type != "" {
		return errors.New(`arguments "fork_from" and "subagent_type" exclude each other, ` +
			"as a fork keeps its parent's template: leave one out")
	}
	if err := r.validateBatch(); err != nil {
		return err
	}
	return errors.Join(checkName("name", r.Name), checkText("prompt", r.Prompt, true), checkText("description", r.Description, false),
		checkText("check", r.Check, false), checkText("output_schema", r.OutputSchema, false))
}

// fingerprint identifies a request of one caller, so that a repeat of it finds the agent that it made.
//
// It is stored with the agent, and a call may be repeated after an upgrade, so the JSON below is a stored format.
// Keep its names and their order. Add a field at the end, with omitempty.
func (r CreateRequest) fingerprint(c Caller) string {
	data, _ := json.Marshal(struct { // plain values
		Prompt       string   `json:"Prompt"`
		Description  string   `json:"Description"`
		Type         string   `json:"Type"`
		Model        string   `json:"Model"`
		DependsOn    []string `json:"DependsOn"`
		ForkFrom     string   `json:"ForkFrom"`
		Isolation    string   `json:"Isolation"`
		Ref          string   `json:"Ref"`
		Check        string   `json:"Check"`
		OutputSchema string   `json:"OutputSchema"`
		TTLSeconds   float64  `json:"TTLSeconds"`
		Items        []string `json:"Items,omitempty"`
		ItemsFrom    string   `json:"ItemsFrom,omitempty"`
		Attempts     int      `json:"Attempts,omitempty"`
	}{
		r.Prompt, r.Description, r.Type, r.Model, r.DependsOn, r.ForkFrom, r.Isolation, r.Ref, r.Check, r.OutputSchema, r.TTLSeconds,
		r.Items, r.ItemsFrom, r.Attempts,
	})
	return fmt.Sprintf("%.16x", sha256.Sum256(append(data, c.id()...)))
}

// creation holds the state of one Create call. Its steps are resolve, buildRecord, buildSpec, prepare and insert.
type creation struct {
	*Service
	caller      Caller
	ws          *workspace.Workspace
	request     CreateRequest
	fingerprint string

	team         *db.Team
	dependencies []*db.Agent
	source       *db.Agent // the dependency whose output has a batch's items, if one has
	onlySource   bool      // depends_on does not name it
	forkOf       *db.Agent // nil unless the new agent is a fork
	forkEntries  int       // how many of forkOf's journal entries the fork starts with
	forkSpec     spec.Spec // forkOf's
	forkEmptied  bool      // forkOf's changes were discarded after those entries

	agent      *db.Agent
	spec       spec.Spec
	storedSpec []byte
	notes      []string // for the caller
	items      itemSet  // of a batch, unless they are read when it starts
}

// Create stores and queues a worker, and returns the wait for it. If the request repeats one whose agent is unfinished
// or has an undelivered result, it creates nothing and returns the wait for that agent.
func (s *Service) Create(ctx context.Context, c Caller, request CreateRequest) (Wait, error) {
	request.Name = strings.TrimSpace(request.Name)
	if err := request.validate(); err != nil {
		return Wait{}, err
	}
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return Wait{}, err
	}
	if ws.Config.InsideWorker() {
		return Wait{}, config.ErrInsideWorker
	}
	if err := s.awaitReservations(ctx, c, request.Team, request.Name); err != nil {
		return Wait{}, err
	}
	cr := &creation{Service: s, caller: c, ws: ws, request: request, fingerprint: request.fingerprint(c)}
	if earlier, err := view(ctx, s, withTeam(c, request.Team, cr.resolve)); err != nil {
		return Wait{}, err
	} else if earlier != nil {
		return *earlier, nil
	}
	if ws.Err != nil {
		return Wait{}, ws.Err
	}
	if err := cr.buildRecord(); err != nil {
		return Wait{}, err
	}
	if err := cr.buildSpec(); err != nil {
		return Wait{}, err
	}
	if err := cr.prepare(ctx); err != nil {
		return Wait{}, err
	}
	wait, err := change(ctx, s, c, withTeam(c, request.Team, cr.insert))
	created := err == nil && wait.Agents[0] == cr.agent.ID
	if created && c.Worker == nil {
		wait.WorkspaceNotes = ws.Notes(cr.spec.Tools)
	}
	// A store that became unavailable during the commit may have stored the agent, which then needs its worktree.
	if _, mayBeStored := errors.AsType[*db.UnavailableError](err); !created && !mayBeStored && hasOwnWorktree(cr.agent) {
		_ = s.Worktrees.Remove(context.WithoutCancel(ctx), cr.agent.ID)
	}
	return wait, err
}

// prepare does what must be done outside the store: it reads a batch's items, and registers a worktree.
func (cr *creation) prepare(ctx context.Context) (err error) {
	if cr.agent.IsBatch() {
		if err := cr.prepareBatch(ctx); err != nil {
			return err
		}
	}
	if cr.storedSpec, err = applySpec(cr.agent, cr.ws, legacy.StoredSpec{Spec: cr.spec}); err != nil {
		return err
	}
	return cr.isolate(ctx)
}

// resolve looks up the agents that the request names. If the request is a repeat, it returns the first one's wait instead.
func (cr *creation) resolve(tx *db.Tx, team *db.Team) (earlier *Wait, err error) {
	cr.team = team
	if found, err := loadOutcome(tx, cr.caller, &earlier); found || err != nil {
		return earlier, err
	}
	if holder, repeat, err := cr.nameHolder(tx, team); err != nil {
		return nil, err
	} else if repeat {
		return new(waitFor(team, holder)), nil
	}
	cr.dependencies, err = findAgents(tx, cr.caller, team, "depends_on", cr.request.DependsOn)
	if err != nil {
		return nil, err
	}
	if err := cr.resolveSource(tx); err != nil || cr.request.ForkFrom == "" {
		return nil, err
	}
	if cr.forkOf, err = findAgent(tx, cr.caller, team, "fork_from", cr.request.ForkFrom); err != nil {
		return nil, err
	}
	if cr.forkOf.IsBatch() {
		return nil, remedy.BlameArgument("fork_from", fmt.Errorf(
			"%s is a batch, which has no conversation: name one of its members, such as %[1]s.1", cr.caller.nameOf(cr.forkOf)))
	}
	if cr.forkSpec, err = loadSpec(tx, cr.forkOf.ID); err != nil {
		return nil, err
	}
	if cr.forkEmptied, err = missesDiscard(tx, cr.forkOf); err != nil {
		return nil, err
	}
	var state journal.State
	return nil, tx.Replay(cr.forkOf.ID, 0, cr.forkOf.Entries, func(entry journal.Entry) {
		state.Apply(entry)
		if len(state.Calls) == 0 { // a fork ends at the last step whose calls all have results
			cr.forkEntries = state.Entries
		}
	})
}

// nameHolder returns the agent that has the requested name, if one has, and whether the request repeats the one that
// created it. Otherwise the name of an unfinished agent is refused.
func (cr *creation) nameHolder(tx *db.Tx, team *db.Team) (holder *db.Agent, repeat bool, err error) {
	holder, err = tx.AgentNamed(team.ID, nameKey(cr.request.Name))
	switch {
	case errors.Is(err, db.ErrNotFound):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	case holder.Fingerprint == cr.fingerprint && (!holder.Finished || !cr.caller.hasReceived(holder)):
		return holder, true, nil
	case !holder.Finished && cr.caller.Worker != nil && cr.caller.Worker.Agent.InBatch() && holder.Parent != cr.caller.id():
		// Members have one task, so they choose the same names, and would choose the same again.
		return nil, false, remedy.BlameArgument("name", fmt.Errorf("%q is the name of an unfinished agent that is not yours: "+
			"choose one with your own name in it, such as %q", holder.Name, holder.Name+"-"+cr.caller.Worker.Agent.Name))
	case !holder.Finished:
		return nil, false, remedy.BlameArgument("name", remedy.Errorf(remedy.ChooseAnotherName,
			"%q is the name of an unfinished agent (%s, %s):", holder.Name, holder.ID, holder.Status))
	}
	return holder, false, nil
}

// buildRecord makes the new agent's record, but for the fields that come from its spec.
func (cr *creation) buildRecord() error {
	const maxDescription = 300
	id := db.NewID("sub")
	a := &db.Agent{
		ID: id, Session: db.NewID("ses"), Team: cr.team.ID, User: cr.caller.User, Workspace: cr.team.Workspace, Root: id, Depth: 1,
		Name: cr.request.Name, NameKey: nameKey(cr.request.Name), Named: true, Fingerprint: cr.fingerprint, Entries: cr.forkEntries,
		Description: text.Line(cr.storedText(cr.request.Description), maxDescription), Batch: db.Batch{Kind: cr.request.batchKind()},
	}
	if parent := cr.caller.Worker; parent != nil {
		setParent(a, parent.Agent)
		a.Worktree = parent.Agent.Worktree
	}
	if limit := cr.ws.Config.MaxDepth; limit > 0 && a.Depth > limit {
		return fmt.Errorf("a worker at depth %d cannot create another (MCP_SUBAGENTS_MAX_DEPTH is %d): do the work yourself",
			a.Depth-1, limit)
	}
	cr.agent = a
	return nil
}

func setParent(a, parent *db.Agent) {
	a.Parent = parent.ID
	a.Root = parent.Root
	a.Depth = parent.Depth + 1
	if parent.InBatch() && !a.IsMember() {
		a.Position = db.BelowMember
	}
}

// applySpec sets the fields of a record that come from its spec, and returns the spec as it is stored.
func applySpec(a *db.Agent, ws *workspace.Workspace, sp legacy.StoredSpec) ([]byte, error) {
	goTools := slices.DeleteFunc(slices.Clone(ws.GoTools), func(name string) bool { return !slices.Contains(sp.Tools.Names, name) })
	a.GoTools = cmp.Or(a.GoTools, strings.Join(goTools, ","))
	a.Type = sp.Template.Type
	if len(sp.Models) > 0 {
		a.Model = sp.Models[0]
	}
	return json.Marshal(sp)
}

// insert stores the new agent. It checks again what resolve found, as other calls may have run since.
func (cr *creation) insert(tx *db.Tx, team *db.Team) (Wait, error) {
	c := cr.caller
	holder, repeat, err := cr.nameHolder(tx, team)
	switch {
	case err != nil:
		return Wait{}, err
	case repeat:
		return waitFor(team, holder), nil
	case holder != nil: // it is finished, so its name passes on
		if err := tx.ReleaseName(holder); err != nil {
			return Wait{}, err
		}
	}
	if err := cr.refuseMemberName(tx); err != nil {
		return Wait{}, err
	}
	if c.Worker == nil {
		team.Wakes = 0
		if err := tx.SaveTeam(team); err != nil {
			return Wait{}, err
		}
	}
	wait := waitFor(team, cr.agent)
	wait.Notes = cr.notes
	return wait, cr.enqueue(tx)
}

// enqueue stores the new agent with its spec, its first message, its dependencies and, for a fork, its history.
func (cr *creation) enqueue(tx *db.Tx) error {
	a := cr.agent
	dependencies, err := loadAgents(tx, cr.spec.DependsOn...)
	if err != nil {
		return err
	}
	if err := refuseCycle(tx, cr.caller, "depends_on", dependencies); err != nil {
		return err
	}
	if ttl := cr.request.TTLSeconds; ttl > 0 {
		const century = 100 * 365 * 24 * 3600
		a.ExpiresAt = tx.Now + int64(math.Ceil(min(ttl, century)*1000))
	}
	if a.WebOnly, err = cr.startsWebOnly(tx); err != nil {
		return err
	}
	// The worker reads the two as one message. The prompt is stored by itself, to be shown as the agent's task.
	if briefing := briefingOf(a, cr.spec, len(dependencies) > 0); briefing != "" && !a.IsBatch() {
		if err := tx.InsertMessage(newMessage(tx, cr.caller, a, journal.Assignment, text.Storable(briefing)), a.Root); err != nil {
			return err
		}
	}
	message := newMessage(tx, cr.caller, a, journal.Assignment, text.Storable(cr.request.Prompt))
	err = cr.Lifecycle.Create(tx, a, cr.storedSpec, message, idsOf(dependencies), lifecycle.LimitsOf(cr.ws.Config))
	if err != nil {
		return err
	}
	if err := insertItems(tx, a.ID, cr.items.items); err != nil || cr.forkOf == nil {
		return err
	}
	if _, err := tx.Agent(cr.forkOf.ID); err != nil {
		return remedy.BlameArgument("fork_from", fmt.Errorf("%s has just been deleted: %w", cr.forkOf.ID, err))
	}
	if err := tx.CopyEntries(a.ID, cr.forkOf.ID, a.Entries); err != nil || !cr.forkEmptied {
		return err
	}
	return lifecycle.SendOnce(tx, a, "discard before the fork", discardNotice)
}

// ForkType returns the type of the template that a fork of the named agent would have.
func (s *Service) ForkType(ctx context.Context, c Caller, name string) (string, error) {
	return db.Query(ctx, s.DB, withTeam(c, "", func(tx *db.Tx, team *db.Team) (string, error) {
		original, err := findAgent(tx, c, team, "fork_from", name)
		if err != nil {
			return "", err
		}
		return original.Type, nil
	}))
}
