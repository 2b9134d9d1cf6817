package secret

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// HasCredentials reports whether a file's content holds a credential. A placeholder such as ${NPM_TOKEN} is none.
func (f Format) HasCredentials(data []byte) bool {
	text, _ := decode(data)
	return len(f.find(text)) > 0
}

// Mask returns a file's content for a model to read, with a numbered mask in the place of each credential.
func (f Format) Mask(data []byte) []byte {
	return f.rewrite(data, func(_ string, i int, s span) (string, int) { return mask(i), s.end })
}

// Strip returns a file's content for a program to use. Each credential is left out, so that none is sent in its place.
func (f Format) Strip(data []byte) []byte {
	return f.rewrite(data, func(text string, _ int, s span) (string, int) {
		if strings.HasPrefix(text[s.end:], "@") { // a URL's user goes with its separator
			return "", s.end + 1
		}
		return "", s.end
	})
}

// rewrite replaces each credential with what replace returns, and goes on at the offset that it gives.
func (f Format) rewrite(data []byte, replace func(text string, i int, s span) (with string, next int)) []byte {
	if f == None {
		return data
	}
	text, encode := decode(data)
	found := f.find(text)
	if len(found) == 0 {
		return data
	}
	var out strings.Builder
	done := 0
	for i, s := range found {
		with, next := replace(text, i, s)
		out.WriteString(text[done:s.start] + with)
		done = next
	}
	return encode(out.String() + text[done:])
}

func mask(i int) string {
	if i == 0 {
		return "[redacted]"
	}
	return fmt.Sprintf("[redacted-%d]", i+1)
}

// Unmask puts the credentials of old back into changed, which was made from Mask(old). It fails if that would lose a
// credential, give it to another setting, or put it where Mask would show it.
func (f Format) Unmask(old, changed []byte) ([]byte, error) {
	oldText, _ := decode(old)
	credentials := f.find(oldText)
	if len(credentials) == 0 {
		return changed, nil
	}
	shown, _ := decode(f.Mask(old))
	text, encode := decode(changed)
	lost := func(i int) error {
		return fmt.Errorf("%s stands for a credential that you cannot see, so keep the line %q once and as it is, "+
			"or report that the user should change it", mask(i), lineWith(shown, mask(i)))
	}
	order := make([]int, len(credentials))
	for i := range credentials {
		if strings.Count(text, mask(i)) != 1 || lineWith(text, mask(i)) != lineWith(shown, mask(i)) {
			return nil, lost(i)
		}
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return strings.Index(text, mask(a)) - strings.Index(text, mask(b)) })

	var out strings.Builder
	placed := make([]span, len(credentials))
	for _, i := range order {
		before, after, _ := strings.Cut(text, mask(i))
		credential := oldText[credentials[i].start:credentials[i].end]
		out.WriteString(before + credential)
		placed[i] = span{out.Len() - len(credential), out.Len()}
		text = after
	}
	out.WriteString(text)
	found := f.find(out.String())
	for i, p := range placed {
		if !slices.ContainsFunc(found, func(s span) bool { return s.start <= p.start && p.end <= s.end }) {
			return nil, lost(i)
		}
	}
	return encode(out.String()), nil
}

// lineWith returns the first line of text that holds part, without the space around it.
func lineWith(text, part string) string {
	for line := range strings.Lines(text) {
		if strings.Contains(line, part) {
			return strings.Trim(line, " \t\r\n\uFEFF")
		}
	}
	return ""
}

// decode returns data as text, and the function that turns text back. A byte-order mark declares UTF-16, which is how
// PowerShell saves files. Any other bytes are kept as they are.
func decode(data []byte) (text string, encode func(string) []byte) {
	code := encoding.Nop
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		code = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		code = unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	decoded, _ := code.NewDecoder().Bytes(data) // what is invalid becomes U+FFFD
	return string(decoded), func(text string) []byte {
		encoded, _ := code.NewEncoder().Bytes([]byte(text))
		return encoded
	}
}
