package policy

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func allModes() []Mode { return []Mode{Default, AcceptEdits, Explore, Bypass, DontAsk} }

func inEveryMode(t *testing.T, test func(*testing.T, Mode)) {
	for _, mode := range allModes() {
		t.Run(string(mode), func(t *testing.T) { test(t, mode) })
	}
}

// Each case matches its own step and a later one, so a change in the order of the steps fails it.
func TestTheFirstStepThatMatchesWins(t *testing.T) {
	for _, row := range []struct {
		name     string
		context  Context
		approved bool
		call     string
		want     Verdict
	}{
		{"1 a deny rule before an approval", Context{Deny: rules(t, "Bash")}, true, "Bash make", Refuse},
		{"1 the tool list before an approval", Context{Only: rules(t, "Bash(ls)")}, true, "Bash make", Refuse},
		{"2 an approval before an ask rule", Context{Ask: rules(t, "Bash")}, true, "Bash make", Allow},
		{"2 an ask rule before a safe read", Context{Ask: rules(t, "Read")}, false, "Read a", Ask},
		{"3 a read-only command before explore", Context{Mode: Explore}, false, "Bash ls", Allow},
		{"4 bypass before a protected path", Context{Mode: Bypass}, false, "Write .git/config", Allow},
		{"5 explore before a protected path", Context{Mode: Explore}, false, "Write .git/config", Refuse},
		{"6 a protected path before accept_edits", Context{Mode: AcceptEdits}, false, "Write .git/config", Ask},
		{"6 a protected path before an allow rule", Context{Allow: rules(t, "Edit")}, false, "Write .git/config", Ask},
		{"7 accept_edits with no rule", Context{Mode: AcceptEdits}, false, "Write a", Allow},
		{"8 an allow rule", Context{Allow: rules(t, "Edit")}, false, "Write a", Allow},
		{"9 nothing else", Context{}, false, "Write a", Ask},
	} {
		t.Run(row.name, func(t *testing.T) {
			g := newGuard(row.context)
			if row.approved {
				g.Grants = []Grant{g.Grant(act(g, row.call))}
			}
			expect(t, g, row.want, row.call)
		})
	}
}

func TestModes(t *testing.T) {
	// One letter for each of default, accept_edits, explore, bypass and dont_ask: Allow, ask (?) or Refuse.
	for _, row := range []struct{ call, plain, sandboxed string }{
		{"TeamSay", "AAAAA", ""},
		{"AgentCreate coder", "AAAAA", ""},
		{"Lookup {}", "AAAAA", ""},
		{"Read src/a.go", "AAAAA", ""},
		{"Read .env.example", "AAAAA", ""},
		{"Read .git/HEAD", "AAAAA", ""},
		{"Read testdata/server.key", "AAAAA", ""},
		{"Read .env", "???AR", ""},
		{"Read app/.ENV.local", "???AR", ""},
		{"Read deploy/server.pem", "???AR", ""},
		{"Read ../work-too/x", "???AR", ""},
		{"Read ~/.ssh/config", "???AR", ""},
		{"Read ~/state/state.db", "RRRRR", ""},
		{"Read .mcp-subagents/config.yaml", "RRRRR", ""},
		{"Write ~/STATE/x", "RRRRR", ""},
		{"Write src/a.go", "?ARAA", ""},
		{"Write .github/workflows/ci.yml", "?ARAA", ""},
		{"Write .gitignore", "?ARAA", ""},
		{"Edit ../x", "??RAR", ""},
		{"Write .git/hooks/pre-commit", "??RAR", ""},
		{"Write vendor/x/.GIT/config", "??RAR", ""},
		{"Write .claude/agents/a.md", "??RAR", ""},
		{"Write .github/agents/a.md", "??RAR", ""},
		{"Write .vscode/tasks.json", "??RAR", ""},
		{"Write lint-gate", "??RAR", ""},
		{"Write .env.local", "??RAR", ""},
		{"Bash ls -la", "AAAAA", ""},
		{"Bash grep -rn TODO .", "??RAR", "AAAAA"},
		{"Bash go test ./...", "??RAR", "?ARAA"},
		{"Bash cat ../x", "??RAR", "?ARAA"},
		{"Bash ls (", "??RAR", "?ARAA"},
		{"Bash echo x > out", "?ARAA", ""},
		{"Bash echo x > .git/config", "??RAR", ""},
		{"Bash cat ~/state/state.db", "RRRRR", ""},
		{"Bash sqlite3 ~/state/state.db", "RRRRR", ""},
		{"Unsandboxed ls", "??RAR", ""},
		{"WebFetch https://go.dev/", "???AR", ""},
		{"WebSearch tides", "???AR", ""},
		{"docs__search {}", "???AR", ""},
		{"Deploy {}", "??RAR", ""},
	} {
		for i, mode := range allModes() {
			t.Run(row.call+" in "+string(mode), func(t *testing.T) {
				want := func(letters string) Verdict { return Verdict(strings.IndexByte("A?R", letters[i])) }
				expect(t, newGuard(Context{Mode: mode}), want(row.plain), row.call)
				expect(t, inSandbox(newGuard(Context{Mode: mode})), want(cmp.Or(row.sandboxed, row.plain)), row.call)
			})
		}
	}
}

