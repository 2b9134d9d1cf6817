package instructions

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// tree maps paths to their content, or to "-> TARGET" for a link. Each text that a test looks for is a <word>.
type tree map[string]string

// A world is a repository in repo, whose folder api is the workspace, beside a home directory.
type world struct {
	*testing.T
	root  string
	guard *policy.Guard
	trust Trust
}

func newWorld(t *testing.T, files tree) *world {
	w := &world{T: t, root: fsx.RealPath(t.TempDir()), trust: Trust{Approves: func(string, string) bool { return false }}}
	w.write(tree{"repo/.git/HEAD": "", "repo/api/.keep": ""})
	w.write(files)
	workspace := w.path("repo/api")
	w.guard = &policy.Guard{Chain: []policy.Context{{Directories: []string{workspace}}}, Workspace: workspace, Home: w.path("home")}
	return w
}

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) write(files tree) {
	for name, content := range files {
		err := os.MkdirAll(filepath.Dir(w.path(name)), 0o755)
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			if err := os.Symlink(target, w.path(name)); err != nil {
				w.Skip("no links here:", err)
			}
		} else if err == nil {
			err = os.WriteFile(w.path(name), []byte(content), 0o644)
		}
		if err != nil {
			w.Fatal(err)
		}
	}
}

func (w *world) prompt() string { return NewReader(w.guard, w.trust).Prompt() }

// has checks that text has just these words, in this order.
func (w *world) has(text, words string) {
	w.Helper()
	got := strings.NewReplacer("<", "", ">", "").Replace(strings.Join(regexp.MustCompile(`<\w+>`).FindAllString(text, -1), " "))
	if got != words {
		w.Errorf("got %q, want %q, in:\n%.2000s", got, words, text)
	}
}

func deny(rules ...string) func(*world) {
	return func(w *world) {
		for _, content := range rules {
			content = strings.ReplaceAll(content, "ROOT", "/"+filepath.ToSlash(w.root))
			w.guard.Chain[0].Deny = append(w.guard.Chain[0].Deny, policy.Rule{Tool: "Read", Content: content})
		}
	}
}

func bypass(w *world) { w.guard.Chain[0].Mode = policy.Bypass }

func inWorktree(w *world) {
	w.guard.Worktrees = w.path("trees")
	w.guard.Worktree = w.path("trees/one/api")
}

func confined(w *world) { w.guard.Confined = true }

