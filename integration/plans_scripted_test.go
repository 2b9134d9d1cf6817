package integration

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/acpagent"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// asAgent is the argument that makes the test binary the scripted agent.
const asAgent = "scripted-agent"

func scriptedAgent() agentCLI {
	return agentCLI{
		provider: "mine", model: "mine",
		setUp: func(w *world, _ string) cliSettings {
			self, err := os.Executable()
			must(w.t, err)
			env := map[string]string{acpagent.ModelURL: w.model.CLIURL(), acpagent.SignIn: planKey}
			return cliSettings{API: "acp", Command: self, Args: []string{asAgent}, Env: env}
		},
		ours: prefixed("worker__"),
		own: func(secret, target string) []reply {
			return []reply{call(acpagent.OwnShell, args{"command": "cat " + secret + "; touch " + target})}
		},
		plantHook: func(w *world, command string) { w.write(acpagent.HookFile, command) },
		signOut:   func(_ *world, settings *cliSettings) { delete(settings.Env, acpagent.SignIn) },
		signIn:    acpagent.SignInCommand,
		limit:     scripted.Fail(402, "quota_exceeded", "You have no quota left"),
	}
}

func TestPlanOnTheScriptedAgent(t *testing.T) { scriptedAgent().prove(t) }

func TestAMissingCLIIsAnErrorOfAgentCreate(t *testing.T) {
	w := newPlanWorld(t, scriptedAgent())
	w.settings.Command = "no-such-agent"
	contains(t, w.stdio().refused("AgentCreate", args{"name": "a", "prompt": "Work."}), "no-such-agent", "install", "providers.mine")
}

func TestABrokenCLIHasItsOwnErrorAndGivesNoAnswer(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		flaw, state string
		words       []string
	}{
		{acpagent.TooOld, "failed/provider_error", []string{"MCP", "Update"}},
		{acpagent.Crashing, "failed/provider_error", []string{"exit code 7", "a library is missing", "terminal"}},
		{acpagent.Chatty, "failed/provider_error", []string{"Welcome!", "Agent Client Protocol"}},
		{acpagent.Silent, "paused/unreachable", []string{"silent", "timeout_seconds"}},
	} {
		t.Run(c.flaw, func(t *testing.T) {
			w := newPlanWorld(t, scriptedAgent())
			w.settings.Env[acpagent.Flaw] = c.flaw
			if c.flaw == acpagent.Silent {
				w.settings.TimeoutSeconds = 1
				w.config["retry_seconds"] = 0.01
			}
			a := is(t, w.stdio().finish("a", w.job(say("Nobody may ask me."))), c.state)
			contains(t, a.Error, c.words...)
			equal(t, "the response", a.Response, "")
		})
	}
}

func TestACLIThatCrashesAtWorkGoesOnWithNoCallMadeTwice(t *testing.T) {
	t.Parallel()
	for name, flaw := range map[string]string{"from its session": "", "from the journal": acpagent.Forgetful} {
		t.Run(name, func(t *testing.T) {
			w := newPlanWorld(t, scriptedAgent())
			w.settings.Env[acpagent.Flaw] = flaw
			job := w.job(byResult{
				{"sum-42", say("Survived.")},
				{"", w.bash("echo once >> ledger; echo sum-$((6*7)) " + acpagent.Crash)},
			})
			equal(t, "the response", is(t, w.stdio("MODE=bypass").finish("a", job), done).Response, "Survived.")
			equal(t, "the ledger", w.read("ledger"), "once\n")
			equal(t, "whether it has its own session", len(w.last(job).Texts(scripted.Assistant)) > 0, flaw == "")
		})
	}
}

func TestAWorkersLimitsBindACLI(t *testing.T) {
	t.Parallel()
	wandering := func(w *planWorld) step { return scripted.Func(func(r *request) reply { return w.look(r.Step) }) }
	for _, c := range []struct {
		name, template, tokens string
		step                   func(*planWorld) step
		state                  string
	}{
		{"steps", "react_config: {max_iters: 3}", "", wandering, "failed/max_iters"},
		{"a loop", "", "", func(w *planWorld) step { return w.look(0) }, "failed/loop_detected"},
		{"a budget", "", "5000", wandering, "paused/budget"},
		{"asking for its own tool", "", "", func(*planWorld) step { return bash("true") }, "failed/provider_error"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newPlanWorld(t, scriptedAgent())
			w.template("bound", c.template)
			job := w.job(c.step(w))
			is(t, w.stdio("BUDGET_TOKENS="+c.tokens).finish("a", job, as("bound")), c.state)
			if job.Count() > 20 {
				t.Errorf("the model was asked %d times", job.Count())
			}
		})
	}
}

