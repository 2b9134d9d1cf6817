package team

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/store"
)

const minimalLine = `{"subagentId":"sub-1","agentId":"default","sessionId":"s"}`

// export returns the lines of an export, after change has edited each record.
func (f *fixture) export(change func(*store.Record)) string {
	f.Helper()
	records, err := store.Open(f.Context(), filepath.Join(f.root, "state"))
	f.must(err)
	defer records.Close()
	var lines []string
	for record, err := range records.Records(f.Context()) {
		f.must(err)
		change(&record)
		lines = append(lines, string(JSON(record)))
	}
	return strings.Join(lines, "\n")
}

func unchanged(*store.Record) {}

// imported returns a new fixture with these settings, into which the lines have been imported.
func (f *fixture) imported(yaml, lines string) *fixture {
	f.Helper()
	target := newFixture(f.TB)
	target.configure(yaml)
	_, _, err := target.Import(f.Context(), target.person, lines, false)
	f.must(err)
	return target
}

func (f *fixture) setupOf(id string) *journal.Setup {
	f.Helper()
	_, _, setup, err := f.Inspect(f.Context(), f.person, "", id)
	f.must(err)
	return setup
}

func TestRefusedImports(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	const head = `{"subagentId":"sub-2","agentId":"default","sessionId":"s"`
	for _, tc := range []struct{ name, line, want string }{
		{"no JSON", "{broken", "invalid character"},
		{"an id that is a path", `{"subagentId":"..","agentId":"default","sessionId":"s"}`, "subagentId"},
		{"the leader's name as an id", `{"subagentId":"Leader","agentId":"default","sessionId":"s"}`, "subagentId"},
		{"an unknown template", `{"subagentId":"sub-2","agentId":"ghost","sessionId":"s"}`, "agentId"},
		{"a bad name", head + `,"state":{"version":1,"name":"<a>","status":"done","recipe":{"template":{"type":"t"}}}}`, `"name"`},
		{"a bad team", head + `,"state":{"version":1,"name":"a","team":"/","status":"done","recipe":{"template":{"type":"t"}}}}`, `"team"`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			_, _, err := f.Import(t.Context(), f.person, minimalLine+"\n\n"+tc.line, false)
			f.contains(err, "line 3: ", tc.want, "nothing was imported")
			f.equal("members", names(f.list(f.leader, "")), "")
		})
	}
}

