// Package think separates the thinking that some models write into their text, in a <think> block, from their answer.
package think

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const space = " \t\r\n"

// A block is one way to mark thinking. One without a closing tag is a marker that holds nothing.
type block struct{ opening, closing string }

// blocks has only models' own markers. A task may ask for an answer that opens with a plain tag such as <reasoning>.
var blocks = []block{
	{"<think>", "</think>"},
	{"<seed:think>", "</seed:think>"},
	{"<mm:think>", "</mm:think>"},
	{"[THINK]", "[/THINK]"},
	{"◁think▷", "◁/think▷"},
	{"<|begin_of_thought|>", "<|end_of_thought|>"},
	{"<|START_THINKING|>", "<|END_THINKING|>"},
	{"<|channel>thought", "<channel|>"},
	{"<|channel|>analysis<|message|>", "<|end|>"},
	{opening: "<|start|>assistant<|channel|>final<|message|>"},
	{opening: "</think>\n"},
}

// templateEnd matches a closing tag as models write it when their chat template has opened the block: on a line of its
// own before an empty one (Qwen, DeepSeek-R1), or with no space between two sentences (later DeepSeek models).
var templateEnd = text.Regexp(`(\n</think>\r?\n\r?\n|[.!?。]</think>[\pL\pN#*{])`)

// Answer returns a whole reply's text without the blocks that open it. If one is never closed, there is no answer.
func Answer(reply string) string {
	var splitter Splitter
	_, answer := splitter.Add(withoutTemplateBlock(reply))
	if splitter.closing != "" {
		return ""
	}
	return answer + string(splitter.indent) + splitter.held
}

// withoutTemplateBlock removes the thinking before a closing tag that nothing in the reply opens. An answer that speaks of
// the tag must not lose its start, so a tag in running text, in code or in a quotation closes nothing.
func withoutTemplateBlock(reply string) string {
	const tag = "</think>"
	before, after, found := strings.Cut(reply, tag)
	if !found || strings.Contains(before, "<think>") {
		return reply
	}
	line := before[strings.LastIndexByte(before, '\n')+1:]
	isQuoted := strings.Count(before, "`")%2 == 1 || strings.Count(line, `"`)%2 == 1
	if isQuoted || !templateEnd().MatchString(text.Tail(before, 4)+tag+text.Head(after, 4)) {
		return reply
	}
	return strings.TrimLeft(after, space)
}

// Splitter does the same for a text that arrives in pieces. The zero value is ready for the first piece.
//
// Thinking that a chat template has opened looks like an answer until it ends, so a Splitter passes it on as one.
type Splitter struct {
	answering  bool   // all further text is the answer
	afterBlock bool   // a block has been opened, so space before the answer is dropped
	closing    string // the tag that ends the open block, if there is one
	indent     []byte // the space at the start, which stays if no block follows
	held       string // the end of the text so far, if it may be the start of a tag
}

// Add takes the next piece, and returns the thinking and the answer that are certain by now and were not yet returned.
func (s *Splitter) Add(piece string) (thinking, answer string) {
	var thought strings.Builder
	rest := s.held + piece
	s.held = ""
	for rest != "" && !s.answering {
		if s.closing == "" {
			rest = s.open(rest)
		} else {
			rest = s.think(rest, &thought)
		}
	}
	return thought.String(), rest
}

// open reads text that comes before the answer and outside a block, and returns what is left of it.
func (s *Splitter) open(piece string) string {
	rest := strings.TrimLeft(piece, space)
	if !s.afterBlock {
		s.indent = append(s.indent, piece[:len(piece)-len(rest)]...)
	}
	for _, b := range blocks {
		if inside, opens := strings.CutPrefix(rest, b.opening); opens {
			*s = Splitter{afterBlock: true, closing: b.closing}
			return inside
		}
		if strings.HasPrefix(b.opening, rest) {
			s.held = rest
			return ""
		}
	}
	rest = string(s.indent) + rest
	*s = Splitter{answering: true}
	return rest
}

// think writes the text inside the open block to thought, and returns what follows the block.
func (s *Splitter) think(piece string, thought *strings.Builder) string {
	if inside, rest, closed := strings.Cut(piece, s.closing); closed {
		thought.WriteString(inside)
		s.closing = ""
		return rest
	}
	certain := max(0, len(piece)-len(s.closing))
	for !strings.HasPrefix(s.closing, piece[certain:]) {
		certain++
	}
	thought.WriteString(piece[:certain])
	s.held = piece[certain:]
	return ""
}