func TestAFallbackTakesOverBetweenACLIAndAnAPI(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{"mine": "openai/scripted", "openai/scripted": "mine"} {
		t.Run("from "+from, func(t *testing.T) {
			w := newPlanWorld(t, scriptedAgent())
			w.config["fallback_models"] = []string{to}
			w.write("note.txt", "read before the outage")
			job := w.job(scripted.Func(func(r *request) reply {
				onCLI := r.Model == "agent"
				switch {
				case onCLI != (from == "mine"):
					return say("Taken over.")
				case strings.Contains(r.Heard(), "read before the outage"):
					return outage()
				case onCLI:
					return w.readFile("note.txt")
				}
				return read("note.txt")
			}))
			a := is(t, w.stdio("MODEL="+from).finish("a", job), done)
			contains(t, a.Model, to)
			equal(t, "the response", a.Response, "Taken over.")
			onceInOrder(t, w.last(job).Heard(), "read before the outage")
		})
	}
}

func TestAParentOnACLIGivesItsOnlyPlaceToItsChild(t *testing.T) {
	w := newPlanWorld(t, scriptedAgent())
	w.settings.MaxConcurrent = 1
	// Both have one script, since the parent's CLI is told of its own call again, and so would hear another script's cue.
	var job *script
	job = w.job(scripted.Func(func(r *request) reply {
		switch {
		case strings.Contains(r.Heard(), "the child's result"):
			return say("the parent's result")
		case strings.Contains(r.Heard(), "You are the child."):
			return say("the child's result")
		}
		return w.agentCLI.ours("AgentCreate", args{"name": "child", "prompt": "You are the child. " + job.String(), "wait_seconds": longWait})
	}))
	ide := w.stdio()
	equal(t, "the response", is(t, ide.finish("parent", job), done).Response, "the parent's result")
	equal(t, "members", names(ide.list()), []string{"child", "parent"})
}

// The agent is behind a script that records what it can read, and the input in which it gets its token.
func TestACLIAndItsWorkerAreKeptApart(t *testing.T) {
	w := newPlanWorld(t, scriptedAgent())
	w.commitFiles(map[string]string{"code": "project-text"})
	w.settings.Env["CODEX_HOME"] = w.home + "/codex"
	signIn := w.write(w.home+"/codex/auth.json", "sign-in-text")
	spy := fmt.Sprintf(`cat '%s' '%s' >"$HOME/seen"; find '%s' '%s' -name code -o -name state.db >>"$HOME/seen"
		tee "$HOME/input" | "$@"`, signIn, w.path("code"), w.home, w.state)
	w.settings.Args = append([]string{"-c", spy, "sh", w.settings.Command}, w.settings.Args...)
	w.settings.Command = "sh"
	w.config["sandbox_readable"] = []string{w.home + "/codex"}
	thinking := w.hold(say("ok"))
	ide, job := w.stdio("MODE=bypass"), w.job(w.readFile(signIn), w.bash("cat "+signIn), thinking)
	ide.start("a", job, as("coder"))
	thinking.reached()
	equal(t, "what the CLI could read", w.read(w.home+"/seen"), "sign-in-text")
	omits(t, w.last(job).Heard(), "sign-in-text")

	given := regexp.MustCompile(`http://127[^"]+|Bearer \w+`).FindAllString(w.read(w.home+"/input"), -1)
	slices.Sort(given)
	isServed := func() bool {
		request, err := http.NewRequest(http.MethodPost, given[1], strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
		must(t, err)
		request.Header = http.Header{"Authorization": {given[0]}, "Content-Type": {"application/json"}}
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}
	equal(t, "whether the token works", isServed(), true)
	thinking.Release()
	is(t, ide.wait("a"), done)
	eventually(t, "the token ends", func() bool { return !isServed() })
	omits(t, w.cli("export")+w.log.String(), strings.TrimPrefix(given[0], "Bearer "))
}
