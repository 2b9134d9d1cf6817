package team

import (
	"cmp"
	"context"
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
)

// CreateRequest asks for a worker.
type CreateRequest struct {
	Team         string
	Name         string
	Prompt       string
	Description  string
	Type         string
	Model        string
	DependsOn    []string
	ForkFrom     string
	Isolation    string
	Ref          string
	Check        string
	OutputSchema string
	TTLSeconds   float64
}

// origin is what the store holds that a new agent is made from.
type origin struct {
	team     *db.Team
	needs    []*db.Agent
	source   *db.Agent // of a fork
	recipe   spec.Spec
	entries  int   // how much of the source's journal the fork takes
	repeated *Wait // the request was made before, and this is its wait
}

// Create stores a worker and queues it, and returns the wait for it.
func (s *Service) Create(ctx context.Context, c Caller, request CreateRequest) (Wait, error) {
	request.Name = strings.TrimSpace(request.Name)
	if err := request.check(); err != nil {
		return Wait{}, err
	}
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return Wait{}, err
	}
	digest := request.fingerprint(c)
	from, err := view(ctx, s, func(tx *db.Tx) (origin, error) { return request.origin(tx, c, digest) })
	if err != nil {
		return Wait{}, err
	}
	if from.repeated != nil {
		return *from.repeated, nil
	}
	if ws.Err != nil {
		return Wait{}, ws.Err
	}
	a, err := newAgent(c, ws, request, from.team)
	if err != nil {
		return Wait{}, err
	}
	r, notes, err := compose(c, ws, request, from)
	if err != nil {
		return Wait{}, err
	}
	a.Request, a.Entries = digest, from.entries
	stored, err := fill(a, ws, legacy.StoredSpec{Spec: r})
	if err != nil {
		return Wait{}, err
	}
	if err := s.isolate(ctx, ws, request, from, r, a); err != nil {
		return Wait{}, err
	}
	var workspaceNotes []remedy.Problem
	if c.Worker == nil {
		workspaceNotes = ws.Notes(r.Tools)
	}
	wait, err := change(ctx, s, c, func(tx *db.Tx) (Wait, error) {
		team, err := teamOf(tx, c, request.Team)
		if err != nil {
			return Wait{}, err
		}
		if repeated, err := takeName(tx, c, team, a); err != nil || repeated != nil {
			return waitFor(team, repeated), err
		}
		wait := waitFor(team, a)
		wait.Notes = notes
		wait.WorkspaceNotes = workspaceNotes
		return wait, s.insert(tx, c, ws, team, a, stored, request, r)
	})
	// A store that is away may have taken the agent all the same.
	if _, unsure := errors.AsType[*db.UnavailableError](err); a.Worktree == a.ID && !unsure && (err != nil || wait.Agents[0] != a.ID) {
		_ = s.Worktrees.Remove(context.WithoutCancel(ctx), a.ID)
	}
	return wait, err
}

func (r CreateRequest) check() error {
	if nameKey(r.Name) == leaderName {
		return remedy.BlameArgument("name", errors.New(`"leader" is the leader's own name; choose another`))
	}
	if r.TTLSeconds < 0 {
		return remedy.InvalidArgument("ttl_seconds", "must be more than 0; leave it out for no limit")
	}
	if r.ForkFrom != "" && r.Type != "" {
		return errors.New(`arguments "fork_from" and "subagent_type" exclude each other, as a fork keeps its parent's template: leave one out`)
	}
	return errors.Join(checkName("name", r.Name), checkText("prompt", r.Prompt, true), checkText("description", r.Description, false),
		checkText("check", r.Check, false), checkText("output_schema", r.OutputSchema, false))
}

func (r CreateRequest) origin(tx *db.Tx, c Caller, digest string) (from origin, err error) {
	var earlier Wait
	if done, err := recall(tx, c, &earlier); done || err != nil {
		return origin{repeated: &earlier}, err
	}
	if from.team, err = teamOf(tx, c, r.Team); err != nil {
		return from, err
	}
	holder, repeated, err := holderOf(tx, c, from.team, nameKey(r.Name), digest)
	if repeated {
		from.repeated = new(waitFor(from.team, holder))
	}
	if err != nil || repeated {
		return from, err
	}
	if from.needs, err = findAll(tx, c, from.team, "depends_on", r.DependsOn); err != nil || r.ForkFrom == "" {
		return from, err
	}
	if from.source, err = find(tx, c, from.team, "fork_from", r.ForkFrom); err != nil {
		return from, err
	}
	if from.recipe, err = specOf(tx, from.source.ID); err != nil {
		return from, err
	}
	var state journal.State
	err = tx.Replay(from.source.ID, 0, from.source.Entries, func(entry journal.Entry) {
		if state.Apply(entry); len(state.Calls) == 0 {
			from.entries = state.Entries
		}
	})
	return from, err
}

// ForkType returns the template that a fork of the named agent would have.
func (s *Service) ForkType(ctx context.Context, c Caller, name string) (string, error) {
	return db.Query(ctx, s.DB, func(tx *db.Tx) (string, error) {
		team, err := teamOf(tx, c, "")
		if err != nil {
			return "", err
		}
		source, err := find(tx, c, team, "fork_from", name)
		if err != nil {
			return "", err
		}
		return source.Type, nil
	})
}

