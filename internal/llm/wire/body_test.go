package wire

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"unique"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// checkBody makes a body of two texts, checks that it reads as their JSON, and returns how many of its bytes are its own.
func checkBody(t *testing.T, first, second string) (copied int) {
	t.Helper()
	encoded, err := text.JSON([]any{first, map[string]string{"content": second}})
	if err != nil {
		t.Fatal(err)
	}
	body := NewBody(slices.Clone(encoded), first, "a text that is not there"+first, second)
	if body.size() != int64(len(encoded)) {
		t.Errorf("the size is %d, not %d", body.size(), len(encoded))
	}
	if err := iotest.TestReader(body.reader(), encoded); err != nil {
		t.Error(err)
	}
	for _, p := range body {
		if p.shared != unique.Make(p.json) {
			copied += len(p.json)
		}
	}
	return copied
}

func TestBodiesShareLongTexts(t *testing.T) {
	for name, line := range map[string]string{
		"plain":         "words ",
		"source":        "    12\tif a < b && run(\"c:\\\\d\") {\r\n",
		"only escapes":  "\"\\\n",
		"other scripts": "naïve ¢ܐ 日本語 🙂\n",
	} {
		t.Run(name, func(t *testing.T) {
			long := strings.Repeat(line, minSharedText)
			if copied, want := checkBody(t, long, long+"."), len(`[,{"content":}]`); copied != want {
				t.Errorf("%d bytes are copied, not %d", copied, want)
			}
		})
	}
}

func FuzzBody(f *testing.F) {
	for _, seed := range []string{"", "a", `"`, "\\", "\x00\x1b[0m", "\xff", "\u2028", `"},{"content":"`, "1234567\n"} {
		f.Add(seed, "b\t"+seed)
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		long := func(s string) string { return strings.Repeat(s, 1+minSharedText/max(len(s), 1)) }
		checkBody(t, long(first), long(second))
	})
}
