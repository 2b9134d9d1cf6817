package dashboard

import (
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// copyButton puts a text on the clipboard, as plain would show it. Without the script it is hidden.
func copyButton(s string) g.Node {
	return h.Button(h.Type("button"), h.Class("button copy"), h.Data("copy", text.Plain(s)), plain("Copy"))
}

// confirmed guards what cannot be undone: a button with the name opens the question, and only then is the control there.
func confirmed(name, question string, control g.Node) g.Node {
	return h.Details(h.Class("confirm"), h.Summary(h.Class("button"), plain(name)), h.Div(h.P(plain(question)), control))
}
