package worktree

import (
	"cmp"
	_ "embed"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// pythonFolder is the folder of a checkout's support folder that package shell puts on PYTHONPATH.
const pythonFolder = "python"

//go:embed sitecustomize.py
var siteCustomize []byte

// writePythonHook writes the module that points the editable installs of any Python at the checkout. Only Python itself can
// do that, because only it knows which environment a command has started.
func (t *worktree) writePythonHook() error {
	return cmp.Or(
		disk.WriteFile(t.support(pythonFolder, "sitecustomize.py"), siteCustomize),
		disk.WriteFile(t.support(pythonFolder, "folders"), []byte(t.Repository.Top+"\x00"+t.top())))
}
