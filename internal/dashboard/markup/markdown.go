// Package markup turns text that nobody has vouched for into formatted nodes: Markdown, and coloured code.
//
// The parser only finds the structure. Every element is made here, so none can come from the text. Nothing is set up
// before the first call, and the cost of a call grows no faster than its text.
package markup

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	gfm "github.com/yuin/goldmark/v2/extension/ast"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Markdown formats a text as GitHub does in a comment, where a line break is kept. HTML shows as text, an image becomes a
// link, and only web and mail addresses are linked. A text that would cost too much to format shows as it was written.
func Markdown(source string) g.Node {
	d := document{source: []byte(text.Plain(source))}
	if !affordable(d.source) {
		return h.Div(h.Class("prose"), plain(source))
	}
	return h.Div(h.Class("markdown"), d.children(newParser().Parse(d.source)))
}

// plain cleans a text after it is parsed too, because an entity can spell any character.
func plain(s string) g.Node { return g.Text(text.Plain(s)) }

// document turns the parser's nodes into the page's.
type document struct {
	source []byte
	inLink bool // links cannot nest
}

func (d document) children(parent ast.Node) (nodes g.Group) {
	for child := parent.FirstChild(); child != nil; child = child.NextSibling() {
		if _, isBlock := child.(ast.BlockNode); isBlock {
			nodes = append(nodes, d.block(child))
		} else {
			nodes = append(nodes, d.inline(child))
		}
	}
	return nodes
}

func (d document) block(node ast.Node) g.Node {
	content := d.children(node)
	switch n := node.(type) {
	case *ast.Paragraph:
		return h.P(content)
	case *ast.Heading: // the first two levels are the page's own
		return g.El("h"+strconv.Itoa(min(n.Level+2, 6)), content)
	case *ast.ThematicBreak:
		return h.Hr()
	case *ast.Blockquote:
		return h.BlockQuote(content)
	case *ast.CodeBlock:
		language, _ := n.Language(d.source)
		if n.Pos() > maxColoured {
			language = ""
		}
		return Code(language, n.Value.Str(d.source))
	case *ast.List:
		if n.IsOrdered() {
			return h.Ol(g.Attr("start", strconv.Itoa(n.Start)), content)
		}
		return h.Ul(content)
	case *ast.ListItem:
		status, isTask := extension.TaskStatusOf(n)
		return h.Li(g.If(isTask, h.Class("task-"+string(status))), content)
	case *gfm.Table:
		return h.Div(h.Class("sheet"), h.Table(content))
	case *gfm.TableHeader:
		return h.THead(h.Tr(content))
	case *gfm.TableBody:
		return h.TBody(content)
	case *gfm.TableRow:
		return h.Tr(content)
	case *gfm.TableCell:
		cell := h.Td
		if n.Parent().Kind() == gfm.KindTableHeader {
			cell = h.Th
		}
		return cell(g.If(n.Alignment != gfm.AlignNone, h.Class("align-"+n.Alignment.String())), content)
	}
	return content
}

func (d document) inline(node ast.Node) g.Node {
	inside := document{source: d.source, inLink: true}
	switch n := node.(type) {
	case *ast.Text:
		if n.SoftLineBreak() || n.HardLineBreak() {
			return g.Group{plain(n.Value.Value(d.source)), h.Br()}
		}
		return plain(n.Value.Value(d.source))
	case *ast.CodeSpan:
		return h.Code(plain(n.Value.Value(d.source)))
	case *ast.Emphasis:
		return h.Em(d.children(n))
	case *ast.Strong:
		return h.Strong(d.children(n))
	case *gfm.Strikethrough:
		return h.Del(d.children(n))
	case *ast.Link:
		return d.link(n.Destination.Value(d.source), inside.children(n))
	case *ast.Image:
		return d.link(n.Destination.Value(d.source), g.Group{plain("Image: "), inside.children(n)})
	case *ast.AutoLink:
		label := plain(n.Label.Value(d.source))
		if target := n.Destination.Value(d.source); !d.inLink && linkable(target) {
			return d.link(target, label)
		}
		return label
	}
	return d.children(node)
}

// link leads to a web or mail address. Any other target, such as a file's path, shows as text after the label.
func (d document) link(target string, label g.Node) g.Node {
	switch {
	case target == "":
		return label
	case d.inLink || !linkable(target):
		return g.Group{label, h.Span(h.Class("muted"), plain(" ("+target+")"))}
	}
	return h.A(h.Href(target), h.Title(target), h.Target("_blank"), h.Rel("noopener noreferrer"), label)
}

func linkable(target string) bool {
	parsed, err := url.Parse(target)
	if err != nil || target != text.Plain(target) {
		return false
	}
	scheme := strings.ToLower(parsed.Scheme)
	return scheme == "mailto" || (scheme == "http" || scheme == "https") && parsed.Host != ""
}
