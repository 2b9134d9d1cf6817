package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
)

// MergeRequest is the arguments of AgentMerge.
type MergeRequest struct {
	Agents  []string `json:"agents" jsonschema:"Names or ids, in the order to merge"`
	Force   bool     `json:"force,omitempty" jsonschema:"Also take work that is not done, is tampered, or has failed a merge's check"`
	Branch  string   `json:"branch,omitempty" jsonschema:"Commit on this branch (new: from HEAD) and leave the user's files alone"`
	Message string   `json:"message,omitempty" jsonschema:"The commit's message"`
	Undo    bool     `json:"undo,omitempty" jsonschema:"Take their last merge into the workspace back (24 h)"`
	Team    string   `json:"team,omitempty" jsonschema:"Default: default"`
	// Version, if set, is that of the Standing that was shown of the one agent. Other work is refused with ErrChanged.
	Version string `json:"-"`
	// OnChecks, if set, is told the commands when the call starts to wait for checks.
	OnChecks func(commands []string) `json:"-"`
}

// Validate refuses arguments that do not go together.
func (r MergeRequest) Validate() error {
	switch {
	case r.Undo && r.Branch != "":
		return remedy.InvalidArgument("undo", "takes back only a merge into the workspace, not one onto the branch %s: use git revert", r.Branch)
	case r.Undo && r.Force:
		return remedy.InvalidArgument("force", "has no meaning for an undo, which never overwrites later edits: leave it out")
	case r.Message != "" && r.Branch == "":
		return remedy.InvalidArgument("message", "is for a commit, which only a merge onto a branch makes: name a branch, or leave it out")
	case strings.ContainsRune(r.Message, 0):
		return remedy.InvalidArgument("message", "must not hold a NUL character")
	}
	return checkText("message", r.Message, false)
}

