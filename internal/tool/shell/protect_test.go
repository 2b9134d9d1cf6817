//go:build linux

package shell

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/files"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/githooks"
)

// plant is a shell function that writes files, with the folders above them.
const plant = `plant() { for f; do mkdir -p "$(dirname "$f")"; echo planted > "$f"; done; }; `

func (w *world) rules(texts ...string) []policy.Rule {
	w.Helper()
	rules, err := policy.ParseRules(texts)
	w.check(err)
	return rules
}

func (w *world) followGitConfig() {
	finder := new(githooks.Finder)
	w.guard.GitPaths = func(dirs ...string) []string {
		return finder.Paths(w.Context(), githooks.Git{Host: w.options.Host}, dirs...)
	}
}

// content returns a file of the workspace, or "" if it is missing.
func (w *world) content(name string) string {
	data, _ := os.ReadFile(filepath.Join(w.work, name))
	return strings.TrimSpace(string(data))
}

// wantMoved wants the lines of MovedAside to be about exactly these paths, and whatever was moved to be where they say.
func (w *world) wantMoved(result tool.Result, want ...string) {
	w.Helper()
	var got []string
	for _, line := range result.MovedAside {
		name, what, _ := strings.Cut(line, ": ")
		got = append(got, name)
		if to, moved := strings.CutPrefix(what, "moved to "); moved {
			if _, err := os.Lstat(to); err != nil || !strings.HasPrefix(to, w.guard.State) {
				w.Errorf("%s is not in the state directory: %v", line, err)
			}
		}
		if !strings.Contains(result.Text, line) {
			w.Errorf("the model is not told %q", line)
		}
	}
	slices.Sort(got)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		w.Errorf("moved %q, want %q\n%s", result.MovedAside, want, result.Text)
	}
}

