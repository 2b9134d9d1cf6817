package templates_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpsubagents/mcp-subagents/templates"
)

func markdown(header string) string { return "---\n" + header + "\n---\n" }

func parse(t *testing.T, path, source string) (templates.Template, []string) {
	t.Helper()
	got, warnings, err := templates.Parse(path, []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return got, warnings
}

// reading is a file, and the whole template that it must give, as JSON. The type may be left out if it is "a".
type reading struct{ name, path, source, want, warning string }

func checkReadings(t *testing.T, readings []reading) {
	t.Helper()
	for _, c := range readings {
		t.Run(c.name, func(t *testing.T) {
			got, warnings := parse(t, c.path, c.source)
			want := templates.Template{Type: "a"}
			decoder := json.NewDecoder(strings.NewReader(c.want))
			decoder.DisallowUnknownFields()
			if err := decoder.Decode(&want); err != nil {
				t.Fatal(err)
			}
			if g, w := toJSON(t, got), toJSON(t, want); g != w {
				t.Errorf("\n got %s\nwant %s", g, w)
			}
			if all := strings.Join(warnings, "\n"); (all == "") != (c.warning == "") || !strings.Contains(all, c.warning) {
				t.Errorf("warnings %q, want %q", warnings, c.warning)
			}
		})
	}
}

func toJSON(t interface{ Fatal(...any) }, value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "---\nname: prüfer\ndescription: Prüft.\ntools: [Read, Grep]\n---\nLies.\n\nDann schreib.\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	withTools := func(tools string) string { return strings.Replace(clean, "tools: [Read, Grep]", tools, 1) }
	want := templates.Template{Type: "prüfer", Description: "Prüft.", Tools: []string{"Read", "Grep"}, Prompt: "Lies.\n\nDann schreib."}
	for name, source := range map[string]string{
		"clean":               clean,
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"no-break space":      withTools("tools:\u00a0Read,\u00a0Grep"),
		"byte-order mark":     "\uFEFF" + clean,
		"two marks":           "\uFEFF\uFEFF" + clean,
		"UTF-16":              utf16,
		"blank lines first":   "\n \n" + clean,
		"comment first":       "<!-- generated\nfile -->\n" + clean,
		"code fence first":    "```chatagent\n" + clean,
		"space after fences":  strings.ReplaceAll(clean, "---\n", "--- \t\n"),
		"other letter case":   withTools("TOOLS: [read, GREP]"),
		"commas":              withTools("tools: Read,Grep,"),
		"spaces":              withTools("tools: Read Grep"),
		"quoted commas":       withTools(`tools: "Read, Grep"`),
		"quoted names":        withTools(`tools: "Read", "Grep"`),
		"commas in a list":    withTools(`tools: ["Read, Grep"]`),
		"unindented list":     withTools("tools:\n- Read\n- Grep"),
		"tab-indented list":   withTools("tools:\n\t- Read\n\t- Grep"),
		"no space after key":  withTools("tools:Read, Grep"),
		"space before colon":  withTools("tools : Read, Grep"),
		"comment in a list":   withTools("tools:\n  # look only\n  - Read # files\n  - Grep"),
		"unindented bracket":  withTools("tools: [\n'Read',\n'Grep',\n]"),
		"the same key twice":  withTools("tools: Read, Grep\nname: prüfer"),
		"keys without values": withTools("tools: Read, Grep\nmodel:\nskills:\nreact_config:"),
	} {
		t.Run(name, func(t *testing.T) {
			if got, warnings := parse(t, "x.MD", source); !reflect.DeepEqual(got, want) || warnings != nil {
				t.Errorf("got %s, warnings %q", toJSON(t, got), warnings)
			}
		})
	}
}

func TestHeadersThatStrictYAMLRejects(t *testing.T) {
	checkReadings(t, []reading{
		{"colon", "a.md", markdown("description: Note: slow\ntools: Glob"), `{"description":"Note: slow","tools":["Glob"]}`, ""},
		{"quotes inside quotes", "a.md", markdown(`description: "Say "hi" first"`), `{"description":"Say \"hi\" first"}`, ""},
		{"leading bracket", "a.md", markdown("description: [beta] Sorts.\nargument-hint: [a] [b]"), `{"description":"[beta] Sorts."}`, ""},
		{"leading star", "a.md", markdown("description: **Bold** start\ntools: *"), `{"description":"**Bold** start","tools":["*"]}`, ""},
		{"a comment after a star", "a.md", markdown("tools: * # everything\n# more to come"), `{"tools":["*"]}`, ""},
		{"star in a list", "a.md", markdown("tools: [*]"), `{"tools":["*"]}`, ""},
		{"examples", "a.md", markdown("description: Ships.\n<example>\nuser: go\nuser: now\n</example>\nmaxTurns: 3\ntools:\n  - Edit"),
			`{"description":"Ships.\n<example>\nuser: go\nuser: now\n</example>","tools":["Edit"],"react_config":{"max_iters":3}}`, ""},
		{"examples that parse", "a.md", markdown("description: Ships.\nuser: go\nassistant: yes\ntools: Edit"),
			`{"description":"Ships.\nuser: go\nassistant: yes","tools":["Edit"]}`, ""},
		{"an unknown key after tools", "a.md", markdown("tools: *\nflavour: mint"), `{"tools":["*"]}`, `line 3: unknown key "flavour"`},
		{"a whole YAML file", "a.yml", "---\ndescription: Use when: late\nreact_config:\n  max_iters: 4\n",
			`{"description":"Use when: late","react_config":{"max_iters":4}}`, ""},
	})
}

func TestOwnFormat(t *testing.T) {
	checkReadings(t, []reading{
		{"no header", "a.md", "# Title\n\nText.\n\n---\nMore.\n", `{"prompt":"# Title\n\nText.\n\n---\nMore."}`, ""},
		{"empty header", "a.md", "---\n---\n\n    indented {x}\n---\n", `{"prompt":"    indented {x}\n---"}`, ""},
		{"prompt and body", "a.md", markdown("prompt: One.") + "Two.", `{"prompt":"One.\n\nTwo."}`, ""},
		{"name", "a.yaml", "name: b", `{"type":"b"}`, ""},
		{"a title for a name", "f-sharp.agent.md", markdown("name: F# Guide"), `{"type":"f-sharp"}`, ""},
		{"dots for a name", "a.md", markdown("name: .."), `{}`, ""},
		{"a file name with spaces", "My helper (2).md", "Hi.", `{"type":"My-helper-2","prompt":"Hi."}`, ""},
		{"a category for a type", "x.md", markdown("name: a\ntype: developer"), `{}`, ""},
		{"an empty list inherits", "a.md", markdown("tools: []"), `{}`, ""},
		{"no skills", "a.yaml", "skills: []", `{"skills":[]}`, ""},
		{"a Go program's tools", "a.md", markdown("tools: Read, search, read_file"), `{"tools":["Read","search","read_file"]}`, ""},
		{"a Go program's tool alone", "a.yaml", "tools: [search]", `{"tools":["search"]}`, ""},
		{"a restriction by any name", "a.yaml", "disallowed_tools: [write_file]", `{"disallowed_tools":["Write","write_file"]}`, ""},
		{"our mode is no override", "a.yaml", "permission_context: {mode: Plan}", `{"permission_context":{"mode":"explore"}}`, ""},
		{"values as text", "a.json", `{"react_config": {"max_iters": "8", "stop_on_reject": "Yes"}, "memory": " User", "temperature": 0}`,
			`{"react_config":{"max_iters":8,"stop_on_reject":true},"memory":"user","temperature":0}`, ""},
		{"comments in JSON", "a.json", "{\n// why\n\"tools\": [\"Read\",],\n} // end", `{"tools":["Read"]}`, ""},
		{"JSON under a YAML name", "a.yaml", `{"prompt": "\ud83d\ude00\/"}`, `{"prompt":"😀/"}`, ""},
		{"schema as YAML", "a.yaml", "output_schema: {type: object, maxProperties: 2}", `{"output_schema":{"type":"object","maxProperties":2}}`, ""},
		{"schema as text", "a.yaml", `output_schema: '{"type": "array"}'`, `{"output_schema":{"type":"array"}}`, ""},
		{"anchors", "a.yaml", "mcp_servers:\n  x: &s {command: c, args: [1.10]}\n  y: {<<: *s, command: d, env: {N: 08}}",
			`{"mcp_servers":{"x":{"command":"c","args":["1.10"]},"y":{"command":"d","args":["1.10"],"env":{"N":"08"}}}}`, ""},
		{"a task by its subject", "a.yaml", "tasks_context: {tasks: [Look, {id: 2, subject: Act, state: In progress, blocked_by: 1}]}",
			`{"tasks_context":{"tasks":[{"subject":"Look"},{"id":"2","subject":"Act","state":"in_progress","blocked_by":["1"]}]}}`, ""},
		{"a nested unknown key", "a.yaml", "react_config:\n  max_itres: 3", `{}`, `line 2: unknown key "max_itres"`},
		{"a skill", "skills/a/SKILL.md", markdown("description: Knots.\nallowed-tools: Bash(\ncontext: fork") + "Tie.", `{"description":"Knots.","prompt":"Tie."}`, ""},
	})
}

func TestMistakesNameFileLineAndCause(t *testing.T) {
	for _, c := range []struct{ path, source, want string }{
		{"a.md", "\n---\nname: a\n\nText.", "2: the header that starts here never ends; close it with a line of ---"},
		{"a.md", "name: a\ntools: Read\n---\nText.", "1: the header has no opening line"},
		{"a.md", markdown("Just a sentence."), "2: expected keys"},
		{"a.md", markdown("name: a\nmemory: always"), `3: memory: unknown value "always"; use none, user, project or local`},
		{"a.md", markdown("name: a\ntools: [Read, Grep"), "3: invalid YAML"},
		{"a.md", markdown("name: a\ntools: Bash(git log"), "3: tools: \"Bash(git log\" lacks its closing bracket"},
		{"a.md", markdown("tools: Read\nTools: Bash"), "3: Tools: given twice, first on line 2"},
		{"a.md", markdown("description: Sorts.\n tools: Read"), "3: this key is indented under description"},
		{"a.md", markdown("permissionMode: careful"), "2: permissionMode: unknown mode \"careful\": use default"},
		{"a.md", markdown("readonly: maybe"), "2: readonly: must be true or false"},
		{"a.md", markdown("permission:\n  bash: never"), `3: bash: unknown value "never"; use allow, ask or deny`},
		{"a.md", markdown("permission:\n  bash:\n    \"*\": deny\n   x: [\n"), "invalid YAML"},
		{"a.md", markdown("kind: remote"), "2: kind: a remote agent"},
		{"a.md", markdown("disable: true"), "2: disable: this agent is switched off"},
		{"a.md", markdown("name: a\ndescription: b\npersona: c: d"), "4: persona: this key was removed"},
		{"a.md", "a\x00b", "1: not a text file"},
		{"a.yaml", "type: a\npersona:", "2: persona: this key was removed, because a template owns both: move persona's text to prompt"},
		{"a.json", "{\n\"toolFilter\": {}}", "2: toolFilter: this key was removed"},
		{"a.yaml", "type: a\nsystem_prompt_template: Hi {user}", "2: system_prompt_template: {user} is no placeholder; use {team_name}"},
		{"a.yaml", "react_config:\n  stop_on_reject: true\n  max_iters: 0", "3: max_iters: must be a whole number from 1"},
		{"a.yaml", "context_config:\n  trigger_ratio: 0.5\n  reserve_ratio: 0.6", "3: context_config.reserve_ratio: must be above 0 and below trigger_ratio"},
		{"a.yaml", "type: a\ntemperature: .nan", "2: temperature: must be a number"},
		{"a.yaml", "type: a\nisolation: docker", "2: isolation: unknown value \"docker\"; use none or worktree"},
		{"a.yaml", "type: a\noutput_schema: [1]", "2: output_schema: must be a JSON Schema"},
		{"a.yaml", "permission_context:\n  deny:\n    - Read\n    - (x)", "4: deny: "},
		{"a.yaml", "mcp_servers:\n  ok: {command: x}\n  docs: {args: [x]}", "3: docs: an MCP server needs either a command or a url"},
		{"a.yaml", "tasks_context:\n  tasks:\n    - subject: a\n    - description: b", "4: tasks: each task needs a subject"},
		{"a.yaml", "type: a\n---\ntype: b", "3: a second YAML document starts here; give each template a file of its own"},
		{"a.json", "{\n\"type\": \"a\"\n\"tools\": []}", "3: invalid JSON"},
		{"a.json", `{"agents": {"x": {}}}`, "1: agents: this file is an index of agents"},
		{"a.json", "[]", "1: expected keys"},
		{"a.toml", "name = \"a\"\nmodel = \n", "2: invalid TOML"},
		{"a.toml", "name = \"a\"\n\nsandbox_mode = \"off\"", "3: sandbox_mode: unknown value \"off\"; use read-only"},
		{"a.txt", "Text.", "1: unknown kind of file"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, _, err := templates.Parse(c.path, []byte(c.source))
			if err == nil || !strings.HasPrefix(err.Error(), c.path+":") || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%q gives %v", c.source, err)
			}
		})
	}
}

