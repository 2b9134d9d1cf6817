package wire

import (
	"bytes"
	"io"
	"unique"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// minSharedText is the length from which a text is worth a piece of its own.
const minSharedText = 256

// Body is a request's JSON, in pieces. Later requests use the same pieces, so none is ever copied into one buffer.
type Body []piece

// piece is a part of a Body's JSON.
type piece struct {
	json   string
	shared unique.Handle[string] // while it is held, all bodies that have this json have it in memory once
}

// NewBody returns a body that reads exactly as encoded does. Those of the long texts that it finds there as JSON strings, in
// that order, are shared with other bodies, since the workers of a team read many of the same files.
func NewBody(encoded []byte, texts ...string) (body Body) {
	for _, long := range texts {
		if len(long) < minSharedText || len(long) > len(encoded) {
			continue
		}
		quoted, _ := text.JSON(long) // Any string can be encoded.
		if before, after, found := bytes.Cut(encoded, quoted); found {
			shared := unique.Make(string(quoted))
			body = append(body, piece{json: string(before)}, piece{json: shared.Value(), shared: shared})
			encoded = after
		}
	}
	return append(body, piece{json: string(encoded)})
}

func (b Body) size() (size int64) {
	for _, p := range b {
		size += int64(len(p.json))
	}
	return size
}

func (b Body) reader() *bodyReader { return &bodyReader{rest: b} }

// bodyReader reads a Body. Unlike io.MultiReader it fills the buffer that it is given, so that a piece costs no write of its own.
type bodyReader struct {
	current string // what is left of the piece before rest
	rest    Body
}

func (r *bodyReader) Read(buffer []byte) (n int, err error) {
	for n < len(buffer) {
		if r.current == "" {
			if len(r.rest) == 0 {
				return n, io.EOF
			}
			r.current = r.rest[0].json
			r.rest = r.rest[1:]
		}
		copied := copy(buffer[n:], r.current)
		r.current = r.current[copied:]
		n += copied
	}
	return n, nil
}