// Merge applies the changes in agents' worktrees to the workspace or commits them on a branch, all or none, once the result
// has passed their checks. A person's call waits for those. The leader's answers after checksPatience that they are still running.
func (s *Service) Merge(ctx context.Context, c Caller, request MergeRequest) (*Answer, error) {
	if len(request.Agents) == 0 {
		return nil, errNoAgents
	}
	if err := request.Validate(); err != nil {
		return nil, err
	}
	if request.Undo {
		return s.undoMerge(ctx, c, request)
	}
	var patience <-chan time.Time
	if !c.Person {
		patience = time.After(checksPatience)
	}
	var failure error // of the checks that this call has waited for
	for {
		// The agents are read again after checks have run, as one may have been woken meanwhile.
		m, err := s.prepareMerge(ctx, c, request)
		if err != nil {
			return nil, err
		}
		warnings, err := m.gitNotes(ctx)
		if err != nil {
			return nil, m.explain(err)
		}
		// That has fixed what m.trees will merge, so a change after this look is not merged unseen.
		if err := s.checkVersion(ctx, request.Version, m.agents...); err != nil {
			return nil, err
		}
		if err := m.chooseChecks(ctx); err != nil {
			return nil, err
		}
		merge := s.mergeIntoWorkspace
		if request.Branch != "" {
			merge = s.mergeOntoBranch
		}
		notes, err := merge(ctx, c, m)
		s.followUp(ctx, c, m)
		pending, unchecked := errors.AsType[*worktree.PendingChecks](err)
		switch {
		case err == nil:
			s.removeMergedWorktrees(ctx, c, m)
			return s.answerMerge(ctx, c, m, slices.Concat(notes, m.notes, warnings, s.workLeftBehind(ctx, m.agents))...)
		case !unchecked:
			return nil, m.explain(err)
		case failure != nil: // Another call that waited for the same checks has acted on their verdict.
			return nil, m.explain(failure)
		}
		select {
		case failure = <-s.startChecks(m, pending, request.OnChecks):
			if _, failed := errors.AsType[*worktree.CheckError](failure); failure != nil && !failed {
				return nil, m.explain(failure)
			}
		case <-patience:
			return s.answerMerge(ctx, c, m, checksRunningNote(pending))
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// merge is a MergeRequest that has been looked up and found in order.
type merge struct {
	MergeRequest
	trees   *worktree.Manager // looks at the files of each worktree once
	team    *db.Team
	agents  []*db.Agent       // as named
	sources []*db.Agent       // those whose worktrees are merged, with members in place of their batch
	batches map[string]string // the id of such a member's batch, by its own
	notes   []string
	authors map[string]author // by agent id
	checks  []worktree.Check
}

func (s *Service) prepareMerge(ctx context.Context, c Caller, request MergeRequest) (*merge, error) {
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return nil, err
	}
	return db.Query(ctx, s.DB, withTeam(c, request.Team, func(tx *db.Tx, team *db.Team) (*merge, error) {
		agents, err := findAgents(tx, c, team, "agents", request.Agents)
		m := &merge{
			MergeRequest: request, trees: s.Worktrees.Steady(), team: team, agents: agents,
			authors: map[string]author{}, batches: map[string]string{},
		}
		for _, a := range agents {
			if err := checkMergeable(tx, c, a, request); err != nil {
				return nil, err
			}
			sources, err := s.sourcesOf(tx, a, m)
			if err != nil {
				return nil, err
			}
			m.sources = append(m.sources, sources...)
		}
		for _, a := range m.sources {
			if m.batches[a.ID] != "" { // An agent that the member created may have been woken in its worktree.
				if err := checkMergeable(tx, c, a, request); err != nil {
					return nil, err
				}
			}
			if err := s.loadAuthors(tx, ws, a, m.authors); err != nil {
				return nil, err
			}
		}
		return m, err
	}))
}

// allow refuses a path that the agent id may not have written.
func (m *merge) allow(id, path string) error { return m.authors[id].checkWrite(path) }

// guards returns the guard of each author. A checkout of the result shows only what all of them may read.
func (m *merge) guards() []worktree.Guard {
	byID := map[string]worktree.Guard{}
	for id, a := range m.authors {
		if a.record.IsMember() { // The members of a batch have the same rules.
			id = a.record.Parent
		}
		byID[id] = a.guard
	}
	return slices.Collect(maps.Values(byID))
}

// explain words the reason why a merge was not made.
func (m *merge) explain(err error) error {
	if conflict, ok := errors.AsType[*worktree.ConflictError](err); ok {
		state := "The workspace is as it was"
		if m.Branch != "" {
			state = "The branch " + m.Branch + " is as it was"
		}
		return remedy.Errorf(remedy.ResolveConflict, "nothing was merged: the changes of %s conflict in %s. "+
			"%s, and the conflict markers are in that worker's worktree:", m.authors[conflict.ID].name, listFiles(conflict.Files), state)
	}
	if needs, ok := errors.AsType[*worktree.UncommittedError](err); ok {
		return fmt.Errorf("nothing was merged: the changes of %s cannot stand without uncommitted work in %s, which a commit leaves out. "+
			"Commit that work first, where %s will have it, or merge into the workspace", m.authors[needs.ID].name, listFiles(needs.Files), m.Branch)
	}
	if failure, ok := errors.AsType[*worktree.CheckError](err); ok {
		return m.explainFailedCheck(failure)
	}
	return fmt.Errorf("the merge was not made: %w", err)
}

func listFiles(files []string) string { return text.Shorten(strings.Join(files, ", "), 4000) }

// gitNotes returns the notes on worktrees whose own git suggests that their files are not what their workers mean.
func (m *merge) gitNotes(ctx context.Context) (notes []string, err error) {
	for _, a := range m.sources {
		note, err := m.trees.GitNote(ctx, a.ID)
		if err != nil {
			return nil, err
		}
		if !strings.Contains(a.Note, note) { // The answer has the agent's own note in any case.
			notes = append(notes, a.Name+": "+note)
		}
	}
	return notes, nil
}

// mergeIntoWorkspace applies the work to the user's files, and returns the notes on that.
func (s *Service) mergeIntoWorkspace(ctx context.Context, c Caller, m *merge) (notes []string, err error) {
	files, err := s.announcing(ctx, c.Workspace, func() ([]string, error) {
		return m.trees.Guarded(m.guards()...).ForBatches(m.batches).Merge(ctx, c.Workspace, idsOf(m.sources), m.allow, m.checks...)
	})
	if err != nil {
		return nil, err
	}
	if len(files) > 0 {
		merged := fmt.Sprintf("Merged into the workspace, uncommitted (%d): %s", len(files), strings.Join(files, ", "))
		return append([]string{merged}, installNotes("in the workspace", files)...), nil
	}
	notes = []string{"Nothing was left to merge."}
	for _, a := range m.agents {
		if branch := s.Standing(a).Branch; branch != "" {
			notes = append(notes, fmt.Sprintf("Work of %s was committed on the branch %s, which git can merge.", a.Name, branch))
		}
	}
	return notes, nil
}

// installNotes returns a note if the files that a merge has changed in a place include a manifest.
func installNotes(place string, files []string) []string {
	manifests := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !worktree.IsManifest(file) })
	if len(manifests) == 0 {
		return nil
	}
	return []string{"Dependencies need installing " + place + ", as the merge installs none and changed " + listFiles(manifests)}
}

// followUp brings up to date what follows from the worktrees of a merge or an undo, whatever its outcome.
func (s *Service) followUp(ctx context.Context, c Caller, m *merge) {
	s.collectAfter(ctx, m)
	s.reviewWork(ctx, c.User, s.involvedIn(m)...)
}

