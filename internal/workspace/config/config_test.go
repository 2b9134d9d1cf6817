package config

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

func TestDefaults(t *testing.T) {
	w := newWorld(t)
	c := w.load()
	equal(t, fmt.Sprintln(c.Model, c.Detach, c.Strict, c.LogLevel, c.Sandbox, c.Approvals, c.Permissions.Mode), " true false INFO auto leader default\n")
	equal(t, fmt.Sprint(c.MaxRunning, c.MaxAgents, c.MaxDepth, c.BudgetUSD, c.BudgetTokens, c.DailyUSD, c.DailyTokens), "32 1000 2 10 10000000 100 200000000")
	equal(t, c.Permissions.Directories, []string{w.path("work")})
	equal(t, c.WorktreeCopy, []string{"node_modules", ".venv"})
	holds(t, strings.Join(c.Private, "\n"), c.StateDir, w.path(userFile), w.path(localFile))
	equal(t, w.notes(c), "")
}

func TestFlagsBeatVariablesBeatTheWorkspaceBeatsTheUser(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "max_depth: 1\nmax_agents: 1\nmax_running: 1\nbudget_usd: 1")
	w.write(localFile, "max_depth: 2\nmax_agents: 2\nmax_running: 2")
	w.set("MAX_DEPTH=3", "MAX_AGENTS=3")
	w.Flags = map[string]string{"max_depth": "4"}
	w.trust()
	c := w.load()
	equal(t, fmt.Sprint(c.MaxDepth, c.MaxAgents, c.MaxRunning, c.BudgetUSD), "4 3 2 1")

	w.write("other.yaml", "daily_usd: 7")
	w.set("CONFIG=../other.yaml")
	c = w.load()
	equal(t, fmt.Sprint(c.DailyUSD, c.BudgetUSD), "7 10")
}

func TestValuesAsPeoplePasteThem(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "\ufeffFallback-Models: a/b, c/d\r\nforbid: \"Edit({a,b}/**), Bash(rm:*)\"\r\nsandbox_network: Yes\r\nmax_depth: ${DEPTH}\r\n"+
		"retry_seconds: '5'\r\nworktree_copy: []\r\nhooks:\r\nstrict_agent_validation: on\r\nproviders: {lab: {base_url: 'http://h/v1', api_key_env: '${X}', stream: No}}\r\n")
	w.set("MODEL= OpenAI/GPT-5/ ", `MODE="Accept-Edits"`, "DETACH=No", "BUDGET_TOKENS=2,500,000", "BUDGET_USD=$2.50", "SANDBOX= OFF\n",
		"LOG_LEVEL=Warning", "WORKSPACE=${workspaceFolder}/x", "STATE_DIR=~/state/", "TOKENS= ada : a:b ,", "APPROVALS=", "PUBLIC_URL=https://h/")
	w.Environ = append(w.Environ, "OPENAI_API_KEY=${OPENAI_API_KEY}", "GROQ_API_KEY= k\n")
	c := w.load()
	equal(t, c.Model, "openai/GPT-5")
	equal(t, c.Permissions.Mode, policy.AcceptEdits)
	equal(t, fmt.Sprint(c.Detach, c.Strict, c.SandboxNetwork, c.BudgetTokens, c.BudgetUSD, c.MaxDepth, c.Models.RetrySeconds), "false true true 2500000 2.5 2 5")
	equal(t, []string{c.Sandbox, c.Approvals, c.Workspace, c.StateDir, c.PublicURL}, []string{"off", "leader", w.path("work"), w.path("home/state"), "https://h"})
	equal(t, c.LogLevel, slog.LevelWarn)
	equal(t, c.Tokens, map[string]string{"a:b": "ada"})
	equal(t, c.FallbackModels, []string{"a/b", "c/d"})
	equal(t, spelled(c.Forbid), []string{"Edit({a,b}/**)", "Bash(rm:*)"})
	equal(t, c.WorktreeCopy, []string{})
	equal(t, c.Models.Providers["lab"].APIKeyEnv+c.Getenv("OPENAI_API_KEY")+c.Getenv("GROQ_API_KEY"), "k")
	equal(t, c.Models.Providers["lab"].Stream, new(false))
}

