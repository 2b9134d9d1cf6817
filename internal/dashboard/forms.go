package dashboard

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// form is sent to the page that it is on. Its id is sent too, so that a refused form finds what was typed in it.
func (p *page) form(id string, content ...g.Node) g.Node {
	return h.Form(h.ID(id), h.Method("post"), h.Action(p.at.url()), hidden("form", "#"+id), g.Group(content))
}

// agentForm is a form for an action on an agent, which is refused once the agent is no longer as it is now.
func (p *page) agentForm(a *db.Agent, class, action, name string) g.Node {
	return p.form(action+"-"+a.ID, hidden("agent", a.ID), hidden("version", team.AgentVersion(a)), button(class, action, name))
}

// typed returns what a field held if its form has just been refused, and otherwise "".
func (p *page) typed(form, field string) string {
	if p.notice.form.Get("form") != "#"+form {
		return ""
	}
	return p.notice.form.Get(field)
}

// input is a field for one line of text.
func (p *page) input(form, field string, more ...g.Node) g.Node {
	typed := p.typed(form, field)
	return h.Input(h.Name(field), h.AutoComplete("off"), g.If(typed != "", h.Value(typed)), g.Group(more))
}

// textBox is a field for any number of lines.
func (p *page) textBox(form, field string, more ...g.Node) g.Node {
	return h.Textarea(h.Name(field), g.Group(more), plain(p.typed(form, field)))
}

// labelled gives a field a title, and a hint if that is not empty.
func labelled(title, hint string, field g.Node) g.Node {
	return h.Label(h.Class("field"), h.B(plain(title)), field, g.If(hint != "", span("muted", hint)))
}

func button(class, action, name string, more ...g.Node) g.Node {
	return h.Button(h.Class("button "+class), h.Name("action"), h.Value(action), g.Group(more), plain(name))
}

func hidden(name, value string) g.Node {
	return h.Input(h.Type("hidden"), h.Name(name), h.Value(value))
}

// decisions is a row of forms and buttons.
func decisions(content ...g.Node) g.Node { return h.Div(h.Class("decisions"), g.Group(content)) }

// confirmed guards what cannot be undone: a button with the name opens the question, and only then is the control there.
func confirmed(name, question string, control g.Node) g.Node {
	return h.Details(h.Class("confirm"), h.Summary(h.Class("button"), plain(name)), h.Div(h.P(plain(question)), control))
}
