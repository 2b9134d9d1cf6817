package main

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

const promptWithInput = "Do it.\n\nStandard input:\n\n"

func TestInputThatEnds(t *testing.T) {
	for _, tc := range []struct {
		name    string
		stdin   io.Reader
		prompt  string
		problem string // in the error, or else in the notes
	}{
		{name: "text is added", stdin: strings.NewReader("a\r\nb"), prompt: promptWithInput + "a\nb"},
		{name: "blank input adds nothing", stdin: strings.NewReader(" \n"), prompt: "Do it."},
		{name: "UTF-16 is decoded", stdin: strings.NewReader("\xff\xfeh\x00i\x00"), prompt: promptWithInput + "hi"},
		{name: "other bytes are replaced", stdin: strings.NewReader("caf\xe9"), prompt: promptWithInput + "caf\uFFFD", problem: "not all UTF-8"},
		{name: "the limit counts the prompt", stdin: strings.NewReader(strings.Repeat("x", team.MaxText)), problem: "1 MiB"},
		{name: "reading stops at the limit", stdin: strings.NewReader(strings.Repeat("x", 5*team.MaxText)), problem: "1 MiB"},
		{name: "a failed read is an error", stdin: iotest.ErrReader(errors.New("is a directory")), problem: "is a directory"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			input := readPiped(tc.stdin)
			prompt, open, err := input.addTo(t.Context(), "Do it.")
			problem := strings.Join(input.losses(), " ")
			if err != nil {
				problem = err.Error()
			}
			if prompt != tc.prompt || open || !strings.Contains(problem, tc.problem) || (problem == "") != (tc.problem == "") {
				t.Errorf("got the prompt %.80q, open %v, and the problem %q", prompt, open, problem)
			}
		})
	}
}

func TestInputThatFallsSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stdin, producer := io.Pipe()
		defer producer.Close()
		write := func(s string) {
			if _, err := io.WriteString(producer, s); err != nil {
				t.Error(err)
			}
			time.Sleep(2 * time.Second)
		}
		go func() {
			for _, part := range []string{"slow ", "but ", "steady caf\xc3"} {
				write(part)
			}
		}()
		input := readPiped(stdin)
		prompt, open, err := input.addTo(t.Context(), "Do it.")
		if prompt != promptWithInput+"slow but steady caf" || !open || err != nil {
			t.Fatalf("got the prompt %q, open %v, and %v", prompt, open, err)
		}
		write("\xa9\n")
		if first, second := input.next(), input.next(); first != "More of standard input (1):\n\né\n" || second != "" {
			t.Errorf("got the messages %q and %q", first, second)
		}
		write("late")
		if notes := strings.Join(input.losses(), " "); !strings.Contains(notes, "last 4 bytes") || !strings.Contains(notes, "still open") {
			t.Errorf("the notes are %q", notes)
		}
	})
}
