// Package patch keeps the output of git diff in a file, cleaned for a reader and indexed, so that a part of it costs only
// that part, however large the whole is.
//
// The file has the text (clean.go), then a fileRow for each changed file and a pageRow for each page of their lines
// (index.go), and then a footer. It is a cache, and no stored format.
package patch

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// ErrNoSuchPage says that a patch has no file or page of the number that was asked for.
var ErrNoSuchPage = errors.New("the diff has no such file or page, perhaps as the work has changed: start again from its list of files")

// fileRow locates one file's part of the text. Its heading runs from Start to Body.
type fileRow struct{ Start, Body, Added, Removed, FirstPage, Pages int64 }

// pageRow locates a page, and has the numbers that its first line would have in the old and the new file.
type pageRow struct{ Start, End, Old, New int64 }

type footer struct{ Size, Files, Added, Removed int64 }

// Write makes file, which is empty, a patch with the text that git has printed.
func Write(file *os.File, diff io.Reader, secrets *secret.Set) error {
	if err := Clean(file, diff, secrets); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	x, err := indexOf(io.NewSectionReader(file, 0, size))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for _, table := range []any{x.files, x.pages, x.footer} {
		err = errors.Join(err, binary.Write(out, binary.LittleEndian, table))
	}
	return errors.Join(err, out.Flush())
}

// Patch reads what Write has written. The zero value is an empty patch.
type Patch struct {
	data   io.ReaderAt
	footer footer
}

// Open returns the patch in data, which has size bytes.
func Open(data io.ReaderAt, size int64) (*Patch, error) {
	p := &Patch{data: data}
	return p, p.readRow(size-int64(binary.Size(footer{})), 0, &p.footer)
}

// readRow reads row n of the table at an offset.
func (p *Patch) readRow(table, n int64, row any) error {
	size := int64(binary.Size(row))
	return binary.Read(io.NewSectionReader(p.data, table+n*size, size), binary.LittleEndian, row)
}

// Size returns the length of the text, in bytes.
func (p *Patch) Size() int { return int(p.footer.Size) }

// Totals returns how many files the patch changes, and how many lines it adds and removes.
func (p *Patch) Totals() (files, added, removed int) {
	return int(p.footer.Files), int(p.footer.Added), int(p.footer.Removed)
}

// Text returns up to size bytes of the text from an offset. Either end may lie inside a character.
func (p *Patch) Text(offset, size int) (string, error) {
	if size = min(size, p.Size()-offset); size <= 0 {
		return "", nil
	}
	text := make([]byte, size)
	_, err := p.data.ReadAt(text, int64(offset))
	return string(text), err
}

// Reader returns a stream of the whole text.
func (p *Patch) Reader() io.Reader { return io.NewSectionReader(p.data, 0, p.footer.Size) }

// File is what a patch does to one file.
type File struct {
	// Number is its place in the patch, from 0.
	Number int
	// OldPath is set if it is renamed.
	Path, OldPath                 string
	Added, Removed                int
	New, Deleted, NewMode, Binary bool
	// Pages is how many pages its lines fill.
	Pages int
}

// File returns the file with a number.
func (p *Patch) File(number int) (File, error) {
	row, err := p.fileRow(number)
	if err != nil {
		return File{}, err
	}
	heading, err := p.Text(int(row.Start), min(int(row.Body-row.Start), pageSize))
	file := parseHeading(heading)
	file.Number = number
	file.Added = int(row.Added)
	file.Removed = int(row.Removed)
	file.Pages = int(row.Pages)
	return file, err
}

func (p *Patch) fileRow(number int) (row fileRow, err error) {
	if number < 0 || int64(number) >= p.footer.Files {
		return row, ErrNoSuchPage
	}
	err = p.readRow(p.footer.Size, int64(number), &row)
	return row, err
}

// Lines returns a page of a file's lines. Both count from 0. A file without lines has an empty page 0.
func (p *Patch) Lines(number, page int) ([]Line, error) {
	file, err := p.fileRow(number)
	switch {
	case err != nil || (page == 0 && file.Pages == 0):
		return nil, err
	case page < 0 || int64(page) >= file.Pages:
		return nil, ErrNoSuchPage
	}
	var row pageRow
	if err := p.readRow(p.footer.Size+p.footer.Files*int64(binary.Size(file)), file.FirstPage+int64(page), &row); err != nil {
		return nil, err
	}
	// Only the last line of a page can pass pageSize, and it is shown cut.
	text, err := p.Text(int(row.Start), min(int(row.End-row.Start), pageSize+2*maxLine))
	return parseLines(text, position{row.Old, row.New}), err
}
