package lifecycle

import (
	"errors"
	"fmt"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// Limits bound the number of a user's unfinished agents, and what they spend. A zero value is no limit.
type Limits struct {
	MaxAgents int
	Window    int      // how many of a batch's members can be unfinished
	Tree      db.Spend // shared by one of the leader's workers and all of its descendants
	Day       db.Spend // shared by all of a user's agents, for each UTC day
	// ManualResume says that an agent which is paused at its provider's limit waits for a message, and not for the reset.
	ManualResume bool
}

// LimitsOf returns the limits that the settings give.
func LimitsOf(cfg *config.Config) Limits {
	return Limits{
		MaxAgents: cfg.MaxAgents,
		Window:    cfg.MaxRunning,
		Tree:      db.Spend{Tokens: cfg.BudgetTokens, USD: cfg.BudgetUSD},
		Day:       db.Spend{Tokens: cfg.DailyTokens, USD: cfg.DailyUSD},

		ManualResume: !cfg.AutoResume,
	}
}

// checkMaxAgents returns an error if the user may not have one more unfinished agent.
func (limits Limits) checkMaxAgents(tx *db.Tx, user string) error {
	if limits.MaxAgents == 0 {
		return nil
	}
	count, err := tx.CountUnfinished(user)
	if err == nil && count >= limits.MaxAgents {
		err = remedy.Errorf(remedy.WaitOrStopSome, "%d agents are unfinished, which is the limit (MCP_SUBAGENTS_MAX_AGENTS):", count)
	}
	return err
}

// charge adds a model call's usage to the accounts of the team, the tree and the day, and before those to a member's batch.
// Every step locks their rows in that order, so two steps cannot deadlock.
func charge(tx *db.Tx, a *db.Agent, model string, usage journal.Usage) error {
	if a.IsMember() {
		if err := tx.AddUsage(a.Parent, usage); err != nil && !errors.Is(err, db.ErrNotFound) {
			return err
		}
	}
	spend := db.Spend{Tokens: usage.InputTokens + usage.OutputTokens}
	if usage.CostUSD != nil {
		spend.USD = *usage.CostUSD
		if err := tx.AddTeamCost(a.Team, spend.USD); err != nil {
			return err
		}
	} else if err := tx.MarkTeamUnpriced(a.Team); err != nil {
		return err
	}
	if err := tx.AddSpend(a.Root, spend); err != nil {
		return err
	}
	return tx.AddDailySpend(a.User, db.DailySpend{Day: tx.Day(0), Model: model, Spend: spend, Unpriced: usage.CostUSD == nil})
}

// ChargeLostCall counts a model call whose reply was not stored, and which is therefore no step. It needs no claim, since
// a stop cuts a call off by taking that away. It returns the limit on spending that is then reached, or the zero Problem.
func ChargeLostCall(tx *db.Tx, a *db.Agent, model string, usage journal.Usage, limits Limits) (remedy.Problem, error) {
	usage.Steps = 0
	err := tx.AddUsage(a.ID, usage)
	removed := errors.Is(err, db.ErrNotFound) // its call was paid for all the same
	if err != nil && !removed {
		return remedy.Problem{}, err
	}
	if err := charge(tx, a, model, usage); err != nil {
		return remedy.Problem{}, err
	}
	if removed {
		if root, err := AgentIfAny(tx, a.Root); root == nil { // the tree's account went with it
			return remedy.Problem{}, errors.Join(err, tx.ResetSpend(a.Root))
		}
	}
	return limits.checkSpend(tx, a)
}

// checkSpend returns the limit on spending that keeps an agent from its next model call, or the zero Problem.
func (limits Limits) checkSpend(tx *db.Tx, a *db.Agent) (remedy.Problem, error) {
	if unit, amount, err := limitReached(limits.Day, tx.SpentToday, a.User); err != nil || unit != "" {
		cause := fmt.Sprintf("Today's limit of %s is spent (MCP_SUBAGENTS_DAILY_%s), and only a person can raise it.", amount, unit)
		return remedy.Problem{Cause: cause, Remedy: remedy.RaiseDailyLimit}, err
	}
	if unit, amount, err := limitReached(limits.Tree, tx.Spend, a.Root); err != nil || unit != "" {
		cause := fmt.Sprintf("The budget of %s for this job is spent (MCP_SUBAGENTS_BUDGET_%s).", amount, unit)
		return remedy.Problem{Cause: cause, Remedy: remedy.RenewBudget}, err
	}
	return remedy.Problem{}, nil
}

// limitReached returns the unit ("USD" or "TOKENS") and the amount of the limit that an account has reached, if any.
func limitReached(limit db.Spend, spendOf func(string) (db.Spend, error), account string) (unit, amount string, err error) {
	if limit == (db.Spend{}) {
		return "", "", nil
	}
	used, err := spendOf(account)
	switch {
	case limit.USD > 0 && used.USD >= limit.USD:
		return "USD", fmt.Sprintf("$%g", limit.USD), err
	case limit.Tokens > 0 && used.Tokens >= limit.Tokens:
		return "TOKENS", fmt.Sprintf("%d tokens", limit.Tokens), err
	}
	return "", "", err
}
