//go:build linux

package shell

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/memo"
)

const secretText = "top-secret-value"

func (w *world) deny(rules ...string) {
	w.Helper()
	parsed, err := policy.ParseRules(rules)
	w.check(err)
	w.guard.Chain[0].Deny = parsed
}

func (w *world) enterWorktree() string {
	w.Helper()
	w.guard.Worktree = filepath.Join(fsx.RealPath(w.TempDir()), "tree")
	w.asUser(commitAll + "; git clone -q --shared . " + w.guard.Worktree)
	return w.guard.Worktree
}

func TestWritesStayInside(t *testing.T) {
	w := newSandbox(t)
	w.write("kept", "a", ".github/agents/a.md", "gate", "sub/.git/config", "../extra/.bashrc")
	w.asUser("git init -q")
	w.options.Writable, w.guard.Protect = []string{filepath.Join(w.root, "extra")}, []string{filepath.Join(w.work, "gate")}
	const listing = "cd ..; find work home extra -type f -exec cksum {} + -o -print | sort"
	before := w.asUser(listing)

	for _, line := range []string{
		"touch ../outside", "touch ~/outside", "touch .git/planted", "echo x > .github/agents/a.md", "echo x > gate",
		"echo x > sub/.git/config", "mv .git old", "mv .github old", "rm gate", "echo x > ../extra/.bashrc",
		"git add a",
	} {
		if got := w.run(line, "unsandboxed: true"); !got.Failed {
			t.Errorf("%s went through", line)
		}
	}
	if after := w.asUser(listing); after != before || w.exists("../outside") {
		t.Errorf("files changed, or were left behind:\n%s\nwas\n%s", after, before)
	}
	w.lacks(w.run("touch inside .github/other ../extra/b", "Exit code 0"), "sandbox")
	w.call(input{Command: "touch ../outside", Unsandboxed: true})
	if !w.exists("inside") || !w.exists("../extra/b") || !w.exists("../outside") {
		t.Error("an allowed write is missing")
	}
}

func TestARequiredSandboxIsNeverLifted(t *testing.T) {
	w := newSandbox(t)
	w.guard.SandboxRequired = true
	if got := w.call(input{Command: "touch ../outside", Unsandboxed: true}); w.exists("../outside") ||
		!strings.Contains(got.Text, "required") {
		t.Errorf("got %+v", got)
	}
}

func TestExploreWritesNothing(t *testing.T) {
	w := newSandbox(t)
	w.write("seen", "a")
	w.guard.Chain = append(w.guard.Chain, policy.Context{Mode: policy.Explore, Directories: []string{w.work}})
	if w.run("cat a; touch b", "seen", "mode explore"); w.exists("b") {
		t.Error("a file was written")
	}
}

func TestSecretsAreHidden(t *testing.T) {
	w := newSandbox(t)
	secrets := []string{
		".env", "deep/er/.env.local", "private/plan", "books/ledger.csv", "node_modules/paid/licence", "../state/state.db",
		"../home/.ssh/id_rsa", "../home/.aws/credentials", "../home/.netrc", "../home/notes/a/b.diary",
	}
	w.write(secretText, secrets...)
	w.write("public", "books/other.csv", "venv/.env/pyvenv.cfg", "../home/notes/a/b.txt")
	w.deny("Read(private/**)", "Read(books/ledger.csv)", "Read(node_modules/paid/**)", "Read(~/notes/**/*.diary)")
	w.asUser("ln -s .env link")
	w.options.Readable = []string{w.root}

	w.run("touch x; cat books/other.csv ~/notes/a/b.txt", "publicpublic")
	w.lacks(w.run("cat link "+strings.Join(secrets, " ")+"; grep -r top- .."), secretText)
	w.lacks(w.run("ls ../state"), "state.db")
	w.run("mv books moved; echo x > .env; touch private/new ../state/new")
	if w.exists("moved") || w.exists("private/new") || w.exists("../state/new") || w.asUser("cat .env") != secretText {
		t.Error("a hidden path was changed")
	}
}

func TestASecretThatArrivesLaterIsHidden(t *testing.T) {
	t.Parallel()
	w := newSandbox(t)
	w.write("public", "a/b/c")
	time.Sleep(memo.TimestampResolution) // from then on the index trusts what it has read
	w.run("cat a/b/c", "public")
	w.write(secretText, "a/b/.env")
	w.lacks(w.run("cat a/b/.env"), secretText)
	w.asUser("rm a/b/.env")
	if w.run("touch x", "Exit code 0"); w.exists("a/b/.env") {
		t.Error("hiding a deleted file brought it back")
	}
	w.guard = w.newGuard() // another worker's, with the same tool
	w.deny("Read(**/c)")
	w.lacks(w.run("cat a/b/c"), "public")
}

func TestACommandIsIsolated(t *testing.T) {
	w := newSandbox(t)
	w.run("grep CapEff /proc/self/status", "0000000000000000")
	w.run(fmt.Sprintf("test ! -e /proc/%d/environ -o $$ = %[1]d", os.Getpid()), "Exit code 0")
	w.run("test ! -w /proc/sys/kernel/hostname && ls -A /run | wc -l", "0\nExit code 0")
	temp, _, _ := strings.Cut(w.run("mktemp", "Exit code 0").Text, "\n")
	if _, err := os.Stat(temp); err == nil {
		t.Errorf("%s is not private", temp)
	}
}

func TestNetwork(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	closed, open := newSandbox(t), newSandbox(t)
	closed.check(err)
	defer func() { _ = listener.Close() }()
	connect := "exec 3<>/dev/tcp/" + strings.Replace(listener.Addr().String(), ":", "/", 1)
	closed.run(connect, "refuses connections", "unsandboxed: true", "Exit code 1")
	open.options.Network = true
	open.run(connect, "Exit code 0")
}

