//go:build unix

package worktree

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// The files in testdata/ddc132c were written by that release, with every field set. They must never be regenerated: if
// this test fails, the worktrees that users have on disk can no longer be read.
func TestStoredStateStaysReadable(t *testing.T) {
	root := filepath.Join("testdata", "ddc132c")
	agent, err := New(nil, root).load("coder")
	if err != nil {
		t.Fatal(err)
	}
	plan, planErr := loadState[mergePlan](agent.store.planPath())
	merged, mergedErr := agent.store.merged()
	if planErr != nil || mergedErr != nil {
		t.Fatal(planErr, mergedErr)
	}
	r := repository{Top: "/project", Prefix: "app/", Common: "/project/.git", Hash: "sha1", Confined: true}
	base := baseline{Tree: "tree0", Commit: "commit", Pinned: true}
	old := entry{Mode: git.ModeFile, Blob: "blob0"}
	for name, test := range map[string]struct{ got, want any }{
		"record": {agent.record, record{
			ID: "coder", Repository: r, After: []string{"first"}, Copy: []string{"node_modules"}, Origin: base, Since: 1,
			Stack: stack{Base: "tree0", Parts: []changeset{{
				ID: "change2", Author: "first", From: "tree1", To: "tree2", Upto: "tree3", Files: []string{"app/caf\xe9"},
				Marks: []conflict{{Path: "app/x", Rulers: 2, Aids: []string{"app/x.conflict"}}},
			}}},
			Own: map[string]entry{"app/caf\xe9": old}, Conflicts: []string{"app/x"},
			Filled: true, Present: true, Behind: true, Copied: []string{"app/node_modules"},
		}},
		"interrupted merge": {plan, mergePlan{
			Repository: r, Parts: []string{"change2"},
			Edits: []edit{{Path: "app/x", Old: old, New: entry{Mode: git.ModeExecutable, Blob: "blob1"}}},
		}},
		"merged changesets": {merged, []string{"change1"}},
		"checkout":          {agent.dir(), filepath.Join(root, "checkouts/coder/project/app")},
	} {
		t.Run(name, func(t *testing.T) {
			if !reflect.DeepEqual(test.got, test.want) {
				t.Errorf("got %+v, want %+v", test.got, test.want)
			}
		})
	}
}
