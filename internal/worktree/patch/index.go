package patch

import (
	"bytes"
	"io"
)

const (
	// A page ends once it has pageLines lines or pageSize bytes.
	pageLines = 500
	pageSize  = 128 << 10
)

// index is the tables of a patch, as far as its text has been read.
type index struct {
	files  []fileRow
	pages  []pageRow
	footer footer

	at    position
	lines int // on the last page
}

func indexOf(text io.Reader) (*index, error) {
	x := &index{}
	err := eachPiece(text, func(piece []byte, first bool) error {
		if first {
			x.startLine(piece)
		}
		x.footer.Size += int64(len(piece))
		if file := &x.files[len(x.files)-1]; file.Pages == 0 {
			file.Body = x.footer.Size
		} else {
			x.pages[len(x.pages)-1].End = x.footer.Size
		}
		return nil
	})
	x.footer.Files = int64(len(x.files))
	return x, err
}

// startLine counts the line that starts at the end of what has been read.
func (x *index) startLine(line []byte) {
	offset := x.footer.Size
	if len(x.files) == 0 || bytes.HasPrefix(line, []byte(fileMark)) {
		x.files = append(x.files, fileRow{Start: offset, FirstPage: int64(len(x.pages))})
		return
	}
	file := &x.files[len(x.files)-1]
	if file.Pages == 0 && line[0] != '@' {
		return
	}
	if file.Pages == 0 || x.lines == pageLines || offset-x.pages[len(x.pages)-1].Start >= pageSize {
		x.pages = append(x.pages, pageRow{Start: offset, Old: x.at.old, New: x.at.new})
		x.lines = 0
		file.Pages++
	}
	x.lines++
	switch x.at.pass(line) {
	case Added:
		file.Added++
		x.footer.Added++
	case Removed:
		file.Removed++
		x.footer.Removed++
	case Kept, Remark:
	}
}
