package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// inputSilence is how long a pipe may be silent before the worker starts without the rest of it.
const inputSilence = 3 * time.Second

// pipedInput is what is piped into run beside a prompt. It is read in the background, and taken in parts.
type pipedInput struct {
	active chan struct{} // receives after each read, and is closed after the last

	mu    sync.Mutex
	data  []byte // all that was read
	end   error  // why no more is read: io.EOF, or a failure
	taken int    // how much of its text has been taken
	parts int    // how many messages that made
}

// readPiped starts to read standard input. A terminal or another device, such as /dev/null, counts as empty.
func readPiped(stdin io.Reader) *pipedInput {
	if stdin == nil || isDevice(stdin) {
		stdin = strings.NewReader("")
	}
	p := &pipedInput{active: make(chan struct{}, 1)}
	go func() {
		defer close(p.active)
		for chunk := make([]byte, 64<<10); ; {
			n, err := stdin.Read(chunk)
			if !p.add(chunk[:n], err) {
				return
			}
			select {
			case p.active <- struct{}{}:
			default:
			}
		}
	}()
	return p
}

func isDevice(stream io.Reader) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err != nil || info.Mode()&os.ModeCharDevice != 0
}

// add records the outcome of a read, and reports whether to read on.
func (p *pipedInput) add(chunk []byte, err error) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.data = append(p.data, chunk...)
	switch {
	case len(p.data) > maxInputBytes:
		p.end = errLongInput
	case err != nil && !errors.Is(err, io.EOF):
		p.end = fmt.Errorf("cannot read standard input: %w; to give none, add < %s", err, os.DevNull)
	default:
		p.end = err
	}
	return p.end == nil
}

// addTo waits until the input ends or falls silent, and returns the prompt followed by what has come.
// open reports that more may come.
func (p *pipedInput) addTo(ctx context.Context, prompt string) (whole string, open bool, err error) {
	for waiting := true; waiting; {
		select {
		case _, waiting = <-p.active:
		case <-time.After(inputSilence):
			waiting = false
		case <-ctx.Done():
			return "", false, ctx.Err()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	input := p.rest()
	if input != "" {
		prompt += "\n\nStandard input:\n\n" + input
	}
	if p.end != nil && !errors.Is(p.end, io.EOF) {
		return "", false, p.end
	}
	if input != "" && len(prompt) > team.MaxText {
		return "", false, errLongInput
	}
	p.taken += len(input)
	return prompt, p.end == nil, nil
}

// rest returns the text that has not been taken, unless it is blank. It holds back an end that the next read may complete:
// part of a character, or of a CRLF.
func (p *pipedInput) rest() string {
	decoded, _ := text.Decode(p.data) // it replaces what it cannot decode
	if p.end == nil {
		decoded = strings.TrimRight(decoded, "\uFFFD\r")
	}
	if rest := decoded[min(p.taken, len(decoded)):]; strings.TrimSpace(rest) != "" {
		return rest
	}
	return ""
}

// next returns a message with what has come since the last, or "". The messages are numbered, because one that is the
// same as an unread one would be taken for a repeat.
func (p *pipedInput) next() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	heading := fmt.Sprintf("More of standard input (%d):\n\n", p.parts+1)
	input := text.Head(p.rest(), team.MaxText-len(heading))
	if input == "" {
		return ""
	}
	p.taken += len(input)
	p.parts++
	return heading + input
}

// losses says what of the input has not reached the worker as it was, once the run is over.
func (p *pipedInput) losses() (notes []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if decoded, _ := text.Decode(p.data); strings.ContainsRune(decoded, utf8.RuneError) && !utf8.Valid(p.data) {
		notes = append(notes, "Standard input is not all UTF-8 text, so the worker got \uFFFD in place of some bytes.")
	}
	if rest := p.rest(); rest != "" {
		notes = append(notes, fmt.Sprintf("The last %d bytes of standard input came too late, and did not reach the worker.", len(rest)))
	}
	if p.end == nil {
		notes = append(notes, "Standard input was still open when the run ended, so the rest of it is not read.")
	} else if !errors.Is(p.end, io.EOF) {
		notes = append(notes, fmt.Sprintf("The worker did not get all of its input: %v.", p.end))
	}
	return notes
}