func TestLockedPathsAreAsTheyWere(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, command  string
		deny, ask       []string
		patterns        []policy.Pattern
		safe, ok, moved string // files that are not planted afterwards, those that are, and the paths in MovedAside
	}{
		"protected names": {safe: ".claude/settings.json .mcp.json a/.vscode/tasks.json a/.env.local", ok: "a/b .github/workflows/ci",
			moved: ".claude .mcp.json a/.env.local a/.vscode"},
		"a protected name in another case": {safe: ".VSCode/tasks.json", moved: ".VSCode"},
		"a virtual environment named .env": {setUp: "plant .env/pyvenv.cfg", ok: ".env/bin/pip sub/.env/bin/pip"},
		"dependencies": {setUp: "mkdir -p vendor/old/.vscode", command: "rm -r vendor/old", deny: []string{"Edit(**/*.lock)"},
			ok: "node_modules/a/.vscode/x vendor/a/.git/config vendor/a/x.lock target/x.lock"},
		"the top of a dependency folder":  {safe: "vendor/.git/config", moved: "vendor/.git"},
		"dependencies in a locked folder": {safe: ".claude/node_modules/a/b", moved: ".claude"},
		"a folder moved out of dependencies": {setUp: "plant node_modules/a/.git/config", command: "mv node_modules/a a",
			safe: "a/.git/config", moved: "a/.git"},
		"a link into dependencies": {command: "plant node_modules/a/hooks/x; ln -s node_modules/a .github",
			safe: ".github/hooks/x", moved: ".github"},
		"a link's target": {setUp: "mkdir .claude; ln -s ../team.json .claude/settings.json; ln -s editor .vscode; mkdir editor",
			safe: "team.json editor/tasks.json", moved: "team.json"},
		"a closed folder": {command: "plant a/.mcp.json a/.vscode/x; chmod 0 a/.vscode; chmod 111 a", moved: "a/.mcp.json a/.vscode"},
		"deny rules": {setUp: "mkdir db; touch LICENSE a.lock", deny: []string{"Edit(db/**)", "Edit(new/**)", "Edit(LICENSE)", "Write(*.lock)"},
			safe: "LICENSE db/1 new/1 a.lock b/c.lock", ok: "b/c", moved: "b/c.lock new"},
		"a rule that points into dependencies": {deny: []string{"Edit(node_modules/own/**/*.js)", "Edit(vendor/**)"},
			safe: "node_modules/own/a/b.js vendor/a/b", ok: "node_modules/other/b.js", moved: "node_modules/own/a/b.js vendor"},
		"a rule for everything": {setUp: "touch a", deny: []string{"Edit(**)"}, safe: "a b c/d"},
		"ask rules":             {setUp: "touch a", ask: []string{"Edit(a)", "Edit", "Edit(**)"}, safe: "a", ok: "b"},
		"a Read rule":           {deny: []string{"Read(dist/**)"}, ok: "dist/a"},
		"an exception to a pattern": {setUp: "mkdir -p src docs; touch a", safe: "a b src/a", ok: "docs/a", moved: "b",
			patterns: []policy.Pattern{
				{Rule: policy.Rule{Tool: "Edit", Content: "*"}, Verdict: policy.Refuse},
				{Rule: policy.Rule{Tool: "Edit", Content: "docs/**"}, Verdict: policy.Allow},
			}},
		"git's hooks": {setUp: "git init -q; mkdir hooks; git config core.hooksPath hooks; ln -s ../lint hooks/pre-push; touch lint",
			safe: "hooks/pre-commit lint", ok: "other"},
		"missing hooks among dependencies": {setUp: "git init -q; git config core.hooksPath node_modules/hooks",
			safe: "node_modules/hooks/pre-commit", moved: "node_modules/hooks"},
		"a nested repository's hooks": {setUp: "git init -q sub; git -C sub config core.hooksPath hooks",
			safe: "sub/hooks/pre-commit", ok: "hooks/a", moved: "sub/hooks"},
		"bare repositories": {setUp: "git init -q --bare old", safe: "old/config old/hooks/update src/HEAD",
			ok: "src/objects/a src/refs/a src/config src/head", moved: "src/HEAD"},
		"a file named HEAD":          {setUp: "touch HEAD", ok: "HEAD docs/HEAD"},
		"a repository around a HEAD": {setUp: "plant a/HEAD", safe: "a/HEAD", ok: "a/refs/x", moved: "a/HEAD"},
		"a worktree that git still has on record": {setUp: "touch a; " + commitAll + "; git worktree add -q old; mv old/.git link; rm -r old",
			command: "mkdir old; cp link old/.git", safe: "old/.mcp.json", moved: "old/.git old/.mcp.json"},
		"a submodule among dependencies": {setUp: "git init -q; git config -f .gitmodules submodule.a.path vendor/a",
			safe: "vendor/a/.git/config", moved: "vendor/a/.git"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newSandbox(t)
			w.followGitConfig()
			w.guard.Chain[0].Deny = w.rules(c.deny...)
			w.guard.Chain[0].Ask = w.rules(c.ask...)
			w.guard.Chain[0].Patterns = c.patterns
			w.asUser(plant + c.setUp)
			result := w.run(plant + c.command + "\nplant " + c.safe + " " + c.ok)
			w.wantMoved(result, strings.Fields(c.moved)...)
			for file := range strings.FieldsSeq(c.safe + " " + c.ok) {
				if want := slices.Contains(strings.Fields(c.ok), file); (w.content(file) == "planted") != want {
					t.Errorf("%s is planted: %v\n%s", file, !want, result.Text)
				}
			}
			w.wantMoved(w.run("touch $TMPDIR/x"))
		})
	}
}

func TestAProtectedLinkIsPutBack(t *testing.T) {
	for name, command := range map[string]string{
		"removed":              "rm a/.vscode",
		"pointed elsewhere":    "ln -sfn ../other a/.vscode",
		"replaced by a folder": "rm a/.vscode; plant a/.vscode/tasks.json",
		"its folder replaced":  "rm -r a; ln -s other a",
	} {
		t.Run(name, func(t *testing.T) {
			w := newSandbox(t)
			w.asUser("mkdir a editor other; echo mine > editor/tasks.json; ln -s ../editor a/.vscode")
			w.run(plant+command, "a/.vscode: this link to ../editor was put back", "Exit code 0")
			if target := w.asUser("readlink a/.vscode; test ! -L a"); target != "../editor\n" || w.content("a/.vscode/tasks.json") != "mine" {
				t.Errorf("the link leads to %q", target)
			}
		})
	}
}

func TestThousandsOfLockedFilesStayLocked(t *testing.T) {
	w := newSandbox(t)
	w.guard.Forbid = w.rules("Edit(**/*.lock)")
	w.write("", "few/a.lock")
	for i := range 3000 {
		w.write("", fmt.Sprintf("many/%d/%d.lock", i%3, i))
	}
	w.run(plant + "plant many/0/0.lock many/2/2999.lock few/a.lock few/other")
	if w.content("many/0/0.lock")+w.content("many/2/2999.lock")+w.content("few/a.lock") != "" || w.content("few/other") == "" {
		t.Error("a locked file was changed, or an ordinary one could not be")
	}
}

// running is a command that waits, between its two parts, until it is told to go on.
type running struct {
	w      *world
	name   string
	cancel context.CancelFunc
	result chan tool.Result
}

