package shell

import (
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// Options is what the tool needs of the server and the workspace.
type Options struct {
	Host *proc.Host
	// CacheDir is the workspace's persistent folder for the build caches of sandboxed commands.
	CacheDir string
	// Writable lists the absolute paths that sandboxed commands may write besides their working directories.
	Writable []string
	// Readable lists the absolute paths that sandboxed commands may read besides those and the toolchains.
	Readable []string
	// EnvPass names the variables that commands get besides the usual ones.
	EnvPass []string
	// MemoryMB bounds the memory of each sandboxed command. 0 stands for a quarter of the machine's.
	MemoryMB int
	// Network lets sandboxed commands use the machine's network.
	Network bool
}

// scratch returns the folder for the sandboxes' own files.
func (o Options) scratch() string { return filepath.Join(o.CacheDir, "sandbox") }
