package integration

import (
	"os"
	"slices"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestAWorkerSearchesEditsAndRuns(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	must(t, os.Chmod(w.write("bin/greet", "#!/bin/sh\necho helo\n"), 0o755))
	w.write("unread.txt", "precious")
	job := w.script(
		call("Glob", args{"pattern": "bin/*"}).And("Grep", args{"pattern": "hel+o", "output_mode": "content"}),
		call("Read", args{"file_path": "bin/greet"}),
		call("Edit", args{"file_path": "bin/greet", "old_string": "helo", "new_string": "hello"}),
		call("Write", args{"file_path": "docs/greet.md", "content": "Greets.\n"}).And("Write", args{"file_path": "unread.txt", "content": "gone"}),
		bash("cat; bin/greet; env; yes | head -c 1000000; exit 7"), // cat must not get the server's own input
		say("I changed everything.go"))
	a := is(t, w.stdio().run("a", job), done)
	results := w.last(job).Results()
	contains(t, results[0], "bin/greet")
	contains(t, results[1], "echo helo")
	contains(t, results[6], "hello", "Exit code 7")
	omits(t, results[6], scripted.Key)
	equal(t, "a flood of output is cut", len(results[6]) <= 256<<10, true)
	equal(t, "files", []string{w.read("docs/greet.md"), w.read("unread.txt")}, []string{"Greets.\n", "precious"})
	equal(t, "files_changed", slices.Sorted(slices.Values(a.Evidence.FilesChanged)), []string{"bin/greet", "docs/greet.md"})
}

func TestModesDecideWhatRunsUnasked(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ mode, state, written, ran string }{
		{"default", "needs_approval", "", ""},
		{"explore", done, "", ""},
		{"accept_edits", "needs_approval", "text", ""},
		{"dont_ask", done, "text", ""},
		{"bypass", done, "text", "text"},
	} {
		t.Run(c.mode, func(t *testing.T) {
			w := newWorld(t, "MODE="+c.mode)
			w.write("open.txt", "free to read")
			job := w.script(call("Read", args{"file_path": "open.txt"}), call("Write", args{"file_path": "written", "content": "text"}), bash("cp written ran"), say("ok"))
			is(t, w.stdio().run("a", job), c.state)
			contains(t, w.last(job).Results()[0], "free to read")
			equal(t, "files", []string{w.read("written"), w.read("ran")}, []string{c.written, c.ran})
		})
	}
}

func TestATemplateShapesThePromptAndTheTools(t *testing.T) {
	w := newWorld(t)
	w.template("herald", `system_prompt_template: "{member_name} ({member_description}) of {team_name} ({team_description}) serves {leader_name} {{loyally}}."`,
		"prompt: Leave {these} alone.", "tools: [Read, Grep, Bash]", "disallowed_tools: [Bash]")
	w.write("AGENTS.md", "Indent with tabs.")
	ide, job := w.stdio(), w.script(say("ok"))
	ide.call("TeamCreate", args{"name": "court", "description": "keeps order"})
	a := ide.run("Åsa", job, args{"team": "court", "subagent_type": "herald", "description": "reads {aloud}"})
	equal(t, "type", a.Type, "herald")
	contains(t, w.last(job).System, "Åsa (reads {aloud}) of court (keeps order) serves leader {loyally}.", "Leave {these} alone.", "Indent with tabs.")
	contains(t, w.last(job).Heard(), w.work)
	equal(t, "tools", slices.Sorted(slices.Values(w.last(job).ToolNames())), []string{"Grep", "Read", "TeamSay"})
}

func TestEachWorkerHasItsOwnSeededTasks(t *testing.T) {
	w := newWorld(t)
	w.template("baker", "tools: [Read]", `tasks_context: {tasks: [{id: "1", subject: Knead}, {id: "2", subject: Bake, description: until golden, blocked_by: ["1"]}]}`)
	ide, baker := w.stdio(), args{"subagent_type": "baker"}
	job := w.script(
		call("TaskUpdate", args{"id": "1", "state": "completed"}).And("TaskCreate", args{"subject": "Sweep", "metadata": args{"broom": "birch"}}),
		call("TaskGet", args{"id": "2"}).And("TaskList", nil),
		say("ok"))
	is(t, ide.run("first", job, baker), done)
	contains(t, w.request(job, 0).Heard(), "Knead", "Bake")
	results := w.last(job).Results()
	contains(t, results[2], "Bake", "until golden")
	contains(t, results[3], "Knead", "completed", "Sweep")
	ide.kill()

	ide = w.stdio()
	ide.run("second", w.script(say("ok")), baker)
	contains(t, ide.read("first", "tasks", 0), "Knead", "completed", "Bake", "Sweep")
	contains(t, ide.read("second", "tasks", 0), "Knead", "pending")
	omits(t, ide.read("second", "tasks", 0), "completed", "Sweep")
}
