package integration

import "testing"

// A step of openai/scripted costs $0.15 at these prices.
const prices = "models: {openai/scripted: {input_usd_per_mtok: 1000, output_usd_per_mtok: 2000}, " +
	"openai/free: {input_usd_per_mtok: 0, output_usd_per_mtok: 0}}"

// endlessWork never gives an answer, and never repeats itself.
func (w *world) endlessWork() *script {
	var all []step
	for i := range 40 {
		all = append(all, look(i))
	}
	return w.script(all...)
}

func TestCostIsShownWhereItIsKnown(t *testing.T) {
	w := newWorld(t)
	w.configure(prices)
	ide := w.stdio()
	cost := func(model string) *float64 {
		return is(t, ide.run(model, w.script(look(0), say("ok")), args{"model": "openai/" + model}), done).Usage.CostUSD
	}
	equal(t, "an unknown price", cost("unpriced"), nil)
	equal(t, "the team's total of unknown prices", ide.list().TeamCostUSD, nil)
	equal(t, "a price of zero", cost("free"), new(0.0))
	equal(t, "a price from the settings", cost("scripted"), new(0.3))
	if listed := cost("gpt-5"); listed == nil || *listed <= 0 {
		t.Fatalf("the catalogue's price gives the cost %v", listed)
	}
	total := *ide.list().TeamCostUSD
	equal(t, "whether the total is the sum", total > 0.3 && total < 0.31, true)
	ide.call("AgentStop", args{"agents": "scripted", "delete": true})
	equal(t, "the total after a deletion", *ide.list().TeamCostUSD, total)
}

func TestATreeSharesOneBudgetWhichOnlyTheLeaderRenews(t *testing.T) {
	w := newWorld(t, "BUDGET_USD=0.7", "MAX_RUNNING=1") // the fifth step passes it
	w.configure(prices)
	ide := w.stdio()
	first := w.endlessWork()
	second := w.endlessWork()
	parent := w.script(call("AgentCreate", args{"name": "first", "prompt": first}).
		And("AgentCreate", args{"name": "second", "prompt": second}).
		And("AgentWait", args{"wait_seconds": longWait}), say("never"))
	spent := func() int {
		for _, name := range []string{"first", "second", "parent"} {
			contains(t, ide.watch(name, "paused/budget").Error, "BUDGET_USD")
		}
		return parent.Count() + first.Count() + second.Count()
	}
	ide.start("parent", parent)
	equal(t, "model calls", spent(), 5)
	ide.kill()

	ide = w.stdio()
	is(t, ide.run("peer", w.script(call("TeamSay", args{"to": "first", "content": "go on"}), say("ok"))), done)
	ide.call("TeamSay", args{"content": "everyone, go on"})
	equal(t, "model calls after a restart, a peer's message and a broadcast", spent(), 5)
	is(t, ide.ask("first", "go on"), "paused/budget")
	equal(t, "model calls after the leader's message", spent(), 10)
}

func TestTheDailyLimitHoldsAcrossProcessesUntilAPersonRaisesIt(t *testing.T) {
	w := newWorld(t, "DAILY_TOKENS=400") // the third step passes it
	w.write("../elsewhere/.mcp-subagents/config.yaml", "daily_tokens: 0")
	here := w.stdio()
	there := w.stdio("WORKSPACE=" + w.root + "/elsewhere")
	is(t, here.run("a", w.script(look(0), say("ok"))), done)
	job := w.script(look(0), look(1), say("ok"))
	contains(t, is(t, there.run("b", job), "paused/budget").Error, "DAILY_TOKENS")
	is(t, there.ask("b", "spend more"), "paused/budget")
	is(t, here.run("c", w.script()), "paused/budget")
	equal(t, "model calls", job.Count(), 1)

	there.kill()
	is(t, w.stdio("WORKSPACE="+w.root+"/elsewhere", "DAILY_TOKENS=0").ask("b", "it is raised"), done)
}

func TestAnAgentOfUnknownPriceWaitsUnderALimitThatIsSetLater(t *testing.T) {
	w := newWorld(t)
	job := w.script(say("first"), say("second"))
	ide := w.stdio()
	is(t, ide.run("a", job), done)
	ide.kill()

	ide = w.stdio("DAILY_USD=5")
	contains(t, ide.refused("AgentCreate", args{"name": "fork", "prompt": "Go on.", "fork_from": "a"}), "models:")
	contains(t, is(t, ide.ask("a", "more"), "paused/budget").Error, "DAILY_USD", "models:")
	equal(t, "model calls", job.Count(), 1)
	ide.kill()

	w.configure(prices)
	ide = w.stdio("DAILY_USD=5")
	is(t, ide.ask("a", "it has a price"), done)
	contains(t, ide.list().Text, "leaves out unpriced workers", "leaves out 1 unpriced")
	contains(t, w.cli("agents"), "  at least $", "It has cost at least $")
}
