package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/JohannesKaufmann/html-to-markdown/v2/converter"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/base"
	"github.com/JohannesKaufmann/html-to-markdown/v2/plugin/commonmark"
	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/picture"
)

// maxIndent bounds nested lists and quotes, each level of which adds to every line inside it.
const maxIndent = 8

// render returns a response's body as a model can take it: Markdown, text or an image.
func render(ctx context.Context, body []byte, contentType string, from *url.URL) (tool.Result, error) {
	if image, err := picture.From(body); !errors.Is(err, picture.ErrNotImage) {
		return tool.Result{Text: "An image.", Images: []tool.Image{image}}, err
	}
	mediaType, _, _ := mime.ParseMediaType(cmp.Or(contentType, http.DetectContentType(body)))
	code, name, certain := charset.DetermineEncoding(body, contentType)
	// The library's default for a page that names no charset looks at 1,024 bytes only, and would garble later UTF-8.
	if !certain && name == "windows-1252" && utf8.Valid(body) {
		code = unicode.UTF8
	}
	page, _, err := transform.String(unicode.BOMOverride(code.NewDecoder()), string(body))
	if err != nil || mediaType == "application/pdf" || strings.Contains(text.Head(page, 8<<10), "\x00") {
		return tool.Result{}, fmt.Errorf("it is not text but %s; look for an HTML version", text.Line(mediaType, 80))
	}
	if mediaType == "text/html" || mediaType == "application/xhtml+xml" {
		page, err = markdown(ctx, page, from)
	}
	return tool.Result{Text: cmp.Or(text.Storable(page), "The page has no text; it may need JavaScript.")}, err
}

func markdown(ctx context.Context, page string, from *url.URL) (string, error) {
	document, err := html.Parse(strings.NewReader(page))
	if err != nil {
		return "", err
	}
	for _, menu := range tidy(document, 0) {
		document.AppendChild(menu)
	}
	// Escapes are noise to a model, and slow to work out in text that is full of punctuation.
	convert := converter.NewConverter(converter.WithEscapeMode(converter.EscapeModeDisabled),
		converter.WithPlugins(base.NewBasePlugin(), commonmark.NewCommonmarkPlugin()))
	convert.Register.RendererFor("tr", converter.TagTypeBlock, renderRow, converter.PriorityStandard)
	// The conversion cannot be interrupted, so a cancelled call leaves it to finish alone.
	var out []byte
	done := make(chan error, 1)
	go func() {
		var err error
		out, err = convert.ConvertNode(document, converter.WithDomain(from.String()))
		done <- err
	}()
	select {
	case err := <-done:
		return string(out), err
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// tidy removes what is no use to a reader, and returns the menus, detached, so that the content can come first.
func tidy(parent *html.Node, indent int) (menus []*html.Node) {
	for _, node := range slices.Collect(parent.ChildNodes()) {
		if node.Type != html.ElementNode {
			continue
		}
		node.Attr = slices.DeleteFunc(node.Attr, func(a html.Attribute) bool { return strings.HasPrefix(a.Val, "data:") })
		inner := indent
		switch node.Data {
		case "svg", "template":
			parent.RemoveChild(node)
			continue
		case "nav":
			parent.RemoveChild(node)
			menus = append(menus, node)
		case "ul", "ol", "blockquote":
			if inner++; inner > maxIndent {
				node.Data = "div"
			}
		}
		menus = append(menus, tidy(node, inner)...)
	}
	return menus
}

// renderRow writes a table row with only its own cells. The library's tables pad every row to the widest, which a small page
// can make enormous, and give up on cells that hold paragraphs.
func renderRow(ctx converter.Context, w converter.Writer, row *html.Node) converter.RenderStatus {
	var cells []string
	for cell := range row.ChildNodes() {
		if cell.Type == html.ElementNode {
			var out bytes.Buffer
			ctx.RenderChildNodes(ctx, &out, cell)
			cells = append(cells, strings.TrimSpace(out.String()))
		}
	}
	if slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
		_, _ = fmt.Fprintf(w, "\n\n%s\n\n", strings.Join(cells, "\n\n"))
		return converter.RenderSuccess
	}
	_, _ = fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | "))
	return converter.RenderSuccess
}
