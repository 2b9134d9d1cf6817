package wire

import "io"

// Body is a request's JSON, in pieces that are never changed, so that it is sent without being copied into one.
type Body [][]byte

// Len returns the number of bytes.
func (b Body) Len() (size int64) {
	for _, piece := range b {
		size += int64(len(piece))
	}
	return size
}

// Reader returns a new reader of the whole body.
func (b Body) Reader() io.Reader { return &bodyReader{pieces: b} }

// bodyReader fills the whole buffer at each read. io.MultiReader would give one piece at a time, and each would cost a
// system call.
type bodyReader struct {
	current []byte
	pieces  Body
}

func (r *bodyReader) Read(buffer []byte) (n int, err error) {
	for n < len(buffer) {
		if len(r.current) == 0 {
			if len(r.pieces) == 0 {
				return n, io.EOF
			}
			r.current = r.pieces[0]
			r.pieces = r.pieces[1:]
		}
		copied := copy(buffer[n:], r.current)
		r.current = r.current[copied:]
		n += copied
	}
	return n, nil
}