func TestAWrongVariableIsNamedWithItsChoicesAndNoSecret(t *testing.T) {
	for variable, want := range map[string]string{
		"MODE=yolo": "accept_edits", "SANDBOX=on": "auto, required or off", "APPROVALS=me": "leader or person", "DETACH=maybe": "true or false",
		"MAX_RUNNING=0": "1 or more", "MAX_DEPTH=1.5": "whole", "BUDGET_USD=1,5": "number", "DAILY_USD=NaN": "number", "DAILY_TOKENS=-1": "0 or more",
		"LOG_LEVEL=loud": "debug, info", "TOKENS=hunter2": "user:token", "TOKENS=a:hunter2,b:hunter2": "another user", "TOKENS=a:${hunter2}": "${…}",
		"DATABASE_URL=postgres:hunter2":    "host=db",
		"DATABASE_URL=mysql://u:hunter2@h": "postgres://", "DATABASE_URL=postgres://u:hunter2%@h": "percent", "OIDC_ISSUER=u:hunter2@h": "https://",
		"WORKSPACE=gone": "not a folder", "CONFIG=gone.yaml": "gone.yaml", "MODEL=/x": "PROVIDER/NAME",
	} {
		w := newWorld(t)
		w.set(variable)
		name, _, _ := strings.Cut(variable, "=")
		holds(t, w.refusal(), name, want)
		lacks(t, w.refusal(), "hunter2")
	}
}

func TestAWrongFileIsNamedWithItsLineAndNoSecret(t *testing.T) {
	var bomb strings.Builder
	bomb.WriteString("a0: &a0 [x, x, x, x, x, x, x, x]\n")
	for n := range 12 {
		fmt.Fprintf(&bomb, "a%d: &a%d [%s]\n", n+1, n+1, strings.Repeat(fmt.Sprintf("*a%d,", n), 8))
	}
	for content, want := range map[string][]string{
		"\nmodle: x": {":2:", `"modle"`, "model, model_aliases"},
		"providers:\n  lab:\n    api_key: hunter2": {":3: providers.lab", `"api_key"`, "api_key_env"},
		"permissions:\n  deny: ['Bash(rm']":        {":2: permissions.deny", "Bash(rm"},
		"permissions: {mode: yolo}":                {"permissions.mode", "yolo", "dont_ask"},
		"mode: bypass\npermissions: {mode: plan}":  {":2:", "twice"},
		"forbid: [Bash]\nforbid: [Edit]":           {":2: forbid", "twice"},
		"tokens: a:hunter2\nmodel: [x\nb: 1":       {"not valid YAML"},
		"tokens: 'hunter2":                         {":1:", "not valid YAML"},
		"model: [a, b]":                            {"model", "one value"},
		"providers:\n  lab: {api: *x}":             {":2: providers.lab.api: a value that starts with * needs quotes"},
		"hooks:\n  a: []\n  a: []":                 {":3: hooks.a: it is set twice"},
		"- a":                                      {"expected keys"},
		"model: a\n---\nforbid: [Bash]":            {"second document"},
		"hooks: {Sometime: [{command: x}]}":        {"Sometime", "PreToolUse"},
		"web_search: {engine: bing}":               {"bing", "searxng or brave"},
		"web_search: {engine: searxng}":            {"web_search.url"},
		"providers: {groq: {stream: maybe}}":       {"providers.groq.stream", "true or false"},
		"providers: {lab: {api: soap}}":            {"soap", "responses"},
		"agents:\n  t:\n    name: other":           {":3:", "other", "match its key"},
		"agents:\n  t:\n\n    persona: ''":         {"config.yaml:4:", "persona", "prompt"},
		"agents:\n  a b: {}":                       {":2:", "letters"},
		"mcp_servers:\n  docs: {args: [x]}":        {":2:", "docs"},
		bomb.String():                              {"limit"},
		"a: &a [*a]":                               {"limit"},
		"a: " + strings.Repeat("[", 5000):          {"64 levels"},
		strings.Repeat("#", 1<<20+1):               {"1 MiB"},
	} {
		for _, file := range []string{userFile, localFile} {
			w := newWorld(t)
			w.write(file, content)
			refusal := w.refusal()
			holds(t, refusal, append(want, w.path(file))...)
			lacks(t, refusal, "hunter2")
		}
	}
}

