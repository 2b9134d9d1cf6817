package integration

import "testing"

func TestClaudeCodesTypeNamesAreUnderstood(t *testing.T) {
	w := newWorld(t)
	w.template("chief", `permission_context: {deny: ["AgentCreate(Explore)"]}`)
	ide := w.stdio()
	for given, want := range map[string]string{"general-purpose": "default", "Explore": "explorer"} {
		equal(t, given, is(t, ide.run(want, w.script(say("ok")), as(given), args{"run_in_background": true}), done).Type, want)
	}
	omits(t, ide.answer("ListTools", args{"subagent_type": "Explore"}).Text, `"name":"Write"`, "no template")
	contains(t, w.cli("run", "--type", "Explore", w.script(say("found")).String()), "found")

	chief := w.script(call("AgentCreate", args{"name": "kid", "prompt": "Look.", "subagent_type": "explorer"}), echo())
	contains(t, is(t, ide.run("chief", chief, as("chief")), done).Response, "AgentCreate(Explore)")

	w.template("explore")
	equal(t, "a template of that name", is(t, w.stdio().run("own", w.script(say("ok")), as("Explore")), done).Type, "explore")
}
