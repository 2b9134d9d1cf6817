package files

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// encoding steps through a file by characters, so that a place in its text can be found again in its bytes.
type encoding struct {
	mark  int       // the length of the byte-order mark
	order byteOrder // of UTF-16; nil for UTF-8, and for whatever else keeps ASCII as it is
}

func encodingOf(data []byte) encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return encoding{2, binary.LittleEndian}
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return encoding{2, binary.BigEndian}
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return encoding{mark: 3}
	}
	return encoding{}
}

func (e encoding) decodeRune(data []byte) (rune, int) {
	if e.order == nil {
		return utf8.DecodeRune(data)
	}
	if len(data) < 2 {
		return utf8.RuneError, len(data)
	}
	first := rune(e.order.Uint16(data))
	if !utf16.IsSurrogate(first) {
		return first, 2
	}
	if len(data) >= 4 {
		if r := utf16.DecodeRune(first, rune(e.order.Uint16(data[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return utf8.RuneError, 2
}

// next returns the first character of data and its size. CRLF is one character, LF.
func (e encoding) next(data []byte) (r rune, size int, crlf bool) {
	if r, size = e.decodeRune(data); r == '\r' {
		if second, more := e.decodeRune(data[size:]); second == '\n' {
			return '\n', size + more, true
		}
	}
	return r, size, false
}

// text returns a file as Read shows it, and whether each of its line ends is CRLF.
func (e encoding) text(data []byte) (string, []bool) {
	var out strings.Builder
	var ends []bool
	out.Grow(len(data))
	for data = data[e.mark:]; len(data) > 0; {
		r, size, crlf := e.next(data)
		if r == '\n' {
			ends = append(ends, crlf)
		}
		out.WriteRune(r)
		data = data[size:]
	}
	return out.String(), ends
}

// span returns how many bytes at the start of data stand for the first n bytes of its text.
func (e encoding) span(data []byte, n int) int {
	at := 0
	for n > 0 {
		r, size, _ := e.next(data[at:])
		at, n = at+size, n-utf8.RuneLen(r)
	}
	return at
}

func (e encoding) appendText(data []byte, s string, crlf bool) []byte {
	if crlf {
		s = strings.ReplaceAll(s, "\n", "\r\n")
	}
	if e.order == nil {
		return append(data, s...)
	}
	for _, unit := range utf16.Encode([]rune(s)) {
		data = e.order.AppendUint16(data, unit)
	}
	return data
}
