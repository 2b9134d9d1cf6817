package trust

import (
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/instructions"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// ForInstructions returns what the decision lets the workspace's instruction files bring in.
func (d *Decision) ForInstructions() instructions.Trust {
	return instructions.Trust{Trusted: d.Trusted, Approves: d.Fence.approves}
}

// meetInstructions shows the fence the ways by which instruction files lead out of the repository. Workers read those
// files later, so only a review reads them here. For a note it is enough to look at the usual links.
func (f *Fence) meetInstructions(files *watch.Files, home string) {
	if f.open {
		instructions.NewReader(&policy.Guard{Workspace: f.Root, Home: home}, instructions.Trust{Approves: f.meet}).Review()
		return
	}
	for _, path := range instructions.MainFiles(f.Root) {
		if _, err := files.Stat(path); err != nil {
			continue
		}
		if target := fsx.RealPath(path); target != path && !fsx.Within(fsx.RepositoryTop(f.Root, home), target) {
			f.meet(path, target)
		}
	}
}
