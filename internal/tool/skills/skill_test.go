package skills

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

func TestASkillLoadsOnlyOnDemand(t *testing.T) {
	list := []catalog.Skill{
		{Name: "deploy", Dir: "folder", Skill: templates.Skill{Description: "Ships\nit.", Body: "Run ship.sh."}},
		{Name: "built-in", Skill: templates.Skill{Body: "Think in ${CLAUDE_SESSION_ID}."}},
		{Name: "long", Dir: "folder", Skill: templates.Skill{Body: strings.Repeat("é", 500)}},
	}
	skill := Tool(list, "s1")
	if prompt := Prompt(list); !strings.Contains(prompt, "\n- deploy: Ships it.\n") || strings.Contains(prompt, "ship.sh") {
		t.Errorf("the prompt is %q", prompt)
	}
	for name, want := range map[string]string{
		"/Deploy": "are in folder\n\nRun ship.sh.", "built-in": "Skill built-in.\n\nThink in s1.",
		"long": "é\n[For the rest, Read " + filepath.Join("folder", "SKILL.md") + "]", "../deploy": "the skills are deploy, built-in, long",
	} {
		var result tool.Result
		call := tool.Call{Arguments: fmt.Appendf(nil, `{"skill": %q}`, name), Limit: 300, Guard: new(policy.Guard)}
		_, run, err := skill.Prepare(context.Background(), call)
		if err == nil {
			result, err = run(t.Context())
		}
		if err != nil {
			result.Text = err.Error()
		}
		if !strings.HasSuffix(result.Text, want) || len(result.Text) > 300 {
			t.Errorf("%s gave %q", name, result.Text)
		}
	}
}

func TestThePromptIsBounded(t *testing.T) {
	if Prompt(nil) != "" {
		t.Error("a prompt for no skills")
	}
	var list []catalog.Skill
	for n := range 5000 {
		list = append(list, catalog.Skill{Name: fmt.Sprint("skill-", n), Skill: templates.Skill{Description: strings.Repeat("word ", 500)}})
	}
	if some := Prompt(list[:200]); len(some) > 15_000 || !strings.Contains(some, "- skill-199: word") {
		t.Errorf("200 skills take %d bytes", len(some))
	}
	if all := Prompt(list); len(all) > 25_000 || !strings.HasSuffix(all, "load by name too.") {
		t.Errorf("5000 skills take %d bytes", len(all))
	}
}

func TestPreloadingKeepsToTheRulesAndTheSize(t *testing.T) {
	guard := &policy.Guard{Workspace: "/work", Chain: []policy.Context{{Deny: []policy.Rule{{Tool: "Skill", Content: "denied"}}}}}
	prompt, rest := Preload([]catalog.Skill{
		{Name: "huge", Skill: templates.Skill{Body: strings.Repeat("a", preloadSize+1)}},
		{Name: "denied", Skill: templates.Skill{Body: "Never shown."}},
		{Name: "status", Skill: templates.Skill{Body: "In ${CLAUDE_PROJECT_DIR}/${CLAUDE_SESSION_ID}: !`git status`", DisallowedTools: []string{"Edit"}}},
	}, guard, "s1")
	if got := names(rest); got != "huge, denied" {
		t.Errorf("%s are left", got)
	}
	for _, want := range []string{"In /work/s1: !`git status`", "have not been run", "do not use Edit"} {
		if !strings.Contains(prompt, want) {
			t.Errorf("%q is missing from %.500q", want, prompt)
		}
	}
}

func TestALinkedSkillKeepsToTheReadRules(t *testing.T) {
	work := fsx.RealPath(t.TempDir())
	scope := policy.Context{Directories: []string{work}, Deny: []policy.Rule{{Tool: "Read", Content: "private/**"}}}
	guard := &policy.Guard{Workspace: work, Chain: []policy.Context{scope}}
	list := []catalog.Skill{
		{Name: "denied", LinkTarget: filepath.Join(work, "private", "plan.md")},
		{Name: "shared", LinkTarget: filepath.Join(work, "docs", "SKILL.md")},
		{Name: "plain"},
	}
	if got := names(Readable(list, guard)); got != "shared, plain" {
		t.Errorf("the skills are %s", got)
	}
	if _, _, err := Tool(list, "s1").Prepare(t.Context(), tool.Call{Arguments: []byte(`{"skill": "denied"}`), Guard: guard}); err == nil {
		t.Error("the denied one loads")
	}
}