func TestDenyAndForbidBeatEverything(t *testing.T) {
	calls := []string{"Read vault/k", "Grep vault", "Write vault/k", "Edit gen/a", "Write gen/a", "Bash git push", "AgentCreate coder", "WebFetch https://x.test/"}
	denied := rules(t, "Read(vault/**) ; Edit(gen/**) ; Bash(git push:*) ; AgentCreate(coder) ; WebFetch")
	for _, mode := range allModes() {
		deny := newGuard(Context{Mode: mode, Allow: rules(t, "*"), Deny: denied})
		forbid := newGuard(Context{Mode: mode})
		forbid.Forbid = denied
		for kind, g := range map[string]*Guard{"deny": deny, "forbid": forbid} {
			t.Run(kind+" in "+string(mode), func(t *testing.T) {
				g.WebOnly, g.AcceptEdits = true, true
				for _, text := range calls {
					g.Grants = append(g.Grants, g.Grant(act(g, text)))
				}
				expect(t, g, Refuse, calls...)
			})
		}
	}
}

func TestAskRulesComeBeforeTheMode(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode Mode) {
		g := newGuard(Context{Mode: mode, Allow: rules(t, "*"), Ask: rules(t, "Read(notes/**) ; Bash(ls:*) ; TeamSay")})
		want := Ask
		if mode == DontAsk {
			want = Refuse
		}
		expect(t, g, want, "Read notes/a", "Bash pwd && ls", "Bash cat notes/a", "TeamSay")
		g.Grants = []Grant{g.Grant(act(g, "Bash pwd && ls"))}
		expect(t, g, Allow, "Bash pwd && ls")
	})
}

func TestAllowRulesComeLast(t *testing.T) {
	allow := rules(t, "Read ; Edit ; Bash ; WebFetch ; WebSearch ; mcp__docs ; Deploy")
	g := newGuard(Context{Allow: allow})
	expect(t, g, Allow, "Read .env", "Read /etc/hosts", "Write ../x", "Bash make", "WebSearch x", "docs__a {}", "Deploy {}")
	expect(t, g, Ask, "Write .git/config", "Write ~/.zshrc", "Bash make > .envrc", "Unsandboxed make", "Bash make (")
	g = newGuard(Context{Mode: Explore, Allow: allow})
	expect(t, g, Allow, "Read /etc/hosts", "WebFetch https://go.dev", "WebSearch x", "docs__a {}")
	expect(t, g, Refuse, "Write x", "Bash make", "Deploy {}")
}

