package wire

import (
	"bytes"
	"io"
	"math/bits"
)

// minSharedText is the length from which a piece that refers to a text is worth having in place of a copy.
const minSharedText = 256

// Body is a request's JSON. Its pieces refer to the long texts of the conversation, which are escaped as they are sent.
// So a conversation is in memory once, and a request is never copied into one buffer.
type Body []piece

// piece is some JSON, followed by the content of a JSON string.
type piece struct {
	json     string
	text     string // not yet escaped
	textSize int    // once it is escaped
}

// NewBody returns a body that reads exactly as encoded does. It keeps no copy of those of the texts that it finds there
// as JSON strings, in that order.
func NewBody(encoded []byte, texts ...string) (body Body) {
	var escaped []byte
	for _, text := range texts {
		if len(text) < minSharedText || len(text) > len(encoded) {
			continue
		}
		if escaped == nil {
			escaped = make([]byte, len(encoded))
		}
		size, err := Body{{text: text}}.reader().Read(escaped)
		if before, after, found := bytes.Cut(encoded, escaped[:size]); found && err != nil { // The error is the text's end.
			body = append(body, piece{json: string(before), text: text, textSize: size})
			encoded = after
		}
	}
	return append(body, piece{json: string(encoded)})
}

func (b Body) size() (size int64) {
	for _, p := range b {
		size += int64(len(p.json) + p.textSize)
	}
	return size
}

func (b Body) reader() *bodyReader { return &bodyReader{rest: b} }

// bodyReader reads a Body. It fills the buffer that it is given, unless the body ends first.
type bodyReader struct {
	json, text string // what is left of the current piece
	rest       Body
}

func (r *bodyReader) Read(buffer []byte) (n int, err error) {
	json, text := r.json, r.text
	for n < len(buffer) && err == nil {
		switch {
		case json != "":
			copied := copy(buffer[n:], json)
			json = json[copied:]
			n += copied
		case text != "" && escapes[text[0]] != "":
			json, text = escapes[text[0]], text[1:]
		case text != "":
			copied := copy(buffer[n:], plainStart(text[:min(len(text), len(buffer)-n)]))
			text = text[copied:]
			n += copied
		case len(r.rest) > 0:
			json, text = r.rest[0].json, r.rest[0].text
			r.rest = r.rest[1:]
		default:
			err = io.EOF
		}
	}
	r.json, r.text = json, text
	return n, err
}

// escapes has what encoding/json writes for the bytes of ordinary text that cannot stand in a string. A text with another
// control character is not found by NewBody, and so stays a copy.
var escapes = [256]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

// plainStart returns text up to its first byte in escapes. Every request takes its whole conversation through here, so it
// passes over eight bytes at a time.
func plainStart(text string) string {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	i := 0
	for ; len(text)-i >= 8; i += 8 {
		s := text[i : i+8]
		word := uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
			uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
		// A subtraction sets the top bit of the first ASCII byte that is below a space, or is a quote or a backslash.
		if found := ((word - ones*' ') | (word ^ ones*'"' - ones) | (word ^ ones*'\\' - ones)) &^ word & tops; found != 0 {
			i += bits.TrailingZeros64(found) / 8
			break
		}
	}
	for i < len(text) && escapes[text[i]] == "" {
		i++
	}
	return text[:i]
}
