package team

import (
	"slices"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

func TestAFollowerGetsEachPieceOnce(t *testing.T) {
	type look struct {
		lines []Line
		draft journal.Draft
	}
	draft := func(start int, text string) look { return look{draft: journal.Draft{Start: start, Text: text}} }
	stored := func(kind LineKind, text string) look { return look{lines: []Line{{Kind: kind, Text: text}}} }
	const dropped, partial = "dropped " + droppedDraft, "dropped " + partialDraft
	for name, test := range map[string]struct {
		looks []look
		want  []string
	}{
		"a reply goes on from its draft": {
			[]look{draft(0, "ab"), draft(0, "ab"), draft(0, "abcd"), stored(ReplyLine, "\nabcdef\n"), draft(0, "")},
			[]string{"draft ab", "draft cd", "reply ef"},
		},
		"a long one goes on from its end": {
			[]look{draft(0, "abc"), draft(2, "cde"), draft(5, "f"), stored(ReplyLine, "abcdef")},
			[]string{"draft abc", "draft de", "draft f", "reply "},
		},
		"and from an end that has grown longer": {
			[]look{draft(0, "abc"), draft(3, "d"), draft(0, "abcde")},
			[]string{"draft abc", "draft d", "draft e"},
		},
		"a draft that goes is dropped":      {[]look{draft(0, "ab"), draft(0, "")}, []string{"draft ab", dropped}},
		"so is one that another replaces":   {[]look{draft(0, "ab"), draft(0, "xyz")}, []string{"draft ab", dropped, "draft xyz"}},
		"or a shorter one":                  {[]look{draft(0, "ab"), draft(0, "a")}, []string{"draft ab", dropped, "draft a"}},
		"or another reply":                  {[]look{draft(0, "ab"), stored(ReplyLine, "xyz")}, []string{"draft ab", dropped, "reply xyz"}},
		"or what is no reply":               {[]look{draft(0, "ab"), stored(MessageLine, "abc")}, []string{"draft ab", dropped, "message abc"}},
		"a late reader gets all in the end": {[]look{draft(2, "cd"), stored(ReplyLine, "abcde")}, []string{"draft cd", partial, "reply abcde"}},
		"a slow reader is told of a gap":    {[]look{draft(0, "a"), draft(3, "d")}, []string{"draft a", partial, "draft d"}},
	} {
		t.Run(name, func(t *testing.T) {
			var cursor Cursor
			var got []string
			for _, look := range test.looks {
				for _, line := range cursor.withDraft(look.lines, look.draft) {
					got = append(got, string(line.Kind)+" "+line.Text[line.Seen:])
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
