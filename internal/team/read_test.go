package team

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestRead(t *testing.T) {
	conversation := []journal.Entry{
		setupEntry("The rules."), {Mail: []journal.Mail{{From: "leader", Text: "Look."}}},
		replyEntry("Let me see.", "Read", "Grep"), resultEntry(1, "a match"), resultEntry(0, "a file"), replyEntry("The verdict."),
	}
	readErr := func(f *fixture, request ReadRequest) error {
		_, _, err := f.Read(f.Context(), f.leader, request)
		return err
	}
	checkRules(t, []rule{
		{"the default view is the result", func(f *fixture) {
			f.finish(f.start("a"), "the result")
			page, _, err := f.Read(f.Context(), f.leader, ReadRequest{Agent: "A"})
			f.must(err)
			f.equal("the JSON", string(JSON(page)), `{"agent":"a","view":"result","text":"the result"}`)
			f.equal("the text", page.Text(), "The result view of a, which is done:\n\nthe result")
		}},
		{"an offset lies within the view, and moves back to the start of a character", func(f *fixture) {
			f.finish(f.start("a"), "a語b")
			f.equal("from inside a character", f.read("a", ResultView, 2), "語b")
			f.contains(readErr(f, ReadRequest{Agent: "a", Offset: -1}), `"offset" must be 0 or more`)
			f.contains(readErr(f, ReadRequest{Agent: "a", Offset: 6}), `"offset" is past the end`, "5 bytes")
		}},
		{"a view shows no secret", func(f *fixture) {
			f.omits(f.read(f.finish(f.start("a"), "the key is "+apiKey), ResultView, 0), apiKey)
		}},
		{"an agent with no worktree has no diff", func(f *fixture) {
			f.contains(readErr(f, ReadRequest{Agent: f.start("a"), View: DiffView}), "a has no worktree")
		}},
		{"a worker that has not started has its template's tasks", func(f *fixture) {
			f.configure("agents: {planner: {description: D., tasks_context: {tasks: [{subject: Draw the plan}]}}}")
			f.contains(f.read(f.create(f.leader, CreateRequest{Name: "a", Type: "planner"}), TasksView, 0), "Draw the plan")
		}},
		{"the transcript has everything in order", func(f *fixture) {
			f.step(f.start("a"), conversation...)
			f.equal("the transcript", f.read("a", TranscriptView, 0), "[system]\nThe rules.\n\n[message from leader]\nLook.\n\n"+
				"[reply]\nLet me see.\n\n[call Read]\n{}\n\n[call Grep]\n{}\n\n[result Grep]\na match\n\n[result Read]\na file\n\n"+
				"[reply]\nThe verdict.\n\n")
		}},
		{"following a transcript gives each line once", func(f *fixture) {
			id := f.start("a")
			var cursor Cursor
			f.step(id, conversation[:3]...)
			f.follow("a", &cursor)
			f.step(id, conversation[3])
			f.equal("the new lines", f.follow("a", &cursor), [][]Line{{{Kind: ResultLine, Subject: "Grep", Text: "a match"}}})
		}},
		{"excerpts fit together wherever they are split, with each result on its call", func(f *fixture) {
			f.step(f.start("a"), conversation...)
			excerpt := func(from, to int) []ExcerptLine {
				lines, err := f.Excerpt(f.Context(), f.person, "a", from, to)
				f.must(err)
				return lines
			}
			whole := excerpt(0, len(conversation))
			f.equal("the first call's result", whole[3].Result.Text, "a file")
			for split := range conversation {
				f.equal("two excerpts", append(excerpt(0, split), excerpt(split, len(conversation))...), whole)
			}
		}},
		{"a profile has the agents around one", func(f *fixture) {
			parent := f.start("parent")
			f.start("first")
			f.create(f.as(parent), CreateRequest{Name: "child", Prompt: "A long task.", DependsOn: []string{"first"}})
			child, err := f.Profile(f.Context(), f.person, "child", 6)
			f.must(err)
			f.equal("the child's", []string{child.Assignment, child.Creator.Name, child.Dependencies[0].Name}, []string{"A long", "parent", "first"})
			top, err := f.Profile(f.Context(), f.person, "parent", 6)
			f.must(err)
			f.equal("the parent's", []any{top.Creator == nil, top.Children[0].Name}, []any{true, "child"})
		}},
	})
}
