package team

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestNamesMatchInAnyCaseAndScript(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for _, tc := range []struct{ name, given, spelledAgain string }{
		{"ASCII with punctuation", "Unit tests_2.0-rc", "UNIT TESTS_2.0-RC"},
		{"Cyrillic", "Ревизор", "рЕВИЗОР"},
		{"a final sigma", "Σοφός", "ΣΟΦΌΣ"},
		{"no case", "調査員", "調査員"},
		{"marks", "परीक्षक", "परीक्षक"},
		{"a combining accent", "café", "cafe\u0301"},
		{"spaces around it", " scout ", "scout  "},
		{"64 characters", strings.Repeat("é", 64), strings.Repeat("É", 64)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			id := f.start(tc.given)
			f.equal("the agent found", f.newWait(f.leader, tc.spelledAgain).Agents, []string{id})
		})
	}
}

func TestRefusedNames(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	for _, tc := range []struct{ name, given string }{
		{"empty", ""}, {"blank", " "}, {"the leader's", "leader"}, {"the leader's in capitals", "LEADER"},
		{"a slash", "a/b"}, {"a newline", "a\nb"}, {"a quote", `a"b`}, {"markup", "<a>"}, {"an emoji", "🙂"},
		{"65 characters", strings.Repeat("é", 65)},
	} {
		t.Run(tc.name, func(t *testing.T) {
			f := shared.in(t)
			f.contains(errOf(f.Create(t.Context(), f.leader, CreateRequest{Name: tc.given, Prompt: "Work."})), `argument "name"`)
			f.equal("members", names(f.list(f.leader, "")), "")
		})
	}
}

func TestFindingAnAgent(t *testing.T) {
	checkRules(t, []rule{
		{"an unknown name lists the members", func(f *fixture) {
			f.start("a")
			f.start("b")
			f.contains(errOf(f.Agent(f.Context(), f.leader, "", "ghost")),
				`argument "agent": there is no agent "ghost" in team "default", whose members are b, a`)
		}},
		{"a name belongs to its team, and an id reaches any of the user's teams", func(f *fixture) {
			inland := f.create(f.leader, CreateRequest{Team: "inland", Name: "scout"})
			here := f.start("scout")
			f.equal("by name and by id", f.newWait(f.leader, "scout", inland).Agents, []string{here, inland})
			a, err := f.Agent(f.Context(), f.leader, "Inland", "scout")
			f.must(err)
			f.equal("in the other team", a.ID, inland)
		}},
		{"an agent that is named twice counts once", func(f *fixture) {
			id := f.start("a")
			f.equal("agents", f.newWait(f.leader, "a", "A", id).Agents, []string{id})
		}},
		{"a worker has only its own team", func(f *fixture) {
			parent := f.create(f.leader, CreateRequest{Team: "inland", Name: "parent"})
			f.create(f.as(parent), CreateRequest{Team: "other", Name: "child"})
			f.equal("members", names(f.list(f.leader, "inland")), "child parent")
		}},
		{"a team belongs to one workspace", func(f *fixture) {
			f.finish(f.start("a"), "from here")
			there := Caller{User: LocalUser, Workspace: filepath.Join(f.root, "elsewhere")}
			f.equal("members there", names(f.list(there, "")), "")
			answer, _ := f.await(there, f.newWait(there))
			f.equal("results there", names(answer), "")
			f.contains(errOf(f.Agent(f.Context(), there, "", "a")), "no agent")
		}},
	})
}

func TestAnotherUserCannotReachAnAgentByItsID(t *testing.T) {
	t.Parallel()
	shared := newFixture(t)
	id := shared.create(shared.leader, CreateRequest{Team: "private", Name: "a"})
	approval := shared.ask(id, "make")
	ctx := t.Context()
	lee := shared.Leader("lee")
	_, _, readErr := shared.Read(ctx, lee, ReadRequest{Agent: id})
	for _, tc := range []struct {
		name string
		err  error
	}{
		{"read", readErr},
		{"wait", errOf(shared.Wait(ctx, lee, WaitRequest{Agents: []string{id}}))},
		{"message", errOf(shared.Say(ctx, lee, SayRequest{To: id, Content: "hello"}))},
		{"delete", errOf(shared.Stop(ctx, lee, StopRequest{Agents: []string{id}, Delete: true}))},
		{"merge", errOf(shared.Merge(ctx, lee, MergeRequest{Agents: []string{id}}))},
		{"fork", errOf(shared.Create(ctx, lee, CreateRequest{Name: "b", Prompt: "Work.", ForkFrom: id}))},
		{"depend", errOf(shared.Create(ctx, lee, CreateRequest{Name: "b", Prompt: "Work.", DependsOn: []string{id}}))},
		{"approve", errOf(shared.Approve(ctx, lee, ApproveRequest{ID: approval, Decision: "allow", Summary: "make"}))},
		{"delete its team", errOf(shared.DeleteTeam(ctx, lee, "private", false))},
	} {
		t.Run(tc.name, func(t *testing.T) { shared.in(t).contains(tc.err, "there is no ") })
	}
	shared.omits(shared.list(lee, "").Text()+shared.list(lee, "private").Text(), id, approval, "Other teams")
	shared.is(id, "needs_approval")
}