// start returns once the first part has run. The files that it signals with lie where neither git nor the index looks.
func (w *world) start(name, first, second string) *running {
	return w.startIn(w.Context(), name, first, second)
}

func (w *world) startIn(ctx context.Context, name, first, second string) *running {
	w.Helper()
	w.check(os.MkdirAll(filepath.Join(w.work, "__pycache__"), 0o755))
	line := fmt.Sprintf("%s%s\ntouch __pycache__/%s; until test -e __pycache__/%[3]s.go; do sleep 0.01; done\n%s", plant, first, name, second)
	_, run, err := Tool(w.options).Prepare(w.Context(), w.callOf(name+":1:0", input{Command: line}))
	w.check(err)
	ctx, cancel := context.WithCancel(ctx)
	r := &running{w: w, name: name, cancel: cancel, result: make(chan tool.Result, 1)}
	go func() {
		result, _ := run(ctx)
		r.result <- result
	}()
	for !w.exists("__pycache__/" + name) {
		select {
		case result := <-r.result:
			w.Fatalf("the command ended early: %s", result.Text)
		case <-time.After(5 * time.Millisecond):
		}
	}
	return r
}

func (r *running) end() tool.Result {
	r.w.write("", "__pycache__/"+r.name+".go")
	return <-r.result
}

func (w *world) callOf(key string, arguments any) tool.Call {
	w.Helper()
	encoded, err := json.Marshal(arguments)
	w.check(err)
	return tool.Call{Key: key, Arguments: encoded, Guard: w.guard, Limit: testLimit}
}

// writeAsWorker writes a file with the Write tool of another worker.
func (w *world) writeAsWorker(name, content string) {
	w.Helper()
	tools := files.Tools()
	write := Announcing(tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == "Write" })])
	_, run, err := write.Prepare(w.Context(), w.callOf("other:1:0", map[string]string{"file_path": name, "content": content}))
	w.check(err)
	_, err = run(w.Context())
	w.check(err)
}

func TestAnotherWorkersWriteStays(t *testing.T) {
	w := newSandbox(t)
	command := w.start("a", "", "plant .vscode/tasks.json .mcp.json")
	w.writeAsWorker(".vscode/settings.json", "approved")
	w.writeAsWorker(".mcp.json", "approved, and then overwritten")
	w.wantMoved(command.end(), ".mcp.json", ".vscode/tasks.json")
	if w.content(".vscode/settings.json") != "approved" {
		t.Error("the approved file is gone")
	}
}

func TestAFileOfTheUsersIsNotLost(t *testing.T) {
	w := newSandbox(t)
	command := w.start("a", "", "")
	w.write("mine", ".env")
	result := command.end()
	w.wantMoved(result, ".env")
	if data, err := os.ReadFile(strings.TrimPrefix(result.MovedAside[0], ".env: moved to ")); string(data) != "mine" {
		t.Errorf("it holds %q: %v", data, err)
	}
}

func TestAnEditorsSettingsStay(t *testing.T) {
	w := newSandbox(t)
	w.asUser("git init -q; mkdir ~/.claude ~/.vscode-server")
	first := w.start("first", "", "")
	second := w.start("second", "", "plant .claude/settings.json .vscode/tasks.json")
	w.write("mine", ".claude/settings.local.json")
	w.wantMoved(first.end())
	w.wantMoved(second.end())
	if w.content(".claude/settings.local.json") != "mine" || w.exists(".claude/settings.json") || w.exists(".vscode") {
		t.Errorf("there is %s", w.asUser("find .claude .vscode"))
	}
}

func TestAWorktreeThatTheUserAddsStays(t *testing.T) {
	w := newSandbox(t)
	w.asUser(plant + "plant .vscode/settings.json; " + commitAll)
	command := w.start("a", "", "mkdir copy; cp added/.git copy")
	w.asUser("git worktree add -q added")
	w.wantMoved(command.end(), "copy/.git")
}

func TestAnApprovedProtectedFileStays(t *testing.T) {
	const line = "cp .env.example .env; sh -c 'cp .env.example .mcp.json'"
	for mode, moved := range map[policy.Mode][]string{policy.Default: {".mcp.json"}, policy.AcceptEdits: {".env", ".mcp.json"}} {
		t.Run(fmt.Sprint(mode), func(t *testing.T) {
			w := newSandbox(t)
			w.guard.Chain[0].Mode = mode
			w.write("A=1", ".env.example")
			w.wantMoved(w.run(line), moved...)
		})
	}
}

