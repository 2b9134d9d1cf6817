package dashboard

import (
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/dashboard/markup"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// These bound the bytes that a page shows of one text, so that no text can freeze the browser.
const (
	proseSize   = 64 << 10 // a response or an assignment
	passageSize = 8 << 10  // a message, an argument or a result
	wholeSize   = 4 << 20  // any of them, on a page of its own
)

// enoughFor returns how much to read of a text of which size bytes show. With the surplus, a secret that the cut would split is
// redacted whole, and a text that redaction has shortened is still seen to be cut.
func enoughFor(size int) int { return size + 2000 }

// plain is the one way that text gets into a page: escaped, and without characters that would hide or reorder others.
func plain(s string) g.Node { return g.Text(text.Plain(s)) }

// clipped shows at most size bytes of a text, and says so if there are more. whole is where the rest is, if anywhere.
func clipped(class, s string, size int, whole address) g.Node {
	return g.Group{h.Div(h.Class(class), plain(strings.TrimRight(text.Head(s, size), "\n"))), cutNote(len(s) > size, whole)}
}

// formatted is clipped for Markdown.
func formatted(s string, size int, whole address) g.Node {
	return g.Group{markup.Markdown(text.Head(s, size)), cutNote(len(s) > size, whole)}
}

// listing is clipped for code.
func listing(language, s string, size int, whole address) g.Node {
	return g.Group{markup.Code(language, text.Head(s, size)), cutNote(len(s) > size, whole)}
}

// cutNote leads from a text that is cut to a page that has only that part, or else to its view as plain text.
func cutNote(isCut bool, whole address) g.Node {
	link := h.A(h.Href(whole.textURL()), plain("Read it all as plain text"))
	if whole.part != "" {
		link = h.A(h.Href(whole.url()), plain("Read it all"))
	}
	return g.If(isCut, h.P(h.Class("cut"), plain("Cut here. "), g.If(whole.agent != "", link)))
}

// copyButton puts a text on the clipboard, as plain would show it. Without the script it is hidden.
func copyButton(s string) g.Node {
	return h.Button(h.Type("button"), h.Class("button copy"), h.Data("copy", text.Plain(s)), plain("Copy"))
}

// copyIfWhole offers to copy a text's source, unless the page has only the start of it.
func copyIfWhole(s string, size int) g.Node {
	if s == "" || len(s) > size {
		return nil
	}
	return copyButton(s)
}
