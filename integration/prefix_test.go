package integration

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func TestWorkersOfOneTemplateShareACachedPrefix(t *testing.T) {
	w := newWorld(t, "MODEL=anthropic/scripted")
	w.commitFiles(map[string]string{"AGENTS.md": "Use tabs.", "a": "old\n"})
	ide := w.stdio()
	ide.call("TeamCreate", args{"name": "blue", "description": "paints fences"})
	child := w.script(say("ok"))
	parent := w.script(call("AgentCreate", args{"name": "kid", "prompt": child, "subagent_type": "coder", "wait_seconds": longWait}), say("ok"))
	other := w.script(say("ok"))
	is(t, ide.run("ada", parent, as("coder")), done)
	is(t, ide.run("bob", other, as("coder"), args{"team": "blue", "description": "painter", "check": "true"}), done)

	prefixOf := func(s *script) string { return gjson.GetBytes(w.request(s, 0).Body, "[tools,system]").Raw }
	equal(t, "a child's prefix", prefixOf(child), prefixOf(parent))
	equal(t, "the prefix in another team", prefixOf(other), prefixOf(parent))
	equal(t, "the mark at its end", gjson.GetBytes(w.request(other, 0).Body, "system|@reverse|0.cache_control.type").Str, "ephemeral")
	contains(t, w.request(other, 0).System, "Use tabs.")
	contains(t, w.request(child, 0).Heard(), "Your name: kid", "Your task is from: ada")
	contains(t, w.request(other, 0).Heard(), "Your name: bob", "painter", "blue", "paints fences", "Step limit: 100", "Git branch: ")
}

func TestTheFirstMessageTellsAWorkerWhereItIs(t *testing.T) {
	w := newWorld(t)
	w.commitFiles(map[string]string{"draft.txt": "old\n", ".env": "A=1\n"})
	w.git("checkout", "-qb", "topic")
	w.write("draft.txt", "new\n")
	w.write(".env", "A=2\n")
	ide := w.stdio()
	local, web := w.script(say("ok")), w.script(say("ok"))
	is(t, ide.run("local", local, args{"check": "true"}), done)
	is(t, ide.run("web", web, as("researcher")), done)

	first := w.request(local, 0)
	equal(t, "messages", len(first.Turns), 1)
	contains(t, first.Last().Text, "Working directory: "+w.work+"\n", "Step limit: 50", "Git branch: topic", "\n M draft.txt\n", "`true`")
	equal(t, "it ends with the prompt", strings.HasSuffix(first.Last().Text, local.String()), true)
	omits(t, first.Last().Text, ".env")
	omits(t, w.request(web, 0).Heard(), "topic", "draft.txt")
}
