package markup

import (
	"bytes"

	"github.com/yuin/goldmark/v2/ast"
	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	"github.com/yuin/goldmark/v2/text"
	"github.com/yuin/goldmark/v2/util"
)

// Markdown has constructs that cost the square of their length to parse or to show. These limits are far beyond what a
// writer needs, and what exceeds one shows as it was written.
const (
	maxMarks   = 100_000 // characters of a text that can each make a node
	maxDepth   = 24      // of nodes for quotes, lists and their items
	inlineWork = 1 << 25 // the sum, over all inline marks, of the size of the block that may be searched for their ends
)

// inlineMarks are the characters at which something within a line starts or ends.
const inlineMarks = "*_~`[]<@"

func affordable(source []byte) bool {
	marks := bytes.Count(source, []byte("://")) + bytes.Count(source, []byte("www."))
	for _, mark := range []byte(inlineMarks + "\n|>+") {
		marks += bytes.Count(source, []byte{mark})
	}
	return marks+bytes.Count(source, []byte("- "))+bytes.Count(source, []byte("1.")) <= maxMarks
}

// newParser returns a parser for one text. It knows no HTML, and no link definitions, which would hide text and could repeat
// a long address any number of times.
func newParser() parser.Parser {
	return parser.New(
		parser.WithDefaultParsers(false),
		parser.WithBlockParsers(
			util.Prioritized(parser.NewSetextHeadingParser(), 100),
			util.Prioritized(parser.NewThematicBreakParser(), 200),
			util.Prioritized[parser.BlockParser](shallow{parser.NewListParser()}, 300),
			util.Prioritized(parser.NewListItemParser(), 400),
			util.Prioritized(parser.NewCodeBlockParser(), 500),
			util.Prioritized(parser.NewATXHeadingParser(), 600),
			util.Prioritized(parser.NewFencedCodeBlockParser(), 700),
			util.Prioritized[parser.BlockParser](shallow{parser.NewBlockquoteParser()}, 800),
			util.Prioritized(parser.NewParagraphParser(), 1000),
		),
		parser.WithParagraphTransformers(util.Prioritized[parser.ParagraphTransformer](sparseTables{}, 0)),
		parser.WithInlineParsers(
			util.Prioritized[parser.InlineParser](&inlineBudget{left: inlineWork}, -1),
			util.Prioritized(parser.NewCodeSpanParser(), 100),
			util.Prioritized(parser.NewLinkParser(), 200),
			util.Prioritized(parser.NewAutoLinkParser(), 300),
			util.Prioritized(parser.NewEmphasisParser(), 500),
		),
		parser.WithExtensions(extension.NewGFMParser()),
	)
}

// shallow opens no block below maxDepth.
type shallow struct{ parser.BlockParser }

func (s shallow) Open(parent ast.Node, reader text.Reader, context parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	if depth > maxDepth {
		return nil, parser.NoChildren
	}
	return s.BlockParser.Open(parent, reader, context)
}

// sparseTables makes code of a paragraph that, as a table with its short rows filled up, would be mostly empty cells.
type sparseTables struct{}

func (sparseTables) Transform(paragraph *ast.Paragraph, reader text.Reader, _ parser.Context) {
	lines := paragraph.Source()
	columns, bars := 0, 0
	for _, line := range lines {
		count := bytes.Count(line.Bytes(reader.Source()), []byte("|"))
		if len(bytes.Trim(line.Bytes(reader.Source()), "|-: \t\n")) == 0 {
			columns = max(columns, count)
		}
		bars += count
	}
	if columns*len(lines) > 4*(bars+len(lines)) {
		code := ast.NewCodeBlock(ast.CodeBlockKindIndented, text.NewLinesFromSegments(lines))
		paragraph.Parent().ReplaceChild(paragraph, code)
	}
}

// inlineBudget sees each inline mark before the other parsers. Once inlineWork is spent, it takes the rest of the line as text.
type inlineBudget struct{ left int }

func (*inlineBudget) Trigger() []byte { return []byte(inlineMarks + "!(") }

func (b *inlineBudget) Parse(parent ast.Node, reader text.Reader, _ parser.Context) ast.Node {
	if block, ok := parent.(ast.BlockNode); ok && b.left > 0 {
		lines := block.Source()
		b.left -= lines[len(lines)-1].Stop - lines[0].Start
		return nil
	}
	line, _ := reader.PeekLine()
	line = bytes.TrimSuffix(line, []byte("\n"))
	reader.Advance(len(line))
	return ast.NewText(text.NewSingleLineValueFromString(string(line), text.IdentityDecoder))
}