func TestMistakesKeepSecrets(t *testing.T) {
	for path, source := range map[string]string{
		"a.yaml": "mcp_servers:\n  x:\n    env: {KEY: hunter2}\n   command: [",
		"b.yaml": "mcp_servers:\n  x:\n    env: KEY=hunter2",
		"a.json": `{"mcp_servers": {"x": {"env": {"KEY": hunter2}}}}`,
		"a.toml": "[mcp_servers.x.env]\nKEY = \"hunter2\"\n= 1",
	} {
		if _, _, err := templates.Parse(path, []byte(source)); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestLimits(t *testing.T) {
	var aliases strings.Builder
	for i := 1; i < 40; i++ {
		fmt.Fprintf(&aliases, "k%d: &a%d [*a%d, *a%d]\n", i, i, i-1, i-1)
	}
	bomb := "description: &a0 [x, x]\n" + aliases.String()
	nested := func(levels int) string { return strings.Repeat("[", levels-1) + strings.Repeat("]", levels-1) }
	var indented, wide strings.Builder
	for i := range 70 {
		indented.WriteString(strings.Repeat(" ", i) + "k:\n")
	}
	for i := range 30_000 {
		fmt.Fprintf(&wide, "k%d: 1\n", i)
	}
	for name, c := range map[string]struct{ path, source, want string }{
		"alias bomb":         {"a.yaml", bomb, "aliases"},
		"bomb, lenient":      {"a.md", markdown("tools: *\n" + strings.Replace(bomb, "description", "k0", 1)), "aliases"},
		"one long alias":     {"a.yaml", "a: &a " + strings.Repeat("x", 500_000) + "\nb: [*a, *a, *a, *a, *a]", "aliases"},
		"many keys":          {"a.yaml", wide.String(), "5000 values"},
		"many keys, TOML":    {"a.toml", strings.ReplaceAll(wide.String(), ":", " ="), "5000 values"},
		"64 levels":          {"a.json", `{"metadata":` + nested(64) + "}", ""},
		"65 levels":          {"a.json", `{"metadata":` + nested(65) + "}", "64 levels"},
		"64 levels of YAML":  {"a.yaml", "metadata: " + nested(64), ""},
		"65 levels of YAML":  {"a.yaml", "metadata: " + nested(65), "64 levels"},
		"65 levels of TOML":  {"a.toml", "metadata = " + nested(65), "64 levels"},
		"indented levels":    {"a.yaml", indented.String(), "64 levels"},
		"brackets, JSON":     {"a.json", strings.Repeat("[", 1<<20), "64 levels"},
		"brackets, YAML":     {"a.yaml", "description: " + strings.Repeat("[", 100_000), "64 levels"},
		"dashes":             {"a.yaml", strings.Repeat("- ", 50_000), "64 levels"},
		"dotted keys, TOML":  {"a.toml", strings.Repeat("k.", 100) + "k = 1", "64 levels"},
		"exactly 1 MiB":      {"a.md", strings.Repeat("x", 1<<20), ""},
		"a byte over 1 MiB":  {"a.md", strings.Repeat("x", 1<<20+1), "1 MiB"},
		"an alias to itself": {"a.yaml", "metadata: &a [*a]\nreact_config: &b\n  k: *b", "alias"},
	} {
		t.Run(name, func(t *testing.T) {
			_, _, err := templates.Parse(c.path, []byte(c.source))
			if (err == nil) != (c.want == "") || (err != nil && !strings.Contains(err.Error(), c.want)) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"a.md": "Hello.", "big.md": strings.Repeat("x", 3<<20), "dir.md/b.md": ""} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, _, err := templates.Load(filepath.Join(dir, "a.md")); err != nil || got.Type != "a" || got.Prompt != "Hello." {
		t.Errorf("got %+v, %v", got, err)
	}
	for name, want := range map[string]string{"big.md": "1 MiB", "dir.md": "not a regular file", "gone.md": "gone.md: "} {
		if _, _, err := templates.Load(filepath.Join(dir, name)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		markdown("name: a\ndescription: b: c\ntools: Read, Agent(x, y)") + "Body",
		markdown("tools: {'*': false, read: true}\npermission:\n  edit: {'*.go': ask}\nmcp-servers: {s: {url: u, tools: [t]}}"),
		"a: &a [1]\nb: {<<: *a}\n? x\n: !!str y\noutput_schema: {k: 0x1}",
		`{"permission_context": {"deny_rules": {"Bash": [{"rule_content": "rm"}]}}}`,
		"name = \"a\"\n[mcp_servers.s]\ncommand = \"c\"",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for _, path := range []string{"a.md", "a.yaml", "a.json", "a.toml"} {
			got, _, err := templates.Parse(path, []byte(source))
			if err == nil {
				err = got.Validate()
			} else if line := 0; errorOf(fmt.Sscanf(err.Error(), path+":%d: ", &line)) == nil && line > 0 {
				continue
			}
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
		}
	})
}

func errorOf[T any](_ T, err error) error { return err }

func BenchmarkLoad1000(b *testing.B) {
	dir := b.TempDir()
	var paths []string
	for i := range 1000 {
		header := fmt.Sprintf("name: agent-%d\ndescription: %s\ntools: Read, Grep, Glob, Bash\nmodel: sonnet", i, strings.Repeat("Knows things. ", 20))
		paths = append(paths, filepath.Join(dir, fmt.Sprint(i, ".md")))
		if err := os.WriteFile(paths[i], []byte(markdown(header)+strings.Repeat("A line of the prompt.\n", 300)), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		for _, path := range paths {
			if _, _, err := templates.Load(path); err != nil {
				b.Fatal(err)
			}
		}
	}
}
