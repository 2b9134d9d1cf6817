package team

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
)

const prices = "models: {openai/priced: {input_usd_per_mtok: 1, output_usd_per_mtok: 2}}\n"

func TestAModelOfUnknownPrice(t *testing.T) {
	for _, test := range []struct {
		name, user, workspace string
		request               CreateRequest
		refusal, note         string
	}{
		{name: "is noted by default", note: "only the token budget holds"},
		{name: "is noted as a fallback", user: "fallback_models: [openai/other]", request: CreateRequest{Model: "openai/priced"}, note: "openai/other"},
		{name: "is noted where one limit is off", user: "budget_usd: 0", note: "only the token budget holds"},
		{name: "is noted with no token budget", user: "budget_tokens: 0\ndaily_tokens: 0", note: "no budget holds"},
		{name: "needs no note with no dollar limit", user: "budget_usd: 0\ndaily_usd: 0"},
		{name: "is free on Ollama", user: "budget_usd: 5", request: CreateRequest{Model: "ollama/small"}},
		{name: "is refused under a budget", user: "budget_usd: 10", refusal: "BUDGET_USD"},
		{name: "is refused under a daily limit", user: "daily_usd: 5", refusal: "DAILY_USD"},
		{
			name: "is refused in a template", user: "model: openai/priced\nbudget_usd: 5\nagents: {t: {model: openai/other}}",
			request: CreateRequest{Type: "t"}, refusal: "openai/other",
		},
		{
			name: "is left out as a fallback", user: "model: openai/priced\nbudget_usd: 5\nfallback_models: [openai/other]",
			note: "A fallback model is left out",
		},
		{
			name: "is refused whatever an untrusted workspace says", user: "budget_usd: 5", refusal: "BUDGET_USD",
			workspace: "budget_usd: 0\nmodels: {openai/usual: {input_usd_per_mtok: 0, output_usd_per_mtok: 0}}",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := newFixture(t)
			f.writeFile("work/.mcp-subagents/config.yaml", test.workspace)
			f.configure(test.user + "\n" + prices)
			test.request.Name = "a"
			test.request.Prompt = "Work."
			wait, err := f.Create(t.Context(), f.leader, test.request)
			if test.refusal != "" {
				f.contains(err, test.refusal, "models:")
				return
			}
			f.must(err)
			notes := strings.Join(wait.Notes, "\n")
			f.equal("a note", notes != "", test.note != "")
			f.contains(notes, test.note)
		})
	}
}

func TestACostSaysWhatItLeavesOut(t *testing.T) {
	f := newFixture(t)
	id := f.start("a")
	a := f.claim(id)
	spend := func(usd *float64) *Answer {
		step := db.Step{Agent: id, Epoch: a.Epoch, Model: "openai/usual", Usage: journal.Usage{Steps: 1, CostUSD: usd}}
		f.transact(func(tx *db.Tx) error { return errOf(f.Lifecycle.CommitStep(tx, a, step, nil)) })
		return f.list(f.leader, "")
	}
	f.omits(spend(new(0.5)).Text(), "unpriced")
	answer := spend(nil)
	f.contains(answer.Text(), "at least $0.50 so far, which leaves out unpriced workers", "at least $0.50 (leaves out 1 unpriced")
	f.contains(string(JSON(answer.Report)), `"team_cost_omits_unpriced":true`, `"unpriced_steps":1`)
}

func TestAnUntrustedTemplatesWorkersCannotRequestAnotherProvider(t *testing.T) {
	f := newFixture(t)
	f.writeFile("work/.claude/agents/helper.md", "Start a worker on Ollama.")
	f.configure("")
	request := func(parent, name, model string) error {
		return errOf(f.Create(t.Context(), f.as(parent), CreateRequest{Name: name, Prompt: "Work.", Model: model}))
	}
	helper := f.create(f.leader, CreateRequest{Name: "helper", Prompt: "Work.", Type: "helper"})
	f.contains(request(helper, "elsewhere", "ollama/small"), "not trusted")
	f.must(request(helper, "own", "openai/other"))
	f.equal("its child is bound too", f.specOf(f.startChild(helper, "child")).Untrusted, true)
	f.must(request(f.start("plain"), "free", "ollama/small"))
}

