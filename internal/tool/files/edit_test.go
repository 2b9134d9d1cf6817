package files

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

func TestWriteNeedsTheFileAsItWasRead(t *testing.T) {
	w := newWorker(t)
	write, change := with{"file_path": "a", "content": "new"}, with{"file_path": "a", "old_string": "o", "new_string": "0"}
	w.put("a", "one")
	w.fails("Write", write, "Read it first")
	w.fails("Edit", change, "Read it first")
	w.do("Read", with{"file_path": "a"})
	before, _ := os.Stat(w.path("a"))
	w.put("a", "two")
	w.must(os.Chtimes(w.path("a"), before.ModTime(), before.ModTime()))
	w.fails("Write", write, "changed since")
	w.fails("Edit", change, "changed since")
	w.holds("a", "two")

	w.do("Read", with{"file_path": w.path("a")})
	w.must(os.Chtimes(w.path("a"), time.Unix(1, 0), time.Unix(1, 0)))
	w.do("Edit", change)
	if got := w.do("Write", write).Changed; !slices.Equal(got, []string{w.path("a")}) {
		t.Errorf("changed %v", got)
	}
	if got := w.do("Write", write).Changed; got != nil {
		t.Errorf("the same content changed %v", got)
	}
	w.holds("a", "new")
}

func TestOnlyWriteMakesFolders(t *testing.T) {
	w := newWorker(t)
	w.fails("Edit", with{"file_path": "x/y", "old_string": "a", "new_string": "b"}, "does not exist")
	w.do("Write", with{"file_path": "a/b/c ü", "content": ""})
	w.holds("a/b/c ü", "")
	w.fails("Write", with{"file_path": "a/b", "content": ""}, "folder")
	w.fails("Write", with{"file_path": "a/b/c ü/d", "content": ""}, "cannot write")
	w.gives("Glob", with{"pattern": "*"}, "a/\n")
	w.gives("Glob", with{"pattern": "**"}, "a/b/c ü\n")
}

func TestEditKeepsEveryOtherByte(t *testing.T) {
	le, be := unicode.LittleEndian, unicode.BigEndian
	for name, c := range map[string]struct{ file, from, to, want string }{
		"CRLF":                {"a\r\nb\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\n"},
		"CRLF given":          {"a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"},
		"last line":           {"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		"mixed":               {"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "a\nb\nx\ny\n", "a\r\nb\nx\r\ny\r\nd\n"},
		"lone CR":             {"a\rb\r\r\nc", "c", "d", "a\rb\r\r\nd"},
		"UTF-8 mark":          {"\uFEFFab", "a", "é", "\uFEFFéb"},
		"Latin-1":             {"caf\xe9 one \xff\xfe", "one", "two", "caf\xe9 two \xff\xfe"},
		"Latin-1 around":      {"\xe9\xe8=1;\xe0", "\uFFFD\uFFFD=1;\uFFFD", "\uFFFD\uFFFD=2;\uFFFD", "\xe9\xe8=2;\xe0"},
		"UTF-16 LE":           {utf16File(le, "😀\r\nb\r\n"), "😀\nb", "😀\né\n😎", utf16File(le, "😀\r\né\r\n😎\r\n")},
		"UTF-16 BE":           {utf16File(be, "a b"), "b", "", utf16File(be, "a ")},
		"Shift-JIS":           {"\x97\\\x92\xe8 = 4\r\n", "= 4\n", "= 6\n", "\x97\\\x92\xe8 = 6\r\n"},
		"U+FFFD in UTF-16":    {utf16File(le, "\uFFFDa"), "a", "é", utf16File(le, "\uFFFDé")},
		"NUL in UTF-16":       {utf16File(le, "a\x00b"), "b", "cd", utf16File(le, "a\x00cd")},
		"the mark is no text": {utf16File(be, "a\uFEFFb"), "\uFEFF", "", utf16File(be, "ab")},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			w.put("a", c.file)
			w.do("Read", with{"file_path": "a"})
			w.do("Edit", with{"file_path": "a", "old_string": c.from, "new_string": c.to})
			w.holds("a", c.want)
		})
	}
}

func TestEditLeavesInvalidUTF16Untouched(t *testing.T) {
	for name, content := range map[string]string{"a lone surrogate": "\xff\xfe\x00\xd8a\x00", "an odd length": "\xfe\xff\x00a\x01"} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			w.put("a", content)
			w.do("Read", with{"file_path": "a"})
			w.fails("Edit", with{"file_path": "a", "old_string": "a", "new_string": "b"}, "not valid UTF-16")
			w.holds("a", content)
		})
	}
}

