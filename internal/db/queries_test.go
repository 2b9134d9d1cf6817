package db

import (
	"encoding/json"
	"math"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

// queryTests each run in one transaction of a fresh store, on both databases.
func queryTests() map[string]func(fixture, *Tx) {
	return map[string]func(fixture, *Tx){
		"teams": teamQueries, "spend": spendQueries, "records": recordQueries, "lists": listQueries, "ages": ageQueries,
		"deletion": deletionQueries, "turns": turnQueries, "steps": stepQueries, "work": workQueries,
		"messages": messageQueries, "links": linkQueries, "approvals": approvalQueries, "web only": webOnlyQueries,
		"reservations": reservationQueries, "items": itemQueries, "members": memberQueries,
		"roster": rosterQueries, "rows": rowQueries, "worked": workedQueries, "daily spend": dailySpendQueries,
		"a backlog is not read": backlogQueries, "lanes": laneQueries, "removal": removalQueries,
		"scopes": scopeQueries, "ended agents": endedQueries, "requests": requestQueries, "search": searchQueries, "sign-ins": signInQueries,
	}
}

func teamQueries(f fixture, tx *Tx) {
	red := &Team{ID: "t1", User: "ada", Workspace: "/w", NameKey: "red", Name: "Red", Description: "new", Wakes: 3}
	f.ok(tx.SaveTeam(red))
	f.gives(red)(tx.Team("t1"))
	f.ok(tx.AddTeamCost("t1", 0.25))
	f.ok(tx.AddTeamCost("t1", 0.5))
	f.ok(tx.SaveTeam(red)) // from before the charges, which must stay
	red.CostUSD = new(0.75)
	f.ok(tx.MarkTeamUnpriced("t1"))
	red.Unpriced = true
	blue := &Team{ID: "t2", User: "ada", Workspace: "/w", NameKey: "blue"}
	far := &Team{ID: "t3", User: "ada", Workspace: "/X", NameKey: "red"}
	for _, team := range []*Team{blue, far, {ID: "t4", User: "bob", Workspace: "/w", NameKey: "red"}} {
		f.ok(tx.SaveTeam(team))
	}
	f.gives([]*Team{blue, red})(tx.Teams("ada", "/w"))
	f.gives([]*Team{far, blue, red})(tx.Teams("ada", ""))
	f.gives(far)(tx.TeamNamed("ada", "/X", "red"))
	f.missing(tx.TeamNamed("bob", "/X", "red"))
	f.ok(tx.DeleteTeam("t2"))
	f.missing(tx.Team("t2"))
}

func webOnlyQueries(f fixture, tx *Tx) {
	const researcher = `{"tools": {"names": ["WebFetch"]}}`
	specs := map[string]string{
		"alone": researcher, "child": researcher, "spoken to": researcher, "damaged": `{`,
		"reader":   `{"tools": {"names": ["WebFetch", "Read"]}}`,
		"listener": `{"tools": {"names": ["WebFetch", "AgentRead"]}}`,
		"fork":     `{"tools": {"names": ["WebFetch"]}, "fork_of": "reader"}`,
	}
	for id, spec := range specs {
		f.add(tx, id, func(a *Agent) {
			if id == "child" {
				a.Parent = "reader"
			}
		})
		f.ok(tx.exec(`UPDATE recipes SET recipe = ? WHERE agent_id = ?`, spec, id))
	}
	f.ok(tx.InsertMessage(&Message{Recipient: "alone", Kind: journal.Instruction}, ""))
	f.ok(tx.InsertMessage(&Message{Recipient: "spoken to", Sender: "reader", Kind: journal.Chat}, ""))
	f.ok(markWebOnly(tx))
	f.lists("alone")(tx.agents(`web_only`))

	stale, err := tx.Agent("alone")
	f.ok(err)
	f.ok(tx.EndWebOnly("alone"))
	f.ok(tx.SaveAgent(stale))
	f.lists("")(tx.agents(`web_only`))
}

func reservationQueries(f fixture, tx *Tx) {
	a := f.add(tx, "a", func(a *Agent) {
		a.Run = 2
		a.Status = Done
	})
	result := &Reservation{Answer: "1", Agent: "a", Owner: "p", User: "ada", Team: "t1", Marks: Marks{Run: 2, Status: Done}}
	news := &Reservation{
		Answer: "2", Agent: "a", Owner: "q", User: "bob", Team: "t2",
		Marks: Marks{Messages: []int64{1 << 40}, Approvals: []string{"apr"}, Answered: []int64{3}},
	}
	f.ok(tx.Reserve(news))
	f.gives(false)(tx.IsReserved(a))
	f.ok(tx.Reserve(result))
	f.gives(true)(tx.IsReserved(a))
	f.gives([]*Reservation{result})(tx.ReservationsOf("ada"))
	f.gives([]*Reservation{news})(tx.ReservationsBy("q"))
	f.ok(tx.ConfirmAnswer("1"))
	f.gives([]string{"q"})(tx.Owners())
	f.ok(tx.DeleteReservation(news))
	f.gives([]*Reservation(nil))(tx.ReservationsOf("bob"))

	m := &Message{Team: "t1", Recipient: "a", Content: "long"}
	f.ok(tx.InsertMessage(m, "a"))
	f.gives(&Message{ID: m.ID, Team: "t1", Recipient: "a"})(tx.Envelope(m.ID))
	f.missing(tx.Envelope(m.ID + 1))
}

func spendQueries(f fixture, tx *Tx) {
	f.gives(Spend{})(tx.Spend("day"))
	f.ok(tx.AddSpend("day", Spend{Tokens: 1 << 40, USD: 0.5}))
	f.ok(tx.AddSpend("day", Spend{Tokens: 1, USD: 0.125}))
	f.gives(Spend{Tokens: 1<<40 + 1, USD: 0.625})(tx.Spend("day"))
	f.ok(tx.ResetSpend("day"))
	f.gives(Spend{})(tx.Spend("day"))

	f.gives(false)(tx.ClaimPeriodicJob("prune", tx.Now))
	f.gives(true)(tx.ClaimPeriodicJob("prune", tx.Now+1))
	tx.Now += 10
	f.gives(true)(tx.ClaimPeriodicJob("prune", tx.Now))
	f.gives(false)(tx.ClaimPeriodicJob("prune", tx.Now))
}

func recordQueries(f fixture, tx *Tx) {
	a := f.add(tx, "a", func(a *Agent) {
		a.Session = "s"
		a.Parent = "p"
		a.Root = "r"
		a.Depth = 2
		a.Name = "A"
		a.Type = "coder"
		a.Description = "d"
		a.Fingerprint = "digest"
		a.GoTools = "x,y"
		a.Worktree = "wt"
		a.CreatedAt = 1 << 41
		a.ExpiresAt = 1 << 42
	})
	f.gives(a)(tx.Agent("a"))
	f.gives(a)(tx.AgentNamed("t1", "a"))
	f.gives([]byte(`{"of":"a"}`))(tx.Spec("a"))
	a.Named = false
	a.Finished = true
	a.Status = Failed
	a.Reason = journal.CrashLoop
	a.Problem.Cause = "e"
	a.Note = "n"
	a.Run = 3
	a.Seen = true
	a.DeliveredToLeader = true
	a.DeliveredToParent = "key"
	a.Epoch = 4
	a.Owner = "o"
	a.RunAt = 5
	a.ResumesAt = 1 << 43
	a.Signals = 6
	a.Crashes = 7
	a.TouchedAt = 8
	a.Entries = 9
	a.Activity = "Read x"
	a.Model = "p/m"
	a.Usage = journal.Usage{Steps: 10, InputTokens: 1 << 33, CachedTokens: 12, OutputTokens: 13, CostUSD: new(0.1)}
	f.ok(tx.SaveAgent(a))
	f.gives(a)(tx.Agent("a"))
	f.missing(tx.AgentNamed("t1", "a"))
	successor := f.add(tx, "successor", func(a *Agent) { a.NameKey = "a" })
	f.gives(successor)(tx.AgentNamed("t1", "a"))
	f.gives(a)(tx.AgentAfter(0))
	f.gives(successor)(tx.AgentAfter(a.Seq))
	f.missing(tx.AgentAfter(successor.Seq))
	f.missing(tx.Agent("nobody"))
	f.missing(tx.Spec("nobody"))
}

func listQueries(f fixture, tx *Tx) {
	f.ok(tx.SaveTeam(&Team{ID: "t2", User: "bob"}))
	f.add(tx, "z", func(a *Agent) { a.Finished, a.Status, a.Worktree = true, Done, "z" })
	f.add(tx, "y", func(a *Agent) { a.Parent, a.Status, a.Worktree = "z", Paused, "y" })
	f.add(tx, "x", func(a *Agent) { a.Parent, a.Finished, a.Status = "z", true, Done })
	f.add(tx, "w", func(a *Agent) { a.Finished, a.Status, a.DeliveredToLeader = true, Done, true })
	f.add(tx, "v", func(a *Agent) { a.Finished, a.Status = true, Failed })
	f.add(tx, "bobs", func(a *Agent) { a.User, a.Team, a.Status = "bob", "t2", Paused })
	f.gives(false)(tx.AnyUnfinished("ada", "t1"))
	f.add(tx, "u", nil)
	f.gives(true)(tx.AnyUnfinished("ada", "t1"))
	f.lists("u v w x y z")(tx.Listed("t1", 0, math.MaxInt))
	f.lists("v w")(tx.Listed("t1", 1, 2))
	f.lists("y x")(tx.Children("z"))
	f.lists("")(tx.Children(""))
	f.lists("y u")(tx.Unfinished("ada", "t1"))
	f.gives(2)(tx.CountUnfinished("ada"))
	f.lists("z v")(tx.Undelivered("t1", 10))
	f.lists("z")(tx.Undelivered("t1", 1))
	f.lists("y")(tx.PausedAgents("ada"))
	f.gives(true)(tx.WorktreeInUse("ada", "y"))
	f.gives(false)(tx.WorktreeInUse("ada", "z"))
	teams, err := rowsOf(tx.Summaries("ada", "", TeamFilter{}, Paging{Size: 1}))
	f.gives([]int{6, 2})([]int{teams[0].Agents, teams[0].Unfinished}, err)
	f.gives(map[string]int{"queued": 1, "running": 0, "needs_approval": 0, "paused": 2})(tx.CountByStatus())
}

func ageQueries(f fixture, tx *Tx) {
	f.add(tx, "lasting", nil)
	f.add(tx, "at-the-limit", func(a *Agent) { a.ExpiresAt = tx.Now })
	f.add(tx, "expired", func(a *Agent) { a.ExpiresAt = tx.Now - 1 })
	f.add(tx, "finished", func(a *Agent) { a.ExpiresAt, a.Finished = tx.Now-1, true })
	f.add(tx, "old", func(a *Agent) { a.TouchedAt = tx.Now - 1 })
	f.add(tx, "member", func(a *Agent) { a.Parent, a.Position, a.TouchedAt = "lasting", 1, tx.Now-1 })
	f.add(tx, "orphan", func(a *Agent) { a.Parent, a.Position = "gone", 1 })
	f.lists("expired")(tx.Expired())
	f.lists("orphan old finished expired")(tx.Obsolete(tx.Now))
}

func dailySpendQueries(f fixture, tx *Tx) {
	f.gives(Spend{})(tx.SpentToday("ada"))
	today, yesterday, some := tx.Day(0), tx.Day(1), Spend{Tokens: 1 << 40, USD: 0.25}
	for i, s := range []DailySpend{
		{today, "p/b", some, false}, {today, "p/a", some, true}, {today, "p/a", some, false}, {today, "p/a", some, false},
		{yesterday, "p/b", some, false}, {tx.Day(2), "p/a", some, false},
	} {
		tx.stripe = int64(i % 2)
		f.ok(tx.AddDailySpend("ada", s))
		f.ok(tx.AddTeamCost("t1", s.USD))
	}
	f.ok(tx.AddDailySpend("bob", DailySpend{Day: today, Spend: some}))
	f.ok(tx.AddTeamCost("deleted", 1))
	f.gives(Spend{Tokens: 4 << 40, USD: 1})(tx.SpentToday("ada"))
	f.gives([]*DailySpend{
		{yesterday, "p/b", some, false}, {today, "p/a", Spend{Tokens: 3 << 40, USD: 0.75}, true}, {today, "p/b", some, false},
	})(tx.SpendSince("ada", yesterday))
	f.ok(tx.ForgetSpendBefore(today))
	f.gives([]*DailySpend{{today, "p/a", Spend{Tokens: 3 << 40, USD: 0.75}, true}, {today, "p/b", some, false}})(tx.SpendSince("ada", ""))
	team, err := tx.Team("t1")
	f.gives(new(1.5))(team.CostUSD, err)
}

func deletionQueries(f fixture, tx *Tx) {
	a, _ := f.add(tx, "a", nil), f.add(tx, "b", nil)
	kept := &Message{Sender: "a", Recipient: "b"}
	for _, m := range []*Message{{Recipient: "a"}, {Sender: "a"}, kept} {
		f.ok(tx.InsertMessage(m, "a"))
	}
	f.ok(tx.AppendEntries("a", 0, []string{"{}"}))
	f.ok(tx.SaveWork("a", journal.Work{}))
	f.ok(tx.SaveEffect("a", "call", nil))
	f.ok(tx.SaveApproval(&Approval{ID: "apr", Agent: "a"}))
	f.ok(tx.SetLinks("b", Needs, []string{"a"}))
	f.ok(tx.AddSpend("a", Spend{Tokens: 1}))
	f.ok(tx.DeleteAgents([]*Agent{a}))
	for _, table := range []string{"journal", "products", "effects", "approvals", "links", "spend"} {
		f.gives(0)(scalar[int](tx, `SELECT count(*) FROM `+table))
	}
	f.missing(tx.Spec("a"))
	f.gives([]*Message{kept})(tx.MessagesOf("a"))
	f.lists("b")(tx.Listed("t1", 0, 10))
}

func turnQueries(f fixture, tx *Tx) {
	due := func(id, workspace string, at int64) *Turn {
		return f.add(tx, id, func(a *Agent) { a.Workspace, a.RunAt, a.Model, a.GoTools, a.Crashes = workspace, at, "p/m", "x", 1 }).Turn()
	}
	late, first, second := due("late", "/w", tx.Now+1), due("first", "/w", tx.Now), due("second", "/x", tx.Now)
	f.add(tx, "held", func(a *Agent) { a.Owner, a.Epoch, a.Crashes = "node", 7, 2 })
	another := due("another", "/w", tx.Now)
	f.gives([]*Turn{first, second})(tx.LaneHeads(""))
	f.gives([]*Turn{first})(tx.LaneHeads("/w"))
	f.gives([]*Turn(nil))(tx.LaneHeads("/v"))
	f.gives([]*Turn{first, another})(tx.DueTurns(first.Lane(), &Turn{}, 10))
	f.gives([]*Turn{another})(tx.DueTurns(first.Lane(), first, 1))
	f.gives([]*Turn{another, first})(tx.TurnsByTree(first.Lane(), "", 2))
	f.gives([]*Turn{late})(tx.TurnsByTree(first.Lane(), "first", 2))
	f.gives([]*Claim{{Agent: "held", User: "ada", Epoch: 7}})(tx.Claims("node"))
	f.gives([]*Claim(nil))(tx.Claims(""))
	f.gives([]string{"node"})(tx.Owners())
	f.gives([]*ModelInUse{{Owner: "node"}})(tx.ModelsInUse())
}

func stepQueries(f fixture, tx *Tx) {
	a := f.add(tx, "a", func(a *Agent) { a.Epoch, a.Signals, a.Crashes, a.TouchedAt = 2, 5, 1, 1 })
	step := func(from int, model string, cost *float64) Step {
		usage := journal.Usage{Steps: 1, InputTokens: 10, CachedTokens: 2, OutputTokens: 3, CostUSD: cost}
		return Step{Agent: "a", Epoch: 2, From: from, To: from + 1, Activity: "busy", Model: model, Usage: usage}
	}
	f.missing(tx.Advance(Step{Agent: "a", Epoch: 1}))
	f.missing(tx.Advance(step(1, "p/m", nil)))
	f.gives(int64(5))(tx.Advance(step(0, "", nil)))
	a.Entries = 1
	a.Activity = "busy"
	a.TouchedAt, a.SteppedAt = tx.Now, tx.Now
	f.gives(a)(tx.Agent("a"))
	for i, cost := range []*float64{nil, new(0.25), nil, new(0.5)} {
		f.gives(int64(5))(tx.Advance(step(1+i, "p/m", cost)))
	}
	a.Entries = 5
	a.Model = "p/m"
	a.Crashes = 0
	a.Usage = journal.Usage{Steps: 4, InputTokens: 40, CachedTokens: 8, OutputTokens: 12, CostUSD: new(0.75), UnpricedSteps: 2}
	f.gives(a)(tx.Agent("a"))

	f.ok(tx.AddUsage("a", journal.Usage{InputTokens: 1, CachedTokens: 1, OutputTokens: 1}))
	f.ok(tx.AddUsage("a", journal.Usage{CostUSD: new(0.25)}))
	a.Usage = journal.Usage{Steps: 4, InputTokens: 41, CachedTokens: 9, OutputTokens: 13, CostUSD: new(1.0), UnpricedSteps: 2}
	f.gives(a)(tx.Agent("a"))
	f.missing(nil, tx.AddUsage("nobody", journal.Usage{}))

	live := journal.Live{Activity: "Writing: b", Draft: journal.Draft{Text: "b", Start: 1}}
	f.ok(tx.SaveLive("a", 1, 5, live))
	f.ok(tx.SaveLive("a", 2, 4, live))
	f.gives(journal.Draft{})(tx.Draft("a"))
	f.ok(tx.SaveLive("a", 2, 5, live))
	a.Activity = live.Activity
	f.gives(a)(tx.Agent("a"))
	f.ok(tx.SaveAgent(a))
	f.gives(live.Draft)(tx.Draft("a"))
	for i, model := range []string{"", "p/m"} {
		f.ok(tx.SaveLive("a", 2, 5+i, live))
		f.gives(int64(5))(tx.Advance(step(5+i, model, nil)))
		f.gives(journal.Draft{})(tx.Draft("a"))
	}
	f.ok(tx.SaveLive("a", 2, 7, live))
	a.Epoch++
	f.ok(tx.SaveAgent(a))
	f.gives(journal.Draft{})(tx.Draft("a"))

	f.add(tx, "fork", nil)
	f.ok(tx.AppendEntries("a", 0, []string{`{"reply":{"text":"1"}}`, `{"reply":{"text":"2"}}`}))
	f.ok(tx.AppendEntries("a", 2, []string{`{"reply":{"text":"3"}}`}))
	f.ok(tx.CopyEntries("fork", "a", 2))
	replay := func(id string, from, to int) (texts string, err error) {
		err = tx.Replay(id, from, to, func(entry journal.Entry) { texts += entry.Reply.Text })
		return texts, err
	}
	f.gives("123")(replay("a", 0, math.MaxInt))
	f.gives("2")(replay("a", 1, 2))
	f.gives("12")(replay("fork", 0, 3))
}

func workQueries(f fixture, tx *Tx) {
	f.add(tx, "a", nil)
	f.gives(journal.Work{})(tx.Work("a"))
	for _, work := range []journal.Work{
		{Response: "one", Output: json.RawMessage(`{"b": 1, "a": 12345678901234567890}`), Evidence: journal.Evidence{FilesChanged: []string{"x"}}},
		{Response: "two"},
	} {
		f.ok(tx.SaveWork("a", work))
		f.gives(work)(tx.Work("a"))
	}
	f.missing(tx.Effect("a", "call"))
	f.ok(tx.SaveEffect("a", "call", []byte(`"\u0000"`)))
	f.gives([]byte(`"\u0000"`))(tx.Effect("a", "call"))
	f.gives(map[string]json.RawMessage{"call": []byte(`"\u0000"`)})(tx.Effects("a"))
}

func messageQueries(f fixture, tx *Tx) {
	send := func(from, to, content string) *Message {
		m := &Message{
			User: "ada", Team: "t1", Sender: from, SenderName: "F", Recipient: to, RecipientName: "T",
			Kind: journal.Chat, CreatedAt: tx.Now, Content: content,
		}
		f.ok(tx.InsertMessage(m, "a"))
		return m
	}
	instruction, chat, report := send(Leader, "a", "go"), send("b", "a", "hello"), send("a", Leader, "äöü and more")
	f.gives([]*Message{instruction, chat})(tx.Unread("a"))
	f.gives([]*Message{instruction, chat, report})(tx.MessagesOf("a"))
	f.gives([]*Message{chat, report})(rowsOf(tx.TeamMessages("t1", Paging{Size: 2}, 100)))
	f.gives([]*Message{chat})(tx.AgentMessages("b", 2, 100))
	f.ok(tx.InsertMessage(&Message{Recipient: "b", Kind: journal.Assignment, Content: "the task"}, "b"))
	f.gives("the")(tx.Prompt("b", 3))
	f.gives("")(tx.Prompt("a", 3))
	// Earlier releases stored the server's additions in the prompt's message.
	const earlier = "You are now a fork of that conversation, and your name is b. Your task:\n\näöü\n\n" +
		"When you give your final answer, the server runs `make`."
	f.ok(tx.InsertMessage(&Message{Recipient: "b", Kind: journal.Assignment, Content: earlier}, "b"))
	f.add(tx, "b", nil)
	f.gives(map[string]string{"b": "äöü"})(tx.Prompts("t1", 0, 100, 10))
	f.gives(map[string]string{})(tx.Prompts("t1", 100, 100, 10))
	f.gives(2)(tx.CountUnread("t1", "a"))
	f.gives(0)(tx.CountUnread("t2", Leader))
	report.Content = "äöü"
	f.gives([]*Message{report})(tx.Inbox("ada", 3))
	f.gives([]*Message(nil))(tx.Inbox("bob", 3))

	f.gives(instruction)(tx.DuplicateMessage(instruction))
	f.ok(tx.SetTaken(instruction.ID, true))
	f.gives([]*Message{chat})(tx.Unread("a"))
	f.missing(tx.DuplicateMessage(instruction))
	f.ok(tx.SetAwaited(instruction.ID, true))
	instruction.Taken = true
	instruction.Awaited = true
	f.gives(instruction)(tx.DuplicateMessage(instruction))
}

func linkQueries(f fixture, tx *Tx) {
	for _, id := range []string{"a", "b", "c"} {
		f.add(tx, id, nil)
	}
	f.ok(tx.SetLinks("a", Needs, []string{"c", "b"}))
	f.ok(tx.SetLinks("a", Awaits, []string{"b"}))
	f.gives([]string{"c", "b"})(tx.Targets("a", Needs))
	f.gives([]string{"a"})(tx.Waiters("c", Needs))
	f.gives([]string(nil))(tx.Blockers("c"))
	f.gives([]string(nil))(tx.Waiters("c", Awaits))
	f.add(tx, "done", func(a *Agent) { a.Status, a.Finished = Done, true })
	f.add(tx, "failed", func(a *Agent) { a.Status, a.Finished = Failed, true })
	for want, needs := range map[string][]string{"c": {"done", "c", "b"}, "failed": {"b", "failed"}} {
		f.ok(tx.SetLinks("a", Needs, needs))
		unmet, err := tx.Unmet("a")
		f.ok(err)
		f.gives(want)(unmet.ID, nil)
	}
	f.ok(tx.SetLinks("a", Needs, nil))
	f.gives([]string(nil))(tx.Targets("a", Needs))
	f.gives([]string{"b"})(tx.Targets("a", Awaits))
	f.gives([]string{"b"})(tx.Blockers("a"))
}

func approvalQueries(f fixture, tx *Tx) {
	f.add(tx, "a", func(a *Agent) { a.Worktree = "a" })
	ask := func(id, path string) *Approval {
		a := &Approval{
			ID: id, User: "ada", Team: "t1", Agent: "a", AgentName: "A", CallKey: id,
			Tool: "Edit", Summary: "s", Reason: "r", Path: path, Permit: "{}",
		}
		f.ok(tx.SaveApproval(a))
		return a
	}
	first, second := ask("z", ".env"), ask("y", ".git/config")
	f.gives([]*Approval{first, second})(tx.OpenApprovals("ada"))
	f.gives([]*Approval(nil))(tx.OpenApprovals("bob"))
	f.ok(tx.SetAnnounced("z", true))
	first.CallKey = "moved"
	first.Decision = Always
	first.Comment = "fine"
	f.ok(tx.SaveApproval(first))
	first.Announced = true
	f.gives(first)(tx.Approval("z"))
	f.missing(tx.Approval("x"))
	f.gives([]*Approval{second})(tx.OpenApprovals("ada"))
	f.gives([]*Approval{first, second})(tx.ApprovalsOf("a"))
	f.gives([]string{".env"})(tx.ApprovedPaths("a"))

	f.gives([]*Approval{second})(tx.OpenApprovalsFor("ada", "t1", "", "{}"))
	f.gives([]*Approval(nil))(tx.OpenApprovalsFor("ada", "t1", "coder", "{}"))
	f.ok(tx.WithdrawApprovals("a"))
	second.Decision = Withdrawn
	f.gives([]*Approval{first, second})(tx.ApprovalsOf("a"))

	f.ok(tx.AddGrant("t1", "coder", "{}"))
	f.gives([]string{"{}"})(tx.Grants("t1", "coder"))
	f.gives([]string(nil))(tx.Grants("t1", "explorer"))

	grant := &Grant{Team: "t1", Permit: "{}"}
	f.ok(tx.AddGrant("t1", "", "{}"))
	f.gives([]string{"A"})(tx.EditorsUnder(grant))
	f.ok(tx.DeleteGrant(grant))
	f.gives([]*Grant{{Team: "t1", Template: "coder", Permit: "{}"}})(tx.GrantsIn("t1"))
	first.Decision = Allow
	f.ok(tx.DeleteApprovalOf("a", second.CallKey))
	f.gives([]*Approval{first})(tx.ApprovalsOf("a"))
}

func itemQueries(f fixture, tx *Tx) {
	f.add(tx, "b", func(a *Agent) { a.Batch.Kind = OverItems })
	counts := func(want Batch) {
		f.Helper()
		b, err := tx.Agent("b")
		f.ok(err)
		want.Kind = OverItems
		f.gives(want)(b.Batch, nil)
	}
	var items []*Item
	for i := range 120 { // more than one statement takes
		items = append(items, &Item{Position: i + 1, JSON: `"x"`, State: ItemWaiting})
	}
	items[0].State = ItemDone
	items[1].State = ItemFailed
	f.ok(tx.InsertItems("b", items))
	counts(Batch{Total: 120, Done: 1, Failed: 1})
	f.gives(items[:5])(tx.Items("b", 5))
	f.gives(items[2:4])(tx.ItemsIn("b", ItemWaiting, 2))
	f.missing(tx.Item("b", 121))

	member := f.add(tx, "m", func(a *Agent) { a.Parent, a.Position, a.Status = "b", 2, Paused })
	*items[1] = Item{Position: 2, JSON: `"x"`, Member: "m", State: ItemStarted, Heard: 1 << 40}
	f.ok(tx.SaveItem("b", items[1], ItemFailed))
	counts(Batch{Total: 120, Done: 1})
	f.gives(items[1])(tx.Item("b", 2))
	f.add(tx, "finished", func(a *Agent) { a.Parent, a.Position = "b", 1 })
	f.gives([]string{"m"})(tx.Blockers("b"))
	f.gives(1)(tx.CountStarted("b"))
	f.lists("m")(tx.MembersIn("b", ItemStarted))
	f.gives(false)(tx.AnyGoesOn("b"))
	member.Status = Running
	f.ok(tx.SaveAgent(member))
	f.gives(true)(tx.AnyGoesOn("b"))
	f.ok(tx.SaveWork("m", journal.Work{Response: "so far"}))
	f.gives([]*Row{{Item: *items[1], Name: "m", Named: true, Status: Running, Response: "so far"}, {Item: *items[2]}})(tx.Rows("b", 1, 2))

	items[1].State = ItemFailed
	f.ok(tx.SaveItem("b", items[1], ItemStarted))
	f.ok(tx.SkipItems("b"))
	counts(Batch{Total: 120, Done: 1, Failed: 1})
	f.gives([]*Item(nil))(tx.ItemsIn("b", ItemWaiting, 1))
	f.ok(tx.RetryItems("b"))
	f.ok(tx.SetWinner("b", 2))
	counts(Batch{Total: 120, Done: 1, Winner: 2})
	waiting, err := tx.ItemsIn("b", ItemWaiting, 200)
	f.gives(119)(len(waiting), err)
}

func memberQueries(f fixture, tx *Tx) {
	b := f.add(tx, "b", func(a *Agent) { a.Batch.Kind, a.WebOnly = OverItems, true })
	f.add(tx, "m", func(a *Agent) { a.Parent, a.Position, a.WebOnly, a.Finished = "b", 1, true, true })
	f.add(tx, "child", func(a *Agent) { a.Parent, a.Position, a.WebOnly = "m", BelowMember, true })
	f.lists("b")(tx.Listed("t1", 0, 10))
	f.lists("m child")(tx.Descendants("b"))
	f.lists("child")(tx.UnfinishedDescendants("b"))

	f.ok(tx.EndWebOnly("child"))
	f.lists("b m")(tx.agents(`web_only ORDER BY seq`))
	f.ok(tx.EndWebOnly("m"))
	f.lists("")(tx.agents(`web_only`))
	f.ok(tx.ReleaseName(b))
	f.lists("child")(tx.agents(`named`))

	var mail []*Message
	for _, kind := range []journal.MailKind{journal.Assignment, journal.Assignment, journal.Results, journal.Instruction} {
		mail = append(mail, &Message{Team: "t1", Recipient: "b", Kind: kind})
		f.ok(tx.InsertMessage(mail[len(mail)-1], "b"))
	}
	f.ok(tx.InsertMessage(&Message{Team: "t1", Recipient: "m", Kind: journal.Instruction}, "b"))
	f.gives(mail[3:])(rowsOf(tx.TeamMessages("t1", Paging{Size: 10}, 10)))
	f.gives(mail[1])(tx.Assignment("b"))
	f.gives(mail[2:])(tx.MessagesAfter("b", 0))
	f.gives(mail[3:])(tx.MessagesAfter("b", mail[2].ID))
}
