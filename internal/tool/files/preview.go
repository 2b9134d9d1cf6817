package files

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// A modification is the arguments of Write or Edit.
type modification interface {
	// path returns the file as the model named it.
	path() string
	// apply returns the file's new content.
	apply(old nofollow.Content) ([]byte, error)
	// texts returns what the arguments themselves say is removed and added.
	texts() (removed, added string)
}

// withPreview gives Write or Edit the preview for its approvals.
func withPreview[In modification](t tool.Tool) tool.Tool {
	arguments := args.For[In]()
	t.Preview = func(call tool.Call) string {
		in, err := arguments.Decode(call.Arguments)
		if err != nil {
			return ""
		}
		return preview(call, in)
	}
	return t
}

// preview returns a change as a unified diff. It shows a file's own lines only if the worker has read this version, and
// never those of a secret file: the leader reads previews too.
func preview(call tool.Call, in modification) string {
	file := call.Guard.File(policy.Read, in.path())
	old, loadErr := nofollow.Load(file.Target)
	if loadErr == nil {
		loadErr = checkSeen(call, file.Target, old.Version())
	} else if errors.Is(loadErr, fs.ErrNotExist) {
		loadErr = nil
	}
	shown, maskErr := masked(call.Guard.MaskOf(file), old)
	data, applyErr := in.apply(shown)
	held := displayed(file, old.Data)
	before, after := held, displayed(file, data)
	note := ""
	switch {
	case cmp.Or(loadErr, maskErr, applyErr) != nil:
		note = "[As the file stands, this call would fail. These are its arguments.]\n"
		removed, added := in.texts()
		before, after = displayed(file, []byte(removed)), displayed(file, []byte(added))
	case old.Info == nil:
		note = "[A new file.]\n"
	case before == after:
		note = "[Only a credential, the encoding or the line endings may change.]\n"
	}
	if held != "" && (call.Guard.Hides(file.Target) || call.Guard.Hides(file.GivenPath) || call.Guard.LastGuard(file) != "") {
		if _, read := call.Files[file.Target]; !read {
			held = "" // The worker cannot be repeating it, and to hide a word would confirm a guess.
		}
		return note + "[The file may hold secrets, so what it holds is hidden.]\n" + hideOldText(unified(before, after, 0), held+"\n"+before)
	}
	return strings.TrimSuffix(note+unified(before, after, udiff.DefaultContextLines), "\n")
}

// displayed returns a file's text without its credentials, even if the worker itself may see those.
func displayed(file policy.Action, data []byte) string {
	format := cmp.Or(secret.FormatOf(file.Target), secret.FormatOf(file.GivenPath))
	decoded, _ := text.Decode(format.Mask(data)) // what is invalid becomes U+FFFD
	return decoded
}

// unified returns the hunks of a unified diff, without the two lines that name the file.
func unified(before, after string, contextLines int) string {
	start, end := commonEnds(before, after, contextLines)
	skipped := strings.Count(before[:start], "\n")
	before, after = before[start:len(before)-end], after[start:len(after)-end]
	diff, _ := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), contextLines) // these edits fit this text
	for _, hunk := range diff.Hunks {
		hunk.FromLine += skipped
		hunk.ToLine += skipped
	}
	_, hunks, found := strings.Cut(diff.String(), "\n@@")
	if !found {
		return ""
	}
	return "@@" + hunks
}

// commonEnds returns the bytes of the whole lines that two texts start and end with, less so many lines next to where they differ.
// A diff takes many times the memory of its texts, so it is given only the rest.
func commonEnds(a, b string, keptLines int) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	start = strings.LastIndexByte(a[:start], '\n') + 1
	rest := a[len(a)-end:]
	for range keptLines + 1 { // the first is the end of a line that differs
		_, rest, _ = strings.Cut(rest, "\n")
	}
	for ; keptLines > 0 && start > 0; keptLines-- {
		start = strings.LastIndexByte(a[:start-1], '\n') + 1
	}
	return start, len(rest)
}

var (
	variableName = text.Regexp(`(?m)^(export )?[A-Z][A-Z0-9_]{0,39}=`)
	word         = text.Regexp(`[^\s"'=:,;@]{4,}`)
)

// hideOldText takes what a file held out of a diff: the removed lines, and each of its words that an added line repeats.
// The names of variables stay, so that a person can tell what changes.
func hideOldText(diff, old string) string {
	words := word().FindAllString(variableName().ReplaceAllString(old, ""), -1)
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) }) // a word must come before any part of it
	var pairs []string
	for _, found := range words {
		pairs = append(pairs, found, "[hidden]")
	}
	hider := strings.NewReplacer(pairs...)
	var lines []string
	for line := range strings.Lines(diff) {
		switch line = strings.TrimSuffix(line, "\n"); line[0] {
		case '@':
			lines = append(lines, line)
		case '-':
			lines = append(lines, "-[hidden]")
		case '+':
			lines = append(lines, "+"+hider.Replace(line[1:]))
		}
	}
	return strings.Join(lines, "\n")
}
