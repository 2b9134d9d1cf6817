package shell

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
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
	for _, path := range c.job.Visible(c.shell.secretFiles(ctx, g)) {
		if c.watch != nil && slices.Contains(c.watch.approved, path) { // the command has made it
			continue
		}
		note = fmt.Sprintf("%s was ended and its unread output dropped, because it could read %s, a secret file that is newer "+
			"than its sandbox. Start it again if you need it, or in the foreground if it makes that file itself.",
			c.id, text.Line(g.Relative(path), maxPathLength))
		c.job.Kill()
		if c.output.withhold(note) {
			return note
		}
	}
	return ""
}

// secretFiles returns the real paths in the working directories that hold something which commands must not read.
func (s *shell) secretFiles(ctx context.Context, g *policy.Guard) (paths []string) {
	found, _ := s.index.scan(context.WithoutCancel(ctx), g, g.Directories()) // it fails only when its context ends
	for _, path := range found.hidden {
		if info, err := os.Stat(path); err == nil && (info.IsDir() || info.Size() > 0) {
			paths = append(paths, fsx.RealPath(path))
		}
	}
	for _, path := range found.masked {
		target := fsx.RealPath(path)
		if g.Hides(target) { // a link may lead to any file, even the store, which must not be opened
			continue
		}
		file := secret.File{Path: target, Format: g.MaskOf(policy.Action{Target: target, GivenPath: path})}
		if standIn, err := s.withoutCredentials(file); standIn != "" || err != nil {
			paths = append(paths, target)
		}
	}
	return paths
}
