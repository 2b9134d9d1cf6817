package team

import (
	"encoding/json"
	"fmt"
	"sort"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	// MaxAnswer is the size limit of an answer, as JSON and as text.
	MaxAnswer = 16_000
	// maxEntries is more agents than an answer can hold.
	maxEntries = 200
	// fairShare is the least that a text is cut to in order to make room for others.
	fairShare = 2000
	// leastShare is the least that a text is cut to at all.
	leastShare = 64
)

// JSON returns an answer's structured form.
func JSON[T any](value T) json.RawMessage {
	data, err := text.JSON(value)
	if err != nil {
		panic(err) // answers hold only plain values, and JSON that was checked
	}
	return data
}

// readable is a part of an answer.
type readable interface{ Text() string }

// sizeOf returns what a part takes in the larger of an answer's two forms, with its separator.
func sizeOf[T readable](part T) int {
	return max(len(JSON(part)), len(part.Text())) + 2
}

// fit returns as many of the first of n parts as fit the room, and the room that they take. render returns a part
// with its texts cut to about share bytes. Parts are left out only once each has been cut to its fair share.
func fit[T readable](n, room int, render func(i, share int) T) (parts []T, used int) {
	fill := func(n, share int) (parts []T, used int) {
		for i := range n {
			part := render(i, share)
			size := sizeOf(part)
			if used+size > room {
				break
			}
			parts, used = append(parts, part), used+size
		}
		return parts, used
	}
	if parts, used = fill(n, room); len(parts) == n {
		return parts, used
	}
	parts, _ = fill(n, fairShare)
	n = max(len(parts), 1)
	tooMuch := sort.Search(room, func(share int) bool {
		parts, _ := fill(n, max(share, leastShare))
		return len(parts) < n
	})
	return fill(n, max(tooMuch-1, leastShare))
}

// show returns an entry with what its agent has to show, each text cut to about share bytes.
func show(e Entry, product journal.Product, share int) Entry {
	e.Error = cut(e.Error, share/2, "transcript")
	e.Evidence = journal.Evidence{FilesChanged: cutList(product.Evidence.FilesChanged, share/4), Refused: cutList(product.Evidence.Refused, share/4)}
	if check := product.Evidence.Check; check != nil {
		e.Evidence.Check = &journal.Check{Command: cut(check.Command, share/4, "transcript"), ExitCode: check.ExitCode, Output: check.Output}
		if tail := text.Tail(check.Output, share/4); len(tail) < len(check.Output) {
			e.Evidence.Check.Output = "[Cut: AgentRead's transcript view has the start.] …" + tail
		}
	}
	if len(product.Output) <= share { // otherwise the response, which holds it too, is cut and says so
		e.Output, share = product.Output, max(share-len(product.Output), leastShare)
	}
	if e.Response = text.Head(product.Response, share); len(e.Response) < len(product.Response) {
		e.NextOffset = len(e.Response)
	}
	return e
}

func cut(s string, size int, view string) string {
	if head := text.Head(s, size); len(head) < len(s) {
		return fmt.Sprintf("%s… [Cut: AgentRead's %s view has it whole.]", head, view)
	}
	return s
}

func cutList(list []string, size int) []string {
	for i, item := range list {
		if size -= len(item); size < 0 {
			return append(list[:i:i], fmt.Sprintf("[%d more: AgentRead's transcript view ends with them all.]", len(list)-i))
		}
	}
	return list
}