func TestPrompt(t *testing.T) {
	const agents = "repo/api/AGENTS.md"
	outside := tree{agents: "<a> @../../out.md @~/mine.md", "repo/CLAUDE.md": "-> ../linked.md",
		"out.md": "<out>", "home/mine.md": "<mine>", "linked.md": "<linked>"}
	chain := tree{agents: "@1.md"}
	for i := 1; i <= 7; i++ {
		chain[fmt.Sprintf("repo/api/%d.md", i)] = fmt.Sprintf("<%d> @%d.md", i, i+1)
	}
	for _, test := range []struct {
		name  string
		files tree
		setUp []func(*world)
		want  string
	}{
		{name: "from the top down", want: "top api", files: tree{
			"AGENTS.md": "<above>", "repo/CLAUDE.md": "<top>", agents: "\ufeff<api>\r\n", "repo/web/AGENTS.md": "<web>", "repo/api/v1/AGENTS.md": "<v1>"}},
		{name: "a repository in the home directory is none", want: "api", files: tree{"repo/AGENTS.md": "<top>", agents: "<api>"},
			setUp: []func(*world){func(w *world) { w.guard.Home = w.path("repo") }}},
		{name: "the override, else AGENTS.md, else Claude's", want: "override api", files: tree{
			"repo/AGENTS.override.md": "<override>", "repo/AGENTS.md": "<top>", agents: "<api>", "repo/api/CLAUDE.md": "<claude>"}},
		{name: "Claude's files behind a blank one", want: "claude hidden rule local", files: tree{
			agents: " \n", "repo/api/CLAUDE.md": "<claude>", "repo/api/.claude/CLAUDE.md": "<hidden>", "repo/api/CLAUDE.local.md": "<local>",
			"repo/api/.claude/rules/go/a.md": "<rule>", "repo/api/.claude/rules/b.md": "---\npaths: '*.ts'\n---\n<ts>"}},
		{name: "a file comes once", want: "top", files: tree{"repo/AGENTS.md": "<top>", "repo/api/CLAUDE.md": "@../AGENTS.md"}},
		{name: "imports start at their file", want: "a b c", files: tree{agents: "<a> @docs/b.md", "repo/api/docs/b.md": "<b> See @c.txt.",
			"repo/api/docs/c.txt": "<c>", "repo/api/c.txt": "<wrong>"}},
		{name: "imports nest five deep", want: "1 2 3 4 5", files: chain},
		{name: "a cycle, a missing file, a folder, a loop and a binary", want: "a b", files: tree{
			agents: "<a> @gone.md @docs @loop.md @bin @b.md", "repo/api/b.md": "<b> @AGENTS.md @b.md", "repo/api/docs/x": "<x>",
			"repo/api/loop.md": "-> loop.md", "repo/api/bin": "\x00<bin>"}},
		{name: "beside the workspace, only Markdown and what the top imports", want: "top package style", files: tree{
			"repo/AGENTS.md": "<top> @package.json", "repo/package.json": "<package>", agents: "@../style.md @../web/main.go",
			"repo/style.md": "<style>", "repo/web/main.go": "<code>"}},
		{name: "no secret, in any mode", setUp: []func(*world){bypass}, files: tree{
			agents: "@.env @.npmrc @key.md", "repo/api/.env": "<env>", "repo/api/key.md": "-> .env", "repo/CLAUDE.md": "-> api/.env",
			"repo/api/.npmrc": "<npmrc>\n//registry.example/:_authToken=made-up-token-1234\n"}},
		{name: "nothing that a rule denies", want: "claude", setUp: []func(*world){deny("./AGENTS.md", "private/**", "ROOT/repo/AGENTS.md")},
			files: tree{agents: "<a>", "repo/api/CLAUDE.md": "<claude> @private/x.md", "repo/api/private/x.md": "<x>", "repo/AGENTS.md": "<top>"}},
		{name: "none of the server's state", files: tree{agents: "-> state/MEMORY.md", "repo/api/state/MEMORY.md": "<memory>"},
			setUp: []func(*world){func(w *world) { w.guard.Private = []string{w.path("repo/api/state")} }}},
		{name: "nothing outside without trust", want: "a", files: outside, setUp: []func(*world){bypass}},
		{name: "nor what Read would ask for", want: "a", files: outside, setUp: []func(*world){func(w *world) { w.trust.Trusted = true }}},
		{name: "with trust, what Read may read", want: "linked a out mine", files: outside,
			setUp: []func(*world){bypass, func(w *world) { w.trust.Trusted = true }}},
		{name: "with several users, only the workspace", want: "a", files: tree{"repo/AGENTS.md": "<top>", agents: "<a> @../x.md", "repo/x.md": "<x>"},
			setUp: []func(*world){confined}},
		{name: "a worktree's own, and the ignored ones", want: "top2 api2 local", setUp: []func(*world){inWorktree}, files: tree{
			"repo/AGENTS.md": "<top>", agents: "<api>", "repo/api/CLAUDE.local.md": "<local>",
			"trees/one/AGENTS.md": "<top2>", "trees/one/api/AGENTS.md": "<api2>"}},
		{name: "a worktree with several users", want: "api2", setUp: []func(*world){inWorktree, confined},
			files: tree{"trees/one/AGENTS.md": "<top2>", "trees/one/api/AGENTS.md": "<api2>"}},
		{name: "rules hold for a worktree's copies", setUp: []func(*world){inWorktree, deny("./AGENTS.md", "ROOT/repo/AGENTS.md")},
			files: tree{"trees/one/AGENTS.md": "<top2>", "trees/one/api/AGENTS.md": "<api2>"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, test.files)
			for _, setUp := range test.setUp {
				setUp(w)
			}
			prompt := w.prompt()
			w.has(prompt, test.want)
			if strings.Contains(prompt, w.path("trees")) {
				t.Errorf("the prompt depends on the worktree's place:\n%s", prompt)
			}
		})
	}
}