func TestGrantsAreNarrow(t *testing.T) {
	g := newGuard(Context{})
	for _, text := range []string{"Bash touch a", "WebFetch https://go.dev/a", "docs__search {}", "Write .vscode/a.json", "Read ../x"} {
		g.Grants = append(g.Grants, g.Grant(act(g, text)))
	}
	expect(t, g, Allow, "Bash touch a", "WebFetch https://GO.dev/b", `docs__search {"q":1}`, "Edit .vscode/a.json", "Read ../x")
	expect(t, g, Ask, "Bash touch a b", "Unsandboxed touch a", "WebFetch https://pkg.go.dev/", "docs__delete {}", "Write ../x", "Write y")
	g.AcceptEdits = true
	expect(t, g, Allow, "Write y")
	expect(t, inSandbox(g), Ask, "Write ../y", "Write .vscode/b.json", "Bash make")
}

func TestAWorkerWithOnlyWebToolsNeedsNoApproval(t *testing.T) {
	inEveryMode(t, func(t *testing.T, mode Mode) {
		g := newGuard(Context{Mode: mode}, Context{Mode: Default})
		g.WebOnly = true
		expect(t, g, Allow, "WebFetch https://go.dev/", "WebSearch x")
	})
}

func TestLiftingTheSandbox(t *testing.T) {
	g := inSandbox(newGuard(Context{Mode: AcceptEdits, Allow: rules(t, "Unsandboxed(npm install:*) ; Bash ; *"), Deny: rules(t, "Bash(npm install evil)")}))
	expect(t, g, Allow, "Unsandboxed npm install", "Unsandboxed cd web && npm install 2>&1 | tail -5")
	expect(t, g, Ask, "Unsandboxed make", "Unsandboxed npm install && make", "Unsandboxed ls", "Unsandboxed npm install; grep -r x .")
	expect(t, g, Refuse, "Unsandboxed npm install evil")

	g = inSandbox(newGuard(Context{Mode: Bypass, Deny: rules(t, "Unsandboxed")}))
	expect(t, g, Allow, "Bash make")
	expect(t, g, Refuse, "Unsandboxed make")

	g = newGuard(Context{Mode: Bypass})
	g.SandboxRequired = true
	g.Grants = []Grant{g.Grant(act(g, "Unsandboxed make"))}
	expect(t, g, Refuse, "Bash ls")
	expect(t, inSandbox(g), Refuse, "Unsandboxed make")
	expect(t, g, Allow, "Bash make")
}

func TestAToolListHoldsInEveryMode(t *testing.T) {
	only := rules(t, "Bash(git log:*) ; AgentCreate(scout, Triager) ; Edit(docs/**) ; Read(src/**)")
	inEveryMode(t, func(t *testing.T, mode Mode) {
		g := newGuard(Context{Mode: Bypass}, Context{Mode: mode, Only: only})
		expect(t, g, Refuse, "Bash touch x", "Bash cat src/a", "Bash ls", "Bash git status", "Bash git log; rm x", "Bash git log > docs/x",
			"Bash git log; head < src/a", "Bash git log (", "AgentCreate coder", "Write src/a", "Read docs/a", "Grep .")
		expect(t, g, Allow, "AgentCreate triager", "Read src/a", "Grep src", "TeamSay")
	})
	g := newGuard(Context{Only: rules(t, "Bash(git log:*) ; Bash(mkdir:*)")})
	expect(t, g, Allow, "Bash cd src && git log --oneline 2>/dev/null | head -5")
	expect(t, g, Ask, "Bash mkdir x")
}

func TestTheLastPatternWins(t *testing.T) {
	var patterns []Pattern
	for i, r := range rules(t, "Bash(*) ; Bash(git *) ; Bash(git push*) ; Edit(*) ; Edit(docs/**) ; Read(*)") {
		patterns = append(patterns, Pattern{r, []Verdict{Ask, Allow, Refuse, Refuse, Allow, Allow}[i]})
	}
	g := newGuard(Context{Patterns: patterns, Deny: rules(t, "Bash(git gc)")})
	expect(t, g, Allow, "Bash git commit -m x", "Bash git add . && git diff", "Write docs/a.md")
	expect(t, g, Ask, "Bash ls", "Bash git diff; make")
	expect(t, g, Refuse, "Bash git push", "Bash git add . && env git push", "Bash git gc", "Write src/a", "Bash git diff > src/a")
}

