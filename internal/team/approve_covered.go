package team

import (
	"cmp"
	"context"
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

// waitingCommand is an open request for a command, with what policy needs to decide on it again.
type waitingCommand struct {
	approvalID string
	action     policy.Action
	workspace  string
	spec       spec.Spec
	grants     []policy.Grant
}

// settleCoveredCommands follows an answer of "always". The grant for a file also covers a command that asked only because
// it reads or writes that file, and the grant for a host one that asked only for that host. Policy decides outside any
// transaction, since it looks at the disk and may run git.
func (s *Service) settleCoveredCommands(ctx context.Context, c Caller, answeredID string) error {
	commands, err := db.Query(ctx, s.DB, func(tx *db.Tx) ([]waitingCommand, error) { return loadWaitingCommands(tx, c, answeredID) })
	if err != nil {
		return err
	}
	for _, command := range commands {
		ws, err := s.Workspaces.Get(command.workspace)
		if err != nil {
			continue // Its request stays open, and can be answered by itself.
		}
		if ws.Guard(command.spec, "").WithGrants(command.grants, false, false).Decide(command.action).Verdict != policy.Allow {
			continue
		}
		if err := s.DB.Write(ctx, c.User, func(tx *db.Tx) error { return s.settleIfOpen(tx, command.approvalID) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) settleIfOpen(tx *db.Tx, id string) error {
	approval, err := tx.Approval(id)
	if errors.Is(err, db.ErrNotFound) {
		return nil
	}
	if err != nil || approval.Decision != db.Undecided {
		return err
	}
	return s.Lifecycle.Settle(tx, approval)
}

// loadWaitingCommands returns the commands that wait in the team of an answered request, but for those that a hook asks about
// and those with placeholders.
func loadWaitingCommands(tx *db.Tx, c Caller, answeredID string) (commands []waitingCommand, err error) {
	answered, answeredErr := findApproval(tx, c, answeredID)
	open, openErr := tx.OpenApprovals(c.User)
	if err := cmp.Or(answeredErr, openErr); err != nil {
		return nil, err
	}
	for _, approval := range open {
		asked := permitOf(approval)
		if approval.Team != answered.Team || (asked.Kind != policy.Command && asked.Kind != policy.Network) || asked.Hook || asked.AnyItem {
			continue
		}
		a, err := tx.Agent(approval.Agent)
		if err != nil {
			return nil, err
		}
		sp, specErr := loadSpec(tx, a.ID)
		grants, grantsErr := loadGrants(tx, a)
		if err := cmp.Or(specErr, grantsErr); err != nil {
			return nil, err
		}
		action := policy.Action{
			Tool: approval.Tool, Kind: asked.Kind, Target: asked.Target, Unsandboxed: asked.Unsandboxed, Dir: asked.Dir, Domains: asked.Hosts,
		}
		commands = append(commands, waitingCommand{approvalID: approval.ID, action: action, workspace: a.Workspace, spec: sp, grants: grants})
	}
	return commands, nil
}
