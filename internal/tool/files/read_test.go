package files

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

func utf16File(order unicode.Endianness, content string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(content)
	return encoded
}

func TestReadShowsAnySavedFormAlike(t *testing.T) {
	w := newWorker(t)
	for _, content := range []string{
		"é😀\nb\n", "é😀\r\nb", "\uFEFFé😀\nb\r\n", utf16File(unicode.LittleEndian, "é😀\r\nb\r\n"), utf16File(unicode.BigEndian, "é😀\nb"),
	} {
		w.put("a", content)
		w.gives("Read", with{"file_path": "a"}, "1\té😀\n2\tb\n")
		w.gives("Grep", with{"pattern": "😀$"}, "a:1:é😀\n")
	}
	w.put("a", "caf\xe9\n")
	w.gives("Read", with{"file_path": "a"}, "1\tcaf\uFFFD\n")
	w.put("a", "\xff\xfea\x00\x00\xd8b\x00") // UTF-16 with half a surrogate pair
	w.gives("Read", with{"file_path": "a"}, "1\ta\uFFFDb\n")
	w.put("a", "")
	w.gives("Read", with{"file_path": "a"}, "The file is empty.")
}

func TestReadPages(t *testing.T) {
	w := newWorker(t)
	var content, want strings.Builder
	for n := 1; n <= 2500; n++ {
		fmt.Fprintf(&content, "línea %d\n", n)
		fmt.Fprintf(&want, "%d\tlínea %[1]d\n", n)
	}
	w.put("a", content.String())
	w.gives("Read", with{"file_path": "a", "offset": 7, "limit": "1"}, "7\tlínea 7\n[More follows: Read with offset=8.]")
	w.fails("Read", with{"file_path": "a", "offset": 2501}, "2500 lines")
	for limit, pages := range map[int]int{100_000: 2, 5000: 9} {
		w.call.Limit = limit
		got, calls := "", 0
		for offset, more := 1, true; more; calls++ {
			var lines, footer string
			lines, footer, more = strings.Cut(w.do("Read", with{"file_path": "a", "offset": offset}).Text, "[More follows: Read with offset=")
			got += lines
			_, _ = fmt.Sscanf(footer, "%d", &offset)
		}
		if got != want.String() || calls != pages {
			t.Errorf("limit %d: %d pages gave %d of %d bytes", limit, calls, len(got), want.Len())
		}
	}
}

func TestAHugeFileOfOneLongLine(t *testing.T) {
	w := newWorker(t)
	w.call.Limit = 1000
	w.put("a", strings.Repeat("語", 40_000)+"needle"+strings.Repeat("x", nofollow.MaxWhole)+"\nlast\n")
	if got := w.do("Read", with{"file_path": "a"}).Text; !utf8.ValidString(got) || !strings.Contains(got, "語語\n[Line 1 is cut") {
		t.Errorf("got %q", got)
	}
	w.gives("Read", with{"file_path": "a", "offset": 2}, "2\tlast\n")
	if got := w.do("Grep", with{"pattern": "needle"}).Text; !strings.HasPrefix(got, "a:1:…語") || !strings.Contains(got, "語needlex") {
		t.Errorf("got %q", got)
	}
	w.fails("Edit", with{"file_path": "a", "old_string": "needle", "new_string": "pin"}, "16 MiB")
	w.do("Write", with{"file_path": "a", "content": "small"})
}

func TestReadImagesAndBinaries(t *testing.T) {
	w := newWorker(t)
	encode := func(width int) string {
		var data bytes.Buffer
		w.must(png.Encode(&data, image.NewGray(image.Rect(0, 0, width, 1))))
		return data.String()
	}
	w.put("misnamed.jpg", encode(2))
	if got := w.do("Read", with{"file_path": "misnamed.jpg"}).Images; len(got) != 1 || got[0].MediaType != "image/png" ||
		string(got[0].Data) != encode(2) {
		t.Errorf("got %v", got)
	}
	for content, want := range map[string]string{encode(8001): "8000 pixels", encode(2)[:20]: "damaged",
		encode(2) + strings.Repeat("x", 4<<20): "smaller copy"} {
		w.put("a.png", content)
		w.fails("Read", with{"file_path": "a.png"}, want)
	}
	w.put("program", "\x7fELF\x00\x00needle")
	w.gives("Read", with{"file_path": "program"}, "This is a binary file of 12 bytes, which cannot be shown as text.")
	w.gives("Grep", with{"pattern": "needle", "path": "program"}, "[Binary files that match: program.]")
	w.put("utf-32", "\xff\xfe\x00\x00a\x00\x00\x00") // its byte-order mark starts like that of UTF-16
	w.gives("Read", with{"file_path": "utf-32"}, "This is a binary file of 8 bytes, which cannot be shown as text.")
}

func FuzzLines(f *testing.F) {
	f.Add("a\r\n\n"+strings.Repeat("b", 40)+"\nc", uint8(20))
	f.Add(strings.Repeat("b", 15)+"\r\n"+strings.Repeat("c", 32), uint8(200))
	f.Fuzz(func(t *testing.T, content string, most uint8) {
		lines := lineReader{in: bufio.NewReaderSize(nil, 16)}
		marked := func(mark string) bool { return strings.HasPrefix(content, mark) }
		if marked("\uFEFF") || marked("\xff\xfe") || marked("\xfe\xff") || lines.reset(strings.NewReader(content)) != nil {
			return
		}
		for want := range strings.Lines(strings.ReplaceAll(content, "\r\n", "\n")) {
			want = strings.TrimSuffix(want, "\n")
			got, err := lines.next(t.Context(), int(most))
			if cut := len(got) > int(most) && strings.HasPrefix(want+"\r", string(got)); err != nil || (string(got) != want && !cut) {
				t.Fatalf("got %q, %v; want %q", got, err, want)
			}
		}
		if got, err := lines.next(t.Context(), int(most)); err == nil {
			t.Fatalf("an extra line %q", got)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	w := newWorker(b)
	w.put("a", strings.Repeat(strings.Repeat("x", 63)+"\n", 32))
	w.call.Arguments = []byte(`{"file_path":"a"}`)
	b.ReportAllocs()
	for b.Loop() {
		_, run, err := w.tools[0].Prepare(context.Background(), w.call)
		if err == nil {
			_, err = run(b.Context())
		}
		if err != nil {
			b.Fatal(err)
		}
	}
}
