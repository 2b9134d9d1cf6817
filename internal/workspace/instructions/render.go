package instructions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// These are the most bytes that are shown of an instruction file, of an imported one, and of all that are given at one time.
const (
	maxFile   = 64 << 10
	maxImport = 32 << 10
	maxTotal  = 128 << 10
)

// render returns the files under their names, with limit bytes of content in all. The longest are cut first, so a huge
// file costs the others nothing.
func render(files []file, limit int) string {
	share := fairShare(files, limit)
	sections := make([]string, len(files))
	for i, f := range files {
		body := cut(f.content, min(f.size(), share))
		if f.problem != "" {
			body = "This file is left out: " + f.problem + "."
		}
		sections[i] = fmt.Sprintf("## %s\n\n%s", text.Line(f.name, 400), body)
	}
	return strings.Join(sections, "\n\n")
}

// size returns how many of the file's bytes may be shown.
func (f file) size() int {
	if f.imported {
		return min(len(f.content), maxImport)
	}
	return min(len(f.content), maxFile)
}

// fairShare returns the most bytes that any one file may take, for all to fit in limit.
func fairShare(files []file, limit int) int {
	sizes := make([]int, len(files))
	for i, f := range files {
		sizes[i] = f.size()
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := limit / (len(sizes) - i); size > share {
			return share
		}
		limit -= size
	}
	return maxFile
}

// cut shortens content to size bytes, and says so. It cuts between words, so that a secret is still whole to be redacted.
func cut(content string, size int) string {
	if len(content) <= size {
		return content
	}
	head := content[:max(strings.LastIndexAny(content[:size], " \n"), 0)]
	return fmt.Sprintf("%s\n[The file is cut here, after %d lines. Read it for the rest.]", head, strings.Count(head, "\n"))
}
