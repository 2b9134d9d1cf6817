package dashboard

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
)

const startForm = "start"

// newPage is the form that starts a worker or a batch, in the workspace of the address's team or else in the person's own.
func (p *page) newPage() (g.Node, error) {
	if err := p.checkFolder(); err != nil {
		return g.Group{h.Header(h.ID("heading"), h.H1(plain("New worker"))), p.orProblem(nil, err)}, nil
	}
	ws, err := p.Team.Workspaces.Get(p.person.Workspace)
	if err != nil {
		return nil, err
	}
	teamName := team.DefaultTeam
	if p.team.Team != nil {
		teamName = p.team.Name
	}
	input := func(name string, more ...g.Node) g.Node { return p.input(startForm, name, more...) }
	return g.Group{
		h.Header(h.ID("heading"), h.Div(
			h.H1(plain("New worker")),
			h.P(h.Class("muted"), plain("It will work in "+p.displayPath(ws.Dir)+".")),
		)),
		p.orProblem(nil, ws.Err),
		g.Map(ws.Ignored, func(ignored remedy.Problem) g.Node { return h.P(h.Class("callout queued"), plain(explain(ignored))) }),
		p.form(startForm, h.Class("card fields"),
			labelled("Task", "The goal, what it should know, and what to report. It sees nothing else.",
				p.textBox(startForm, "prompt", h.Rows("6"), h.Required())),
			h.Div(h.Class("pair"),
				labelled("Name", "", input("name", h.Required(), h.MaxLength("64"), h.Placeholder("such as fix-login"))),
				labelled("Template", "", p.selectField("template", templateChoices(ws))),
				labelled("Model", "", input("model", h.Placeholder("The template's"))),
				labelled("Team", "", input("team", h.Placeholder(teamName))),
				labelled("Where it edits", "", p.selectField("isolation", [][2]string{
					{"", "As the template says"}, {"worktree", "In a copy of its own, for you to merge"}, {"none", "In the workspace itself"},
				})),
				labelled("Check", "A command that must pass for it to be done. It runs without asking.",
					input("check", h.Placeholder("such as go test ./..."))),
			),
			p.batchFields(),
			decisions(button("primary", startAction, "Start")),
		),
	}, nil
}

func (p *page) batchFields() g.Node {
	used := p.typed(startForm, "items")+p.typed(startForm, "items_from")+p.typed(startForm, "attempts") != ""
	return h.Details(h.ID("batch-fields"), g.If(used, g.Attr("open")), h.Summary(plain("Make it a batch")), h.Div(h.Class("fields"),
		labelled("Items", "One on each line, and a worker for each. In the task and the check, {item} stands for it.",
			p.textBox(startForm, "items", h.Rows("3"))),
		h.Div(h.Class("pair"),
			labelled("Or take the items from", "files:GLOB, rows:PATH of a table, or agent:NAME for its output.",
				p.input(startForm, "items_from", h.Placeholder("such as files:docs/*.md"))),
			labelled("Or make several attempts", "The first to pass the check wins. The model may be a list with commas.",
				p.input(startForm, "attempts", h.Type("number"), h.Min("2"), h.Max("8"), h.Placeholder("2 to 8"))),
		),
	))
}

// selectField is a field of the start form with options, each a value and its words.
func (p *page) selectField(field string, options [][2]string) g.Node {
	return h.Select(h.Name(field), g.Map(options, func(option [2]string) g.Node {
		return h.Option(h.Value(option[0]), g.If(option[0] == p.typed(startForm, field), h.Selected()), plain(option[1]))
	}))
}

func templateChoices(ws *workspace.Workspace) [][2]string {
	choices := [][2]string{{"", "The default"}}
	for _, entry := range ws.Catalog.Entries() {
		if name := entry.Template.Type; name != "default" {
			choices = append(choices, [2]string{name, strings.TrimSuffix(name+": "+text.Line(entry.Summary(), 80), ": ")})
		}
	}
	return choices
}

// start creates what the form describes, and leads to its page.
func (s *submission) start(ctx context.Context) error {
	request, err := s.createRequest()
	if err != nil {
		return err
	}
	holder, _ := s.Team.Agent(ctx, s.person, request.Team, request.Name) // Mostly there is none. Create reports any other fault.
	wait, err := s.Team.Create(ctx, s.person, request)
	if err != nil {
		return err
	}
	if holder != nil && holder.ID == wait.Agents[0] {
		s.did = startedBefore
	}
	s.next = address{agent: wait.Agents[0]}
	return s.woken(nil)
}

func (s *submission) createRequest() (request team.CreateRequest, err error) {
	line := func(name string) string { return strings.TrimSpace(s.fields.Get(name)) }
	request = team.CreateRequest{
		Name: line("name"), Prompt: s.text("prompt"), Type: line("template"), Model: line("model"), Team: line("team"),
		Isolation: line("isolation"), Check: line("check"), ItemsFrom: line("items_from"),
	}
	if s.team.Team != nil {
		request.Team = cmp.Or(request.Team, s.team.Name)
	}
	if request.Isolation != "" && request.Isolation != "none" && request.Isolation != "worktree" {
		return request, errors.New("the form names no known place to edit: reload the page")
	}
	for item := range strings.Lines(s.text("items")) {
		if strings.TrimSpace(item) != "" {
			request.Items = append(request.Items, strings.TrimSuffix(item, "\n"))
		}
	}
	if attempts := line("attempts"); attempts != "" {
		if request.Attempts, err = strconv.Atoi(attempts); err != nil || request.Attempts == 0 {
			return request, remedy.InvalidArgument("attempts", "must be from 2 to 8; leave it empty for one")
		}
	}
	return request, nil
}
