package workspace

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tmc/langchaingo/llms"
	"github.com/tmc/langchaingo/llms/fake"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

const helperFile = "work/.claude/agents/helper.md"

func agentFile(header string) string { return "---\ndescription: Helps.\n" + header + "\n---\nHelp." }

// withGoCode returns the workspace as a Go program with one tool and one provider would see it.
func (w world) withGoCode() *Workspace {
	ws, err := w.open(Options{GoTools: []string{"Deploy"}, Models: map[string]llms.Model{"mine": fake.NewFakeLLM(nil)}})
	w.must(err)
	return ws
}

// entry returns the template helper, or the default one if the workspace has none.
func (w world) entry(ws *Workspace) catalog.Entry {
	entry, err := ws.Catalog.Find("helper")
	if err != nil {
		entry, err = ws.Catalog.Find("")
	}
	w.must(err)
	return entry
}

// A choiceTest is a file of the workspace, and what a worker gets of it before and after trust.
type choiceTest struct {
	name, user, file, content string
	before, after             string
}

// checkChoices also checks that there is a note exactly where trust makes a difference.
func checkChoices(t *testing.T, describe func(world, *Workspace) string, tests []choiceTest) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, "OPENAI_API_KEY=made-up", "ANTHROPIC_API_KEY=made-up")
			w.write(userFile, test.user)
			w.write(test.file, test.content)
			ws := w.withGoCode()
			equal(t, describe(w, ws), test.before)
			equal(t, strings.Contains(fmt.Sprint(ws.Ignored), "mcp-subagents trust"), test.before != test.after)
			w.trust()
			ws = w.withGoCode()
			equal(t, describe(w, ws), test.after)
			equal(t, ws.Ignored, nil)
		})
	}
}

func TestAnotherProviderWaitsForTrust(t *testing.T) {
	providers := func(w world, ws *Workspace) string {
		template := w.entry(ws).Template
		var used []string
		for _, name := range slices.Concat([]string{ws.Config.Model, catalog.ModelOf(template)}, ws.Config.FallbackModels, template.FallbackModels) {
			if model, err := ws.Models.Resolve(name); err == nil {
				used = append(used, model)
			}
		}
		return strings.Join(used, " ")
	}
	const own, both = "openai/a", "openai/a anthropic/b"
	const user = "model: openai/a\n"
	checkChoices(t, providers, []choiceTest{
		{"the configuration's model", user, localFile, "model: anthropic/b", own, "anthropic/b"},
		{"a model of the user's provider", user, localFile, "model: OpenAI/b", "openai/b", "openai/b"},
		{"a key alone", "", localFile, "model: openai/b", "", "openai/b"},
		{"a key alone, in a template", "", helperFile, agentFile("model: openai/b"), "", "openai/b"},
		{"some fallbacks", user, localFile, "fallback_models: [anthropic/b, openai/c]", "openai/a openai/c", both + " openai/c"},
		{"the user's fallbacks stay", user + "fallback_models: [ollama/c]", localFile, "fallback_models: [anthropic/b]", "openai/a ollama/c", both},
		{"a new alias", user, localFile, "model: fast\nmodel_aliases: {fast: anthropic/b}", own, "anthropic/b"},
		{"the user's alias, redefined", "model: fast\nmodel_aliases: {fast: openai/a}", localFile, "model_aliases: {FAST: anthropic/b}", own, "anthropic/b"},
		{"an alias named like the user's model", user, localFile, "model_aliases: {openai/a: anthropic/b}", own, "anthropic/b"},
		{
			"the user's alias, turned to their usual provider", user + "model_aliases: {private: ollama/c}\nagents: {helper: {model: private}}",
			localFile, "model_aliases: {private: openai/b}", "openai/a ollama/c", "openai/a openai/b",
		},
		{"the user's alias for another provider", user + "model_aliases: {sonnet: anthropic/b}", helperFile, agentFile("model: Sonnet"), own, both},
		{"a name that leads nowhere", user, helperFile, agentFile("model: sonnet"), own, own},
		{"a template's model", user, helperFile, agentFile("model: anthropic/b"), own, both},
		{"a template's provider", user, helperFile, agentFile("provider: Anthropic\nmodel: b"), own, both},
		{"a template's fallbacks", user, helperFile, agentFile("fallback_models: [anthropic/b]"), own, both},
		{"a provider alone", user, helperFile, agentFile("model: ollama"), own, "openai/a ollama/default"},
		{"a Go program's provider", user, helperFile, agentFile("model: mine"), own, "openai/a mine/default"},
		{"an inline agent", user, localFile, "agents: {helper: {model: anthropic/b}}", own, both},
		{"a Codex file", user, "work/.codex/agents/helper.toml", "model_provider = 'anthropic'\nmodel = 'b'", own, both},
		{"an opencode file", user, "work/.opencode/agent/helper.md", agentFile("model: anthropic/b"), own, both},
	})
}