func specOf(tx *db.Tx, id string) (spec.Spec, error) {
	stored, err := tx.Spec(id)
	if err != nil {
		return spec.Spec{}, err
	}
	return spec.Decode(stored)
}

// holderOf returns the agent that has a name, and whether it answers a request that is being repeated.
// Any other holder must be finished.
func holderOf(tx *db.Tx, c Caller, team *db.Team, key, digest string) (holder *db.Agent, repeated bool, err error) {
	holder, err = tx.AgentNamed(team.ID, key)
	switch {
	case errors.Is(err, db.ErrNotFound):
		return nil, false, nil
	case err != nil:
		return nil, false, err
	case holder.Request == digest && (!holder.Finished || !c.told(holder)):
		return holder, true, nil
	case !holder.Finished:
		return nil, false, remedy.BlameArgument("name", remedy.Errorf(remedy.ChooseAnotherName,
			"%q is the name of an unfinished agent (%s, %s):", holder.Name, holder.ID, holder.Status))
	}
	return holder, false, nil
}

// takeName frees a new agent's name, or returns the agent that the same request has made meanwhile.
func takeName(tx *db.Tx, c Caller, team *db.Team, a *db.Agent) (*db.Agent, error) {
	holder, repeated, err := holderOf(tx, c, team, a.NameKey, a.Request)
	if err != nil || holder == nil || repeated {
		return holder, err
	}
	holder.Named = false
	return nil, tx.SaveAgent(holder)
}

// newAgent returns the record of a new agent, as far as it does not come from its spec.
func newAgent(c Caller, ws *workspace.Workspace, request CreateRequest, team *db.Team) (*db.Agent, error) {
	const maxDescription = 300
	a := &db.Agent{
		ID: db.NewID("sub"), Session: db.NewID("ses"), Team: team.ID, User: c.User, Workspace: team.Workspace, Depth: 1,
		Name: request.Name, NameKey: nameKey(request.Name), Named: true, Description: text.Storable(text.Line(request.Description, maxDescription)),
	}
	a.Root = a.ID
	if c.Worker != nil {
		parent := c.Worker.Agent
		a.Parent, a.Root, a.Depth, a.Worktree = parent.ID, parent.Root, parent.Depth+1, parent.Worktree
	}
	if limit := ws.Config.MaxDepth; limit > 0 && a.Depth > limit {
		return nil, fmt.Errorf("a worker at depth %d cannot create another (MCP_SUBAGENTS_MAX_DEPTH is %d): do the work yourself", a.Depth-1, limit)
	}
	return a, nil
}

// fill completes a record from its spec, and returns the spec's stored form.
func fill(a *db.Agent, ws *workspace.Workspace, r legacy.StoredSpec) ([]byte, error) {
	goTools := slices.DeleteFunc(slices.Clone(ws.GoTools), func(name string) bool { return !slices.Contains(r.Tools.Names, name) })
	a.Type, a.GoTools = r.Template.Type, cmp.Or(a.GoTools, strings.Join(goTools, ","))
	if len(r.Models) > 0 {
		a.Model = r.Models[0]
	}
	return json.Marshal(r)
}

func (s *Service) insert(tx *db.Tx, c Caller, ws *workspace.Workspace, team *db.Team, a *db.Agent, stored []byte, request CreateRequest, r spec.Spec) error {
	needs, err := load(tx, r.DependsOn)
	if err != nil {
		return err
	}
	if err := refuseCycle(tx, c, "depends_on", needs); err != nil {
		return err
	}
	if c.Worker == nil {
		team.Wakes = 0
		if err := tx.SaveTeam(team); err != nil {
			return err
		}
	}
	if request.TTLSeconds > 0 {
		const century = 100 * 365 * 24 * 3600
		a.ExpiresAt = tx.Now + int64(math.Ceil(min(request.TTLSeconds, century)*1000))
	}
	message := &db.Message{
		User: a.User, Team: a.Team, Sender: c.id(), SenderName: c.name(), Recipient: a.ID, RecipientName: a.Name,
		Kind: journal.Assignment, CreatedAt: tx.Now, Content: text.Storable(assignment(request, r)),
	}
	if err := s.Lifecycle.Create(tx, a, stored, message, idsOf(needs), lifecycle.LimitsOf(ws.Config)); err != nil || r.ForkOf == "" {
		return err
	}
	if _, err := tx.Agent(r.ForkOf); err != nil {
		return remedy.BlameArgument("fork_from", fmt.Errorf("%s has just been deleted: %w", r.ForkOf, err))
	}
	return tx.CopyEntries(a.ID, r.ForkOf, a.Entries)
}

// refuseCycle keeps a worker from waiting, itself or through a child, for an agent that waits for it.
func refuseCycle(tx *db.Tx, c Caller, argument string, targets []*db.Agent) error {
	if c.Worker == nil {
		return nil
	}
	for _, target := range targets {
		if cycle, err := lifecycle.WaitsFor(tx, target.ID, c.id()); err != nil {
			return err
		} else if cycle {
			return remedy.BlameArgument(argument,
				fmt.Errorf("%s cannot finish before you do, so that would close a cycle; leave it out, and use TeamSay to talk to it", target.Name))
		}
	}
	return nil
}
