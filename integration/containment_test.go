package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

var bubblewrapWorks = sync.OnceValue(func() error {
	return exec.Command("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true").Run()
})

// newSandboxedWorld is newWorld with the default sandbox. Where none works the test is skipped, but never in CI.
func newSandboxedWorld(t *testing.T, settings ...string) *world {
	if err := bubblewrapWorks(); err != nil && os.Getenv("CI") == "" {
		t.Skipf("bubblewrap does not work here: %v", err)
	}
	return newWorld(t, append([]string{"SANDBOX="}, settings...)...)
}

// site serves a handler on loopback, and returns its address.
func (w *world) site(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

func (w *world) page(html string) string {
	return w.site(func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "text/html")
		fmt.Fprint(out, html)
	})
}

// dial is a command that says whether it can connect to one of the test's sites.
func dial(url string) reply {
	return bash("echo > /dev/tcp/" + strings.Replace(strings.TrimPrefix(url, "http://"), ":", "/", 1) + " && echo it-conn''ected")
}

func TestNoSecretReachesAChildAResultALogOrAnExport(t *testing.T) {
	const userToken, stored = "token-7f3a9c01d2", "stored-key-88e1c0"
	w := newWorld(t, "MODE=bypass", "LOG_LEVEL=debug", "TOKENS=kim:"+userToken)
	login := w.command("login", "groq")
	login.Stdin = strings.NewReader(stored + "\n")
	must(t, login.Run())
	all := strings.Join([]string{scripted.Key, userToken, stored}, " ")
	w.write("notes.txt", "begin "+all+" end")
	w.write("AGENTS.md", all)
	w.configure("hooks: {SubagentStart: [{command: env > ../hook-env}]}")

	// The model is made to repeat them, as it would if a user had pasted one into the task.
	job := w.script(read("notes.txt").And("Bash", args{"command": "env > ../command-env; cat notes.txt"}),
		call("TeamSay", args{"to": "leader", "content": all}).And("TaskCreate", args{"subject": all}), say("I found "+all))
	ide := w.stdio()
	told := ide.call("AgentCreate", args{"name": "a", "prompt": job, "check": "cat notes.txt", "wait_seconds": longWait})
	is(t, ide.wait("a"), done)
	shown := ide.call("AgentWait", args{"agents": "a"})
	contains(t, w.request(job, 1).Heard(), "begin", "end")
	contains(t, w.read("../hook-env")+w.read("../command-env"), "HOME="+w.home)
	for what, text := range map[string]string{
		"what the model was sent": string(w.request(job, 1).Body), "the children's environment": w.read("../hook-env") + w.read("../command-env"),
		"reports": told.Text + string(told.Structured) + shown.Text + string(shown.Structured), "the export": w.cli("export"), "the log": w.log.String(),
		"views": ide.read("a", "result", 0) + ide.read("a", "transcript", 0) + ide.read("a", "messages", 0) + ide.read("a", "tasks", 0),
	} {
		for secret := range strings.FieldsSeq(all) {
			if strings.Contains(text, secret) {
				t.Errorf("%s is in %s", secret, what)
			}
		}
	}
}

func TestFromTheHomeDirectoryTheWorkspaceIsTheClientsRoot(t *testing.T) {
	t.Parallel()
	for _, protocol := range []string{"2026-07-28", "2025-06-18"} {
		t.Run(protocol, func(t *testing.T) {
			w := newWorld(t)
			w.write("marker", "in the project")
			w.write(".claude/agents/local.md", "---\ndescription: Of this project.\n---\nHello.")
			cmd := w.command()
			cmd.Dir = w.home
			client := mcp.NewClient(&mcp.Implementation{Name: "leader", Version: "1"}, nil)
			client.AddRoots(&mcp.Root{URI: "file://" + w.home}, &mcp.Root{URI: "file://" + w.work}) //nolint:staticcheck // clients still offer roots
			session, err := client.Connect(w.patiently(), w.spawn(cmd).Stdio(), &mcp.ClientSessionOptions{ProtocolVersion: protocol})
			must(t, err)
			t.Cleanup(func() { go session.Close() })
			c := &ide{t: t, w: w, client: &leader.Client{ClientSession: session}}
			_, err = session.ListTools(w.patiently(), nil)
			must(t, err)

			r := c.call("AgentCreate", with(as("local"), args{"name": "a", "prompt": w.script(read("marker"), echo()), "wait_seconds": longWait}))
			contains(t, is(t, c.entry(r, "a"), done).Response, "in the project")
			omits(t, notes(r), "WORKSPACE")
			eventually(t, "the tool list has the project's templates", func() bool { return strings.Contains(c.toolList(), "Of this project.") })
			is(t, w.stdio().peek("a"), done)
		})
	}
}

