package patch

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// fileMark starts each file's heading. No line of a file's content can, as each has a sign before it.
	fileMark   = "diff --git "
	renameMark = "rename from "
	// maxLine is how many bytes of a line are shown.
	maxLine = 2000
)

// Kind says what a patch does with a line.
type Kind string

// The values of Kind.
const (
	Kept    Kind = "kept"
	Added   Kind = "added"
	Removed Kind = "removed"
	Remark  Kind = "remark" // a hunk's header, or a note of git's
)

// Line is one line of a file's part of a patch.
type Line struct {
	Kind Kind
	// Old and New are its numbers in the two versions of the file, or 0 where it has none.
	Old, New int
	// Text is without the sign and the line's end. Cut says that it is only the start of a long line.
	Text string
	Cut  bool
}

// position has the numbers of the next line in the old and the new file.
type position struct{ old, new int64 }

// pass moves past a line that is not empty, and returns its kind.
func (p *position) pass(line []byte) Kind {
	switch line[0] {
	case '+':
		p.new++
		return Added
	case '-':
		p.old++
		return Removed
	case ' ':
		p.old++
		p.new++
		return Kept
	case '@': // "@@ -old,count +new,count @@"
		p.old, p.new = numberAfter(line, " -"), numberAfter(line, " +")
	}
	return Remark
}

func numberAfter(line []byte, mark string) int64 {
	_, rest, _ := bytes.Cut(line, []byte(mark))
	digits := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	n, _ := strconv.ParseInt(string(digits), 10, 64) // A number that was redacted reads as none.
	return n
}

func parseLines(page string, at position) (lines []Line) {
	for raw := range strings.Lines(page) {
		before := at
		line := Line{Kind: at.pass([]byte(raw))}
		content := strings.TrimPrefix(raw, `\ `)
		if line.Kind != Remark {
			content = raw[1:]
		}
		if line.Kind == Kept || line.Kind == Removed {
			line.Old = int(before.old)
		}
		if line.Kind == Kept || line.Kind == Added {
			line.New = int(before.new)
		}
		content = strings.TrimSuffix(strings.TrimSuffix(content, "\n"), "\r")
		line.Text, line.Cut = text.Head(content, maxLine), len(content) > maxLine
		lines = append(lines, line)
	}
	return lines
}

// parseHeading reads the lines that come before a file's first hunk.
func parseHeading(heading string) (file File) {
	for line := range strings.Lines(heading) {
		line = strings.TrimSuffix(line, "\n")
		if paths, ok := strings.CutPrefix(line, fileMark); ok { // Unless it is renamed, "a/PATH b/PATH".
			file.Path = strings.TrimPrefix(unquote(paths[(len(paths)+1)/2:]), "b/")
		} else if path, ok := strings.CutPrefix(line, renameMark); ok {
			file.OldPath = unquote(path)
		} else if path, ok := strings.CutPrefix(line, "rename to "); ok {
			file.Path = unquote(path)
		}
		file.New = file.New || strings.HasPrefix(line, "new file ")
		file.Deleted = file.Deleted || strings.HasPrefix(line, "deleted file ")
		file.NewMode = file.NewMode || strings.HasPrefix(line, "new mode ")
		file.Binary = file.Binary || strings.HasPrefix(line, "Binary files ")
	}
	return file
}

// unquote returns a path that git may have put in C-style quotes.
func unquote(path string) string {
	if plain, err := strconv.Unquote(path); err == nil && path[0] == '"' {
		return text.Storable(plain)
	}
	return path
}
