package templates

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestAStrayKeyIsAWarningAndRestrictionsHold(t *testing.T) {
	const noEdits = "[] [Edit Write] "
	for _, test := range []struct{ name, file, content, warns, want string }{
		{"a number under permission", "a.yaml", "permission:\n  edit: deny\n  temperature: 0.2", "temperature", noEdits},
		{"text under permission", "a.yaml", "permission:\n  edit: deny\n  model: a/b", "model", noEdits},
		{"an unknown key under permission", "a.yaml", "permission:\n  edit: deny\n  note: careful", "note", noEdits},
		{"opencode's mode under permission", "a.yaml", "permission:\n  edit: deny\n  mode: subagent", "mode", noEdits},
		{"under a tool's patterns", "a.yaml", "permission:\n  edit:\n    '*': deny\n    steps: 5", "steps", noEdits},
		{"tools under permission", "a.yaml", "permission:\n  read: allow\n  tools: {edit: false}", "tools", noEdits},
		{"a number under tools", "a.yaml", "tools:\n  edit: false\n  temperature: 0.2", "temperature", noEdits},
		{"permission under tools", "a.yaml", "tools:\n  read: true\n  permission: {edit: deny}", "permission", noEdits},
		{"a list under react_config", "a.yaml", "react_config:\n  tools: [Read]", "tools", "[Read] [] "},
		{"a second list", "a.yaml", "tools: [Read]\nreact_config:\n  tools: [Bash]", "tools", "[Read] [] "},
		{"among servers", "a.yaml", "mcp_servers:\n  docs: {command: x}\n  readonly: true", "readonly", "[] [] explore"},
		{"after a table", "a.toml", "[mcp_servers.docs]\ncommand = 'x'\nsandbox_mode = 'read-only'", "sandbox_mode", "[] [] explore"},
		{"a list of slash commands", "a.yaml", "tools: [Read]\ncommands: [/plan, /ship]", "commands", "[Read] [] "},
		{"a wider mode", "a.yaml", "react_config:\n  permissionMode: bypassPermissions", "permissionMode", "[] [] "},
	} {
		t.Run(test.name, func(t *testing.T) {
			got, warnings, err := Parse(test.file, []byte(test.content))
			if err != nil || !strings.Contains(fmt.Sprint(warnings), test.warns) {
				t.Fatalf("the error is %v, and the warnings are %q", err, warnings)
			}
			if limits := fmt.Sprint(got.Tools, got.DisallowedTools, " ", got.PermissionContext.Mode); limits != test.want {
				t.Errorf("got %q, want %q", limits, test.want)
			}
		})
	}
}

func TestAMisspeltDecisionIsNotStray(t *testing.T) {
	for _, entry := range []string{"edit: denied", "edit: false", "wiki_delete: dney", "'wiki*': 0", "bash: {'rm *': dney}"} {
		if _, _, err := Parse("a.yaml", []byte("permission:\n  "+entry)); err == nil {
			t.Errorf("%s loads", entry)
		}
	}
}

func TestAnEmptyFileIsNoTemplate(t *testing.T) {
	for file, content := range map[string]string{
		"a.md": "", "b.md": "\uFEFF \r\n", "c.md": "---\n---\n", "a.yaml": "# Later.\n", "a.json": "\n", "a.toml": "# Later.\n",
	} {
		if _, _, err := Parse(file, []byte(content)); !errors.Is(err, ErrEmpty) {
			t.Errorf("%s gives %v", file, err)
		}
	}
}
