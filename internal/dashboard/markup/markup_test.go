package markup

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
	g "maragu.dev/gomponents"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

func rendered(node g.Node) string {
	var out strings.Builder
	_ = node.Render(&out)
	return out.String()
}

func TestMarkdown(t *testing.T) {
	const away = `target="_blank" rel="noopener noreferrer"`
	for _, c := range []struct{ name, source, want string }{
		{"headings lie below the page's", "# a\n##### b", "<h3>a</h3><h6>b</h6>"},
		{"inline marks", "**a** *b* ~~c~~ `<d>`", "<p><strong>a</strong> <em>b</em> <del>c</del> <code>&lt;d&gt;</code></p>"},
		{"a line break is kept", "a\nb", "<p>a<br>b</p>"},
		{"lists", "3. a\n\n- [x] b", `<ol start="3"><li><p>a</p></li></ol><ul><li class="task-completed"><p>b</p></li></ul>`},
		{"a table", "|a|b|\n|-|-:|\n|c|", `<div class="sheet"><table><thead><tr><th>a</th><th class="align-right">b</th></tr></thead>` +
			`<tbody><tr><td>c</td><td class="align-right"></td></tr></tbody></table></div>`},
		{"code", "```go\nfunc\n```", rendered(Code("go", "func"))},
		{"HTML is text", "<script>a</script>\n<!-- b -->", "<p>&lt;script&gt;a&lt;/script&gt;<br>&lt;!-- b --&gt;</p>"},
		{"a web link", "[a](https://b.test)", `<p><a href="https://b.test" title="https://b.test" ` + away + `>a</a></p>`},
		{"any other target is text", "[a](JavaScript:b) [c](/d)", `<p>a<span class="muted"> (JavaScript:b)</span> c<span class="muted"> (/d)</span></p>`},
		{"an image is a link", "![a](http://b.test)", `<p><a href="http://b.test" title="http://b.test" ` + away + `>Image: a</a></p>`},
		{"a definition hides nothing", "[a]: b", "<p>[a]: b</p>"},
		{"an entity cannot reorder the text", "a&#x202E;b", "<p>a\uFFFDb</p>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, want := rendered(Markdown(c.source)), `<div class="markdown">`+c.want+"</div>"; got != want {
				t.Errorf("\n got %s\nwant %s", got, want)
			}
		})
	}
}

func TestColour(t *testing.T) {
	short := strings.NewReplacer(`<span class="tok-`, "{", `">`, " ", "</span>", "}", "&#34;", `"`, "&#39;", "'")
	for _, c := range []struct{ language, code, want string }{
		{"go", `if x1 == 12 && "a\"//" // b`, `{keyword if} x1 == {number 12} &amp;&amp; {string "a\"//"} {comment // b}`},
		{"src/Main.PY", "'''a\nb''' 'c\nif", "{string '''a\nb'''} {string 'c}\n{keyword if}"},
		{"sh", "echo $# # a", "echo $# {comment # a}"},
		{"sql", "SELECT /* a", "{keyword SELECT} {comment /* a}"},
		{"diff", "@@\n+a\n b-\n-c", "{comment @@}\n{added +a}\n b-\n{removed -c}"},
		{"unknown", "if 1", "if 1"},
	} {
		if got := short.Replace(rendered(Colour(c.language, c.code))); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.language, got, c.want)
		}
	}
}

// hostile returns texts of about size bytes, each of which an unguarded parser takes the square of that for.
func hostile(size int) map[string]string {
	fill := func(part string) string { return strings.Repeat(part, size/len(part)) }
	return map[string]string{
		"quotes": fill(">"), "lists": fill("- ") + "a", "numbered": fill("2) ") + "a", "brackets": fill("[") + fill("]"), "links": fill("[a]("),
		"angles": fill("[a](<b"), "emphasis": fill("*a **a ") + fill(" a** a*"), "closers": fill("a_ *b "), "ticks": fill("a`` ` ```"),
		"cells": fill("|a") + "\n" + fill("|-") + fill("\na"), "mail": fill("a."), "words": fill("a "), "addresses": fill("www.a.b "),
		"parentheses": "http://a.b/" + fill(")"), "entities": fill("&#"), "images": fill("![") + fill("](a)"), "lines": fill("a\n"),
		"indents": strings.Repeat("- ", 20) + "a" + fill("\n"), "code": fill("```c\n" + strings.Repeat("1 ", 1000) + "\n```\n"),
	}
}

