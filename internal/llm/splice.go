package llm

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"
)

// splicer is the HTTP client of one of langchaingo's adapters, for one call. The adapter writes the request, with
// short placeholders for what it would lose (raw replies, large integers, cache marks) and for long texts, which it
// would scan several times over. The splicer captures that request and puts the real values in, in one pass.
//
// The reply is read without the adapter, which fails on an empty one and on several forms that providers use.
type splicer struct {
	marker string // random, so that no text can pose as a placeholder
	values []substitution
	size   int

	header   http.Header
	captured []byte
}

// substitution is the value that replaces one placeholder.
type substitution struct {
	value  string
	extent extent
}

// extent says how much of the adapter's request a value replaces.
type extent int

const (
	replacesText   extent = iota // the value is text, and goes inside the string
	replacesString               // the value is JSON, and may be followed by further members
	replacesObject               // the value is JSON. The object around the placeholder holds no other user's text
)

var errCaptured = errors.New("the request was captured")

func newSplicer() *splicer { return &splicer{marker: rand.Text(), values: make([]substitution, 0, 64)} }

// placeholder returns a placeholder for a value.
func (s *splicer) placeholder(value string, extent extent) string {
	s.values = append(s.values, substitution{value, extent})
	s.size += len(value) + len(value)/4 // with room for escapes
	return s.marker + strconv.Itoa(len(s.values)-1) + ";"
}

// text returns a placeholder for a long text, and a short one as it is.
func (s *splicer) text(text string) string {
	if len(text) < 2*len(s.marker) {
		return text
	}
	return s.placeholder(text, replacesText)
}

// Do captures the adapter's request without sending it, and returns an error so that the adapter stops.
func (s *splicer) Do(request *http.Request) (*http.Response, error) {
	captured := bytes.NewBuffer(make([]byte, 0, request.ContentLength+bytes.MinRead))
	if _, err := io.Copy(captured, request.Body); err != nil {
		return nil, err
	}
	s.header = request.Header
	s.captured = captured.Bytes()
	return nil, errCaptured
}

// body returns the request with its placeholders replaced and members added. adapterErr is what the adapter returned.
func (s *splicer) body(call apiCall, adapterErr error, members ...string) ([]byte, error) {
	if s.captured == nil {
		return nil, fmt.Errorf("cannot write the request: %w", adapterErr)
	}
	rest := s.captured
	if call.temperature == nil { // the adapters always send one, and reasoning models refuse it
		rest = bytes.Replace(rest, []byte(`,"temperature":0`), nil, 1)
	}
	body := make([]byte, 0, len(rest)+s.size)
	for {
		before, after, found := bytes.Cut(rest, []byte(s.marker))
		if !found {
			break
		}
		number, after, _ := bytes.Cut(after, []byte(";"))
		index, err := strconv.Atoi(string(number))
		if err != nil {
			return nil, fmt.Errorf("cannot write the request: %w", err)
		}
		body, rest = s.values[index].appendTo(body, before, after)
	}
	body = append(body, rest[:len(rest)-1]...)
	for _, member := range members {
		body = append(append(body, ','), member...)
	}
	return append(body, '}'), nil
}

// appendTo appends what comes before a placeholder and then the value, and returns what is left after it.
func (s substitution) appendTo(body, before, after []byte) (grown, rest []byte) {
	switch s.extent {
	case replacesObject:
		before, after = before[:bytes.LastIndexByte(before, '{')], after[bytes.IndexByte(after, '}')+1:]
	case replacesString:
		before, after = before[:len(before)-1], after[1:]
	case replacesText: // it starts its string, so the value's opening quote serves
		body = gjson.AppendJSONString(append(body, before[:len(before)-1]...), s.value)
		return body[:len(body)-1], after
	}
	return append(append(body, before...), s.value...), after
}
