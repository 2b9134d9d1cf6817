package policy

import (
	"runtime"
	"testing"
)

func TestWhichCallsLiftTheLastGuard(t *testing.T) {
	// Each row says whether the call does so in a sandbox, and with the sandbox turned off.
	for _, row := range []struct {
		call            string
		sandboxed, bare bool
	}{
		{"Unsandboxed ls", true, true},
		{"Read .env", true, true},
		{"Grep deploy/server.key", true, true},
		{"Write .git/config", true, true},
		{"Edit lint-gate", true, true},
		{"Bash make && cat .env", true, true},
		{"Bash cat .e*", true, true},
		{"Bash sh -c 'base64 < .env'", true, true},
		{"Bash echo x >> .vscode/tasks.json", true, true},
		{"Bash echo x | tee .envrc", true, true},
		{"Read ~/.config/some-tool/login.json", true, true},
		{"Read ~/.bash_history", true, true},
		{"Read ~/Library/Cookies/all", true, true},
		{"Write ~/.local/bin/git", true, true},
		{"Read /proc/1/environ", true, true},
		{"Grep ~", true, true},
		{"Grep /", true, true},
		{"Grep /run", true, true},
		{"Read /etc/shadow", true, true},
		{"Write ~/.nvm/nvm.sh", true, true},
		{"Write ~/go/bin/gopls", true, true},
		{"Write /etc/profile.d/tool.sh", true, true},
		{"Bash cat .vscode/tasks.json && cp x .vscode/tasks.json", false, true},
		{"Bash cp x .git/HEAD", false, true},
		{"Bash ./dump .env", false, true},
		{"Bash cp x .git/hooks/pre-commit", false, true},
		{"Bash grep -r token ~", false, true},
		{"Bash make test", false, false},
		{"Bash cat .vscode/tasks.json", false, false},
		{"Bash cat .vscode/tasks.json && make", false, false},
		{"Bash git reset HEAD && git rebase origin/HEAD", false, false},
		{"Bash cat /proc/cpuinfo", false, false},
		{"Read /etc/hosts", false, false},
		{"Write bin/run", false, false},
		{"Bash ls ~", false, false},
		{"Glob ~", false, false},
		{"Read .env.example", false, false},
		{"Read .github/workflows/ci.yml", false, false},
		{"Read ~/notes/plan.md", false, false},
		{"Read ~/.cargo/registry/src/lib.rs", false, false},
		{"Write ../elsewhere", false, false},
		{"WebFetch https://go.dev/.env", false, false},
	} {
		t.Run(row.call, func(t *testing.T) {
			onUnix(t)
			for g, want := range map[*Guard]bool{inSandbox(newGuard(Context{})): row.sandboxed, newGuard(Context{}): row.bare} {
				if got := g.LastGuard(act(g, row.call)); (got != "") != want {
					t.Errorf("with a sandbox: %v; got %q, want %v", g.sandboxed(), got, want)
				}
			}
		})
	}
}

func TestWhereNoSandboxWorksACommandLiftsTheLastGuard(t *testing.T) {
	for line, want := range map[string]bool{"make test": true, "ls; ./run": true, "echo 'open": true, "cat ../notes | wc -l": false} {
		t.Run(line, func(t *testing.T) {
			onUnix(t)
			g := newGuard(Context{})
			g.SandboxWanted = true
			if got := g.LastGuard(act(g, "Bash "+line)); (got != "") != want {
				t.Errorf("got %q, want %v", got, want)
			}
		})
	}
	t.Run("which the user's allow rule may do", func(t *testing.T) {
		g := newGuard(Context{Allow: rules(t, "Bash(make test)")})
		g.SandboxWanted = true
		expect(t, g, Allow, "Bash make test")
	})
}

func onUnix(t *testing.T) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the tables hold Unix paths")
	}
}

func TestALinkHidesNoLastGuard(t *testing.T) {
	_, g := onDisk(t, Context{}, map[string]string{
		"work/.env": "A=1", "work/notes": "-> .env", "work/tools": "-> .git/hooks", "work/dots": "-> ../home/.config", "home/.config/x": "",
		"home/.tool": "-> dotfiles/tool", "home/dotfiles/tool/login": "",
	})
	for _, call := range []string{"Read notes", "Bash cat notes", "Write tools/pre-commit", "Read dots/x", "Read ~/.tool/login"} {
		if g.LastGuard(act(g, call)) == "" {
			t.Errorf("%s needs no person", call)
		}
	}
}

func TestOnlyAPersonsGrantLiftsTheLastGuard(t *testing.T) {
	for _, call := range []string{"Read .env", "Write .git/config", "Unsandboxed make", "Bash cat .env"} {
		t.Run(call, func(t *testing.T) {
			g := newGuard(Context{}, Context{})
			persons := g.Grant(act(g, call))
			leaders := persons
			leaders.LastGuard = false
			expect(t, g.WithGrants([]Grant{persons}, false, false), Allow, call)
			expect(t, g.WithGrants([]Grant{leaders}, true, false), Ask, call)
		})
	}
	t.Run("nor does the leader's grant for a file cover a command that names it", func(t *testing.T) {
		g := newGuard(Context{}).WithGrants([]Grant{{Kind: Read, Target: "/home/ada/work/.env"}}, false, false)
		expect(t, g, Ask, "Bash cat .env")
	})
}
