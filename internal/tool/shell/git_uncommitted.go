package shell

import "github.com/mcpsubagents/mcp-subagents/internal/secret"

// uncommitted lists what a repository's index and stash know of the files that a worker may not read. Paths are git's:
// from the top of the working tree, with slashes. A folder stands for all that is in it.
type uncommitted struct {
	secret.Repository
	hidden   []string // tracked, and not to be read, or staged with credentials
	maskable []string // tracked, and not to be read while they hold credentials
	outside  []string // tracked, and outside the working directories
	blobs    []string // the ids of such files' staged and stashed versions
	stash    []string // if the stash holds one of those: the ids of all its objects
}