func TestImport(t *testing.T) {
	checkRules(t, []rule{
		{"three fields give a stopped agent that is named by its id, and a known id is skipped", func(f *fixture) {
			imported, skipped, err := f.Import(f.Context(), f.person, minimalLine+"\n"+minimalLine, false)
			f.must(err)
			f.equal("imported and skipped", []int{imported, skipped}, []int{1, 1})
			f.is("sub-1", "stopped")
			f.equal("members", names(f.list(f.leader, "")), "sub-1")
			f.equal("undelivered results", names(f.ends()), "")
		}},
		{"a tree arrives whole, and what was unfinished is paused", func(f *fixture) {
			parent := f.start("parent")
			child := f.finish(f.startChild(parent, "child"), "the result")
			later := f.create(f.leader, CreateRequest{Name: "later", DependsOn: []string{"parent"}})
			target := f.imported("", f.export(unchanged))
			target.is(parent, "paused (stale)")
			a := target.get(child)
			f.equal("the child", []any{a.Parent, a.Root, a.Depth, a.Workspace}, []any{parent, parent, 2, target.leader.Workspace})
			f.equal("its contexts", len(target.specOf(child).Permissions), 2)
			f.equal("its result", target.read("child", ResultView, 0), "the result")
			target.say(target.leader, later, "go on")
			f.equal("the dependant is due", target.get(later).RunAt > 0, false)
		}},
		{"a child whose parent is missing becomes the leader's", func(f *fixture) {
			child := f.startChild(f.start("parent"), "child")
			_, second, _ := strings.Cut(f.export(unchanged), "\n")
			a := f.imported("", second).get(child)
			f.equal("parent, root and depth", []any{a.Parent, a.Root, a.Depth}, []any{"", child, 1})
		}},
		{"the agent that is already here keeps its name", func(f *fixture) {
			here := f.start("a")
			_, _, err := f.Import(f.Context(), f.person, f.export(func(r *store.Record) { r.SubagentID = "sub-copy" }), false)
			f.must(err)
			f.equal("by name", f.newWait(f.leader, "a").Agents, []string{here})
		}},
		{"agents become the importer's, unless the owners are kept", func(f *fixture) {
			id := f.create(f.Leader("kim"), CreateRequest{Name: "a"})
			f.equal("the user", f.imported("", f.export(unchanged)).get(id).User, LocalUser)
			target := newFixture(f.TB)
			_, _, err := target.Import(f.Context(), target.person, f.export(unchanged), true)
			f.must(err)
			f.equal("user and workspace", []string{target.get(id).User, target.get(id).Workspace}, []string{"kim", f.leader.Workspace})
		}},
		{"a template from an export is held within the leader's permissions, in a fork too", func(f *fixture) {
			const wide = "agents: {wide: {description: D., override_leader_mode: true, permission_context: {mode: bypass}}}"
			modes := func(f *fixture, id string) (list []policy.Mode) {
				for _, context := range f.specOf(id).Permissions {
					list = append(list, context.Mode)
				}
				return list
			}
			f.configure(wide)
			id := f.create(f.leader, CreateRequest{Name: "a", Type: "wide"})
			target := f.imported("permissions: {mode: explore}", f.export(unchanged))
			fork := target.create(target.leader, CreateRequest{Name: "fork", ForkFrom: id})
			f.equal("the agent", modes(target, id), []policy.Mode{policy.Bypass, policy.Explore})
			f.equal("its fork", modes(target, fork), []policy.Mode{policy.Bypass, policy.Explore})
			f.equal("where the same template is", modes(f.imported(wide, f.export(unchanged)), id), []policy.Mode{policy.Bypass})
		}},
		{"persona and toolFilter are applied once, and a fork keeps both", func(f *fixture) {
			id := f.start("a")
			setup := &journal.Setup{
				System: "The usual role.\n\n# Environment\n\nLinux",
				Tools:  []tool.Definition{{Name: "Read"}, {Name: "Bash"}, {Name: "TeamSay"}},
			}
			f.step(id, journal.Entry{Setup: setup}, replyEntry("ok"))
			first := f.imported("", f.export(func(r *store.Record) {
				r.Persona = "A pirate."
				r.ToolFilter = &store.ToolFilter{Allow: []string{"read", "Bash"}, Deny: []string{"Bash"}}
			}))
			f.contains(first.export(unchanged), `"persona":"A pirate."`, `"toolFilter":{"allow":["read","Bash"],"deny":["Bash"]}`)
			target := f.imported("", first.export(unchanged))
			for _, id := range []string{id, target.create(target.leader, CreateRequest{Name: "fork", ForkFrom: id})} {
				got := target.setupOf(id)
				f.equal("the system prompt", got.System, "A pirate.\n\n# Environment\n\nLinux")
				f.equal("the offered tools", []any{len(got.Tools), got.Tools[0].Name, got.Tools[1].Name}, []any{2, "Read", "TeamSay"})
				f.equal("the template's role", target.specOf(id).Template.SystemPromptTemplate, "A pirate.")
				f.contains(target.specOf(id).Tools.Names, "Read")
				f.omits(target.specOf(id).Tools.Names, "Bash", "Write")
			}
		}},
	})
}

// FuzzImport checks that an import stores all of its agents or none, and that whatever it stores can be read.
func FuzzImport(fuzz *testing.F) {
	const head = `{"subagentId":"sub-1","agentId":"default","sessionId":"s"`
	fuzz.Add(head + `,"createdAt":"12","persona":"p","toolFilter":{"allow":[]}}`)
	fuzz.Add(head + "}\n{broken")
	fuzz.Add(head + `,"state":{"version":1,"name":"a","named":true,"status":"running","run":1,"parent":"sub-1","needs":["sub-1"],` +
		`"recipe":{"template":{"type":"t"}},"output":{"a":1},"messages":[{"to_leader":true,"content":"m"}],"effects":{"k":{}},` +
		`"journal":[{"setup":{"system":"s"}},{"reply":{"calls":[{"name":"Read"}]}},{"result":{"call":7}},{"summary":{"keep":-1}}]}}`)
	fuzz.Add(head + `,"state":{"version":1,"name":"a","status":"done","worktree":"../..","recipe":{"template":{"type":"t"}}}}`)

	shared := newFixture(fuzz)
	fuzz.Fuzz(func(t *testing.T, lines string) {
		f := shared.in(t)
		imported, _, failure := f.Import(t.Context(), f.leader, lines, false)
		if failure != nil && !strings.HasPrefix(failure.Error(), "line ") {
			t.Fatalf("the error names no line: %v", failure)
		}
		teams, err := f.Summaries(t.Context(), f.leader, db.TeamFilter{}, db.Paging{Size: len(lines) + 1})
		f.must(err)
		stored := 0
		for _, team := range teams.Rows {
			for _, entry := range f.list(f.leader, team.Name).Agents {
				stored++
				for _, view := range []string{ResultView, TranscriptView, TasksView, MessagesView} {
					f.read(entry.ID, view, 0)
				}
			}
			f.must(errOf(f.DeleteTeam(t.Context(), f.leader, team.Name, false)))
		}
		if (failure != nil && stored > 0) || (failure == nil && stored != imported) {
			t.Errorf("%d are stored, after an import of %d with the error %v", stored, imported, failure)
		}
	})
}