func TestNoWriteCompletesARepositoryUnasked(t *testing.T) {
	w := newWorld(t)
	w.write("", "a/HEAD", "b/refs/x")
	for name, want := range map[string]bool{"a/HEAD": false, "c/HEAD": false, "a/refs/x": true, "a/commondir": true, "b/HEAD": true} {
		if w.guard.Protected(filepath.Join(w.work, name)) != want {
			t.Errorf("%s is protected: %v", name, !want)
		}
	}
}

func TestWhatOneCommandPlantsIsNotTheUsersToTheNext(t *testing.T) {
	w := newSandbox(t)
	w.asUser("mkdir editor other; ln -s editor .vscode")
	first := w.start("first", "plant .mcp.json; ln -sfn other .vscode", "")
	second := w.start("second", "", "plant .mcp.json")
	w.wantMoved(first.end(), ".mcp.json", ".vscode")
	w.wantMoved(second.end(), ".mcp.json")
	if w.exists(".mcp.json") || w.asUser("readlink .vscode") != "editor\n" {
		t.Error("the second command kept what the first had planted")
	}
}

func TestAnInterruptedCommandIsClearedUpAfter(t *testing.T) {
	t.Run("a time-out", func(t *testing.T) {
		w := newSandbox(t)
		w.asUser("git init -q")
		result := w.timeOut("touch made .mcp.json ready; sleep 600")
		w.wantMoved(result, ".mcp.json")
	})
	t.Run("a stop", func(t *testing.T) {
		w := newSandbox(t)
		w.asUser("git init -q; echo __pycache__ > .gitignore")
		ctx, tracker := Track(t.Context(), w.guard.State, "a")
		command := w.startIn(ctx, "a", "touch made .mcp.json", "")
		command.cancel()
		<-command.result
		w.check(tracker.Close(ctx))
		w.newTurn().wantChanged("made")
		result := Tool(w.options).Recover(t.Context(), w.callOf("a:1:0", nil))
		w.wantMoved(result, ".mcp.json")
	})
}

// abandon does what a command would that dies with its server, a minute before the test goes on if late is set.
func (w *world) abandon(line string, late bool) {
	w.Helper()
	s := newShell(w.options)
	box, err := s.newSandbox(w.Context(), w.guard, false)
	w.check(err)
	ctx, tracker := Track(w.Context(), w.guard.State, "dead")
	_, err = s.track(ctx, w.callOf("dead:1:0", nil), time.Now())
	w.check(err)
	watch, err := s.watch(ctx, w.callOf("dead:1:0", nil), line, box, time.Now())
	w.check(err)
	w.asUser(line)
	watch.entry.Release()
	tracker.entry.Release()
	for _, lock := range watch.placeholders {
		w.check(lock.Unlock())
	}
	if late {
		alive, err := filepath.Glob(filepath.Join(w.guard.State, "commands", "running", "*", "alive"))
		w.check(err)
		for _, path := range alive {
			w.check(os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute)))
		}
	}
}

func TestACommandWhoseServerDied(t *testing.T) {
	t.Run("is cleared up after by the next command", func(t *testing.T) {
		w := newSandbox(t)
		w.guard.Forbid = w.rules("Edit(*.lock)")
		w.asUser("git init -q; touch deleted; mkdir -p ~/.claude \"$(printf 'caf\\351')/.vscode\"")
		w.abandon("touch made a.lock .mcp.json; rm deleted", false)
		recall := w.callOf("dead:1:0", nil)
		w.guard = w.newGuard() // another worker's, with other rules
		if w.wantMoved(w.run("touch other")); w.exists(".mcp.json") || w.exists("a.lock") || w.exists(".claude") {
			t.Error("what it planted is still there")
		}
		result := Tool(w.options).Recover(t.Context(), recall)
		w.wantMoved(result, ".mcp.json", "a.lock")
		_, tracker := Track(t.Context(), w.guard.State, "dead")
		turn{Tracker: tracker, w: w, ctx: t.Context()}.wantChanged("deleted", "made")
	})
	t.Run("is not blamed for what came later", func(t *testing.T) {
		w := newSandbox(t)
		w.asUser("git init -q; touch deleted")
		w.abandon("touch .env later; rm deleted", true)
		w.check(SettleAbandoned(t.Context(), w.options.Host, w.guard.State, w.options.CacheDir))
		commands := ledger.In(w.guard.State)
		if outcomes := commands.Outcomes("dead"); !w.exists(".env") || outcomes != nil || commands.Busy() != nil {
			t.Errorf("got %+v", outcomes)
		}
	})
}
