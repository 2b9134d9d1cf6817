package lifecycle

import (
	"fmt"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// Limits bound a user's agents. 0 is no limit.
type Limits struct {
	MaxAgents int
	Tree      db.Spend // for a worker of the leader's, with its descendants
	Day       db.Spend // for a user's UTC day
}

// LimitsOf returns the limits that the settings give.
func LimitsOf(cfg *config.Config) Limits {
	return Limits{
		MaxAgents: cfg.MaxAgents,
		Tree:      db.Spend{Tokens: cfg.BudgetTokens, USD: cfg.BudgetUSD},
		Day:       db.Spend{Tokens: cfg.DailyTokens, USD: cfg.DailyUSD},
	}
}

// admit refuses one more unfinished agent past the limit.
func (limits Limits) admit(tx *db.Tx, user string) error {
	count, err := tx.CountUnfinished(user)
	if err == nil && limits.MaxAgents > 0 && count >= limits.MaxAgents {
		err = remedy.Errorf(remedy.WaitOrStopSome, "%d agents are unfinished, which is the limit (MCP_SUBAGENTS_MAX_AGENTS):", count)
	}
	return err
}

func dayAccount(tx *db.Tx, user string) string {
	return time.UnixMilli(tx.Now).UTC().Format(time.DateOnly) + " " + user
}

// charge adds a model call to the tree, the team and the day, in the order that every step takes their locks.
func charge(tx *db.Tx, a *db.Agent, usage journal.Usage) error {
	spend := db.Spend{Tokens: usage.InputTokens + usage.OutputTokens}
	if usage.CostUSD != nil {
		spend.USD = *usage.CostUSD
		if err := tx.AddTeamCost(a.Team, spend.USD); err != nil {
			return err
		}
	}
	if err := tx.AddSpend(a.Root, spend); err != nil {
		return err
	}
	return tx.AddSpend(dayAccount(tx, a.User), spend)
}

// spent says which limit on spending keeps an agent from its next model call, if one does.
func (limits Limits) spent(tx *db.Tx, a *db.Agent) (remedy.Problem, error) {
	if setting, amount, err := reached(tx, dayAccount(tx, a.User), limits.Day); err != nil || setting != "" {
		cause := fmt.Sprintf("Today's limit of %s is spent (MCP_SUBAGENTS_DAILY_%s), and only a person can raise it.", amount, setting)
		return remedy.Problem{Cause: cause, Remedy: remedy.RaiseDailyLimit}, err
	}
	if setting, amount, err := reached(tx, a.Root, limits.Tree); err != nil || setting != "" {
		cause := fmt.Sprintf("The budget of %s for this job is spent (MCP_SUBAGENTS_BUDGET_%s).", amount, setting)
		return remedy.Problem{Cause: cause, Remedy: remedy.RenewBudget}, err
	}
	return remedy.Problem{}, nil
}

// reached returns the last word of the setting whose limit an account has reached, and that limit.
func reached(tx *db.Tx, account string, limit db.Spend) (setting, amount string, err error) {
	used, err := tx.Spend(account)
	switch {
	case limit.USD > 0 && used.USD >= limit.USD:
		return "USD", fmt.Sprintf("$%g", limit.USD), err
	case limit.Tokens > 0 && used.Tokens >= limit.Tokens:
		return "TOKENS", fmt.Sprintf("%d tokens", limit.Tokens), err
	}
	return "", "", err
}