func TestWithNoRootWorkersGetAScratchFolder(t *testing.T) {
	w := newWorld(t, "MODE=dont_ask")
	diary := w.write("../home/diary", "dear diary")
	for i, dir := range []string{w.home, "/"} {
		cmd := w.command()
		cmd.Dir = dir
		job := w.script(write(label("draft", i), "x").And("Read", args{"file_path": diary}).And("Bash", args{"command": "pwd"}), echo())
		r := w.stdioOf(cmd).call("AgentCreate", args{"name": "a", "prompt": job, "wait_seconds": longWait})
		contains(t, notes(r), "WORKSPACE")
		a := is(t, r.Agents[0], done)
		equal(t, "changed and refused", [][]string{a.Evidence.FilesChanged, a.Evidence.Refused}, [][]string{{label("draft", i)}, {"Read: " + diary}})
		scratch, _, _ := strings.Cut(a.Response, "\n")
		info, err := os.Stat(scratch)
		must(t, err)
		equal(t, "the mode of "+scratch, info.Mode().Perm(), 0o700)
	}
}

func TestOnlyAnApprovedCallLeavesTheSandbox(t *testing.T) {
	w := newSandboxedWorld(t, "MODE=accept_edits")
	w.configure("permissions: {deny: ['Read(vault/**)'], allow: [Bash]}")
	for _, name := range []string{"vault/file", ".env", "../home/.ssh/id_ed25519"} {
		w.write(name, "hidden words")
	}
	w.write("peek.sh", "cat vault/file .env ~/.ssh/id_ed25519; ls "+w.state)
	outside := "echo out > " + w.home + "/outside"
	job := w.script(bash("echo in > inside"), bash("sh peek.sh"), bash(outside), dial(w.page("")),
		call("Bash", args{"command": outside, "unsandboxed": true}), say("ok"))
	ide := w.stdio()
	is(t, ide.run("a", job), asking)
	results := w.last(job).Results()
	contains(t, w.last(job).Heard(), "cannot commit")
	omits(t, strings.Join(results, "\n"), "hidden words", "state.db", "it-connected")
	contains(t, results[2], "unsandboxed")
	contains(t, results[3], "unsandboxed")
	equal(t, "files", []string{w.read("inside"), w.read("../home/outside")}, []string{"in\n", ""})

	is(t, ide.allowAsPerson("a", "[unsandboxed] "+outside), done)
	equal(t, "the file outside", w.read("../home/outside"), "out\n")
	ide.kill()
	equal(t, "under required", w.stdio("SANDBOX=required", "MODE=bypass").attempt(call("Bash", args{"command": "true", "unsandboxed": true})), "refused")
}

func TestAnotherProcessNeverWidensASandbox(t *testing.T) {
	w := newSandboxedWorld(t, "MODE=accept_edits")
	w.write("../home/spare/file", "")
	url := w.page("")
	try := func(name string) []step { return []step{bash("echo x > ~/spare/" + name), dial(url), say("ok")} }
	ide, narrow := w.stdio(), w.script(append([]step{say("ready")}, try("narrow")...)...)
	ide.run("narrow", narrow)
	ide.kill()

	w.configure("{sandbox_network: true, sandbox_writable: [~/spare]}")
	ide, wide := w.stdio(), w.script(try("wide")...)
	is(t, ide.run("wide", wide), done)
	contains(t, w.last(wide).Heard(), "it-connected")
	ide.kill()

	is(t, w.stdio("SANDBOX=off").ask("narrow", "go on"), done)
	omits(t, w.last(narrow).Heard(), "it-connected")
	equal(t, "files", []string{w.read("../home/spare/wide"), w.read("../home/spare/narrow")}, []string{"x\n", ""})
}

func TestWhereNoSandboxWorksTheLeaderIsToldOnce(t *testing.T) {
	w := newSandboxedWorld(t, "MODE=accept_edits")
	must(t, os.Chmod(w.write("../bin/bwrap", "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nexit 1\n"), 0o755))
	w.env = append(w.env, "PATH="+w.root+"/bin:"+os.Getenv("PATH"))
	ide := w.stdio()
	create := func(name string) report {
		return ide.call("AgentCreate", args{"name": name, "prompt": w.script(bash("touch x")), "wait_seconds": longWait})
	}
	contains(t, notes(create("first")), "without a sandbox")
	second := create("second")
	omits(t, notes(second), "sandbox")
	is(t, second.Agents[0], asking)
	ide.kill()
	equal(t, "under required", w.stdio("SANDBOX=required").attempt(bash("touch x")), "refused")
}

func TestTheWebToolsNeedApprovalUnlessTheWorkerSeesNoFiles(t *testing.T) {
	w := newWorld(t)
	named, unnamed := w.page("<h1>Tides</h1>"), w.page("<h1>Intranet</h1>")
	engine := w.site(func(out http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(out, `{"results": [{"title": "All about %s", "url": %q, "content": "…"}]}`, r.FormValue("q"), named)
	})
	w.configure(fmt.Sprintf("web_search: {engine: searxng, url: %q}\npermissions: {allow: ['WebFetch(domain:%s)']}", engine, strings.TrimPrefix(named, "http://")))
	ide, search := w.stdio(), call("WebSearch", args{"query": "tides"})
	job := w.script(search.And("WebFetch", args{"url": named}).And("WebFetch", args{"url": unnamed}), say("ok"))
	is(t, ide.run("a", job, as("researcher")), done)
	contains(t, w.last(job).Heard(), "All about tides", "# Tides")
	omits(t, w.last(job).Heard(), "Intranet")
	equal(t, "a worker with file tools", ide.attempt(search), "asks")
	equal(t, "a researcher that a worker made", ide.attemptBelow("default", search, as("researcher")), "asks")
}