func TestASharedServerKeepsItsToolLists(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "mcp_servers: {db: {command: db, include_tools: [get, drop], disabled_tools: drop}}")
	server := w.load().MCPServers["db"]
	equal(t, [][]string{server.Tools, server.ExcludeTools}, [][]string{{"get", "drop"}, {"drop"}})
}

func TestAnUnknownVariableIsReported(t *testing.T) {
	w := newWorld(t)
	w.set("MODLE=x")
	holds(t, w.notes(w.load()), "MCP_SUBAGENTS_MODLE")
}

func TestAgentsKeepTheFilesOrderAndShareByAnchors(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "agents:\n  zed: &base\n    description: Z.\n    tools: Read, Grep\n    prompt: |\n      One.\n      Two.\n  abe:\n    <<: *base\n    description: '12'\n")
	entries := w.load().Templates.UserAgents
	zed, abe := entries[0].Template, entries[1].Template
	equal(t, []string{zed.Type, abe.Type, abe.Description, strings.TrimSpace(abe.Prompt)}, []string{"zed", "abe", "12", "One.\nTwo."})
	equal(t, abe.Tools, []string{"Read", "Grep"})
}

func TestASchemaInTheFileKeepsItsNumbers(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "agents: {t: {output_schema: {maximum: 1e6, title: '1e6'}}}")
	equal(t, string(w.load().Templates.UserAgents[0].Template.OutputSchema), `{"maximum":1e6,"title":"1e6"}`)
}

func TestAFileMayHoldMoreValuesThanOneTemplate(t *testing.T) {
	w := newWorld(t)
	rules := strings.Repeat(`"Bash(x)",`, 6000)
	w.write(userFile, "forbid: ["+rules+"]")
	w.write("work/.claude/settings.json", `{"permissions": {"allow": [`+rules+`], "deny": ["Edit"]}}`)
	c := w.load()
	equal(t, len(c.Forbid), 6000)
	equal(t, spelled(c.Permissions.Deny), []string{"Edit"})
}

func TestClaudeRules(t *testing.T) {
	for _, c := range []struct {
		name, content, want, wantErr string
	}{
		{"empty", " ", "", ""},
		{"no rules", `{"permissions": null}`, "", ""},
		{"any letter case", `{"Permissions": {"DENY": ["Task(a)"]}}`, "AgentCreate(a)", ""},
		{"the later list", `{"permissions": {"deny": ["Read"], "deny": ["Edit"]}, "permissions": {}}`, "Edit", ""},
		{"one bad rule", `{"permissions": {"deny": ["Bash(a && b", "Edit"]}}`, "Edit", `"Bash(a && b" is not a rule`},
		{"not a list", `{"permissions": {"deny": "Edit"}}`, "", "it is not JSON with a list"},
		{"not a map", `[]`, "", "it is not JSON with a list"},
	} {
		t.Run(c.name, func(t *testing.T) {
			rules, err := claudeRules(c.content)
			equal(t, strings.Join(spelled(rules), " "), c.want)
			equal(t, err != nil, c.wantErr != "")
			holds(t, fmt.Sprint(err), c.wantErr)
		})
	}
}

func TestRulesAndHooksAddUpAcrossFiles(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "permissions: {deny: [A], ask: [B]}\nforbid: [C]\nhooks: {PreToolUse: [{command: ./mine}]}")
	w.write(localFile, "permissions: {deny: [D], ask: [E], working_directories: [../lib]}\nforbid: [F]\nhooks: {PreToolUse: {command: theirs}}")
	for _, hooks := range []int{1, 2} {
		c := w.load()
		equal(t, fmt.Sprint(spelled(c.Permissions.Deny), spelled(c.Permissions.Ask), spelled(c.Forbid)), "[A D] [B E] [C F]")
		equal(t, len(c.Hooks["PreToolUse"]), hooks)
		equal(t, c.Permissions.Directories, []string{w.path("work"), w.path("lib")}[:hooks])
		equal(t, c.Protect, []string{w.path("work/mine")})
		w.trust()
	}
}

