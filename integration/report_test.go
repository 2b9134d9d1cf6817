package integration

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func TestEveryReportHasTheOneShape(t *testing.T) {
	w := newWorld(t)
	ide := w.stdio()
	for _, c := range []struct {
		tool      string
		arguments args
	}{
		{"TeamCreate", args{"name": "default"}},
		{"AgentCreate", args{"name": "a", "prompt": w.script(say("one"), say("two")), "wait_seconds": longWait}},
		{"TeamSay", args{"to": "a", "content": "more", "wait_seconds": longWait}},
		{"AgentWait", args{"agents": "a"}},
		{"AgentList", nil},
		{"AgentStop", args{"agents": "a"}},
		{"TeamDelete", args{"name": "default"}},
	} {
		answer := ide.answer(c.tool, c.arguments)
		var r report
		strict := json.NewDecoder(bytes.NewReader(answer.Structured))
		strict.DisallowUnknownFields()
		must(t, strict.Decode(&r))
		equal(t, c.tool+"'s team", r.Team, "default")
		omits(t, string(answer.Structured), `:""`, ":[]", ":{}", ":null", "cost_usd")
		for _, a := range r.Agents {
			equal(t, "the id's form", regexp.MustCompile(`^sub-[0-9a-f]{12}$`).MatchString(a.ID), true)
			equal(t, "name, type and model", []string{a.Name, a.Type, a.Model}, []string{"a", "default", "openai/scripted"})
		}
	}
}

func TestTheTextOfAReportIsCompleteByItself(t *testing.T) {
	w := newWorld(t, "MODE=accept_edits")
	w.configure(`permissions: {deny: ["Bash(rm:*)"]}`)
	w.template("hasty", "react_config: {max_iters: 1}")
	ide := w.stdio()
	acts := call("Write", args{"file_path": "made.txt", "content": "x"}).And("Bash", args{"command": "rm -r vital"}).
		And("TeamSay", args{"to": "leader", "content": "a word from the worker"})
	held := w.hold(acts) // or the answer to AgentCreate could deliver it all
	ide.start("mason", w.script(held, say("half a wall")), args{"subagent_type": "hasty"})
	held.Release()
	ide.watch("mason", "failed/max_iters")

	r := ide.call("AgentWait", nil)
	a := ide.entry(r, "mason")
	equal(t, "evidence", a.Evidence, leader.Evidence{FilesChanged: []string{"made.txt"}, Refused: []string{"Bash: rm -r vital"}})
	contains(t, r.Text, a.ID, "mason", "failed", "max_iters", a.Error, "half a wall", "made.txt", "rm -r vital")
	contains(t, r.Text, r.Notes...)
	for _, m := range r.Messages {
		contains(t, r.Text, m.Content)
	}
}

func TestActivityShowsWhatAWorkerIsDoing(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	ide, command := w.stdio(), w.lingerer()
	ide.start("a", w.script(bash(command.command)))
	command.started()
	contains(t, is(t, ide.peek("a"), "running").Activity, "Bash", "sleep")
}

func TestAgentReadShowsTheWholeTranscript(t *testing.T) {
	w := newWorld(t)
	w.write("long.txt", strings.Repeat("a line that takes some room\n", 1000)+"the last line\n")
	ide := w.stdio()
	job := w.script(say("Let me look.").And("Read", args{"file_path": "long.txt"}), say("first verdict"), say("second verdict"))
	ide.run("a", job)
	ide.ask("a", "look again")
	onceInOrder(t, ide.read("a", "transcript", 0), job.String(), "Let me look.", "the last line", "first verdict", "look again", "second verdict")
	equal(t, "the default view", decode[leader.Page](ide, "AgentRead", args{"agent": "A"}), leader.Page{Agent: "a", View: "result", Text: "second verdict"})
}
