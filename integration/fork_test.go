package integration

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// extends holds that a request is an earlier one with more turns, which is what lets a provider's cache serve it.
func extends(t *testing.T, later, earlier *request) {
	t.Helper()
	equal(t, "the system prompt", later.System, earlier.System)
	equal(t, "the tools", later.Tools, earlier.Tools)
	equal(t, "the earlier turns", later.Turns[:min(len(later.Turns), len(earlier.Turns))], earlier.Turns)
}

func TestAForkSendsItsParentsPrefixByteForByte(t *testing.T) {
	w := newWorld(t)
	w.write("map.txt", "<north> & \"south\"\n")
	template := w.template("surveyor", "prompt: First revision.", "tools: [Read]")
	ide := w.stdio()
	parent := w.script(reply{}.AndRaw("Read", `{ "limit":10,  "file_path" : "map.txt" }`), say("surveyed"), say("the parent goes on"))
	ide.run("parent", parent, args{"subagent_type": "surveyor"})
	ide.kill()
	must(t, os.Remove(template))
	w.write("AGENTS.md", "Written since.")

	ide, fork := w.stdio(), w.script(say("forked"))
	a := is(t, ide.run("offshoot", fork, args{"fork_from": "parent"}), done)
	equal(t, "type, response and steps", []any{a.Type, a.Response, a.Usage.Steps}, []any{"surveyor", "forked", 1})

	var before, after struct{ Tools, Messages json.RawMessage }
	must(t, json.Unmarshal(w.last(parent).Body, &before))
	must(t, json.Unmarshal(w.last(fork).Body, &after))
	equal(t, "the tools", string(after.Tools), string(before.Tools))
	if !bytes.HasPrefix(after.Messages, bytes.TrimSuffix(before.Messages, []byte("]"))) {
		t.Errorf("the fork's messages\n%s\ndo not start with the parent's\n%s", after.Messages, before.Messages)
	}
	added := w.last(fork).Turns[len(w.last(parent).Turns):]
	equal(t, "the parent's last step", added[0].Text, "surveyed")
	contains(t, canonical(t, added[1:]), "offshoot", fork.String())

	equal(t, "the parent", ide.ask("parent", "more").Response, "the parent goes on")
	omits(t, w.last(parent).Heard(), "offshoot")
}

func TestAForkMayChangeModelAndOutlivesItsParent(t *testing.T) {
	w := newWorld(t)
	ide, parent, fork := w.stdio(), w.script(look(0), say("studied")), w.script(say("forked"), say("still here"))
	ide.run("parent", parent)
	equal(t, "model", is(t, ide.run("fork", fork, args{"fork_from": "parent", "model": "anthropic/other"}), done).Model, "anthropic/other")
	ide.call("AgentStop", args{"agents": "parent", "delete": true})
	equal(t, "response", ide.ask("fork", "more").Response, "still here")
	equal(t, "the system prompt", w.last(fork).System, w.last(parent).System)
	equal(t, "replies", w.last(fork).Texts(scripted.Assistant), []string{"", "studied", "forked"})
}
