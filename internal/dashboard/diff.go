package dashboard

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	diffRowsPerPage = 1000
	diffLineSize    = 1000
	diffCacheTTL    = 3 * time.Second
)

// cachedDiff is the last diff that was read. It is kept for a moment, because an open page is rendered far more often
// than git and the parser should run.
type cachedDiff struct {
	key   string // changes with each step of the agent
	until time.Time
	empty bool
	files func() ([]changedFile, error) // parses the patch at its first call
}

// readDiff returns what merging the page's agent would bring.
func (p *page) readDiff(ctx context.Context) (*cachedDiff, error) {
	key := fmt.Sprintf("%s %d %s", p.agent.ID, p.agent.Entries, p.agent.Status)
	if last := p.lastDiff.Load(); last != nil && last.key == key && time.Now().Before(last.until) {
		return last, nil
	}
	_, patch, err := p.Team.View(ctx, p.person, team.ReadRequest{Agent: p.agent.ID, View: team.DiffView})
	if err != nil {
		return nil, err
	}
	files := sync.OnceValues(func() ([]changedFile, error) { return parsePatch(patch) })
	diff := &cachedDiff{key: key, until: time.Now().Add(diffCacheTTL), empty: patch == "", files: files}
	p.lastDiff.Store(diff)
	return diff, nil
}

func (p *page) diff(ctx context.Context) g.Node {
	if p.agent.Worktree == "" {
		return empty(p.agent.Name + " has no worktree, and so no diff. It works on the workspace's own files, and its evidence lists those that it changed.")
	}
	diff, err := p.readDiff(ctx)
	if err != nil {
		return empty(errorSentence(err))
	}
	if diff.empty {
		return empty("Nothing to merge: " + p.agent.Name + " has changed nothing, or its changes are in the workspace already.")
	}
	plainText := h.A(h.Href(p.at.textURL()), plain("Whole patch as plain text"))
	files, err := diff.files()
	if err != nil { // as when a secret of several lines has been redacted from it
		return g.Group{h.Div(h.Class("toolbar"), plainText), empty("This patch can be shown only as plain text.")}
	}
	var rows, added, removed int
	for _, file := range files {
		rows += 1 + len(file.lines)
		added += file.added
		removed += file.removed
	}
	n, count := pages(p.at, rows, diffRowsPerPage)
	return g.Group{
		h.Div(h.Class("toolbar"),
			h.B(plain(counted(len(files), "file")+" to merge")), lineCounts(added, removed),
			plainText, p.pager(n, count),
		),
		g.Map(rowsBetween(files, (n-1)*diffRowsPerPage, n*diffRowsPerPage), func(f changedFile) g.Node {
			return h.Details(h.ID(fmt.Sprintf("file-%x", f.name)), h.Class("card file"), g.Attr("open"),
				h.Summary(h.Code(plain(f.name)), g.If(f.note != "", span("type", f.note)), lineCounts(f.added, f.removed)),
				h.Table(h.TBody(g.Map(f.lines, diffRow))),
			)
		}),
	}
}

func lineCounts(added, removed int) g.Node {
	return h.Span(h.Class("tally"), h.Ins(plain("+"+number(added))), h.Del(plain("−"+number(removed))))
}

func diffRow(line patchLine) g.Node {
	lineNumber := func(n int64) g.Node { return h.Td(g.If(n > 0, plain(strconv.FormatInt(n, 10)))) }
	sign := map[string]string{"added": "+", "removed": "−"}[line.class]
	return h.Tr(h.Class(line.class),
		lineNumber(line.old), lineNumber(line.new), h.Td(plain(sign)), h.Td(plain(text.Shorten(line.text, diffLineSize))))
}