// involvedIn returns the agents that a merge names, and the others whose work they hold, but for those within a batch.
func (s *Service) involvedIn(m *merge) []string {
	ids := idsOf(m.agents)
	for _, a := range m.agents {
		if !a.IsBatch() {
			ids = append(ids, s.Worktrees.IncludedAgents(a.ID)...)
		}
	}
	return ids
}

// removeMergedWorktrees removes the checkouts that a merge has left with nothing unmerged.
func (s *Service) removeMergedWorktrees(ctx context.Context, c Caller, m *merge) {
	for id := range m.authors {
		for _, holder := range append(s.Worktrees.Dependents(id), id) {
			s.RemoveIdleWorktree(ctx, c.Workspace, holder)
		}
	}
}

func (s *Service) answerMerge(ctx context.Context, c Caller, m *merge, notes ...string) (*Answer, error) {
	content := reportContent{team: m.team, agents: m.agents, notes: notes}
	return db.Query(ctx, s.DB, func(tx *db.Tx) (*Answer, error) { return s.buildAnswer(tx, c, content) })
}

func checkMergeable(tx *db.Tx, c Caller, a *db.Agent, request MergeRequest) error {
	inUse, err := tx.WorktreeInUse(a.User, a.ID)
	switch {
	case err != nil:
		return err
	case a.Worktree == "":
		err = fmt.Errorf("%s has no worktree, so its changes are in the workspace already", a.Name)
	case !hasOwnWorktree(a):
		err = fmt.Errorf("%s works in the worktree of %s: merge that one", a.Name, a.Worktree)
	case a.Workspace != c.Workspace:
		err = fmt.Errorf("%s belongs to the workspace %s: merge it from there", a.Name, a.Workspace)
	case !a.Finished && request.Undo:
		err = fmt.Errorf("%s is %s, and its merge can be undone only once it has finished: wait for it, or stop it", a.Name, a.Status)
	case !a.Finished:
		err = remedy.Errorf(remedy.WaitOrForceMerge, "%s is %s, and only a finished worker can be merged:", a.Name, a.Status)
	case inUse:
		err = fmt.Errorf("an agent that %s created is still at work in its worktree: wait for it, or stop it", a.Name)
	case a.Status != db.Done && !request.Force && !request.Undo && a.Batch.Kind == db.OverItems:
		err = remedy.Errorf(remedy.ForceMerge, "%s is %s, not done. A merge can take only the %d of its %d members that are done.",
			a.Name, lifecycle.StatusText(a), a.Batch.Done, a.Batch.Total)
	case a.Status != db.Done && !request.Force && !request.Undo:
		err = remedy.Errorf(remedy.ForceMerge, "%s is %s, not done.", a.Name, lifecycle.StatusText(a))
	default:
		return nil
	}
	return remedy.BlameArgument("agents", err)
}

// author is an agent whose changes a merge brings, with what it was permitted to write.
type author struct {
	name          string
	guard         *policy.Guard
	approvedPaths []string // relative to its worktree
	record        *db.Agent
	check         string
}

// loadAuthors adds a to authors, and each agent whose changes a's worktree holds. One that has been deleted is judged as a.
func (s *Service) loadAuthors(tx *db.Tx, ws *workspace.Workspace, a *db.Agent, authors map[string]author) error {
	for _, id := range append([]string{a.ID}, s.Worktrees.ForWorkspace(a.Workspace).IncludedAgents(a.ID)...) {
		if known, ok := authors[id]; ok && known.record.ID == id {
			continue
		}
		record, err := tx.Agent(id)
		if errors.Is(err, db.ErrNotFound) {
			authors[id] = authors[a.ID]
			continue
		} else if err != nil {
			return err
		}
		sp, specErr := loadSpec(tx, id)
		approved, approvedErr := tx.ApprovedPaths(id)
		grants, grantsErr := loadGrants(tx, record)
		if err := cmp.Or(specErr, approvedErr, grantsErr); err != nil {
			return err
		}
		authors[id] = author{
			name: record.Name, guard: ws.Guard(sp, "").WithGrants(grants, false, false), approvedPaths: approved,
			record: record, check: sp.Template.Check,
		}
	}
	return nil
}

// checkWrite refuses a path that a rule denies the author, and a protected one that it was not allowed to write.
func (a author) checkWrite(path string) error {
	action := a.guard.File(policy.Write, path)
	action.Tool = "Edit"
	relative, _ := filepath.Rel(a.guard.Workspace, path)
	if rule := a.guard.Denial(action); rule != "" {
		return remedy.Errorf(remedy.UndoChange, "%s changed %s, which is refused (%s):", a.name, relative, rule)
	}
	approved := slices.Contains(a.approvedPaths, filepath.ToSlash(relative))
	if a.guard.Protected(action.Target) && a.guard.Decide(action).Verdict != policy.Allow && !approved {
		return remedy.Errorf(remedy.UndoOrAskToChange, "%s changed the protected path %s without approval:", a.name, relative)
	}
	return nil
}
