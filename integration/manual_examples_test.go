package integration

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// An example is the block of code that opens a page of the manual. One that is a file has a path.
type example struct{ path, text string }

// exampleTests has, for each page, a test that follows its example and checks what the page says of it.
func exampleTests() map[string]func(*testing.T, example) {
	return map[string]func(*testing.T, example){
		"getting-started": gettingStartedExample, "teams": teamsExample, "worktrees": worktreesExample, "batches": batchesExample,
		"dashboard": dashboardExample, "cli": commandLineExample, "templates": templatesExample, "other-tools": otherToolsExample,
		"models": modelsExample, "plans": plansExample, "permissions": permissionsExample, "sandbox": sandboxExample,
		"hooks": hooksExample, "recovery": recoveryExample, "hosting": hostingExample, "embedding": embeddingExample,
	}
}

// shell returns the command that runs these lines, and ends at the first that fails. The last one takes the shell's
// place, so that killing the process kills it.
func (w *world) shell(lines string) *exec.Cmd {
	bin := w.t.TempDir()
	must(w.t, os.Symlink(*binary, bin+"/mcp-subagents"))
	last := strings.LastIndex(strings.TrimSpace(lines), "\n") + 1
	cmd := exec.CommandContext(w.patiently(), "bash", "-ec", "PATH="+bin+":$PATH\n"+lines[:last]+"exec "+lines[last:])
	cmd.Dir, cmd.Env, cmd.Stderr = w.work, w.env, &w.log
	return cmd
}

