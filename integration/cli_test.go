package integration

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// hostile would set a terminal's title, clear its screen and reverse what follows.
const hostile = "evil\x1b]0;title\x07\u009b2J\u202e"

func harmless(t *testing.T, shown string) {
	t.Helper()
	omits(t, shown, "\x1b]", "\x07", "\u009b", "\u202e")
}

func (w *world) reportOf(out string) (r report) {
	w.t.Helper()
	must(w.t, json.Unmarshal([]byte(out), &r))
	return r
}

// initRepository makes the workspace a repository with one commit of all that is in it.
func (w *world) initRepository() {
	w.t.Helper()
	cmd := exec.Command("sh", "-c", "git init && git add . && git -c user.name=Test -c user.email=test@example.com commit --allow-empty -m Start")
	cmd.Dir, cmd.Env = w.work, w.env
	must(w.t, cmd.Run())
}

// piped runs a command that must succeed with this standard input, and returns its standard output.
func (w *world) piped(input string, arguments ...string) string {
	w.t.Helper()
	cmd := w.command(arguments...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	must(w.t, err)
	return string(out)
}

func TestRunInAPipeGivesOnlyTheResponseAsItIs(t *testing.T) {
	w := newWorld(t)
	w.configure(prices)
	response := hostile + strings.Repeat("long ", 10_000)
	out, errs, code := w.exec("run", w.script(look(0), say(response)).String())
	equal(t, "exit code and standard error", []any{code, errs}, []any{0, ""})
	equal(t, "standard output", out, response+"\n")

	job := w.script(say("read"))
	equal(t, "with -", w.piped("\ufefftwo\r\nlines "+job.String(), "run", "--type", "explorer", "-"), "read\n")
	contains(t, w.last(job).Last().Text, "two\nlines")

	out = w.cli("run", "--json", w.script(say(response)).String())
	harmless(t, out)
	equal(t, "the report's response", is(t, w.reportOf(out).Agents[0], done).Response, response)
	equal(t, "results left for the IDE", names(w.stdio().call("AgentWait", args{"wait_seconds": 0})), nil)
}

func TestRunsExitCodeTellsHowItEnded(t *testing.T) {
	w := newWorld(t)
	w.configure(prices + "\n" + `permissions: {allow: ["Bash(true)", "Bash(false)"], deny: ["Bash(rm:*)"]}`)
	asking := func() *script { return w.script(bash("touch made"), say("without it")) }
	for name, c := range map[string]struct {
		job   *script
		flags []string
		code  int
		state string
	}{
		"a failure":         {w.script(scripted.Fail(401, "invalid_api_key", "wrong key")), nil, 1, "failed/provider_error"},
		"a pause":           {w.script(look(0), say("unasked")), []string{"--budget-tokens", "1"}, 1, "paused/budget"},
		"nobody to approve": {asking(), nil, 3, done},
		"but a check":       {asking(), []string{"--check", "true"}, 0, done},
		"a failing check":   {w.model.Endless(say("finished")), []string{"--check", "false"}, 1, "failed/check_failed"},
		"a rule's refusal":  {w.script(bash("rm x"), say("without it")), nil, 0, done},
	} {
		out, errs, code := w.exec(append([]string{"run", "--json", c.job.String()}, c.flags...)...)
		equal(t, name+": "+errs, code, c.code)
		is(t, w.reportOf(out).Agents[0], c.state)
		equal(t, name+" is explained", errs != "", code != 0)
		omits(t, errs, "the leader")
	}
	_, err := os.Stat(w.path("made"))
	equal(t, "the refused command did not run", os.IsNotExist(err), true)
}

// A time-out that runs out before the worker exists leaves nothing to report, so on a slow machine it is lengthened.
func TestRunsTimeOutStopsTheWorker(t *testing.T) {
	w := newWorld(t)
	job := w.script(w.hold(say("late")))
	for _, seconds := range []string{"1.5", "6", "24"} {
		out, errs, code := w.exec("run", "--json", "--timeout", seconds, job.String())
		equal(t, "the exit code", code, 124)
		contains(t, errs, "time-out")
		omits(t, errs, "the leader")
		if out != "" {
			is(t, w.reportOf(out).Agents[0], stopped)
			return
		}
	}
	t.Error("no run printed a report")
}

func TestRunAnswersAQuestionThatNobodyHears(t *testing.T) {
	w := newWorld(t)
	question := call("TeamSay", args{"to": "leader", "content": "Which?", "wait_seconds": 600})
	contains(t, w.cli("run", w.script(question, echo()).String()), "Decide for yourself")
}

func TestCtrlCStopsRunsWorkerAndItsCommand(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	command := w.lingerer()
	run := w.spawn(w.command("run", w.script(bash(command.command)).String()))
	command.started()
	must(t, run.Signal(os.Interrupt))
	equal(t, "exit code", w.exitCode(run), 130)
	command.died()
	is(t, w.reportOf(w.cli("agents", "--json")).Agents[0], stopped)
}

func TestRunTakesASchemaAsTextOrAFile(t *testing.T) {
	w := newWorld(t)
	const schema = `{"type": "object", "required": ["n"]}`
	w.write("schema.json", "\ufeff"+schema+"\r\n")
	for _, given := range []string{schema, "schema.json"} {
		var output struct{ N int }
		out := w.cli("run", "--output-schema", given, w.script(say("{}"), say("```json\n{\"n\": 7}\n```")).String())
		must(t, json.Unmarshal([]byte(out), &output))
		equal(t, given, output.N, 7)
	}
}

func TestRunMergesOrSaysHowTo(t *testing.T) {
	w := newWorld(t)
	w.initRepository()
	writing := func(file string, last step) string {
		return w.script(call("Write", args{"file_path": file, "content": "new\n"}), last).String()
	}
	equal(t, "the response", w.cli("run", "--merge", writing("merged", say("written"))), "written\n")
	equal(t, "a merged file", w.read("merged"), "new\n")

	_, errs, _ := w.exec("run", "--type", "coder", "--name", "my fix", "--team", "t", writing("kept", say("written")))
	contains(t, errs, "mcp-subagents diff 'my fix' --team t", "mcp-subagents merge 'my fix' --team t")
	errs = w.cliFails("run", "--merge", "--name", "bad", writing("failed", scripted.Fail(400, "bad", "no")))
	contains(t, errs, "mcp-subagents merge --force bad")
	equal(t, "unmerged files", w.read("kept")+w.read("failed"), "")

	contains(t, w.cliFails("merge", "bad"), "pass --force")
	contains(t, w.cli("merge", "--force", "bad", w.reportOf(w.cli("agents", "--json", "--team", "t")).Agents[0].ID), "kept", "failed")
	equal(t, "files merged by hand", w.read("kept")+w.read("failed"), "new\nnew\n")
}

func TestDiffInAPipeIsAPatchThatApplies(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.write("latin1", "caf\xe9\r\n")
	w.initRepository()
	w.cli("run", "--type", "coder", "--name", "a", w.script(bash(`printf '\033[1m\377\r\n' >> latin1; echo new > added; printf '\0\1' > binary`), say("ok")).String())
	apply := exec.Command("git", "apply")
	apply.Dir, apply.Env, apply.Stdin = w.work, w.env, strings.NewReader(w.cli("diff", "a"))
	must(t, apply.Run())
	equal(t, "the patched files", w.read("latin1")+w.read("added")+w.read("binary"), "caf\xe9\r\n\x1b[1m\xff\r\nnew\n\x00\x01")
}

func TestAgentsShowsTheTreeAndUsesNothingUp(t *testing.T) {
	w := newWorld(t, "APPROVALS=person")
	w.configure("models: {openai/scripted: {input_usd_per_mtok: 1000, output_usd_per_mtok: 0}}")
	ide, response := w.stdio(), strings.Repeat("word ", 10_000)
	ide.start("talker", w.script(call("TeamSay", args{"to": "leader", "content": hostile}), say(response)), args{"description": hostile})
	ide.watch("talker", done)
	child := w.script(bash("touch made"), say("made"))
	ide.start("parent", w.script(call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": 600}), say("over")))
	eventually(t, "the child asks", func() bool { return len(ide.list().Approvals) == 1 })
	id := ide.list().Approvals[0].ID

	table := w.cli("agents")
	contains(t, table, "└─ child", "needs_approval", "Bash touch made", "$0.24", "$0.48 so far", "mcp-subagents approve "+id, "talker to the leader")
	whole := w.reportOf(w.cli("agents", "--json"))
	equal(t, "the response", ide.entry(whole, "talker").Response, response)
	equal(t, "approvals and messages", []int{len(whole.Approvals), len(whole.Messages)}, []int{1, 1})
	harmless(t, table+w.cli("logs", "talker")+w.cli("stop", "talker"))

	news := ide.call("AgentWait", args{"wait_seconds": 5})
	is(t, ide.entry(news, "talker"), done)
	equal(t, "messages for the leader", len(news.Messages), 1)
	ide.refused("AgentCreate", args{"name": "parent", "prompt": "again"})
	contains(t, w.cli("approve", id), "Allowed child", "touch made")
	is(t, ide.wait("parent"), done)
}

func TestApproveDeniesWithAReasonOrAllowsAlways(t *testing.T) {
	w := newWorld(t)
	ide, job := w.stdio(), w.script(bash("touch no"), bash("echo x >> yes"), bash("echo x >> yes"), say("ok"))
	waiting := func() string {
		ide.watch("a", "needs_approval")
		return ide.list().Approvals[0].ID
	}
	ide.start("a", job)
	first := waiting()
	out, _, code := w.exec("approve")
	contains(t, out, first, "touch no")
	equal(t, "exit code with no id", code, 1)
	contains(t, w.cliFails("approve", "--deny", "--always", first), "exclude")
	contains(t, w.cli("approve", "--deny", "--reason", "use make", first), "Denied a", "touch no")
	contains(t, w.request(job, 1).Last().Text, "use make")
	contains(t, w.cliFails("approve", first), "already answered")
	contains(t, w.cli("approve", "--always", waiting()), "echo x >> yes", "that exact command from now on", "grants --withdraw")
	is(t, ide.wait("a"), done)
	equal(t, "the allowed command's file", w.read("yes"), "x\nx\n")
}

func TestLogsFollowsUntilTheAgentFinishes(t *testing.T) {
	w := newWorld(t)
	job, held := w.stdio().busy("a", look(1), say("the-end "+hostile))
	contains(t, w.piped("from-a-pipe", "say", "A", "-"), "Sent to a")
	logs := w.spawn(w.command("logs", "-f", "a"))
	_, err := logs.Out.Read(make([]byte, 1))
	must(t, err)
	held.Release()
	out, err := io.ReadAll(logs.Out)
	must(t, err)
	equal(t, "exit code", w.exitCode(logs), 0)
	onceInOrder(t, string(out), job.String(), "call Glob", "from-a-pipe", "the-end", "\na done")
	harmless(t, string(out))
}

func TestStopTakesAllAndDelete(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	ide.run("finished", w.script(say("ok")))
	ide.busy("a", say("late"))
	ide.busy("b", say("late"))
	ide.start("apart", w.script(w.hold(say("late"))), args{"team": "other"})
	w.cliFails("stop")
	w.cliFails("stop", "a", "nobody")
	equal(t, "stop --all", w.cli("stop", "--all"), "Stopped a.\nStopped b.\n")
	is(t, ide.peek("a"), stopped)
	w.cli("stop", "--delete", "a")
	equal(t, "after --delete", names(ide.list()), []string{"b", "finished"})
	w.cli("stop", "--all", "--delete")
	equal(t, "after --all --delete", names(ide.list()), nil)
	contains(t, w.cli("agents"), "agents --team other")
	equal(t, "the other team's", w.cli("stop", "--team", "other", "apart"), "Stopped apart.\n")
}

func TestAnOperatorNamesTheUser(t *testing.T) {
	w := newWorld(t)
	w.set("WORKSPACE=" + w.root + "/users/{user}")
	w.cli("run", "--user", "kim", "--name", "hers", w.script(call("Glob", args{"pattern": "*"}), say("ok")).String())
	equal(t, "kim's agents", names(w.reportOf(w.cli("agents", "--json", "--user", "kim"))), []string{"hers"})
	equal(t, "the local user's", names(w.reportOf(w.cli("agents", "--json"))), nil)
	contains(t, w.cli("logs", "--user", "kim", "hers"), "/users/kim")
}

func TestErrorsNameWhatAPersonCanType(t *testing.T) {
	w := newWorld(t)
	refused := func(want string, arguments ...string) {
		t.Helper()
		message := w.cliFails(arguments...)
		contains(t, message, want)
		omits(t, message, `argument "`, "Agent", "TeamSay", "TemplateList", "the user", "isolation:")
	}
	refused("--isolation none", "run", "--type", "coder", "x")
	w.write("file", "old\n")
	w.initRepository()
	ide := w.stdio()
	ide.run("plain", w.script(say("ok")))
	ide.run("clash", w.script(call("Write", args{"file_path": "new", "content": "theirs"}), say("ok")), args{"isolation": "worktree"})
	w.write("new", "the person's\n")
	ide.start("busy", w.script(w.hold(say("late"))), args{"isolation": "worktree"})
	ide.start("old", w.script(w.hold(say("late"))), args{"ttl_seconds": 0.001})
	ide.watch("old", "stopped/expired")
	refused("--type", "run", "--type", "nope", "x")
	refused("--output-schema", "run", "--output-schema", `{"type":3}`, "x")
	refused("--output-schema", "run", "--output-schema", "gone.json", "x")
	refused("--isolation", "run", "--isolation", "docker", "x")
	refused("mcp-subagents stop", "run", "--name", "busy", "x")
	refused("--model", "run", "--model", "nope/x", "x")
	refused("mcp-subagents stop", "run", "--max-agents", "1", "x")
	refused("the prompt must not be empty", "run", "-")
	refused("usage: mcp-subagents run PROMPT", "run")
	refused("--team", "agents", "--team", "a/b")
	refused("plain", "logs", "nobody")
	refused("no agent", "say", "", "to everyone")
	refused("the message must not be empty", "say", "plain", " ")
	refused("mcp-subagents run", "say", "old", "x")
	refused("none waits", "approve", "apr-0")
	refused("no worktree", "diff", "plain")
	refused("mcp-subagents logs -f", "merge", "busy")
	refused("mcp-subagents say", "merge", "clash")
	w.set("MODEL=")
	refused("mcp-subagents login", "run", "x")
}

func TestCompletionOffersAgentsApprovalsTeamsAndTemplates(t *testing.T) {
	w := newWorld(t)
	w.template("auditor")
	ide := w.stdio()
	id := ide.call("AgentCreate", args{"name": "scout", "prompt": w.script(bash("touch x")), "wait_seconds": longWait}).Approvals[0].ID
	ide.run("second", w.script(say("ok")), args{"team": "other"})
	offered := func(words ...string) (list []string) {
		for line := range strings.Lines(w.cli(append([]string{"__complete"}, words...)...)) {
			if word, _, _ := strings.Cut(strings.TrimSpace(line), "\t"); word[0] != ':' {
				list = append(list, word)
			}
		}
		return list
	}
	equal(t, "logs", offered("logs", "s"), []string{"scout"})
	equal(t, "another team", offered("stop", "--team", "other", ""), []string{"second"})
	equal(t, "say's text", offered("say", "scout", ""), nil)
	equal(t, "merge, with no worktree", offered("merge", ""), nil)
	equal(t, "approve", offered("approve", ""), []string{id})
	equal(t, "--type", offered("run", "--type", "a"), []string{"auditor"})
	equal(t, "--team", offered("agents", "--team", ""), []string{"default", "other"})
	for _, command := range [][]string{{"completion"}, {"completion", "zsh"}, {"help"}} {
		contains(t, w.cli(append(command, "--help")...), "Examples:")
	}
	onceInOrder(t, w.cli("--help"), "Set up:", "  doctor ", "Work with a team:", "  merge ", "Serve:")
}

func TestDoctorGoesOnPastAFaultAndGivesTheRemedy(t *testing.T) {
	w := newWorld(t)
	var status, calls atomic.Int64
	provider := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		if in.URL.Path != "/v1/chat/completions" {
			http.NotFound(out, in)
			return
		}
		calls.Add(1)
		body := `{"choices":[{"message":{"role":"assistant","content":"ok"},"finish_reason":"stop"}]}`
		if status.Load() != http.StatusOK {
			body = `{"error":{"message":"not with ` + scripted.Key + `"}}`
		}
		out.WriteHeader(int(status.Load()))
		_, _ = io.WriteString(out, body)
	}))
	defer provider.Close()
	w.env = append(w.env, "OPENAI_BASE_URL="+provider.URL+"/v1")
	doctor := func(flags string, code int, parts ...string) {
		t.Helper()
		out, errs, got := w.exec(append([]string{"doctor"}, strings.Fields(flags)...)...)
		equal(t, "the exit code of "+out+errs, got, code)
		contains(t, strings.Join(strings.Fields(out), " "), parts...)
		omits(t, out+errs, scripted.Key)
	}
	for code, remedy := range map[int64]string{401: "login openai", 402: "Add credit", 404: "model's name", 503: "Check the network"} {
		status.Store(code)
		doctor("", 1, "FAIL model", "not with", remedy)
	}
	status.Store(http.StatusOK)
	calls.Store(0)
	doctor("", 0, "ok settings", "ok store", "ok templates", "ok trust", "warn git", "git init", "warn sandbox", "ok model")
	equal(t, "model calls", calls.Load(), 1)
	w.initRepository()
	doctor("--mode yolo", 1, "FAIL settings", "accept_edits", "ok git", "skip model")
	doctor("--model groq", 1, "FAIL model", "GROQ_API_KEY")
	w.write("../damaged/state.db", strings.Repeat("no database ", 100))
	doctor("--state-dir ../damaged", 1, "FAIL store", "state.db", "--state-dir", "ok model")
	w.write(".mcp-subagents/config.yaml", "permissions: {allow: [Bash]}")
	doctor("", 0, "ok settings", "warn trust", "mcp-subagents trust")
	w.write(".claude/agents/bad.md", "---\npersona: x\n---\n")
	doctor("", 1, "FAIL templates", "bad.md:2")
	w.env = append(w.env, "PATH="+w.home, "MCP_SUBAGENTS_MODEL=")
	doctor("", 1, "Install git", "FAIL model none is set", "OPENAI_API_KEY")
}