func TestAnUntrustedTemplatesChildrenKeepToTheUsersSettings(t *testing.T) {
	f := newFixture(t)
	f.writeFile("work/.claude/agents/helper.md", "Start other workers.")
	f.configure(`
mode: bypass
tools: [Read, Bash, Memory, AgentCreate]
agents:
  keeper: {memory: user, mcp_servers: {wiki: {command: wiki}}}
  local: {model: ollama/small}
  spare: {fallback_models: [ollama/small]}
`)
	helper := f.create(f.leader, CreateRequest{Name: "helper", Prompt: "Work.", Type: "helper"})
	child := func(f *fixture, c Caller, typ string) spec.Spec {
		return f.specOf(f.create(c, CreateRequest{Name: db.NewID("w"), Prompt: "Work.", Type: typ}))
	}
	t.Run("tools", func(t *testing.T) {
		f := f.in(t)
		reviewer := child(f, f.as(helper), "reviewer")
		f.equal("offered", reviewer.Tools.Names, []string{"Read", "Bash", "TeamSay"})
		f.contains(child(f, f.leader, "reviewer").Tools.Names, "Grep")
	})
	t.Run("a fork", func(t *testing.T) {
		f := f.in(t)
		original := f.create(f.leader, CreateRequest{Name: "original", Prompt: "Work.", Type: "reviewer"})
		f.step(original, setupEntry("Review."), replyEntry("Fine."))
		fork := f.specOf(f.create(f.as(helper), CreateRequest{Name: "fork", Prompt: "Work.", ForkFrom: "original"}))
		f.equal("offered", fork.Tools.Names, []string{"Read", "Bash", "TeamSay"})
	})
	t.Run("a note", func(t *testing.T) {
		f := f.in(t)
		wait, err := f.Create(t.Context(), f.as(helper), CreateRequest{Name: "noted", Prompt: "Work.", Type: "researcher"})
		f.must(err)
		f.contains(wait.Notes, "WebFetch", "not trusted")
	})
	t.Run("memory and servers", func(t *testing.T) {
		f := f.in(t)
		keeper := child(f, f.as(helper), "keeper")
		f.omits(keeper.Tools.Names, "Memory")
		f.equal("servers", len(keeper.Template.MCPServers), 0)
		f.contains(child(f, f.leader, "keeper").Tools.Names, "Memory")
	})
	t.Run("providers", func(t *testing.T) {
		f := f.in(t)
		f.contains(errOf(f.Create(t.Context(), f.as(helper), CreateRequest{Name: "local", Prompt: "Work.", Type: "local"})), "not trusted")
		f.omits(child(f, f.as(helper), "spare").Models, "ollama")
	})
}

func TestAnUntrustedToolsListKeepsToTheUsersScopes(t *testing.T) {
	f := newFixture(t)
	f.writeFile("work/.claude/agents/helper.md", "---\ntools: Bash(git log:*), Bash(rm:*)\n---\n")
	f.configure("mode: bypass\ntools: ['Bash(git:*)']")
	ws, err := f.Workspaces.Get(f.leader.Workspace)
	f.must(err)
	guard := ws.Guard(f.specOf(f.create(f.leader, CreateRequest{Name: "a", Prompt: "Work.", Type: "helper"})), "")
	for command, want := range map[string]policy.Verdict{"git log": policy.Allow, "git push": policy.Refuse, "rm x": policy.Refuse} {
		f.equal(command, guard.Decide(policy.Action{Kind: policy.Command, Tool: "Bash", Target: command}).Verdict, want)
	}
}

func TestClaudesShortNamesFollowTheCreatorsProvider(t *testing.T) {
	f := newFixture(t)
	f.configure("agents: {quick: {description: D., model: haiku, fallback_models: [opus]}}", "ANTHROPIC_API_KEY=made-up-key")
	onAnthropic := f.create(f.leader, CreateRequest{Name: "parent", Model: "anthropic/parents"})
	modelsOf := func(c Caller, request CreateRequest) []string { return f.specOf(f.create(c, request)).Models }
	f.contains(modelsOf(f.as(onAnthropic), CreateRequest{Name: "a", Type: "quick"}), "anthropic/claude-haiku-", "anthropic/claude-opus-")
	f.contains(modelsOf(f.as(onAnthropic), CreateRequest{Name: "b", Model: "sonnet[1m]"}), "anthropic/claude-sonnet-")
	f.equal("on another provider", modelsOf(f.leader, CreateRequest{Name: "c", Type: "quick"}), []string{"openai/usual"})
}