func TestAConfinedWorkerSeesOnlyItsOwn(t *testing.T) {
	w := newSandbox(t)
	w.guard.Confined = true
	w.write(secretText, "../other-user/file", "../home/file")
	w.write("mine\n", "a")
	w.asUser("ln -s ../other-user .claude")
	w.lacks(w.run("cat a ../other-user/file ../home/file .claude/file; ls ..; touch b ~/c", "mine", "Exit code 0"), secretText)
	w.run("test ! -e ../other-user -a ! -e /var -a ! -e /home -a ! -w /", "Exit code 0")
	if !w.exists("b") {
		t.Error("its own write is missing")
	}
}

func TestWorktree(t *testing.T) {
	for _, confined := range []bool{false, true} {
		w := newSandbox(t, "PYTHONPATH=/elsewhere")
		w.guard.Confined = confined
		w.write("old\n", "src/a")
		tree := w.enterWorktree()
		w.write(secretText, "sub/.env")
		w.run("echo $PYTHONPATH", tree+":"+tree+"/src:/elsewhere\n")
		w.run("echo new > src/a && touch b && git status --short", " M src/a", "?? b", "Exit code 0")
		w.run("git diff", "-old\n+new", "Exit code 0")
		w.run("git add b", "Read-only")
		w.lacks(w.run("cat "+w.work+"/sub/.env; touch "+w.work+"/b .git", "Read-only"), secretText)
		if w.exists("b") || w.asUser("cat src/a") != "old\n" {
			t.Error("the original was changed")
		}
	}
}

func TestGoTestPassesWithTheUsersModules(t *testing.T) {
	t.Parallel()
	w := newSandbox(t)
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	for name, content := range map[string]string{"go.mod": "module example.com/dep\n", "dep.go": "package dep\nconst Answer = 42\n"} {
		file, err := files.Create("example.com/dep@v1.0.0/" + name)
		w.check(err)
		_, err = file.Write([]byte(content))
		w.check(err)
	}
	w.check(files.Close())
	w.write(archive.String(), "../proxy/example.com/dep/@v/v1.0.0.zip")
	w.write("module example.com/dep\n", "../proxy/example.com/dep/@v/v1.0.0.mod")
	w.write("module app\ngo 1.21\nrequire example.com/dep v1.0.0\n", "go.mod")
	w.write(`package app; import ("testing"; "example.com/dep"); func TestIt(t *testing.T) { t.TempDir(); t.Log(dep.Answer) }`, "app_test.go")
	w.asUser("go telemetry off; go env -w GOPROXY=off GOFLAGS=-modcacherw GOMODCACHE=" + w.root + "/modules; " +
		"GOPROXY=file://" + w.root + "/proxy GOSUMDB=off go mod tidy; rm -r ../proxy")

	// Compiling the standard library afresh takes too long for a test, so it comes from the cache that built this one.
	shared, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	w.check(err)
	goTest := "go test -v"
	if os.Getenv("CI") != "true" {
		w.options.Writable = []string{strings.TrimSpace(string(shared))}
		goTest = "GOCACHE='" + w.options.Writable[0] + "' " + goTest
	}
	w.run(goTest+" .", ": 42", "Exit code 0")
	w.run(goTest+" .", "(cached)")
	w.run("go env GOCACHE", w.options.CacheDir)

	w.options.Network, w.tool.Prepare = true, nil // it gets a module cache of its own, filled from the user's
	w.run(goTest+" . && go env GOMODCACHE GOPROXY", ": 42", w.options.CacheDir, ",off", "Exit code 0")
}

func TestNpmTestPasses(t *testing.T) {
	t.Parallel()
	w := newSandbox(t)
	_, err := exec.LookPath("npm")
	w.need(err)
	w.write(`{"name": "dep", "version": "1.0.0"}`, "dep/package.json")
	w.write("module.exports = 42", "dep/index.js")
	w.write(`{"scripts": {"test": "node test.js"}}`, "package.json")
	w.write(secretText, ".env")
	w.write(`require("fs").readFileSync(".env")
		const server = require("http").createServer((_, reply) => reply.end("got " + require("dep")))
		server.listen(0, "127.0.0.1", () => require("http").get("http://127.0.0.1:" + server.address().port,
			reply => reply.on("data", data => { console.log(String(data)); process.exit() })))`, "test.js")
	w.run("npm pack ./dep && npm install --offline --no-audit ./dep-1.0.0.tgz && npm test", "got 42", "Exit code 0")
	if !w.exists("../cache/build/npm/_cacache") || w.exists("../home/.npm") {
		t.Error("npm's cache is not the workspace's")
	}
}

func TestSecretsAndSettingsInOverAThousandFoldersLeaveThemWritable(t *testing.T) {
	w := newSandbox(t)
	if w.options.Host.RoomToProtect(2200) < 2200 {
		t.Skip("this system does not let a sandbox mount")
	}
	for i := range 1100 {
		w.write("{}", fmt.Sprintf("p%d/.vscode/settings.json", i))
		w.write("KEY=secret", fmt.Sprintf("p%d/.env", i))
	}
	_, run, err := w.prepare(input{Command: `for dir in . p*; do : > $dir/new || exit; done
		for file in p*/.vs*/*; do test -w $file && exit; done; echo "read $(cat p*/.e* | wc -c) bytes"`})
	w.check(err)
	got, err := run(t.Context())
	if !strings.HasPrefix(got.Text, "read 0 bytes") {
		t.Error(got.Text, err)
	}
}