func TestWorktree(t *testing.T) {
	const tree = "/home/ada/state/trees/1"
	inTree := func(chain ...Context) *Guard {
		g := inSandbox(newGuard(chain...))
		g.Worktree = tree
		return g
	}
	g := inTree(Context{Deny: rules(t, "Read(./vault/**) ; Edit(//home/ada/work/gen/**)")}, Context{})
	expect(t, g, Allow, "Write a.go", "Read a.go", "Bash go test ./... > out.txt")
	expect(t, g, Ask, "Write .git", "Write lint-gate", "Read .env", "Write /home/ada/x", "Unsandboxed make")
	expect(t, g, Refuse, "Read vault/k", "Write gen/a", "Read .mcp-subagents/config.yaml", "Read ../2/a.go")
	for _, text := range []string{"Write ~/work/src/A.go", "Read ~/work/src/A.go", "Bash echo > ~/work/src/A.go", "Bash cd ~/work/src/A.go && make"} {
		if d := g.Decide(act(g, text)); d.Verdict != Refuse || !strings.Contains(d.Reason, tree+"/src/A.go") {
			t.Errorf("%s: %v does not name the right path", text, d)
		}
	}
	if g.Dir() != tree || !slices.Equal(g.Directories(), []string{tree}) {
		t.Errorf("works in %s and %v", g.Dir(), g.Directories())
	}
	if !slices.Contains(g.HiddenGlobs(), tree+"/vault") || !slices.Contains(g.ProtectedPaths(), tree+"/lint-gate") {
		t.Errorf("hides %v and protects %v", g.HiddenGlobs(), g.ProtectedPaths())
	}
	expect(t, inTree(Context{Mode: Bypass}), Refuse, "Write ~/work/a", "Write ~/WORK/a")
	expect(t, inTree(Context{Mode: Explore}), Refuse, "Write a", "Bash make")

	g = inTree(Context{Directories: []string{"/home/ada/work", "/home/ada/lib"}})
	expect(t, g, Ask, "Bash make", "Write ~/lib/a")
	g = inTree(Context{})
	g.Sandboxed = nil
	expect(t, g, Ask, "Bash make")
	if g = inTree(Context{Directories: []string{"/home"}}); !slices.Contains(g.ProtectedPaths(), g.Workspace) {
		t.Error("the sandbox could write the original through its parent")
	}
}

func TestSeveralUsers(t *testing.T) {
	g := inSandbox(newGuard(Context{Mode: Bypass}))
	g.Confined = true
	g.Grants = []Grant{g.Grant(act(g, "Read ../bob/x"))}
	expect(t, g, Refuse, "Read ../bob/x", "Grep ..", "Write /usr/x", "Write /tmp/x", "Unsandboxed ls")
	expect(t, g, Allow, "Read /usr/include/stdio.h", "Write a", "Bash make > /tmp/log")
	g.Sandboxed = nil
	expect(t, g, Refuse, "Bash cat ../bob/x")

	g = &Guard{Chain: []Context{{Mode: Bypass, Directories: []string{"/opt/w/ada"}}}, Workspace: "/opt/w/ada", Confined: true}
	expect(t, g, Refuse, "Read /opt/w/bob/x")
}

func TestHidesIgnoresWhetherAFileIsOutside(t *testing.T) {
	g := newGuard(Context{Deny: rules(t, "Read(*.csv)"), Ask: rules(t, "Read(notes/)"), Allow: rules(t, "Read(.env.test)")})
	for path, want := range map[string][2]bool{ // may read, hides
		"work/a.go": {true, false}, "other/a.go": {false, false}, "work/x/b.CSV": {false, true}, "work/notes/a": {false, true},
		"work/.env": {false, true}, "work/.env.test": {true, false}, "state/state.db": {false, true}, ".aws/credentials": {false, true},
	} {
		path = "/home/ada/" + path
		if got := [2]bool{g.MayRead(path), g.Hides(path)}; got != want {
			t.Errorf("%s: got %v, want %v", path, got, want)
		}
	}
}