func TestALinkedFolderOfRulesShowsNoNames(t *testing.T) {
	w := newWorld(t, tree{"repo/api/.claude/rules": "-> ../../../home", "home/diary.md": "<diary>"})
	if prompt := w.prompt(); prompt != "" {
		t.Errorf("got %q", prompt)
	}
}

func TestHugeFilesAreCutAndLoseNothingElse(t *testing.T) {
	files := tree{"repo/AGENTS.md": "<top> @0.md @1.md @2.md @3.md @4.md @5.md @small.md", "repo/small.md": "<small>", "repo/api/AGENTS.md": "<api>"}
	for i := range 6 {
		files[fmt.Sprintf("repo/%d.md", i)] = fmt.Sprintf("<%d>\n%s<end>", i, strings.Repeat("a line\n", 50_000))
	}
	w := newWorld(t, files)
	prompt := w.prompt()
	w.has(prompt, "top 0 1 2 3 4 5 small api")
	if len(prompt) > maxTotal+1000 || strings.Count(prompt, "is cut here") != 6 {
		t.Errorf("the prompt has %d bytes and %d cuts", len(prompt), strings.Count(prompt, "is cut here"))
	}
}

func TestInstructionsForUsedFiles(t *testing.T) {
	w := newWorld(t, tree{
		"repo/api/AGENTS.md": "<api>", "repo/api/a/AGENTS.md": "<a> @../AGENTS.md @more.md", "repo/api/a/more.md": "<more>",
		"repo/api/a/b/CLAUDE.md": "<b>", "repo/api/c/AGENTS.md": "<c>", "repo/web/AGENTS.md": "<web>",
		"repo/api/node_modules/p/AGENTS.md": "<dependency>",
		"repo/.claude/rules/list.md":        "---\npaths:\n  - \"api/**/*.{ts,tsx}\"\n---\n<ts>",
		"repo/api/.claude/rules/bare.md":    "---\npaths: **/*.sql, db/\n---\n<sql>",
		"trees/one/api/d/AGENTS.md":         "<d>",
	})
	inWorktree(w)
	var given []string
	for _, step := range []struct{ used, want string }{
		{"trees/one/api/main.go", ""}, {"trees/one/web/main.go", ""}, {"trees/one/api/node_modules/p/index.js", ""},
		{"trees/one/api/a/b/x.go", "a more b"}, {"trees/one/api/a/y.go", ""}, {"trees/one/api/d/x.tsx", "ts d"},
		{"trees/one/api/x.ts", ""}, {"trees/one/api/db/x.go", "sql"},
	} {
		text, names := NewReader(w.guard, w.trust).For([]string{w.path(step.used)}, given, maxTotal)
		w.has(text, step.want)
		given = append(given, names...)
	}
}

func TestMentions(t *testing.T) {
	for name, test := range map[string]struct{ markdown, want string }{
		"in prose and lists":     {"@a and @b\n- @c\n    - @d\n\n    @e\n> @f **@g**", "a b c d e f g**"},
		"a space and a fragment": {`@my\ file.md @b.md#part`, "my file.md b.md"},
		"an e-mail address":      {"ask kim@example.md or https://h/@x", ""},
		"code spans":             {"`@a` and `see @b` and `` ` @c `` but @d", "d"},
		"a stray backtick":       {"a ` here\n\n@a and ` there", "a"},
		"fences":                 {"```sh\n@a\n```\n@b\n~~~\n@c\n```\n~~~\n````\n```\n@d\n```\n````\n@e", "b e"},
		"a fence in a list":      {"- x\n  ```\n  @a\n\n  @b\n  ```\n@c", "c"},
		"an open fence":          {"```\n@a", ""},
		"an indented block":      {"Text.\n\n    @a\n\t@b\n\n@c", "c"},
		"a comment":              {"<!-- @a\n @b --> @c", "c"},
		"another machine":        {`@//host/share @\\host\share`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := mentions(test.markdown); !slices.Equal(strings.Fields(strings.Join(got, " ")), strings.Fields(test.want)) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
