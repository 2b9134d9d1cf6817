package dashboard

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

const (
	filesPerPage = 50
	// Once a page has this many lines, or bytes in them, its other files are only listed.
	diffLinesPerPage = 1000
	diffBytesPerPage = 128 << 10
)

// diff shows what merging the page's agent would bring: a list of files with the first of their lines, or, if the address's
// part is a file's number, that file alone.
func (p *page) diff(ctx context.Context) g.Node {
	if p.agent.Worktree == "" {
		return empty(p.agent.Name + " has no worktree, and so no diff. It works on the workspace's own files, and its evidence lists those that it changed.")
	}
	sums, err := p.Team.DiffFiles(ctx, p.agent.Agent, 0, filesPerPage)
	p.diffVersion = sums.Version
	if err == nil && sums.Total == 0 {
		return empty("Nothing to merge: " + p.agent.Name + " has changed nothing, or its changes are in the workspace already.")
	}
	var content g.Node
	if err == nil && p.at.part == "" {
		content, err = p.changedFiles(ctx, sums)
	} else if err == nil {
		content, err = p.changedFile(ctx)
	}
	switch {
	case errors.Is(err, team.ErrNoSuchPage):
		return g.Group{backLink(p.at.inView(team.DiffView).url(), "All files"), empty("The diff has no such page. It may have changed.")}
	case err != nil:
		return empty(p.errorSentence(err))
	}
	return content
}

// changedFiles shows a page of the list of files, whose first page is given.
func (p *page) changedFiles(ctx context.Context, list team.DiffList) (_ g.Node, err error) {
	n, count := pages(p.at, list.Total, filesPerPage)
	if n > 1 {
		if list, err = p.Team.DiffFiles(ctx, p.agent.Agent, (n-1)*filesPerPage, filesPerPage); err != nil {
			return nil, err
		}
	}
	var links, cards g.Group
	lines, size := 0, 0
	for _, file := range list.Files {
		alone := p.at.inPart(strconv.Itoa(file.Number))
		target := alone.url()
		if lines < diffLinesPerPage && size < diffBytesPerPage {
			first, err := p.Team.DiffPage(ctx, p.agent.Agent, file.Number, 0)
			if err != nil {
				return nil, err
			}
			for _, line := range first.Lines {
				lines, size = lines+1, size+len(line.Text)
			}
			target = "#" + fileID(file)
			cards = append(cards, fileCard(first, 1, alone))
		}
		links = append(links, h.Li(h.A(h.Href(target), h.Code(plain(file.Path))), fileSummary(file)))
	}
	return g.Group{
		h.Div(h.Class("toolbar"), h.B(plain(counted(list.Total, "file")+" to merge")), lineCounts(list.Added, list.Removed),
			h.A(h.Href(p.at.textURL()), plain("Whole patch as plain text")), p.pager(n, count)),
		g.If(list.Total > 1, h.Nav(h.ID("files"), h.Class("card"), h.Aria("label", "Changed files"), h.Ol(links))),
		cards,
		g.If(len(cards) < len(links), h.P(h.Class("cut"), plain("The list above leads to "+counted(len(links)-len(cards), "more file")+"."))),
	}, nil
}

func (p *page) changedFile(ctx context.Context) (g.Node, error) {
	file, err := strconv.ParseUint(p.at.part, 10, 31)
	if err != nil {
		return nil, team.ErrNoSuchPage
	}
	n := max(p.at.page, 1)
	shown, err := p.Team.DiffPage(ctx, p.agent.Agent, int(file), n-1)
	all := p.at.inView(team.DiffView)
	all.page = int(file)/filesPerPage + 1
	return g.Group{h.Div(h.Class("toolbar"), backLink(all.url(), "All files"), p.pager(n, shown.File.Pages)), fileCard(shown, n, p.at)}, err
}

func fileID(file team.DiffFile) string { return fmt.Sprintf("file-%x", file.Path) }

// fileCard shows page n of a file's lines. alone is the address of the file by itself.
func fileCard(shown team.DiffPage, n int, alone address) g.Node {
	file := shown.File
	alone.page = n + 1
	return h.Details(h.ID(fileID(file)), h.Class("card file"), g.Attr("open"),
		h.Summary(h.Code(plain(file.Path)), fileSummary(file)),
		h.Table(h.TBody(g.Map(shown.Lines, func(line team.DiffLine) g.Node { return diffRow(file.Path, line) }))),
		g.If(n < file.Pages, h.P(h.Class("rest"), h.A(h.Href(alone.url()), plain("This file goes on")))),
	)
}

// fileSummary says what happens to a file, and to how many of its lines.
func fileSummary(file team.DiffFile) g.Node {
	var notes []string
	switch {
	case file.New:
		notes = append(notes, "new")
	case file.Deleted:
		notes = append(notes, "deleted")
	case file.OldPath != "":
		notes = append(notes, "was "+file.OldPath)
	case file.NewMode:
		notes = append(notes, "new mode")
	}
	if file.Binary {
		notes = append(notes, "binary")
	}
	return g.Group{g.If(len(notes) > 0, span("type", strings.Join(notes, ", "))), lineCounts(file.Added, file.Removed)}
}

func lineCounts(added, removed int) g.Node {
	return h.Span(h.Class("tally"), h.Ins(plain("+"+number(added))), h.Del(plain("−"+number(removed))))
}

// diffRow colours a line by itself, since a hunk may start inside a comment or a string.
func diffRow(language string, line team.DiffLine) g.Node {
	class, sign := "kept", ""
	switch line.Kind {
	case team.LineAdded:
		class, sign = "added", "+"
	case team.LineRemoved:
		class, sign = "removed", "−"
	case team.LineRemark:
		class, language = "remark", ""
	}
	lineNumber := func(n int) g.Node { return h.Td(g.If(n > 0, plain(strconv.Itoa(n)))) }
	return h.Tr(h.Class(class), lineNumber(line.Old), lineNumber(line.New), h.Td(plain(sign)),
		h.Td(markup.Colour(language, line.Text), g.If(line.Cut, span("type", "cut here: the plain text has the rest"))))
}
