package shell

import (
	"sync"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// toolchains remembers the views of the user's tools, since finding one reads every folder on PATH.
type toolchains struct {
	mu    sync.Mutex
	views map[string]toolchain.View // by all that a view depends on
	since time.Time
}