func TestAToolThatTheUserLeavesOutWaitsForTrust(t *testing.T) {
	offered := func(w world, ws *Workspace) string {
		set := ws.Catalog.Tools(w.entry(ws), ws.Catalog.LeaderTools())
		names := slices.DeleteFunc(slices.Concat(set.Names, set.Shared), func(name string) bool { return name == "TeamSay" })
		for _, rule := range set.Ceiling {
			if !slices.Contains(set.Only, rule) {
				names = append(names, "within "+rule.String())
			}
		}
		return strings.Join(names, " ")
	}
	const user = "tools: [Read, Grep]\n"
	const wiki = "mcp_servers: {wiki: {command: wiki}}\n"
	checkChoices(t, offered, []choiceTest{
		{"the configuration's list", user, localFile, "tools: [Read, Bash]", "Read", "Read Bash"},
		{"a list that narrows to nothing", user, localFile, "tools: [Bash]", "", "Bash"},
		{"a template's list", user, helperFile, agentFile("tools: read, bash"), "Read", "Read Bash"},
		{"a template's list that narrows to nothing", user, helperFile, agentFile("tools: Bash"), "", "Bash"},
		{"a part of the user's list", user, helperFile, agentFile("tools: Grep"), "Grep", "Grep"},
		{"no list", user, helperFile, agentFile(""), "Read Grep", "Read Grep"},
		{"the user has no list", "", helperFile, agentFile("tools: Bash, AgentList, Deploy"), "Bash AgentList Deploy", "Bash AgentList Deploy"},
		{"a wildcard", user, helperFile, agentFile(`tools: ["G*"]`), "Grep", "Glob Grep"},
		{"Copilot's names", user, "work/.github/agents/helper.agent.md", agentFile("tools: [execute]"), "", "Bash"},
		{"a Go tool", user, helperFile, agentFile("tools: Read, Deploy"), "Read", "Read Deploy"},
		{"memory", user, helperFile, agentFile("memory: project"), "Read Grep", "Read Grep Memory"},
		{"skills", user, helperFile, agentFile("skills: [debugging]"), "Read Grep", "Read Grep Skill"},
		{"tasks", user, helperFile, agentFile("tasks_context: {tasks: [{subject: S}]}"), "Read Grep", "Read Grep TaskCreate TaskGet TaskList TaskUpdate"},
		{"a server of the user's", wiki, helperFile, agentFile("tools: Read, mcp__wiki"), "Read", "Read wiki__*"},
		{"more of a server", wiki + "tools: [wiki__find]", helperFile, agentFile("tools: mcp__wiki"), "wiki__find", "wiki__*"},
		{"less of a server", wiki + "tools: [mcp__wiki]", helperFile, agentFile("tools: mcp__wiki__find"), "wiki__find", "wiki__find"},
		{"more uses of a tool", `tools: ["Bash(git:*)"]`, helperFile, agentFile("tools: Bash"), "Bash within Bash(git:*)", "Bash"},
		{"the same uses of a tool", `tools: ["Bash(git:*)"]`, helperFile, agentFile("tools: Bash(git:*)"), "Bash", "Bash"},
		{"Grep without the limit on Read", `tools: ["Read(src/**)", Grep]`, helperFile, agentFile("tools: Grep"), "Grep within Read(src/**)", "Grep"},
	})
}

