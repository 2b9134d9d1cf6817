package config

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/instructions"
)

func TestTrustApprovesTheOutsideImportsThatItShowed(t *testing.T) {
	w := newWorld(t)
	prompt := func() string {
		c := w.load()
		guard := &policy.Guard{Chain: []policy.Context{c.Permissions}, Workspace: c.Workspace, Home: c.Home}
		return instructions.NewReader(guard, c.Trust.ForInstructions()).Prompt()
	}
	w.write("home/mine.md", "my taste")
	w.write("home/diary.md", "my day")
	w.write("work/CLAUDE.md", "@~/mine.md")
	lacks(t, prompt(), "my taste")
	holds(t, prompt(), "mcp-subagents trust")
	w.trust()
	w.write("work/CLAUDE.md", "@~/mine.md @~/diary.md")
	holds(t, prompt(), "my taste")
	lacks(t, prompt(), "my day")
}
