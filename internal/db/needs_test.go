package db

import (
	"math"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func firstOf[T any](some Some[T], err error) ([]*T, error) { return some.First, err }

// addFar stores an agent of ada's in a second team, of another workspace.
func (f fixture) addFar(tx *Tx, id string, change func(*Agent)) {
	f.ok(tx.SaveTeam(&Team{ID: "t2", User: "ada", Workspace: "/x"}))
	f.add(tx, id, func(a *Agent) {
		a.Team, a.Workspace = "t2", "/x"
		change(a)
	})
}

func scopeQueries(f fixture, tx *Tx) {
	f.add(tx, "parent", nil)
	f.add(tx, "child", func(a *Agent) { a.Parent, a.Status = "parent", Paused })
	f.add(tx, "other", func(a *Agent) { a.Status = Paused })
	f.add(tx, "retrying", func(a *Agent) { a.Status, a.RunAt = Paused, 1 })
	f.add(tx, "member", func(a *Agent) { a.Status, a.Position = Paused, 1 })
	f.addFar(tx, "far", func(a *Agent) { a.Status = Paused })
	for scope, want := range map[Scope]string{
		{User: "ada"}: "child other far", {User: "bob"}: "", {User: "ada", Workspace: "/x"}: "far",
		{User: "ada", Team: "t1"}: "child other", {User: "ada", Workspace: "/w", Team: "t1", Agent: "parent"}: "child",
	} {
		f.lists(want)(firstOf(tx.Pauses(scope, 9)))
	}
	pauses, err := tx.Pauses(Scope{User: "ada"}, 1)
	f.gives([]int{1, 3})([]int{len(pauses.First), pauses.Total}, err)
	f.lists("parent")(tx.Runnable(Scope{User: "ada"}, 9))
	f.lists("far retrying")(tx.Latest(Scope{User: "ada"}, 2))
	f.lists("retrying other")(tx.Latest(Scope{User: "ada", Workspace: "/w"}, 2))
	found, err := tx.AgentsByID([]string{"far", "gone", "child"})
	f.lists("child far")([]*Agent{found["child"], found["far"]}, err)
}

func endedQueries(f fixture, tx *Tx) {
	ada := Scope{User: "ada"}
	failed := func(a *Agent) { a.Finished, a.Status, a.Run, a.Worktree = true, Failed, 1, a.ID }
	a, b := f.add(tx, "a", failed), f.add(tx, "b", failed)
	f.add(tx, "child", func(a *Agent) { failed(a); a.Parent, a.Worktree = "b", "b" })
	f.lists("b a")(firstOf(tx.Failures(ada, 9)))
	f.lists("a")(tx.Unsettled(ada, 1, 9))
	f.ok(tx.DismissFailure(a))
	f.ok(tx.SetSettled(a, true))
	f.lists("b")(firstOf(tx.Failures(ada, 9)))
	f.gives(1)(tx.CountUnsettled(ada))

	a.Run++
	f.ok(tx.SaveAgent(a))
	f.lists("b a")(firstOf(tx.Failures(ada, 9)))
	f.gives(2)(tx.CountUnsettled(ada))
	newest, wakes, err := tx.Starts("t1")
	f.gives([]int64{b.Seq, 2})([]int64{newest, wakes}, err)
	for run := 1; run <= 3; run++ {
		f.ok(tx.KeepAnswer("a", Answer{Run: run, At: tx.Now, Text: "äöü"}))
	}
	f.gives([]*Answer{{Run: 2, At: tx.Now, Text: "äö"}})(tx.Answers("a", 2, 1, 2))
	f.ok(tx.DeleteAgents([]*Agent{a}))
	f.gives(0)(scalar[int](tx, `SELECT count(*) FROM answers`))
}

func requestQueries(f fixture, tx *Tx) {
	scope := Scope{User: "ada", Workspace: "/w", Team: "t1", Agent: "a"}
	f.add(tx, "a", nil)
	send := func(m Message) *Message {
		m.User, m.Team = "ada", "t1"
		f.ok(tx.InsertMessage(&m, "a"))
		return &m
	}
	question := Message{Sender: "a", Kind: journal.Chat, Awaited: true}
	earlier, later := send(question), send(question)
	f.gives([]*Message{later})(firstOf(tx.Questions(scope, 1)))
	f.gives(false)(tx.IsQuestion("a", earlier.ID))
	f.gives(true)(tx.IsQuestion("a", later.ID))
	f.missing(tx.LastInstruction("t1", ""))
	reply := send(Message{Recipient: "a", Kind: journal.Instruction})
	toOther := send(Message{Recipient: "b", Kind: journal.Instruction})
	f.gives(false)(tx.IsQuestion("a", later.ID))
	f.gives(reply)(tx.LastInstruction("t1", "a"))
	f.gives(toOther)(tx.LastInstruction("t1", ""))
	f.gives([]*Message{earlier})(rowsOf(tx.MessagePage("a", Paging{Number: 2, Size: 2}, 9)))

	open := &Approval{ID: "open", User: "ada", Team: "t1", Agent: "a", CallKey: "1"}
	f.ok(tx.SaveApproval(open))
	f.ok(tx.SaveApproval(&Approval{ID: "denied", User: "ada", Team: "t1", Agent: "a", CallKey: "2", Decision: Deny}))
	f.gives([]*Approval{open})(firstOf(tx.WaitingApprovals(scope, 1)))
	f.gives([]*Approval{{CallKey: "2", Decision: Deny}})(tx.Decisions("a"))
	f.gives([]*Team(nil))(tx.TeamsWithGrants("ada"))
	f.ok(tx.exec(`INSERT INTO grants VALUES ('t1', 'coder', '{}')`))
	teams, err := tx.TeamsWithGrants("ada")
	f.gives(1)(len(teams), err)
}

func searchQueries(f fixture, tx *Tx) {
	a := f.add(tx, "a", nil)
	f.ok(tx.InsertMessage(&Message{Recipient: "a", Kind: journal.Assignment, Content: "task"}, "a"))
	f.ok(tx.SaveWork("a", journal.Work{Response: "response", Output: []byte("1")}))
	f.addFar(tx, "far", func(*Agent) {})
	f.add(tx, "bob's", func(a *Agent) { a.User = "bob" })
	want := []*Searchable{{Agent: a, Task: "task", Response: "response", Output: "1"}}
	f.gives(want)(tx.Searchables("ada", "/w", math.MaxInt64, 9))
	f.gives(want)(tx.Searchables("ada", "", a.Seq, 9))
}

func signInQueries(f fixture, tx *Tx) {
	add := func(id, user string, expiresAt int64) *SignIn {
		s := SignIn{ID: id, User: user, Proof: "proof", ExpiresAt: expiresAt}
		f.ok(tx.AddSignIn(s, 2))
		return &s
	}
	bobs := add("bob's", "bob", tx.Now+1)
	add("oldest", "ada", tx.Now+1)
	kept := add("kept", "ada", tx.Now+1)
	add("expired", "ada", tx.Now)
	add("ended", "ada", tx.Now+1)
	f.ok(tx.DeleteSignIn("ended"))
	f.gives(bobs)(tx.SignIn("bob's"))
	f.gives(kept)(tx.SignIn("kept"))
	for _, id := range []string{"oldest", "expired", "ended"} {
		f.missing(tx.SignIn(id))
	}
}
