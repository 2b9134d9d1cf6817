package skills

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

func TestASkillLoadsOnlyOnDemand(t *testing.T) {
	list := []catalog.Skill{
		{Name: "deploy", Description: "Ships\nit.", Dir: "folder", Body: "Run ship.sh."},
		{Name: "built-in", Body: "Think."},
		{Name: "long", Dir: "folder", Body: strings.Repeat("é", 500)},
	}
	skill := Tool(list)
	if prompt := Prompt(list); !strings.Contains(prompt, "\n- deploy: Ships it.\n") || strings.Contains(prompt, "ship.sh") {
		t.Errorf("the prompt is %q", prompt)
	}
	for name, want := range map[string]string{
		"/Deploy": "are in folder\n\nRun ship.sh.", "built-in": "Skill built-in.\n\nThink.",
		"long": "é\n[For the rest, Read " + filepath.Join("folder", "SKILL.md") + "]", "../deploy": "the skills are deploy, built-in, long",
	} {
		var result tool.Result
		_, run, err := skill.Prepare(context.Background(), tool.Call{Arguments: fmt.Appendf(nil, `{"skill": %q}`, name), Limit: 300})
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
		list = append(list, catalog.Skill{Name: fmt.Sprint("skill-", n), Description: strings.Repeat("word ", 500)})
	}
	if some := Prompt(list[:200]); len(some) > 15_000 || !strings.Contains(some, "- skill-199: word") {
		t.Errorf("200 skills take %d bytes", len(some))
	}
	if all := Prompt(list); len(all) > 25_000 || !strings.HasSuffix(all, "load by name too.") {
		t.Errorf("5000 skills take %d bytes", len(all))
	}
}