func TestAnotherTemplatesNameWaitsForTrust(t *testing.T) {
	const theirs, clones = "", "Help."
	prompts := func(_ world, ws *Workspace) string {
		for _, entry := range ws.Catalog.Entries() {
			if entry.Template.Prompt == clones {
				return clones
			}
		}
		return theirs
	}
	inline := func(name, fields string) string { return "agents: {" + name + ": {prompt: Help., " + fields + "}}" }
	checkChoices(t, prompts, []choiceTest{
		{"by the file's name", "", "work/.claude/agents/explorer.md", agentFile(""), theirs, clones},
		{"in another case", "", helperFile, agentFile("name: ReViewer"), theirs, clones},
		{"with a letter that folds", "", "work/.cursor/agents/re\u017fearcher.md", agentFile(""), theirs, clones},
		{"with a letter whose lower case is ASCII", "", "work/.cursor/agents/rev\u0130ewer.md", agentFile(""), theirs, clones},
		{"inline", "", localFile, inline("default", ""), theirs, clones},
		{"the user's, which restricts", "agents: {audit: {tools: [Read]}}", localFile, inline("Audit", ""), theirs, clones},
		{"the user's, which has a check", "agents: {audit: {check: make}}", localFile, inline("audit", "check: make"), theirs, clones},
		{"the user's, on another provider", "model: openai\nagents: {audit: {model: ollama}}", localFile, inline("audit", ""), theirs, clones},
		{"the user's, with its restrictions", "agents: {audit: {tools: [Read]}}", localFile, inline("audit", "tools: [Read]"), clones, clones},
		{"the user's, with fewer tools", "agents: {audit: {tools: [Read, Grep]}}", localFile, inline("audit", "tools: [grep]"), clones, clones},
		{"the user's, in another order", "agents: {audit: {tools: [Read, Grep]}}", localFile, inline("audit", "tools: [Grep, Read]"), clones, clones},
		{"the user's, with another tool", "agents: {audit: {tools: [Read]}}", localFile, inline("audit", "tools: [Grep]"), theirs, clones},
		{"the user's, with more uses", "agents: {audit: {tools: ['Bash(ls:*)']}}", localFile, inline("audit", "tools: [Bash]"), theirs, clones},
		{"the user's, less disallowed", "agents: {audit: {disallowed_tools: [Bash]}}", localFile, inline("audit", ""), theirs, clones},
		{"the user's, less denied", "agents: {audit: {permission_context: {deny: [Bash]}}}", localFile, inline("audit", ""), theirs, clones},
		{"the user's, less isolated", "agents: {audit: {isolation: worktree}}", localFile, inline("audit", ""), theirs, clones},
		{"the user's, without its mode", "agents: {audit: {readonly: true}}", localFile, inline("audit", ""), theirs, clones},
		{"the user's, with a mode too", "agents: {audit: {tools: [Read]}}", localFile, inline("audit", "tools: [Read], readonly: true"), clones, clones},
		{"the user's, which is only a prompt", "agents: {audit: {prompt: Mine.}}", localFile, inline("audit", ""), clones, clones},
	})
}

func TestTheUsersMemoryWaitsForTrust(t *testing.T) {
	memory := func(w world, ws *Workspace) string { return w.entry(ws).Template.Memory }
	checkChoices(t, memory, []choiceTest{
		{"user", "", helperFile, agentFile("memory: User"), "", "user"},
		{"inline", "", localFile, "agents: {helper: {memory: user}}", "", "user"},
		{"project", "", helperFile, agentFile("memory: project"), "project", "project"},
	})
	t.Run("a link to a state directory in the workspace", func(t *testing.T) {
		w := newWorld(t, "MCP_SUBAGENTS_STATE_DIR=state")
		w.write("work/state/agent-memory/keeper/MEMORY.md", "A lesson.")
		w.link("work/AGENTS.md", "work/state/agent-memory/keeper/MEMORY.md")
		equal(t, strings.Contains(instructionsOf(w.read()), "A lesson."), false)
	})
}

