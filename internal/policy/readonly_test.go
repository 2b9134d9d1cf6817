package policy

import "testing"

func TestReadOnlyCommands(t *testing.T) {
	rules := func(rule string) []Rule {
		parsed, err := ParseRules([]string{rule})
		if err != nil {
			t.Fatal(err)
		}
		return parsed
	}
	for _, test := range []struct {
		name     string
		change   func(*Guard, *Action)
		verdict  Verdict
		readOnly bool
	}{
		{"a command that would ask runs read-only", func(*Guard, *Action) {}, Allow, true},
		{"so does a redirection to a protected path", func(_ *Guard, a *Action) { a.Target = "make > .bashrc" }, Allow, true},
		{"an allow rule lets it write", func(g *Guard, _ *Action) { g.Chain[0].Allow = rules("Bash(make:*)") }, Allow, false},
		{"accept_edits lets it write", func(g *Guard, _ *Action) { g.Chain[0].Mode = AcceptEdits }, Allow, false},
		{"bypass lets it write", func(g *Guard, _ *Action) { g.Chain[0].Mode = Bypass }, Allow, false},
		{"a worktree lets it write", func(g *Guard, _ *Action) { g.Worktree = "/trees/a" }, Allow, false},
		{"an ask rule still asks", func(g *Guard, _ *Action) { g.Chain[0].Ask = rules("Bash(make:*)") }, Ask, true},
		{"a deny rule still refuses", func(g *Guard, _ *Action) { g.Chain[0].Deny = rules("Bash(make:*)") }, Refuse, true},
		{"explore still refuses", func(g *Guard, _ *Action) { g.Chain[0].Mode = Explore }, Refuse, true},
		{"without a sandbox it asks", func(g *Guard, _ *Action) { g.Sandboxed = nil }, Ask, false},
		{"lifting the sandbox asks", func(_ *Guard, a *Action) { a.Unsandboxed = true }, Ask, true},
		{"a worker above still asks", func(g *Guard, _ *Action) {
			g.Chain = append(g.Chain, Context{Directories: []string{"/work"}})
		}, Ask, true},
		{"a child that could write is held to it", func(g *Guard, _ *Action) {
			g.Chain = append([]Context{{Mode: Bypass, Directories: []string{"/work"}}}, g.Chain...)
		}, Allow, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			g := &Guard{
				Chain: []Context{{Directories: []string{"/work"}, ReadOnlyCommands: true}}, Workspace: "/work",
				Sandboxed: func() bool { return true }, Resolve: func(path string) string { return path },
			}
			action := Action{Tool: "Bash", Kind: Command, Target: "make test"}
			test.change(g, &action)
			if verdict, readOnly := g.Decide(action).Verdict, g.RunsReadOnly(action.Target); verdict != test.verdict || readOnly != test.readOnly {
				t.Errorf("got %v and read-only %t, want %v and %t", verdict, readOnly, test.verdict, test.readOnly)
			}
		})
	}
}
