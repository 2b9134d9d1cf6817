package lifecycle

import (
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// modelCall uses 100 tokens and half a dollar.
func modelCall() journal.Usage {
	return journal.Usage{Steps: 1, InputTokens: 80, CachedTokens: 50, OutputTokens: 20, CostUSD: new(0.5)}
}

func (f *fixture) spend(root string) db.Spend {
	f.Helper()
	return get(f, func(tx *db.Tx) (db.Spend, error) { return tx.Spend(root) })
}

func TestSpendingLimits(t *testing.T) {
	for _, test := range []struct {
		name   string
		limits Limits
		cause  string
		remedy remedy.Remedy
	}{
		{"a tree's tokens", Limits{Tree: db.Spend{Tokens: 200}},
			"The budget of 200 tokens for this job is spent (MCP_SUBAGENTS_BUDGET_TOKENS).", remedy.RenewBudget},
		{"a tree's dollars", Limits{Tree: db.Spend{USD: 1}},
			"The budget of $1 for this job is spent (MCP_SUBAGENTS_BUDGET_USD).", remedy.RenewBudget},
		{"a day's tokens", Limits{Day: db.Spend{Tokens: 200}},
			"Today's limit of 200 tokens is spent (MCP_SUBAGENTS_DAILY_TOKENS), and only a person can raise it.", remedy.RaiseDailyLimit},
		{"a day's dollars come before the tree's", Limits{Day: db.Spend{USD: 0.75}, Tree: db.Spend{USD: 1}},
			"Today's limit of $0.75 is spent (MCP_SUBAGENTS_DAILY_USD), and only a person can raise it.", remedy.RaiseDailyLimit},
		{"zero is no limit", Limits{}, "", ""},
	} {
		rule(t, test.name, func(f *fixture) {
			f.limits = test.limits
			f.start("parent")
			f.start("child", childOf("parent"))
			f.start("stranger")
			f.reply("parent", modelCall())
			f.equal("after one call", f.inbox("parent").Spent, remedy.Problem{})
			f.reply("child", modelCall())
			want := remedy.Problem{Cause: test.cause, Remedy: test.remedy}
			f.equal("the parent, after two", f.inbox("parent").Spent, want)
			f.equal("the child, after two", f.inbox("child").Spent, want)
			f.equal("another tree is held too", f.inbox("stranger").Spent == want, test.remedy != remedy.RenewBudget)
		})
	}
	rule(t, "an agent that would park is paused instead", func(f *fixture) {
		f.limits.Tree.Tokens = 100
		f.reply(f.start("a").ID, modelCall())
		f.park("a", 0)
		f.is("a", "paused/budget")
		f.equal("remedy", f.agent("a").Problem.Remedy, remedy.RenewBudget)
	})
	rule(t, "the day's limit outlasts the leader's message, but not the day", func(f *fixture) {
		f.limits.Day.Tokens = 100
		f.reply(f.start("a").ID, modelCall())
		f.park("a", 0)
		f.leaderMessage("a")
		f.equal("after the message", f.inbox("a").Spent.Remedy, remedy.RaiseDailyLimit)
		f.advance(24 * time.Hour)
		f.equal("the next day", f.inbox("a").Spent, remedy.Problem{})
	})
	rule(t, "a team has a cost only once a price is known", func(f *fixture) {
		cost := func() *float64 { return get(f, func(tx *db.Tx) (*db.Team, error) { return tx.Team("red") }).CostUSD }
		f.reply(f.start("a").ID, journal.Usage{InputTokens: 1})
		f.equal("it is unknown", cost() == nil, true)
		f.reply("a", modelCall())
		f.reply(f.start("b").ID, modelCall())
		f.equal("the sum", cost(), new(1.0))
	})
}

func TestRenewingABudget(t *testing.T) {
	for _, test := range []struct {
		name    string
		limit   int64 // the tree has used 100
		act     func(*fixture)
		renewed bool
	}{
		{"the leader's message to any member renews a spent one", 100, func(f *fixture) { f.leaderMessage("child") }, true},
		{"it does not add to one that is not spent", 101, func(f *fixture) { f.leaderMessage("parent") }, false},
		{"unless a process with a lower limit has paused a descendant", 101, func(f *fixture) {
			f.pause("child", journal.Budget)
			f.leaderMessage("parent")
		}, true},
		{"a worker's message renews nothing", 100, func(f *fixture) { f.workerMessage("parent") }, false},
		{"nor does a broadcast", 100, func(f *fixture) { f.broadcast("parent") }, false},
	} {
		rule(t, test.name, func(f *fixture) {
			f.limits.Tree.Tokens = test.limit
			f.start("parent")
			f.reply(f.start("child", childOf("parent")).ID, modelCall())
			test.act(f)
			f.equal("it is renewed", f.spend("parent") == db.Spend{}, test.renewed)
		})
	}
}

func TestALostCallLeavesNoAccountOfARemovedTree(t *testing.T) {
	for _, test := range []struct {
		name, caller string
		removed      []string
		want         int64
	}{
		{"the root's", "parent", []string{"parent"}, 0},
		{"a child's", "child", []string{"parent", "child"}, 0},
		{"a child's whose root stays", "child", []string{"child"}, 100},
	} {
		rule(t, test.name, func(f *fixture) {
			f.start("parent")
			f.start("child", childOf("parent"))
			caller := f.agent(test.caller)
			for _, id := range test.removed {
				f.remove(id)
			}
			f.write(func(tx *db.Tx) error {
				_, err := ChargeLostCall(tx, caller, "p/m", modelCall(), Limits{})
				return err
			})
			f.equal("the tree's tokens", f.spend("parent").Tokens, test.want)
		})
	}
}
