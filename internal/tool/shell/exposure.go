package shell

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/protect"
)

const (
	// exposureInterval is the least time between two looks for a secret file that a background command can read.
	exposureInterval = 250 * time.Millisecond
	// exposurePauses is how many times as long as a look the pause after it is, so that a huge tree takes little of the CPU.
	exposurePauses = 20
)

// guardSecrets returns once a command is gone, and meanwhile ends it if a secret file appears that it can read.
func (s *Session) guardSecrets(ctx context.Context, c *command) {
	for pause := exposureInterval; c.box != nil; {
		select {
		case <-c.job.Gone():
			return
		case <-time.After(pause):
		}
		started := time.Now()
		s.tell(ledger.Outcome{}, c.endIfExposed(ctx))
		pause = max(exposureInterval, exposurePauses*time.Since(started))
	}
	<-c.job.Gone()
}

// endIfExposed kills a command whose sandbox shows a secret file, and drops its unread output. A sandbox hides only the files
// that were there when it was made. It returns a note for the model, or "".
func (c *command) endIfExposed(ctx context.Context) (note string) {
	if c.box == nil {
		return ""
	}
	g := c.call.Guard
	for _, path := range c.job.Visible(c.shell.secrets.SecretFiles(ctx, g)) {
		if c.watch != nil && slices.Contains(c.watch.approved, path) { // the command has made it
			continue
		}
		note = fmt.Sprintf("%s was ended and its unread output dropped, because it could read %s, a secret file that is newer "+
			"than its sandbox. Start it again if you need it, or in the foreground if it makes that file itself.",
			c.id, text.Line(g.Relative(path), protect.MaxPathLength))
		c.job.Kill()
		if c.output.withhold(note) {
			return note
		}
	}
	return ""
}