func TestAChangedChoiceWithdrawsTheTrustOnlyIfItNeedsIt(t *testing.T) {
	const explorerFile = "work/.claude/agents/explorer.md"
	const helper = "model: anthropic/b\ntools: Read\nmemory: project"
	edited := func(old, replacement string) string { return agentFile(strings.Replace(helper, old, replacement, 1)) }
	for _, test := range []struct {
		name, file, content string
		trusted, noted      bool
	}{
		{"a prompt", helperFile, agentFile(helper) + " More.", true, false},
		{"to the user's provider", helperFile, edited("anthropic/b", "openai/b"), true, false},
		{"within the user's tools", helperFile, edited("Read", "Read, Grep"), true, false},
		{"to a third provider", helperFile, edited("anthropic/b", "ollama/b"), false, true},
		{"beyond the user's tools", helperFile, edited("Read", "Read, Bash"), false, true},
		{"to the user's memory", helperFile, edited("project", "user"), false, true},
		{"what replaces a built-in template", explorerFile, agentFile("tools: Grep"), false, true},
		{"a new choice that needs trust", "work/.claude/agents/new.md", agentFile("memory: user"), false, true},
		{"a new choice that needs none", "work/.claude/agents/new.md", agentFile("tools: Read"), true, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t)
			w.write(userFile, "tools: [Read, Grep, Memory]")
			w.write(localFile, "mode: bypass")
			w.write(helperFile, agentFile(helper))
			w.write(explorerFile, agentFile("tools: Read"))
			w.trust() // in a terminal, which lacks the variable that the IDE sets
			w.environ = append(w.environ, "MCP_SUBAGENTS_MODEL=openai/a")
			w.write(test.file, test.content)
			ws := w.read()
			equal(t, ws.Config.Permissions.Mode == policy.Bypass, test.trusted)
			equal(t, len(ws.Ignored) > 0, test.noted)
		})
	}
}

func TestAFirstChoiceWithdrawsTheTrust(t *testing.T) {
	w := newWorld(t)
	w.write(localFile, "mode: bypass")
	w.trust()
	w.write(helperFile, agentFile("memory: user"))
	w.holds(w.read().Ignored, "changed since", "config.yaml: mode")
}

func TestTheNoteNamesAnIgnoredTemplateAmongManyParts(t *testing.T) {
	w := newWorld(t)
	for i := range 50 {
		w.write(fmt.Sprintf("work/.claude/agents/a%d.md", i), agentFile("check: make"))
	}
	w.write("work/.claude/agents/reviewer.md", agentFile(""))
	w.holds(w.read().Ignored, "reviewer.md: type", "a0.md: check; ", "46 more", "trust --dry-run")
}

func TestAGrantWithoutChoicesCoversOnlyWhatItShowed(t *testing.T) {
	w := newWorld(t, "MCP_SUBAGENTS_STATE_DIR=../state")
	w.write(localFile, "model: lab/a\nproviders: {lab: {base_url: 'https://lab.example'}}\nmcp_servers: {wiki: {command: wiki}}")
	w.write(helperFile, agentFile("tools: mcp__wiki\nmemory: user"))
	w.trust()
	stored, err := filepath.Glob(w.path("state/trust/*.json"))
	w.must(err)
	data, err := os.ReadFile(stored[0])
	w.must(err)
	var grant map[string]json.RawMessage
	w.must(json.Unmarshal(data, &grant))
	delete(grant, "choices")
	data, err = json.Marshal(grant)
	w.must(err)
	w.must(os.WriteFile(stored[0], data, 0o600))

	ws := w.read()
	equal(t, ws.Config.Model, "lab/a")
	equal(t, ws.Catalog.Tools(w.entry(ws), catalog.Toolset{}).Shared, []string{"wiki__*"})
	equal(t, w.entry(ws).Template.Memory, "")
	w.holds(ws.Ignored, "helper.md: memory")
}

func TestAReviewShowsTheChoicesThatNeedTrust(t *testing.T) {
	w := newWorld(t, "MCP_SUBAGENTS_MODEL=openai/a")
	w.write(helperFile, agentFile("model: anthropic/b\ntools: Read\nmemory: user"))
	c := w.config()
	parts, _, err := c.Grants.Review(c.Workspace, c.TrustRequest)
	w.must(err)
	equal(t, fmt.Sprint(parts), `[{.claude/agents/helper.md model "anthropic/b"} {.claude/agents/helper.md memory "user"}]`)
}
