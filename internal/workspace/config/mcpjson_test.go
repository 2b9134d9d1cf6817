package config

import (
	"maps"
	"slices"
	"testing"
)

const (
	serversFile = "work/.mcp.json"
	docsServer  = `{"mcpServers": {"docs": {"command": "docs-server"}}}`
)

func aliases(c *Config) []string { return slices.Sorted(maps.Keys(c.MCPServers)) }

func TestMCPJSONNeedsTrust(t *testing.T) {
	w := newWorld(t)
	w.write(serversFile, docsServer)
	equal(t, aliases(w.load()), nil)
	equal(t, w.notes(w.load()), "")
	w.write("work/.claude/agents/reader.md", "---\ndescription: D.\ntools: mcp__docs__search\n---\n")
	holds(t, w.notes(w.load()), ".mcp.json: mcpServers.docs", "mcp-subagents trust")

	c := w.load()
	parts, _, err := c.Grants.Review(c.Workspace, c.TrustRequest)
	w.must(err)
	equal(t, len(parts), 1)
	holds(t, parts[0].File+parts[0].Shown(), ".mcp.json", "docs-server")
	w.trust()
	equal(t, aliases(w.load()), []string{"docs"})
	equal(t, w.load().IDEServers, []string{"docs"})
	equal(t, w.notes(w.load()), "")

	w.write("work/.claude/settings.local.json", `{"disabledMcpjsonServers": ["docs"]}`)
	equal(t, aliases(w.load()), nil)
	equal(t, w.load().Trust.Trusted, true)

	w.write(serversFile, `{"mcpServers": {"docs": {"command": "another"}}}`)
	equal(t, w.load().Trust.Trusted, false)
	holds(t, w.notes(w.load()), "have changed")
}

func TestAGrantFromBeforeMCPJSONHoldsAndApprovesNoServer(t *testing.T) {
	w := newWorld(t)
	w.write(localFile, "max_depth: 7")
	w.write(serversFile, docsServer)
	c := w.load()
	_, grant, err := c.Grants.Review(c.Workspace, c.TrustRequest)
	w.must(err)
	grant.IDE = ""
	w.must(c.Grants.Save(grant))
	equal(t, w.load().MaxDepth, 7)
	equal(t, aliases(w.load()), nil)
	equal(t, w.notes(w.load()), "")
}

func TestThisServerInMCPJSONIsLeftOutAndKeepsTheTrust(t *testing.T) {
	for name, entry := range map[string]string{
		"by name":    `"mcp-subagents": {"type": "http", "url": "http://localhost:1/mcp"}`,
		"by path":    `"team": {"command": "/opt/my tools/mcp-subagents", "args": ["--model", "anthropic"]}`,
		"on Windows": `"team": {"command": "cmd", "args": ["/c", "C:\\bin\\MCP-Subagents.exe"]}`,
		"in a shell": `"team": {"command": "/bin/sh", "args": ["-c", "A=b exec mcp-subagents --model x"]}`,
		"by go run":  `"team": {"command": "go", "args": ["run", "example.com/x/cmd/mcp-subagents@latest"]}`,
		"in Docker":  `"team": {"command": "docker", "args": ["run", "-i", "--rm", "example/mcp-subagents:1"]}`,
		"a default":  `"team": {"command": "${TEAM:-mcp-subagents}"}`,
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.trust()
			w.write(serversFile, `{"mcpServers": {`+entry+`}}`)
			c := w.load()
			equal(t, []any{c.Trust.Trusted, aliases(c), w.notes(c)}, []any{true, []string(nil), ""})
		})
	}
}

func TestFormsOfMCPJSON(t *testing.T) {
	for _, test := range []struct {
		name, servers, note string
		want                []string
	}{
		{name: "a folder of our name", servers: `"a": {"command": "npx", "args": ["files", "/src/mcp-subagents"]}`, want: []string{"a"}},
		{name: "variables", servers: `"a": {"type": "http", "url": "${BASE:-https://h}/mcp"}, "b": {"command": "${B}"}`, want: []string{"a", "b"}},
		{name: "the IDE's keys", servers: `"a": {"type": "sse", "url": "https://h", "oauth": {"clientId": "x"}}`, want: []string{"a"}},
		{name: "a name with a dot", servers: `"docs.site": {"command": "x"}`, want: []string{"docs_site"}},
		{name: "a bad entry", servers: `"a": {"type": "ws", "url": "wss://h"}, "b": {"command": "x"}`, want: []string{"b"}, note: "line 1: "},
		{name: "an entry that is text", servers: `"a": "x", "b": {"command": "x"}`, want: []string{"b"}, note: "line 1: "},
		{name: "broken JSON", servers: `"a": {"env": {"KEY": made-up-secret`, note: ".mcp.json"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t)
			w.write(serversFile, `{"mcpServers": {`+test.servers+`}}`)
			w.trust()
			c := w.load()
			equal(t, aliases(c), test.want)
			equal(t, w.notes(c) == "", test.note == "")
			holds(t, w.notes(c), test.note)
			lacks(t, w.notes(c), "made-up-secret")
		})
	}
}

func TestTheConfigurationsServerBeatsThatOfMCPJSON(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "mcp_servers: {Docs: {command: mine}}")
	w.write(serversFile, docsServer)
	w.trust()
	equal(t, aliases(w.load()), []string{"Docs"})
}

func TestMCPJSONKeepsABareDollar(t *testing.T) {
	servers, err := parseMCPJSON(`{"mcpServers": {"a": {"command": "x", "args": ["pa$SWORD", "${A:-b}"]}}}`)
	equal(t, err, nil)
	equal(t, servers["a"].Args, []string{"pa$SWORD", "${A:-b}"})
}
