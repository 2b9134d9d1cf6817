package main

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestValidateShowsHowAFileIsRead(t *testing.T) {
	s := newSession(t)
	s.file("some/a.md", "---\ndescription: A.\ntools: Read, Raed\npermissionMode: acceptEdits\nmaxTurns: 7\n---\nBe <brief>.")
	s.file("some/README.md", "No agent.")
	s.expect("validate --json some", 0, `"errors": []`)
	var result validation
	if err := json.Unmarshal(s.out.Bytes(), &result); err != nil || len(result.Templates) != 1 {
		t.Fatalf("%v: %s", err, &s.out)
	}
	a := result.Templates[0]
	if got := fmt.Sprintln(a.Type, a.Description, a.Tools, a.Mode, a.MaxIters, a.Prompt, len(a.Warnings)); got != "a A. [Read TeamSay] accept_edits 7 Be <brief>. 1\n" {
		t.Error(got)
	}
	s.expect("validate --strict some/a.md", 1, "error: ", "Raed")
	s.file("served.yaml", "tools: [Read]\nmcp_servers: {all: {url: u}, none: {url: u, tools: []}, one: {url: u, tools: [get]}}")
	s.expect("validate served.yaml", 0, "tools: Read, TeamSay, all__*, one__get\n")
	s.file("scoped.yaml", "tools: [Read, 'Bash(git diff:*)']\ndisallowed_tools: ['Read(secrets/**)']")
	s.expect("validate scoped.yaml", 0, "tools: Read, Bash, TeamSay\n  limited to: Bash(git diff:*)\n  never: Read(secrets/**)\n")
	s.expect("validate --json scoped.yaml", 0, `"only"`, `"Bash(git diff:*)"`)
	s.expect("validate gone.md", 1, "gone.md: there is no such file")
}

func TestValidateReadsEverySource(t *testing.T) {
	s := newSession(t)
	s.file(".claude/agents/a.md", "---\ndescription: A.\npermissionMode: bypassPermissions\n\x1b]0;key: x\n---\n")
	s.expect("validate", 0, "explorer (built-in)", "mode: explore", "Templates: 6.", "note: Ignored for lack of trust")
	s.neverShowed("mode: bypass", "\x1b")
	s.file(".claude/agents/a.md", "---\npermission_context: {patterns: [{rule: Bash, decision: allow}]}\n---\n")
	s.expect("validate", 0, "is run in the workspace: permission_context.patterns (those that allow)\n")
	s.file(".claude/agents/bad.md", "---\npersona: x\n---\n")
	s.file(".claude/skills/bad/SKILL.md", "---\nname: x")
	s.expect("validate", 1, "bad.md:2", "SKILL.md:1", "Templates: 6.")
	s.file(".mcp-subagents/config.yaml", "modle: x")
	s.expect("validate --json", 1, `"templates": []`, "modle")
}
