package dashboard

import (
	"context"
	"fmt"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	entriesPerPage = 100
	// speechPerPage is how many bytes of a page's replies and messages show before the rest are cut as short as results are.
	speechPerPage = 8 * proseSize
)

// transcript shows one page of the conversation. It opens at the last page, which grows to twice the usual size
// before it is split, so that it never turns nearly empty while someone reads it.
func (p *page) transcript(ctx context.Context) (g.Node, error) {
	switch {
	case p.agent.IsBatch():
		return empty(p.agent.Name + " is a batch. Each of its members has a transcript, and its overview links to them."), nil
	case p.agent.Entries == 0:
		return empty(p.agent.Name + " has not started yet."), nil
	case p.at.part != "":
		return p.wholePassage(ctx)
	}
	count := max(1, p.agent.Entries/entriesPerPage)
	n, passages, err := p.transcriptPage(ctx, count)
	p.at.entry = 0 // so that the pager leads away from it
	var log g.Group
	spoken := 0
	for _, line := range passages {
		view := passage{ExcerptLine: line, agent: p.agent.Agent, size: passageSize, whole: p.at.inPart(line.Key)}
		if (line.Kind == team.ReplyLine || line.Kind == team.MessageLine) && spoken < speechPerPage {
			view.size = proseSize
			spoken += min(len(line.Text), proseSize)
		}
		log = append(log, view.item())
	}
	return g.Group{
		h.Div(h.Class("toolbar"), h.A(h.Href(p.at.textURL()), plain("Whole transcript as plain text")), p.pager(n, count)),
		h.Ol(h.ID("log"), log),
		g.If(n == count, g.Group{p.underWay(), h.Div(h.ID("end"))}),
	}, err
}

// transcriptPage returns the number and the passages of the page that the address asks for, by its number or by an entry in it.
func (p *page) transcriptPage(ctx context.Context, count int) (n int, passages []team.ExcerptLine, err error) {
	var step []team.ExcerptLine
	switch {
	case p.at.entry > 0:
		n = min((p.at.entry-1)/entriesPerPage+1, count)
		step, err = p.Team.Step(ctx, p.person, p.at.agent, p.at.entry-1)
	case p.at.page > 0:
		n = min(p.at.page, count)
	default:
		n = count
	}
	for ; err == nil; n++ { // a step that reaches into later pages belongs to the last of them
		to := n * entriesPerPage
		if n == count {
			to = p.agent.Entries
		}
		passages, err = p.Team.Excerpt(ctx, p.person, p.at.agent, (n-1)*entriesPerPage, to)
		if n == count || len(step) == 0 || slices.ContainsFunc(passages, hasKey(step[0].Key)) {
			break
		}
	}
	return n, passages, err
}

func hasKey(key string) func(team.ExcerptLine) bool {
	return func(line team.ExcerptLine) bool { return line.Key == key }
}

// wholePassage shows only the passage whose key is the address's part, with room for all of it.
func (p *page) wholePassage(ctx context.Context) (g.Node, error) {
	back := p.at.inView(team.TranscriptView)
	if _, err := fmt.Sscanf(p.at.part, "%d-", &back.entry); err != nil || back.entry < 1 {
		return nil, errNotFound
	}
	step, err := p.Team.Step(ctx, p.person, p.at.agent, back.entry-1)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(step, hasKey(p.at.part))
	if i < 0 {
		return nil, errNotFound
	}
	return g.Group{
		backLink(back.url()+"#at-"+p.at.part, "Back to the transcript"),
		h.Ol(passage{ExcerptLine: step[i], agent: p.agent.Agent, size: wholeSize, whole: back, open: true}.item()),
	}, nil
}

// passage shows one line of a transcript.
type passage struct {
	team.ExcerptLine
	agent *db.Agent
	size  int     // how many bytes show of each of its texts
	whole address // where the rest is
	open  bool
}

func (v passage) item() g.Node { return h.Li(h.ID("at-"+v.Key), v.content()) }

func (v passage) content() g.Node {
	switch v.Kind {
	case team.CallLine:
		return v.call()
	case team.ReplyLine:
		flaw := g.If(v.Subject != "", span("type", label(v.Subject)))
		return v.speech("", v.Text, h.B(plain(v.agent.Name)), flaw, timestamp(v.At))
	case team.MessageLine:
		return v.speech(" incoming", journal.UnwrapMessage(strings.TrimPrefix(v.Subject, "from "), v.Text), h.B(plain(capitalized(v.Subject))))
	case team.CheckLine:
		return v.fold("Check", v.Text, outcome(&v.Line), v.code("", v.Text))
	case team.SystemLine:
		return v.fold("System prompt", v.Text, nil, v.code("", v.Text))
	case team.SummaryLine:
		return v.fold("Summary", v.Text, nil, formatted(v.Text, v.size, v.whole))
	default:
		return v.fold(label(v.Kind), v.Text, nil, v.code("", v.Text))
	}
}

func (v passage) speech(class, said string, heading ...g.Node) g.Node {
	return g.Group{
		h.Class("card speech" + class),
		h.Header(g.Group(heading), copyIfWhole(said, v.size)),
		formatted(said, v.size, v.whole),
	}
}

func (v passage) code(language, s string) g.Node { return listing(language, s, v.size, v.whole) }

// call shows a tool call with its result, and how its approval was answered.
func (v passage) call() g.Node {
	var preview string
	var content g.Group
	all := arguments(v.Text)
	for i, argument := range all {
		if i == 0 || slices.Contains([]string{"file_path", "command", "pattern", "name", "subject"}, argument.name) {
			preview = argument.value
		}
		content = append(content, h.H3(plain(text.Line(argument.name, 80))), v.code(languageOf(argument.name, all), argument.value))
	}
	if v.Result != nil {
		content = append(content, h.H3(plain("Result")), v.code("", v.Result.Text))
	}
	mark := outcome(v.Result)
	switch {
	case v.Decision == db.Deny:
		mark = span("badge failed", "Denied")
	case v.Refused:
		mark = span("badge failed", "Refused")
	case v.Decision == db.Allow:
		mark = g.Group{span("badge done", "Approved"), mark}
	case v.Decision == db.Always:
		mark = g.Group{span("badge done", "Always allowed"), mark}
	}
	return v.fold(text.Line(v.Subject, 80), preview, mark, content)
}

func outcome(result *team.Line) g.Node {
	if result == nil {
		return span("type", "no result")
	}
	return g.If(result.Failed, span("badge failed", "Failed"))
}

// fold is a collapsed section whose heading has a title, a one-line preview and a mark. A call that waits for the reader's
// approval is open.
func (v passage) fold(title, preview string, mark, content g.Node) g.Node {
	waits := v.Kind == team.CallLine && v.Result == nil && v.agent.Status == db.NeedsApproval
	return h.Details(h.Class("fold"), g.If(v.open || waits, g.Attr("open")), g.If(waits, h.Data("waits", "")),
		h.Summary(h.B(plain(title)), span("gist", text.Line(preview, 200)), mark), content)
}