func TestSeveralUsers(t *testing.T) {
	for _, users := range []string{"tokens: {ada: token-a, bob: token-b}", "tokens: [ada:token-a, {bob: token-b}]", "oidc_issuer: https://id.example"} {
		w := newWorld(t)
		w.write(userFile, users)
		holds(t, w.refusal(), "WORKSPACE", "{user}")
		w.set("WORKSPACE=" + w.path("work/{user}"))
		c := w.load()
		equal(t, c.Sandbox, "required")
		ada, err := c.For(c.WorkspaceOf("ada"))
		w.must(err)
		equal(t, ada.Permissions.Directories, []string{w.path("work/ada")})
		w.write(userFile, "") // Those who could connect at the start still can.
		ada, err = ada.For(ada.Workspace)
		w.must(err)
		equal(t, []any{ada.MultiUser(), ada.Sandbox}, []any{true, "required"})
		for _, user := range []string{"..", "../bob", `..\bob`, ".", ""} {
			equal(t, filepath.Dir(c.WorkspaceOf(user)), w.path("work"))
		}
	}
	w := newWorld(t)
	w.set("TOKENS=ada:one,ada:two")
	equal(t, w.load().Sandbox, "auto")
}

func TestHomeAndRootAreNoImplicitWorkspace(t *testing.T) {
	w := newWorld(t)
	for _, w.Dir = range []string{w.path("home"), "/"} {
		c := w.load()
		equal(t, c.NoWorkspace, true)
		equal(t, c.Workspace, filepath.Join(c.DataDir, "scratch"))
		root, err := c.For(w.path("work"))
		w.must(err)
		equal(t, root.NoWorkspace, false)
	}
	w.set("WORKSPACE=~")
	equal(t, w.load().Workspace, w.path("home"))
}

func TestTheIDEsRulesBindWorkers(t *testing.T) {
	w := newWorld(t)
	w.write("work/.claude/settings.json", `{"permissions": {"allow": ["Bash"], "deny": ["Read(./vault/**)", "Task(coder)", "Bash(oops",]}} // mine`)
	w.write("work/.claude/settings.local.json", "{broken")
	w.write("home/.claude/settings.json", `{"permissions": {"deny": ["Bash(sudo *)"]}}`)
	w.write("work/.cursorignore", "# private\r\nledger.csv\r\n/top.txt\r\nbuild/\r\ndocs/*.pdf\r\n!keep.pdf\r\n")
	c := w.load()
	holds(t, strings.Join(spelled(c.Permissions.Deny), " "), "AgentCreate(coder)", "Bash(sudo *)")
	equal(t, c.Permissions.Allow, nil)
	holds(t, w.notes(c), "Bash(oops", "settings.local.json", "line 6")
	c.Permissions.Mode = policy.Bypass
	guard := policy.Guard{Chain: []policy.Context{c.Permissions}, Workspace: c.Workspace, Home: c.Home, Resolve: fsx.RealPath}
	for path, refused := range map[string]bool{
		"vault/k": true, "a/ledger.csv": true, "top.txt": true, "a/top.txt": false, "a/build/b/c": true, "docs/a.pdf": true, "a/docs/a.pdf": false, "main.go": false,
	} {
		read := guard.File(policy.Read, path)
		read.Tool = "Read"
		if got := guard.Decide(read).Verdict == policy.Refuse; got != refused {
			t.Errorf("%s: refused is %v", path, got)
		}
	}
}

