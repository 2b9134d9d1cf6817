package support

import (
	"cmp"
	_ "embed"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

//go:embed sitecustomize.py
var siteCustomize []byte

// WritePythonHook writes the module that points the editable installs of any Python from the top of the user's repository to
// that of the checkout. Only Python itself can do that, because only it knows which environment a command has started.
func (f Folder) WritePythonHook(repositoryTop, checkoutTop string) error {
	return cmp.Or(
		disk.WriteFile(f.path(pythonFolder, "sitecustomize.py"), siteCustomize),
		disk.WriteFile(f.path(pythonFolder, "folders"), []byte(repositoryTop+"\x00"+checkoutTop)))
}