// output runs a command that must succeed.
func (w *world) output(cmd *exec.Cmd) string {
	w.t.Helper()
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// follow makes the calls of an example, each written as a tool's name and its arguments, and returns the results that they
// bring. Any call can bring one, even the AgentCreate of a quick worker. A wait that runs out is made again, as its note says.
func (c *ide) follow(calls string) (results report) {
	c.t.Helper()
	for _, at := range regexp.MustCompile(`(?m)^(\w+) +\{`).FindAllStringSubmatchIndex(calls, -1) {
		var arguments args
		must(c.t, json.NewDecoder(strings.NewReader(calls[at[3]:])).Decode(&arguments))
		tool := calls[at[2]:at[3]]
		eventually(c.t, tool+" is over", func() bool {
			r := c.call(tool, arguments)
			finished := slices.DeleteFunc(slices.Clone(r.Agents), func(a agent) bool { return !a.Finished() })
			results.Agents = append(results.Agents, finished...)
			return !awaitsChecks(r) && (tool != "AgentWait" || len(finished) == len(r.Agents))
		})
	}
	return results
}

// inGoModule returns a Go module, and the example with the tests' own build cache, which saves compiling the standard library.
func (e example) inGoModule(t *testing.T, files map[string]string) (*world, string) {
	w, test := newGoModule(t, files)
	cache, _, _ := strings.Cut(test, " go test")
	return w, strings.NewReplacer("go test", test, "go build", cache+" go build").Replace(e.text)
}

func gettingStartedExample(t *testing.T, e example) {
	w := newWorld(t, "MODEL=")
	w.env = append(w.env, "ANTHROPIC_API_KEY=")
	w.model.Uncued(say("It has one package."))
	cmd := w.shell(e.text)
	cmd.Stdin = strings.NewReader(scripted.Key + "\n")
	contains(t, w.output(cmd), "answered", "It has one package.")
	contains(t, w.read(w.home+"/.cursor/mcp.json"), "mcp-subagents")
}

func teamsExample(t *testing.T, e example) {
	w := newWorld(t)
	w.model.Uncued(say("Found it."))
	c := w.stdio()
	r := c.follow(e.text)
	is(t, c.entry(r, "audit"), done)
	is(t, c.entry(r, "scout"), done)
}

func worktreesExample(t *testing.T, e example) {
	w, calls := e.inGoModule(t, nil)
	w.model.Uncued(scripted.Func(func(r *request) reply {
		if strings.Contains(r.Heard(), "Accept") {
			return write("parser/comma.go", "package parser\n")
		}
		return write("printer/comma.go", "package printer\n")
	}), say("Done."))
	w.stdio().follow(calls)
	equal(t, "the files", w.read("parser/comma.go")+w.read("printer/comma.go"), "package parser\npackage printer\n")
}

func batchesExample(t *testing.T, e example) {
	const before, after = "package p\n\nimport _ \"io/ioutil\"\n", "package p\n\nimport _ \"os\"\n"
	w, calls := e.inGoModule(t, map[string]string{"internal/a/a.go": before, "internal/b/b.go": before})
	w.model.Uncued(scripted.Func(func(r *request) reply {
		return replace(regexp.MustCompile(`In (\S+),`).FindStringSubmatch(r.Heard())[1], "io/ioutil", "os")
	}), say("Migrated."))
	c := w.stdio()
	c.follow(calls)
	is(t, c.wait("migrate"), done)
	c.merge("migrate")
	equal(t, "the files", w.read("internal/a/a.go")+w.read("internal/b/b.go"), after+after)
}

func dashboardExample(t *testing.T, e example) {
	w := newWorld(t)
	is(t, w.stdio().run("scout", w.script(say("ok"))), done)
	link, origin := signInLink(t, w.spawn(w.shell(e.text)).Out)
	contains(t, visit(t, origin, link).get("/", 200), "scout")
}

func commandLineExample(t *testing.T, e example) {
	w, lines := e.inGoModule(t, map[string]string{"sum.go": "package shop\n\nconst sum = 2 - 1\n", "sum_test.go": goTests(goTest("Sum", "sum == 3"))})
	w.model.Uncued(replace("sum.go", "-", "+"), say("It adds now."))
	contains(t, w.output(w.shell(lines)), "It adds now.", "unmerged", "+const sum = 2 + 1")
	contains(t, w.read("sum.go"), "2 + 1")
}

func templatesExample(t *testing.T, e example) {
	w := newWorld(t)
	w.write(e.path, e.text)
	first := w.stdio().firstRequest(as("migration-checker"))
	contains(t, first.System, "Read each new migration.")
	contains(t, strings.Join(first.ToolNames(), " "), "Read", "Grep", "Glob", "Bash")
}

func otherToolsExample(t *testing.T, e example) {
	w := newWorld(t)
	w.commitFiles(map[string]string{e.path: e.text})
	c := w.stdio()
	omits(t, strings.Join(c.firstRequest(as("planner")).ToolNames(), " "), "Edit", "Write")
	equal(t, "another command", c.attempt(bash("ls"), as("planner")), "refused")
	equal(t, "git log, until the workspace is trusted", c.attempt(bash("git log -1"), as("planner")), "asks")
	w.cli("trust")
	equal(t, "git log", w.stdio().attempt(bash("git log -1"), as("planner")), "ran")
}

func modelsExample(t *testing.T, e example) {
	w := newWorld(t, "MODEL=")
	w.configure(e.text)
	w.model.Uncued(scripted.Func(func(r *request) reply {
		if strings.HasPrefix(r.Model, "claude") {
			outage := scripted.Fail(503, "overloaded_error", "Overloaded")
			outage.Failure.Header = map[string]string{"Retry-After-Ms": "1"}
			return outage
		}
		return say("Answered by " + r.Model)
	}))
	contains(t, w.cli("run", "Who answers?"), "Answered by gpt")
}

// plansExample has the scripted agent in the place of Codex.
func plansExample(t *testing.T, e example) {
	w := newPlanWorld(t, scriptedAgent())
	w.set("MODEL=")
	w.configure(canonical(t, args{"providers": args{"mine": w.settings}}))
	w.model.Uncued(say("It has one package."))
	contains(t, w.output(w.shell(strings.ReplaceAll(e.text, "codex", "mine"))), "It has one package.")
}

func permissionsExample(t *testing.T, e example) {
	w := newSandboxedWorld(t)
	w.write("customers/list", "names")
	w.configure(e.text)
	c := w.stdio()
	equal(t, "an edit", c.attempt(write("main.go", "")), "ran")
	equal(t, "a command", c.attempt(bash("touch built")), "ran")
	equal(t, "a migration", c.attempt(write("migrations/1.sql", "")), "asks")
	equal(t, "the customers", c.attempt(read("customers/list")), "refused")
	equal(t, "a push", c.attempt(bash("git push")), "refused")
}

// sandboxExample has a server on loopback in the place of the registry.
func sandboxExample(t *testing.T, e example) {
	w := newSandboxedWorld(t, "MODE=accept_edits")
	registry := w.outsideHost("a package")
	w.configure(strings.ReplaceAll(e.text, "registry.example.com", registry))
	w.write("../common-lib/file", "a library")
	w.env = append(w.env, "NPM_TOKEN=abc")
	job := w.script(bash("cat ../common-lib/file; echo token of ${#NPM_TOKEN}; curl -fsS "+registry), say("ok"))
	is(t, w.stdio().run("a", job), done)
	contains(t, w.last(job).Results()[0], "a library", "token of 3", "a package")
}

func hooksExample(t *testing.T, e example) {
	w := newWorld(t, "MODE=accept_edits")
	w.configure(e.text)
	job := w.script(write("FROZEN", "until Monday"), write("main.go", "late"), say("ok"))
	is(t, w.stdio().run("a", job), done)
	contains(t, w.last(job).Results()[1], "The code is frozen.")
	equal(t, "the files", w.read("FROZEN")+w.read("main.go"), "until Monday")
}

func recoveryExample(t *testing.T, e example) {
	w := newWorld(t)
	is(t, w.stdio().run("scout", w.script(say("Found it."))), done)
	w.output(w.shell(e.text))
	contains(t, w.stdio("STATE_DIR="+w.path("../new-state")).read("scout", "result", 0), "Found it.")
}

// hostingExample listens on a free port.
func hostingExample(t *testing.T, e example) {
	w := newSandboxedWorld(t)
	w.env = append(w.env, "ADA_TOKEN=the-token-of-ada", "BOB_TOKEN=the-token-of-bob")
	w.write(w.home+"/work/ada/file", "Only for ada.")
	url := w.listen(w.shell(strings.ReplaceAll(e.text, ":8765", ":0"))).url
	ada := w.connect(leader.HTTP(url, "the-token-of-ada"), leader.Options{})
	contains(t, ada.run("a", w.script(read("file"), echo())).Response, "Only for ada.")
	equal(t, "the agents of bob", names(w.connect(leader.SSE(url, "the-token-of-bob"), leader.Options{}).list()), nil)
}

// embeddingExample holds the page to the example that the package server runs.
func embeddingExample(t *testing.T, e example) {
	program, err := os.ReadFile("../server/example_test.go")
	must(t, err)
	contains(t, strings.Join(strings.Fields(string(program)), " "), strings.Join(strings.Fields(e.text), " "))
}
