package patch

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// chunkSize is how much text is handled at once. A longer line is handled in pieces.
const chunkSize = 64 << 10

// eachPiece calls f with each line of a text, or with each piece of a long one. first says that a piece starts its line.
func eachPiece(text io.Reader, f func(piece []byte, first bool) error) error {
	in := bufio.NewReaderSize(text, chunkSize)
	for first := true; ; {
		piece, readErr := in.ReadSlice('\n')
		if len(piece) > 0 {
			if err := f(piece, first); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil && !errors.Is(readErr, bufio.ErrBufferFull) {
			return readErr
		}
		first = readErr == nil
	}
}

// Clean copies what git diff has printed as valid UTF-8, without secrets, and with the credentials masked in files such as
// .npmrc. A committed one of those is in a worktree as it is in the history.
func Clean(to io.Writer, diff io.Reader, secrets *secret.Set) error {
	c := cleaner{out: bufio.NewWriterSize(to, chunkSize), secrets: secrets}
	if err := eachPiece(diff, c.add); err != nil {
		return err
	}
	return errors.Join(c.flush(false), c.out.Flush())
}

type cleaner struct {
	out     *bufio.Writer
	secrets *secret.Set
	format  secret.Format // of the file that pending belongs to
	pending []byte
	kept    int // how much of pending the last flush held back
}

func (c *cleaner) add(piece []byte, first bool) (err error) {
	limit := chunkSize
	if c.format != secret.None { // Its credentials are found by their place in the whole.
		limit = secret.MaxFile
	}
	if first && bytes.HasPrefix(piece, []byte(fileMark)) {
		err = c.flush(false)
		c.format = formatOf(piece)
	} else if old, renamed := bytes.CutPrefix(piece, []byte(renameMark)); first && renamed {
		c.format = cmp.Or(c.format, formatOf(old)) // The lines that it had under its old name are shown too.
	} else if len(c.pending) >= limit+2*c.kept {
		err = c.flush(true)
	}
	c.pending = append(c.pending, piece...)
	return err
}

// formatOf returns the format of the file whose path, which may be quoted, ends a line.
func formatOf(line []byte) secret.Format { return secret.FormatOf(string(bytes.Trim(line, "\"\n"))) }

// flush writes what is pending. If more of the file follows, it holds back an end that may be part of a character or a secret.
func (c *cleaner) flush(more bool) error {
	ready := string(c.format.Mask(c.pending))
	cut := len(ready)
	if more {
		for start := cut - 1; start >= max(len(ready)-utf8.UTFMax, 0); start-- {
			if utf8.RuneStart(ready[start]) {
				cut = start
				break
			}
		}
		cut = c.secrets.SafeLength(ready, cut)
	}
	c.pending = append(c.pending[:0], ready[cut:]...)
	c.kept = len(c.pending)
	_, err := c.out.WriteString(c.secrets.Redact(text.Storable(ready[:cut])))
	return err
}
