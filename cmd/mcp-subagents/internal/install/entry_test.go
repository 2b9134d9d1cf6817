package install

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func localServer() Server {
	return Server{
		program: "/bin/ms", flags: []flag{{name: "model", value: "m"}},
		env: map[string]string{"PATH": "/bin"}, pass: []string{"A_KEY"},
	}
}

func remoteServer() Server { return Server{url: "https://example.com/mcp"} }

func named(t testing.TB, name string) Client {
	t.Helper()
	c, err := Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func decoded(t testing.TB, c Client, source string) map[string]any {
	t.Helper()
	o, err := c.syntax.parse(strings.TrimPrefix(source, "\ufeff"), nil)
	if err != nil {
		t.Fatalf("%v in\n%s", err, source)
	}
	return o.values
}

func TestEachClientGetsItsOwnForm(t *testing.T) {
	const start, address = `"command": "/bin/ms", "args": ["--model", "m"]`, `"url": "https://example.com/mcp"`
	in := func(key, fields string) string { return `{"` + key + `": {"mcp-subagents": {` + fields + `}}}` }
	bearer := func(token string) string { return address + `, "headers": {"Authorization": "Bearer ` + token + `"}` }
	forms := map[string][2]string{
		"claude-code": {
			in("mcpServers", `"type": "stdio", `+start+`, "env": {"PATH": "/bin"}`),
			in("mcpServers", `"type": "http", `+bearer("${SUBAGENTS_TOKEN}")),
		},
		"claude-desktop": {in("mcpServers", start+`, "env": {"PATH": "/bin"}`)},
		"cursor": {
			in("mcpServers", `"type": "stdio", "command": "/bin/ms", "args": ["--model", "m", "--workspace", "${workspaceFolder}"],
				"env": {"PATH": "/bin", "A_KEY": "${env:A_KEY}"}`),
			in("mcpServers", bearer("${env:SUBAGENTS_TOKEN}")),
		},
		"vscode": {
			in("servers", `"type": "stdio", `+start+`, "env": {"PATH": "/bin"}`),
			in("servers", `"type": "http", `+bearer("${env:SUBAGENTS_TOKEN}")),
		},
		"codex": {
			`mcp_servers.mcp-subagents = {command = "/bin/ms", args = ["--model", "m"], env.PATH = "/bin", env_vars = ["A_KEY"], tool_timeout_sec = 660}`,
			`mcp_servers.mcp-subagents = {url = "https://example.com/mcp", bearer_token_env_var = "SUBAGENTS_TOKEN", tool_timeout_sec = 660}`,
		},
		"gemini": {
			in("mcpServers", start+`, "env": {"PATH": "/bin", "A_KEY": "${A_KEY}"}, "timeout": 660000`),
			in("mcpServers", `"type": "http", "timeout": 660000, `+bearer("${SUBAGENTS_TOKEN}")),
		},
		"opencode": {
			in("mcp", `"type": "local", "command": ["/bin/ms", "--model", "m"], "environment": {"PATH": "/bin"}, "timeout": 660000`),
			in("mcp", `"type": "remote", "timeout": 660000, `+bearer("{env:SUBAGENTS_TOKEN}")),
		},
	}
	for _, c := range clients() {
		source := ""
		for i, s := range []Server{localServer(), remoteServer(), localServer()} { // Each takes the place of the one before.
			want := forms[c.Name][i%2]
			edited, removed, err := c.edit(source, s)
			if want == "" {
				if err == nil || !strings.Contains(err.Error(), "connector") {
					t.Errorf("%s took a URL: %v", c.Name, err)
				}
				break
			}
			if err != nil || !reflect.DeepEqual(decoded(t, c, edited), decoded(t, c, want)) || (len(removed) > 0) != (i > 0) {
				t.Errorf("%s, step %d: %v, removed %v:\n%s", c.Name, i, err, removed, edited)
			}
			source = edited
		}
	}
}

// An edit is written once: «a¦b» turns a into b, and «b» adds b.
type edit struct {
	client string
	remote bool
	text   string
}

func (e edit) sides() (before, after string) {
	for i, part := range strings.Split(strings.ReplaceAll(e.text, "»", "«"), "«") {
		old, changed, replaced := strings.Cut(part, "¦")
		switch {
		case i%2 == 0:
			before, after = before+part, after+part
		case replaced:
			before, after = before+old, after+changed
		default:
			after += part
		}
	}
	return before, after
}

func edits() map[string]edit {
	return map[string]edit{
		"comments, tabs and a byte-order mark": {"claude-desktop", false, "\ufeff" + `// top
{
	"big": 1e999,
	"mcpServers": {
		"other": {"command": "x"}«,» // about other
		/* spare */«
		"mcp-subagents": {
			"command": "/bin/ms",
			"args": ["--model", "m"],
			"env": {
				"PATH": "/bin"
			}
		}»
	}
} // end`},
		"trailing commas, and only comments inside": {"cursor", true, `{
  "mcpServers": {
    "mcp-subagents": { // mine«
      "url": "https://example.com/mcp",
      "headers": {
        "Authorization": "Bearer ${env:SUBAGENTS_TOKEN}"
      }»
    },
  },
}
`},
		"what a person added to the entry": {"gemini", false, `{"mcpServers": {"mcp-subagents": {
  "command": «"/old/ms"¦"/bin/ms"», "trust": true, "timeout": 5,
  "args": ["--mode", "explore", /* cheap */ «"--model=old"¦"--model=m"»],
  "env": {
    "PATH": «"/old"¦"/bin"», // path
    "A_KEY": "theirs",
  }}}}`},
		"a workspace that is already named": {"cursor", false, `{"mcpServers": {"mcp-subagents": {"type": "stdio", "command": "/bin/ms",
  "args": ["--workspace", "/src"«, "--model", "m"»], "env": {"PATH": "/bin", "A_KEY": "x"}}}}`},
		"a command in one list": {"opencode", false, `{"mcp": {"mcp-subagents": {"type": "local", "enabled": false, "timeout": 1,
  "command": [«"npx"¦"/bin/ms"», "--model", «"old"¦"m"», "stdio"], "environment": {"PATH": "/bin"}}}}`},
		"the last of two keys": {"vscode", true, `{"servers": {"mcp-subagents": {"url": "first"}},
"servers": {"mcp-subagents": {"type": "http", "url": «null¦"https://example.com/mcp"», "headers": {"authorization": "theirs"}}}}`},
		"from local to remote": {"vscode", true, `{"servers": {"mcp-subagents": {
  "type": «"stdio"¦"http"»,
«  "command": "x",
¦»  "url": "https://example.com/mcp", "headers": {"Authorization": "theirs"}«,¦» // stays
«  "args": []
¦»}}}`},
		"a TOML file with no last line end": {"codex", false, `# mine
text = """
[mcp_servers.mcp-subagents]
"""
[mcp_servers.other]
command = 'x' # theirs«

[mcp_servers.mcp-subagents]
command = "/bin/ms"
args = ["--model", "m"]
env_vars = ["A_KEY"]
tool_timeout_sec = 660

[mcp_servers.mcp-subagents.env]
PATH = "/bin"
»`},
		"a TOML entry that a person added to": {"codex", false, `[ mcp_servers . "mcp-subagents" ] # ours
  command = «'C:\old'¦"/bin/ms"» # moved
  args = [
    "--model", «"old"¦"m"», # cheap
  ]
  env_vars = [«"A_KEY", »{name = "B"}]
  env = {MINE = "1"«, PATH = "/bin"»}«
  tool_timeout_sec = 660»

# next
[profiles.x]
`},
		"dotted keys": {"codex", true, `[mcp_servers]
«mcp-subagents.command = "x"
¦»mcp-subagents.enabled = true«
mcp-subagents.url = "https://example.com/mcp"
mcp-subagents.bearer_token_env_var = "SUBAGENTS_TOKEN"
mcp-subagents.tool_timeout_sec = 660»
«[mcp_servers.mcp-subagents.env]
¦»# stays
«PATH = "/bin"
¦»`},
		"servers in an inline table": {"codex", true, `mcp_servers = {other = {command = "x"}«, mcp-subagents.url = "https://example.com/mcp", ` +
			`mcp-subagents.bearer_token_env_var = "SUBAGENTS_TOKEN", mcp-subagents.tool_timeout_sec = 660»}
`},
	}
}

func TestAnEditChangesNoOtherByte(t *testing.T) {
	for name, e := range edits() {
		for _, newline := range []string{"\n", "\r\n"} {
			e.text = strings.ReplaceAll(e.text, "\n", newline)
			before, want := e.sides()
			s := localServer()
			if e.remote {
				s = remoteServer()
			}
			for _, source := range []string{before, want} {
				if got, _, err := named(t, e.client).edit(source, s); err != nil || got != want {
					t.Errorf("%s, with %q: %v, got\n%s\nwant\n%s", name, newline, err, got, want)
				}
			}
		}
	}
}

func TestAnyPathStaysAPath(t *testing.T) {
	s := localServer()
	s.program = "C:\\Programs \"é\" <&>\t\x7f\n]#"
	for _, name := range []string{"vscode", "codex"} {
		c := named(t, name)
		source, err := c.Print(s)
		d := document{outline: outline{values: decoded(t, c, source)}}
		if got := d.get([]string{c.servers, entryName, "command"}); err != nil || got != s.program {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

// FuzzEdit holds that an edit is refused with a line, or else changes only the entry and can be repeated.
func FuzzEdit(f *testing.F) {
	for _, e := range edits() {
		before, _ := e.sides()
		f.Add(before, e.remote)
	}
	for _, source := range []string{"", " \n", "// only this", "{}", `{"mcpServers":null}`, `{"mcpServers":{"a":1}}`, "[[mcp_servers]]"} {
		f.Add(source, false)
	}
	f.Fuzz(func(t *testing.T, source string, remote bool) {
		s := localServer()
		if remote {
			s = remoteServer()
		}
		for _, c := range []Client{named(t, "cursor"), named(t, "codex"), named(t, "opencode")} {
			once, _, err := c.edit(source, s)
			if err != nil {
				if m, ok := errors.AsType[lineError](err); !ok || m.line < 1 {
					t.Fatalf("%s: no line in %v", c.Name, err)
				}
				continue
			}
			if twice, _, err := c.edit(once, s); err != nil || twice != once {
				t.Fatalf("%s: %v, first\n%s\nthen\n%s", c.Name, err, once, twice)
			}
			if before, after := others(t, c, source), others(t, c, once); before != after {
				t.Fatalf("%s: %s became %s", c.Name, before, after)
			}
		}
	})
}

// others prints all that source holds beside the entry.
func others(t *testing.T, c Client, source string) string {
	values := decoded(t, c, source)
	servers, _ := values[c.servers].(map[string]any)
	delete(servers, entryName)
	delete(values, c.servers)
	return fmt.Sprint(values, servers)
}