func TestHostileTextStaysSmallAndShallow(t *testing.T) {
	for name, source := range hostile(20_000) {
		page := rendered(Markdown(source))
		if len(page) > 30*len(source) || strings.Count(page, "<blockquote>")+strings.Count(page, "<li>") > maxDepth {
			t.Errorf("%s: %d bytes became %d: %.200s", name, len(source), len(page), page)
		}
	}
}

func TestALongAnswerIsFormattedToItsEnd(t *testing.T) {
	paragraph := "Some **bold** words and `code`. " + strings.Repeat("More words follow here. ", 10) + "\n\n"
	count := 1 << 20 / len(paragraph)
	if got := strings.Count(rendered(Markdown(strings.Repeat(paragraph, count))), "<strong>"); got != count {
		t.Errorf("%d of %d paragraphs are formatted", got, count)
	}
}

func TestOnlyTheStartOfATextIsColoured(t *testing.T) {
	source := hostile(4 * maxColoured)["code"]
	if got := strings.Count(rendered(Markdown(source)), "tok-number"); got < maxColoured/3 || got > maxColoured {
		t.Errorf("%d numbers are coloured", got)
	}
}

func BenchmarkHostile(b *testing.B) {
	for label, size := range map[string]int{"20kB": 20_000, "90kB": 90_000, "1MB": 1 << 20} {
		for name, source := range hostile(size) {
			b.Run(name+"/"+label, func(b *testing.B) {
				for b.Loop() {
					rendered(Markdown(source))
				}
			})
		}
	}
}

// inert fails unless a page holds only harmless elements, attributes and characters. It returns the page's text.
func inert(t *testing.T, page string) string {
	elements := strings.Fields("div p br hr h3 h4 h5 h6 blockquote ol ul li table thead tbody tr th td pre code span em strong del a button")
	values := map[string]string{"class": `^[a-z -]+$`, "start": `^\d+$`, "href": `(?i)^(https?://|mailto:)`, "title": ``,
		"target": `^_blank$`, "rel": `^noopener noreferrer$`, "type": `^button$`}
	var all strings.Builder
	for tokens := html.NewTokenizer(strings.NewReader(page)); tokens.Next() != html.ErrorToken; {
		token := tokens.Token()
		if token.Type == html.TextToken {
			all.WriteString(token.Data)
		} else if !slices.Contains(elements, token.Data) || token.Type == html.CommentToken {
			t.Fatalf("%s in %s", token, page)
		}
		for _, attribute := range token.Attr {
			if pattern, known := values[attribute.Key]; !known || !regexp.MustCompile(pattern).MatchString(attribute.Val) {
				t.Fatalf("%s in %s", token, page)
			}
		}
	}
	if text.Plain(page) != page {
		t.Fatalf("a control character in %q", page)
	}
	return all.String()
}

func FuzzMarkdown(f *testing.F) {
	for _, source := range hostile(60) {
		f.Add(source)
	}
	f.Add("<img src=x onerror=a()> [a](&#106;avascript:b) <vbscript:c> ![d](data:e) [f](//g.test) [h](https://i.test/\"onclick=\"j)")
	f.Add("[![a](http://b.test) <http://c.test>](mailto:d) ```\"><b>\n```\"><b>\n</pre>\n\n|`a\\|`|\n|-|\n- [ ] \x1b\u202e\xff")
	f.Fuzz(func(t *testing.T, source string) { inert(t, rendered(Markdown(source))) })
}

// Colours change no character.
func FuzzColour(f *testing.F) {
	for _, language := range []string{"go", "py", "sh", "sql", "html", "diff"} {
		f.Add(language, "if é1 \"a\\\r\n'''<b>''' /* `c` -- # d\r\n+<!-- \xff \\")
	}
	f.Fuzz(func(t *testing.T, language, code string) {
		if got := inert(t, rendered(Colour(language, code))); got != text.Plain(code) {
			t.Errorf("%q became %q", code, got)
		}
	})
}
