package dashboard

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// changedFile is one file's part of a patch, as the diff tab shows it.
type changedFile struct {
	name           string
	note           string // what happened to it besides its lines, such as "new, binary"
	added, removed int
	lines          []patchLine
}

// patchLine is one row of a file's table.
type patchLine struct {
	class    string // "added", "removed", "kept", or "remark" for a hunk's header and git's own notes
	old, new int64  // its line numbers; 0 where it has none
	text     string
}

// parsePatch reads what git diff prints.
func parsePatch(patch string) ([]changedFile, error) {
	parsed, _, err := gitdiff.Parse(strings.NewReader(patch))
	files := make([]changedFile, len(parsed))
	for i, file := range parsed {
		files[i] = changedFile{name: cmp.Or(file.NewName, file.OldName), note: describeFile(file)}
		for _, hunk := range file.TextFragments {
			files[i].added += int(hunk.LinesAdded)
			files[i].removed += int(hunk.LinesDeleted)
			files[i].lines = append(files[i].lines, hunkLines(hunk)...)
		}
	}
	return files, err
}

func describeFile(file *gitdiff.File) string {
	var notes []string
	switch {
	case file.IsNew:
		notes = append(notes, "new")
	case file.IsDelete:
		notes = append(notes, "deleted")
	case file.IsRename:
		notes = append(notes, "was "+file.OldName)
	case file.NewMode != 0:
		notes = append(notes, "new mode")
	}
	if file.IsBinary {
		notes = append(notes, "binary")
	}
	return strings.Join(notes, ", ")
}

func hunkLines(hunk *gitdiff.TextFragment) []patchLine {
	ranges := fmt.Sprintf("@@ -%d,%d +%d,%d @@ ", hunk.OldPosition, hunk.OldLines, hunk.NewPosition, hunk.NewLines)
	ranges = strings.ReplaceAll(ranges, ",1 ", " ") // git leaves out a length of 1, which hunk.Header does not
	lines := []patchLine{{class: "remark", text: strings.TrimSpace(ranges + hunk.Comment)}}
	classes := map[gitdiff.LineOp]string{gitdiff.OpAdd: "added", gitdiff.OpDelete: "removed", gitdiff.OpContext: "kept"}
	oldNumber, newNumber := hunk.OldPosition, hunk.NewPosition
	for _, line := range hunk.Lines {
		row := patchLine{class: classes[line.Op], text: strings.TrimRight(line.Line, "\r\n")}
		if line.Old() {
			row.old = oldNumber
			oldNumber++
		}
		if line.New() {
			row.new = newNumber
			newNumber++
		}
		lines = append(lines, row)
		if line.NoEOL() {
			lines = append(lines, patchLine{class: "remark", text: " No newline at end of file"})
		}
	}
	return lines
}

// rowsBetween returns the part of a patch from one row up to another. A file's heading and each of its lines is a row.
func rowsBetween(files []changedFile, from, to int) (shown []changedFile) {
	heading := 0
	for _, file := range files {
		first, end := heading+1, heading+1+len(file.lines)
		if heading < to && end > from {
			file.lines = file.lines[max(from, first)-first : min(to, end)-first]
			shown = append(shown, file)
		}
		heading = end
	}
	return shown
}