func TestLogins(t *testing.T) {
	w := newWorld(t)
	c := w.load()
	for _, login := range [][2]string{{"groq", "old"}, {"OpenAI", " 'key-of-openai'\n"}, {"groq", "key-of-groq"}} {
		w.must(c.SaveKey(login[0], login[1]))
	}
	for _, wrong := range []string{"", "${KEY}", "export KEY=x", "a\nb"} {
		if c.SaveKey("xai", wrong) == nil {
			t.Errorf("%q was kept as a key", wrong)
		}
	}
	w.set("DATABASE_URL=postgres://u:pass@h/d", "TOKENS=ada:token")
	c = w.load()
	equal(t, []string{c.Model, c.StoredKey("openai"), c.StoredKey("xai")}, []string{"groq", "key-of-openai", ""})
	equal(t, c.Secrets(), []string{"postgres://u:pass@h/d", "token", "pass", "key-of-groq", "key-of-openai"})
	if info, err := os.Stat(filepath.Join(c.StateDir, keysFile)); err != nil || (runtime.GOOS != "windows" && info.Mode() != 0o600) {
		t.Errorf("the file of keys: %v, %v", info, err)
	}
	w.must(c.RemoveKey("groq"))
	equal(t, w.load().Model, "openai")
	w.set("MODEL=ollama")
	equal(t, w.load().Model, "ollama")
}

func TestADatabaseIsNamedByAURLOrByPairs(t *testing.T) {
	for given, want := range map[string]string{
		"host=h dbname=d password='a b'":       "host=h dbname=d password='a b'",
		"PostgreSQL://u:a%20b@h/d":             "postgresql://u:a%20b@h/d",
		"postgres://u:a%20b@h1:5432,h2:5433/d": "postgres://u:a%20b@h1:5432,h2:5433/d",
	} {
		w := newWorld(t)
		w.set("DATABASE_URL=" + given)
		c := w.load()
		equal(t, c.DatabaseURL, want)
		equal(t, c.Secrets(), []string{want, "a b"})
	}
}

func TestBraveNeedsItsKey(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "web_search: {engine: Brave}")
	equal(t, w.load().WebSearch, WebSearch{})
	holds(t, w.notes(w.load()), "BRAVE_API_KEY")
	w.Environ = append(w.Environ, "BRAVE_API_KEY=k")
	equal(t, w.load().WebSearch, WebSearch{Engine: "brave", Key: "k"})
}

func FuzzFiles(f *testing.F) {
	for _, seed := range []string{"model: a/b", "agents: {t: &a {tools: Read}, u: {<<: *a}}", "tokens: [{a: b}]", "? a\n: !!str |\n  b", `{"permissions": {"deny": ["Bash"]}}`, "*.log\n!a"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if err := newLayer("config.yaml").parse(source); err != nil && (err.Error()[0] < '0' || err.Error()[0] > '9') {
			t.Errorf("the error has no line: %v", err)
		}
		claude, _ := claudeRules(source)
		ignored, _ := ignoreRules(source)
		if _, err := policy.ParseRules(spelled(append(claude, ignored...))); err != nil {
			t.Error(err)
		}
	})
}

func TestWhatCommandsMayHaveIsChecked(t *testing.T) {
	for line, want := range map[string]string{
		"env_pass: [A, NPM_TOKEN=hunter2]":  "env_pass: entry 2 is not a variable's name",
		"env_pass: [$NPM_TOKEN]":            "env_pass: entry 1 is not a variable's name",
		"env_pass: A B":                     "env_pass: entry 1 is not a variable's name",
		"env_pass: {NPM_TOKEN: hunter2}":    "env_pass: expected one value",
		"sandbox_readable: [$HOME/.sdkman]": `sandbox_readable: "$HOME/.sdkman" is not valid`,
		"sandbox_readable: ['~/sdk/*']":     `sandbox_readable: "~/sdk/*" is not valid`,
		"sandbox_readable: [[a]]":           "sandbox_readable: expected one value",
	} {
		t.Run(line, func(t *testing.T) {
			w := newWorld(t)
			w.write(userFile, line)
			_, cause, _ := strings.Cut(w.refusal(), "config.yaml")
			holds(t, cause, want)
			lacks(t, cause, "hunter2")
		})
	}
}
