package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPluginsAgentUsesItsFilesAndNoMoreOfHome(t *testing.T) {
	w := newSandboxedWorld(t, "MODE=accept_edits")
	const kit = "../home/.claude/plugins/cache/shop/kit/1.0.0/"
	root := filepath.Dir(w.write(kit+"guide.md", "The guide."))
	w.write(kit+"scripts/tide.sh", "echo high-tide")
	w.write(kit+"skills/knots/SKILL.md", "---\ndescription: Ties.\n---\nUse a bowline in ${CLAUDE_PROJECT_DIR}.")
	w.write(kit+"agents/scout.md", "---\ndescription: Scouts.\nskills: [knots]\nmemory: project\n---\n"+
		"Read ${CLAUDE_PLUGIN_ROOT}/guide.md about ${CLAUDE_PROJECT_DIR}. Look in ${CLAUDE_PLUGIN_DATA} too.")
	other := w.write("../home/.claude/plugins/cache/shop/idle/1.0.0/notes.md", "not-for-the-scout")
	w.write("../home/.claude/plugins/installed_plugins.json",
		fmt.Sprintf(`{"version": 2, "plugins": {"kit@shop": [{"scope": "user", "installPath": %q}]}}`, root))
	w.write("../home/.claude/settings.json", `{"enabledPlugins": {"kit@shop": true}}`)
	// A command that names these paths itself would ask, and never reach the sandbox.
	w.write("stray.sh", "cat "+other+"; echo changed > "+root+"/guide.md")

	ide := w.stdio()
	contains(t, ide.toolList(), "kit:scout")
	job := w.script(
		call("Read", args{"file_path": root + "/guide.md"}),
		bash("sh "+root+"/scripts/tide.sh"),
		bash("sh stray.sh"),
		call("Skill", args{"skill": "knots", "args": "hemp"}),
		call("Memory", args{"action": "append", "content": "Seen the tide."}),
		say("ok"),
	)
	scout := is(t, ide.run("a", job, as("scout")), done)
	equal(t, "the type", scout.Type, "kit:scout")
	contains(t, w.last(job).System, "Read "+root+"/guide.md about "+w.work, "Use a bowline in "+w.work)
	results := strings.Join(w.last(job).Results(), "\n")
	contains(t, results, "The guide.", "high-tide", "ARGUMENTS: hemp")
	omits(t, results, "not-for-the-scout")
	equal(t, "the plugin's file", w.read(kit+"guide.md"), "The guide.")
	contains(t, ide.firstRequest(as("kit:scout")).System, "Seen the tide.")
}