func TestSummary(t *testing.T) {
	g := newGuard(Context{})
	long := "echo " + strings.Repeat("a", 50_000) + "; rm x"
	for text, want := range map[string]string{
		"Bash npm install": "npm install", "Unsandboxed npm install": "[unsandboxed] npm install", "Bash " + long: long,
		"Bash rm x\r\x1b[2Kls \u202e": `rm x\r\x1b[2Kls \u202e`, "Write src/ü.go": "src/ü.go", "Write ../x": "/home/ada/x",
		`docs__search {"q":1}`: `docs__search {"q":1}`, "TeamSay": "TeamSay",
	} {
		if got := g.Summary(act(g, text)); got != want {
			t.Errorf("got %.80q, want %.80q", got, want)
		}
	}
}

func TestReasonsNameTheCause(t *testing.T) {
	for _, row := range []struct {
		mode       Mode
		call, want string
	}{
		{Default, "Bash ls && npm install", `"npm install" is not known to only read`},
		{Default, "Bash cat ../x", "/home/ada/x is outside the working directories"},
		{Default, "Read .env", ".env may hold secrets"},
		{AcceptEdits, "Write .git/config", ".git/config is a protected path"},
		{Explore, "Bash grep -r x .", "no recursion"},
		{Explore, "Bash ls > out", "it changes out"},
		{DontAsk, "Bash make", "dont_ask"},
		{Bypass, "Bash env git push", "the deny rule Bash(git push:*)"},
		{Bypass, "Bash ls (", "cannot be parsed"},
	} {
		t.Run(row.call, func(t *testing.T) {
			g := newGuard(Context{Mode: row.mode, Deny: rules(t, "Bash(git push:*)")})
			if got := g.Decide(act(g, row.call)).Reason; !strings.Contains(filepath.ToSlash(got), row.want) {
				t.Errorf("got %q, want %q in it", got, row.want)
			}
		})
	}
}

func TestOutside(t *testing.T) {
	g := newGuard(Context{Mode: Bypass, Patterns: []Pattern{
		{Rule{Tool: "Outside"}, Refuse}, {Rule{"Outside", "~/lib/**"}, Allow}, {Rule{"Read", "~/notes/**"}, Allow},
	}})
	expect(t, g, Allow, "Read a", "Write sub/a", "Read ~/lib/a", "Write ~/lib/a", "Bash make >/dev/null")
	expect(t, g, Refuse, "Read ../a", "Grep /etc", "Write ~/a", "Read ~/notes/a", "Bash cat ../a", "Bash make > ../a", "Bash cd ..")
	if g.Hides("/usr/lib/libc.so") {
		t.Error("the rule hides the system from commands")
	}
	expect(t, newGuard(Context{Allow: rules(t, "Outside")}), Ask, "Read ../a", "Write ../a")
}

func TestASkillsFilesAreReadWithoutApproval(t *testing.T) {
	for mode, otherwise := range map[Mode]Verdict{Default: Ask, DontAsk: Refuse} {
		g := newGuard(Context{Mode: mode, Deny: rules(t, "Read(~/skills/a/draft)")}, Context{Mode: mode})
		g.Skills = []string{"", "/home/ada/skills/a"}
		g = g.WithGrants(nil, false, false)
		expect(t, g, Allow, "Read ~/skills/a/forms.md", "Glob ~/skills/a", "Bash cat ~/skills/a/forms.md")
		expect(t, g, otherwise, "Read ~/skills/b/forms.md", "Read ~/skills/a/.env", "Write ~/skills/a/forms.md")
		expect(t, g, Refuse, "Read ~/skills/a/draft")
	}
}

func TestRulesKnowAHashedToolByItsFullName(t *testing.T) {
	call := Action{Kind: MCP, Tool: "db__drop_0a1b2c3d", FullName: "db__Drop_all"}
	for _, rule := range []string{"db__drop_all", "mcp__db__drop.all", "db__drop_0a1b2c3d", "mcp__db"} {
		denied, allowed := newGuard(Context{Mode: Bypass, Deny: rules(t, rule)}), newGuard(Context{Allow: rules(t, rule)})
		if denied.Decide(call).Verdict != Refuse || allowed.Decide(call).Verdict != Allow {
			t.Errorf("%s misses the tool", rule)
		}
	}
}
