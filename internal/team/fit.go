package team

import (
	"encoding/json"
	"fmt"
	"sort"

	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	// MaxAnswer is the size limit of an answer in bytes, both as JSON and as text.
	MaxAnswer = 16_000
	// maxEntries is more agents than an answer can hold.
	maxEntries = 200
	// fairShare is the least that a text is cut to in order to make room for other texts.
	fairShare = 2000
	// minShare is the least that a text is ever cut to.
	minShare = 64
	// maxPassedCheck is how much is shown of the output of a check that passed.
	maxPassedCheck = 500
)

// JSON returns the structured form of an answer, or of a part of one.
func JSON[T any](value T) json.RawMessage {
	data, err := text.JSON(value)
	if err != nil {
		panic(err) // answers hold only plain values, and JSON that was checked
	}
	return data
}

// part is a part of an answer, which has a text form besides its JSON.
type part interface{ Text() string }

// sizeOf returns the size of a part in the larger of its two forms, with its separator.
func sizeOf[P part](p P) int {
	return max(len(JSON(p)), len(p.Text())) + 2
}

// fit renders as many of the first items as fit in room bytes, and returns them with the bytes that they take. render
// must cut an item's texts to about share bytes. If not all fit whole, fit takes those that do at fairShare, or else
// just the first, and gives them the largest share that still fits.
func fit[T any, P part](items []T, room int, render func(item T, share int) P) ([]P, int) {
	renderAll := func(items []T, share int) (parts []P, used int) {
		for _, item := range items {
			p := render(item, share)
			size := sizeOf(p)
			if used+size > room {
				break
			}
			parts = append(parts, p)
			used += size
		}
		return parts, used
	}
	if parts, used := renderAll(items, room); len(parts) == len(items) {
		return parts, used
	}
	parts, _ := renderAll(items, fairShare)
	items = items[:max(len(parts), 1)]
	if parts, used := renderAll(items, room); len(parts) == len(items) { // many short texts need no search
		return parts, used
	}
	tooLarge := sort.Search(room, func(share int) bool {
		parts, _ := renderAll(items, max(share, minShare))
		return len(parts) < len(items)
	})
	return renderAll(items, max(tooLarge-1, minShare))
}

// fitEntry returns an agent's entry with its response, output and evidence, each cut to about share bytes or a part of that.
func fitEntry(e Entry, work journal.Work, share int) Entry {
	e.Error = cut(e.Error, share/2, TranscriptView)
	e.Evidence.FilesChanged = cutList(work.Evidence.FilesChanged, share/4)
	e.Evidence.Refused = cutList(work.Evidence.Refused, share/4)
	e.Evidence.MovedAside = cutList(work.Evidence.MovedAside, share/4)
	if check := work.Evidence.Check; check != nil {
		size := share / 4
		if check.ExitCode == 0 {
			size = min(size, maxPassedCheck)
		}
		output := text.Tail(check.Output, size)
		if len(output) < len(check.Output) {
			output = "[Cut: AgentRead's transcript view has the start.] …" + output
		}
		e.Evidence.Check = &journal.Check{
			Command: cut(check.Command, share/4, TranscriptView), ExitCode: check.ExitCode, Output: output,
			Tampered: cutList(check.Tampered, share/4),
		}
	}
	// An output that is too large is left out. The response holds it too, and has a NextOffset.
	if len(work.Output) <= share {
		e.Output = work.Output
		share = max(share-len(work.Output), minShare)
	}
	e.Response = text.Head(work.Response, share)
	if len(e.Response) < len(work.Response) {
		e.NextOffset = len(e.Response)
	}
	return e
}

// fitTable is fitEntry for a batch whose response is a table, or a start of one that exceeds MaxAnswer. Some clients show both
// forms of an answer, so the two together stay within that size, however many items there are.
func fitTable(e Entry, work journal.Work, share int) Entry {
	entryAt := func(share int) Entry {
		entry := fitEntry(e, work, share)
		if entry.NextOffset > 0 {
			entry.Response = lifecycle.TableHead(work.Response, entry.NextOffset)
			entry.NextOffset = len(entry.Response)
		}
		return entry
	}
	tooLarge := func(share int) bool {
		entry := entryAt(share)
		return len(JSON(entry))+len(entry.Text()) > MaxAnswer
	}
	if tooLarge(share) {
		share = max(sort.Search(share, tooLarge)-1, minShare)
	}
	return entryAt(share)
}

// cut shortens s to size bytes, followed by the name of the view that has it whole.
func cut(s string, size int, view string) string {
	if head := text.Head(s, size); len(head) < len(s) {
		return fmt.Sprintf("%s… [Cut: AgentRead's %s view has it whole.]", head, view)
	}
	return s
}

// cutList keeps the items that fit in size bytes, followed by a count of the rest.
func cutList(list []string, size int) []string {
	for i, item := range list {
		size -= len(item)
		if size < 0 {
			return append(list[:i:i], fmt.Sprintf("[%d more: AgentRead's transcript view ends with them all.]", len(list)-i))
		}
	}
	return list
}
