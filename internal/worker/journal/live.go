package journal

import "github.com/mcpsubagents/mcp-subagents/internal/text"

// Live is what those who watch an agent see of its model call under way. It is no part of the journal, and nothing acts on it.
type Live struct {
	Activity string
	Draft    Draft
}

// Retrying opens the Activity of a model call that has failed, and waits to be made again.
const Retrying = "Retrying "

// Draft is the text of a reply so far, or the end of that if it is long.
type Draft struct {
	Text  string
	Start int // how many bytes of the reply come before Text
}

// End returns how many bytes of the reply have been written.
func (d Draft) End() int { return d.Start + len(d.Text) }

// Tail returns the draft's end, of at most size bytes.
func (d Draft) Tail(size int) Draft {
	tail := text.Tail(d.Text, size)
	return Draft{Text: tail, Start: d.End() - len(tail)}
}
