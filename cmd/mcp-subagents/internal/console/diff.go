package console

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"strings"
)

// Diff writes a patch as it reads it: in colour and as text on a terminal, and for a program byte for byte. It returns how many
// bytes it has read.
func (c *Console) Diff(patch io.Reader) (size int64, err error) {
	if !c.IsTerminal() {
		return io.Copy(c.Out, patch)
	}
	in, out := bufio.NewReader(patch), bufio.NewWriter(c.Out)
	for inHunk := false; err == nil; {
		var line string
		if line, err = in.ReadString('\n'); line == "" {
			break
		}
		size += int64(len(line))
		inHunk = strings.HasPrefix(line, "@@") || (inHunk && !strings.HasPrefix(line, "diff "))
		as := bold
		if inHunk {
			as = styleOfSign(line[0])
		}
		_, writeErr := out.WriteString(c.paint(as, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) + "\n")
		err = cmp.Or(writeErr, err)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return size, cmp.Or(err, out.Flush())
}

// styleOfSign returns the style of a hunk's line, by its first character.
func styleOfSign(sign byte) style {
	switch sign {
	case '@':
		return cyan
	case '+':
		return green
	case '-':
		return red
	}
	return normal
}
