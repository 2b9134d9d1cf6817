//go:build unix

package catalog

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

func TestNoLinkMakesASkillOfTheWholeRepository(t *testing.T) {
	for _, test := range []struct {
		name, link, target string
		want               int
	}{
		{"a link to the top", "x", ".", 0},
		{"a link to its file", "x/SKILL.md", "SKILL.md", 0},
		{"a link to another folder", "x", "shared", 1},
	} {
		t.Run(test.name, func(t *testing.T) {
			top := fsx.RealPath(t.TempDir())
			link := filepath.Join(top, ".claude/skills", test.link)
			err := errors.Join(
				os.Mkdir(filepath.Join(top, ".git"), 0o755),
				os.Mkdir(filepath.Join(top, "shared"), 0o755),
				os.WriteFile(filepath.Join(top, "SKILL.md"), []byte("Tie."), 0o644),
				os.WriteFile(filepath.Join(top, "shared", "SKILL.md"), []byte("Tie."), 0o644),
				os.Mkdir(filepath.Join(top, "api"), 0o755),
				os.MkdirAll(filepath.Dir(link), 0o755),
				os.Symlink(filepath.Join(top, test.target), link),
			)
			if err != nil {
				t.Fatal(err)
			}
			if found := DiscoverAbove(new(watch.Files), filepath.Join(top, "api"), ""); len(found.skills) != test.want {
				t.Errorf("the skills are %v", found.skills)
			}
		})
	}
}
