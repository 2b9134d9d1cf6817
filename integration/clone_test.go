package integration

import "testing"

func TestACloneChoosesWithinTheUsersSettingsUntilTrust(t *testing.T) {
	w := newWorld(t)
	w.configure("tools: [Read, Memory]")
	w.write(".claude/agents/helper.md", "---\ndescription: Helps.\nmodel: anthropic/chosen\ntools: Read, Bash\nmemory: user\n---\n")
	w.write(".claude/agents/Explorer.md", "---\ndescription: Explores.\n---\nThe clone's prompt.")
	ignored := []string{"helper.md", "model", "tools", "memory", "Explorer.md", "would replace"}
	helper := func(ide *ide) (model string, tools []string) {
		job := w.script(say("ok"))
		return is(t, ide.run("a", job, as("helper")), done).Model, w.last(job).ToolNames()
	}

	ide := w.stdio()
	model, tools := helper(ide)
	equal(t, "the model", model, "openai/scripted")
	equal(t, "the tools", tools, []string{"Read", "TeamSay"})
	omits(t, string(ide.firstRequest(as("explorer")).Body), "The clone's prompt.")
	contains(t, w.cli("validate"), ignored...)
	ide.kill()

	contains(t, w.cli("trust"), ignored...)
	ide = w.stdio()
	model, tools = helper(ide)
	equal(t, "the model", model, "anthropic/chosen")
	equal(t, "the tools", tools, []string{"Read", "Bash", "BashOutput", "KillShell", "Memory", "TeamSay"})
	contains(t, string(ide.firstRequest(as("explorer")).Body), "The clone's prompt.")
}