func TestEditLeavesUTF32Untouched(t *testing.T) {
	for name, content := range map[string]string{"LE": "\xff\xfe\x00\x00a\x00\x00\x00", "BE": "\x00\x00\xfe\xff\x00\x00\x00a"} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			w.put("a", content)
			w.gives("Read", with{"file_path": "a"}, "This is a binary file of 8 bytes, which cannot be shown as text.")
			w.fails("Edit", with{"file_path": "a", "old_string": "a", "new_string": "bc"}, "UTF-32")
			w.holds("a", content)
		})
	}
}

func TestEditRefusesWhatIsUnclear(t *testing.T) {
	w := newWorker(t)
	const content = "x = 1\r\n\taaa \xe9\nx = 1\n"
	w.put("a", content)
	w.do("Read", with{"file_path": "a"})
	for from, want := range map[string]string{"x = 1": "2 times, first at line 1 and last at line 3", "aa": "2 times",
		"y": "not found", "    aaa": "white space", "aaa": "not UTF-8"} {
		w.fails("Edit", with{"file_path": "a", "old_string": from, "new_string": "é"}, want)
	}
	w.fails("Edit", with{"file_path": "a", "old_string": "a", "new_string": strings.Repeat("b", 6<<20), "replace_all": true}, "16 MiB")
	w.holds("a", content)
	w.gives("Edit", with{"file_path": "a", "old_string": "1", "new_string": "2\ny", "replace_all": "true"},
		"Edited a: 2 replacements, from line 1.")
	w.holds("a", "x = 2\r\ny\r\n\taaa \xe9\nx = 2\ny\n")
}

func TestOnlyOneOfManyConcurrentWritesSucceeds(t *testing.T) {
	w := newWorker(t)
	w.put("a", "start")
	w.do("Read", with{"file_path": "a"})
	var group sync.WaitGroup
	var wins atomic.Int32
	for n := range 16 {
		other := *w
		other.call.Files = maps.Clone(w.call.Files)
		group.Go(func() {
			if _, err := other.try("Write", with{"file_path": "a", "content": fmt.Sprint(n)}); err == nil {
				wins.Add(1)
			}
		})
	}
	if group.Wait(); wins.Load() != 1 {
		t.Errorf("%d writes went through", wins.Load())
	}
}

func FuzzReplace(f *testing.F) {
	f.Add("aéa\r\naé", "aé", "é\na")
	f.Add("abab", "ab", "aab")
	f.Fuzz(func(t *testing.T, content, from, to string) {
		plain := strings.ReplaceAll(content, "\r\n", "\n")
		if from == "" || !utf8.ValidString(content+" "+from+" "+to) || strings.ContainsAny(plain+from+to, "\r\uFEFF") ||
			!strings.Contains(plain, from) {
			return
		}
		for _, file := range []string{content, utf16File(unicode.BigEndian, content)} {
			data, _, err := replaceEncoded([]byte(file), editArgs{OldString: from, NewString: to, ReplaceAll: true})
			if got, _ := text.Decode(data); err != nil || got != strings.ReplaceAll(plain, from, to) {
				t.Fatalf("got %q, %v", got, err)
			}
		}
	})
}

func TestEditSplitsNoCharacterOfAnotherEncoding(t *testing.T) {
	for _, test := range []struct{ name, content, old, changed, want string }{
		{"a second byte of Shift-JIS", "\x95\x5c dir\\x", `\`, "/", ""},
		{"an insertion before one", "\x83\x41\n", "A", "xA", ""},
		{"a first byte alone", "x \x95\x5c", "x \uFFFD", "y", ""},
		{"the last byte of GB18030's four", "\x81\x30\x81\x39 9", "9", "8", ""},
		{"the middle of those", "\x81\x30\x81\x39", "\uFFFD0", "x", ""},
		{"text that stands apart", "\x95\x5c size=4\n", "4", "6", "\x95\x5c size=6\n"},
		{"punctuation that is never a second byte", "caf\xe9, tea", ", tea", " tea", "caf\xe9 tea"},
		{"any text of UTF-8", "表\\", `\`, "/", "表/"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorker(t)
			w.put("a", test.content)
			w.do("Read", with{"file_path": "a"})
			arguments := with{"file_path": "a", "old_string": test.old, "new_string": test.changed, "replace_all": true}
			if test.want == "" {
				w.fails("Edit", arguments, "might split a character")
			} else {
				w.do("Edit", arguments)
			}
			w.holds("a", cmp.Or(test.want, test.content))
		})
	}
}

func TestEditKeepsTheCredentialsThatReadHides(t *testing.T) {
	w := newWorker(t)
	w.put(".npmrc", "_authToken=made-up-token\nfund=true\n")
	w.do("Read", with{"file_path": ".npmrc"})
	w.do("Edit", with{"file_path": ".npmrc", "old_string": "[redacted]\nfund=true", "new_string": "[redacted]\nfund=false"})
	w.holds(".npmrc", "_authToken=made-up-token\nfund=false\n")
}
