package integration

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// wiki serves the tools search and erase over streamable HTTP at /mcp, and over SSE at /sse.
func (w *world) wiki() string {
	server := mcp.NewServer(&mcp.Implementation{Name: "wiki", Version: "1"}, nil)
	for _, name := range []string{"search", "erase"} {
		tool := &mcp.Tool{Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		mcp.AddTool(server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in struct{ Topic string }) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name + " did " + in.Topic}}}, nil, nil
		})
	}
	pick, mux := func(*http.Request) *mcp.Server { return server }, http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(pick, nil))
	mux.Handle("/sse", mcp.NewSSEHandler(pick, nil))
	return w.site(mux.ServeHTTP)
}

// innerServer is the settings of a stdio server, which is this very program with a store of its own. The lingerer
// runs beside it, and so shows when its processes start and die.
func (w *world) innerServer(beside lingerer) string {
	line := fmt.Sprintf("(%s) >/dev/null & exec '%s' --state-dir '%s/inner' --detach=false", beside.command, *binary, w.root)
	return canonical(w.t, args{"command": "sh", "args": []string{"-c", line}})
}

// mcpTools returns the names that ListTools shows for each MCP server.
func (c *ide) mcpTools(of args) map[string][]string {
	c.t.Helper()
	type schema struct{ Function struct{ Name string } }
	found := map[string][]string{}
	for alias, schemas := range decode[struct{ MCP map[string][]schema }](c, "ListTools", of).MCP {
		for _, s := range schemas {
			found[alias] = append(found[alias], s.Function.Name)
		}
		slices.Sort(found[alias])
	}
	return found
}

func TestASharedServerIsOfferedOnlyWhereItIsNamed(t *testing.T) {
	w := newWorld(t)
	url := w.wiki()
	w.configure(fmt.Sprintf("mcp_servers: {wiki: {url: %s/mcp}, old: {type: sse, url: %[1]s/sse}}", url))
	w.template("whole", "tools: [mcp__wiki, old__search]", "disallowed_tools: [mcp__wiki__erase]")
	ide := w.stdio()
	equal(t, "the default template's", ide.mcpTools(nil), map[string][]string{})
	equal(t, "those named", ide.mcpTools(as("whole")), map[string][]string{"wiki": {"wiki__search"}, "old": {"old__search"}})

	search := func(tool, topic string) reply { return call(tool, args{"Topic": topic}) }
	job := w.script(search("wiki__search", "tides"), search("wiki__search", "moons"), search("wiki__erase", "all"), search("old__search", "suns"), say("ok"))
	ide.start("a", job, as("whole"))
	ide.decide("a", `wiki__search {"Topic":"tides"}`, "always") // that it calls itself read-only grants nothing
	is(t, ide.decide("a", `old__search {"Topic":"suns"}`, "allow"), done)
	contains(t, w.last(job).Heard(), "search did tides", "search did moons", "search did suns")
	omits(t, w.last(job).Heard(), "erase did")
}

func TestATemplatesOwnServerIsNotInheritedAndEndsWithItsLastWorker(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	processes := w.heldLingerer() // A server that is slow to start is ended and started again.
	w.template("keeper", "tools: [AgentCreate]", "mcp_servers: {inner: "+w.innerServer(processes)+"}")
	ide, child, held := w.stdio(), w.script(say("ok")), w.hold(call("inner__TemplateList", nil))
	last := w.script(held, echo(), call("inner__TemplateList", args{"query": "research"}), echo())
	ide.start("last", last, as("keeper"))
	held.reached()
	processes.release()
	processes.started()
	is(t, ide.run("first", w.script(call("AgentCreate", args{"name": "child", "prompt": child, "wait_seconds": longWait}), say("ok")), as("keeper")), done)
	omits(t, strings.Join(w.last(child).ToolNames(), " "), "inner__")
	equal(t, "servers", slices.Collect(maps.Keys(ide.mcpTools(args{"agent": "last"}))), []string{"inner"})
	select {
	case <-processes.ended:
		t.Error("the server was closed while a worker needed it")
	default:
	}
	held.Release()
	contains(t, is(t, ide.wait("last"), done).Response, "explorer")
	processes.died()
	contains(t, is(t, ide.ask("last", "once more"), done).Response, "researcher")
	extends(t, w.last(last), w.request(last, 0))
}

func TestAServersProcessesEndWhen(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*ide){
		"its worker is stopped from another window": func(c *ide) { c.w.stdio().stop("a") },
		"the process is killed":                     (*ide).kill,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			processes := w.heldLingerer()
			w.template("keeper", "mcp_servers: {inner: "+w.innerServer(processes)+"}")
			ide := w.stdio()
			is(t, ide.run("a", w.script(call("inner__TemplateList", nil)), as("keeper")), asking)
			processes.release()
			processes.started()
			end(ide)
			processes.died()
		})
	}
}

func TestAServerThatCannotBeReachedCostsOnlyItself(t *testing.T) {
	w := newWorld(t, "MODE=bypass")
	w.template("keeper", fmt.Sprintf("mcp_servers: {wiki: {url: %s/mcp}, broken: {command: sh, args: [-c, 'echo try >> ../tries; exit 1']}}", w.wiki()))
	job := w.script(call("wiki__search", args{"Topic": "tides"}), say("ok"))
	r := w.stdio().call("AgentCreate", with(as("keeper"), args{"name": "a", "prompt": job, "wait_seconds": longWait}))
	is(t, r.Agents[0], done)
	contains(t, notes(r), "broken")
	contains(t, w.last(job).Heard(), "broken", "search did tides")
	equal(t, "tries", w.read("../tries"), "try\ntry\ntry\n")
}
