package files

import (
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// allocated returns the bytes that fn allocates.
func allocated(fn func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	fn()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestMemoryFollowsWhatIsShown(t *testing.T) {
	const size, most = 8 << 20, 2 << 20
	short := strings.Repeat(strings.Repeat("x", 127)+"\n", size/128)
	for name, content := range map[string]string{
		"short lines":       short,
		"too large to hash": short + short + "x\n",
		"long lines":        strings.Repeat(strings.Repeat("x", size/32)+"\n", 32),
		"one line":          strings.Repeat("語", size/3),
		"not UTF-8":         strings.Repeat("caf\xe9 au lait\n", size/13),
		"UTF-16":            utf16File(unicode.LittleEndian, short[:size/2]),
		"binary":            strings.Repeat("\x00x", size/2),
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorker(t)
			w.put("a", content)
			for _, call := range []struct {
				tool      string
				arguments with
			}{
				{"Read", with{"file_path": "a", "limit": 5}},
				{"Read", with{"file_path": "a", "limit": 5, "offset": max(strings.Count(content, "\n")-1, 1)}},
				{"Grep", with{"pattern": `\d+`, "path": "a"}},
			} {
				if got := allocated(func() { w.do(call.tool, call.arguments) }); got > most {
					t.Errorf("%s %v allocated %d bytes", call.tool, call.arguments, got)
				}
			}
			whole, err := nofollow.Load(w.path("a"))
			if got := w.call.Files[w.path("a")]; err != nil || got != whole.Version() {
				t.Errorf("Read recorded the version %s, want %s (%v)", got, whole.Version(), err)
			}
		})
	}
}

func TestEditCostsAFewCopiesOfItsFile(t *testing.T) {
	const size = 1 << 20
	w := newWorker(t)
	w.put("a", strings.Repeat("x\n", size/2)+"end")
	w.do("Read", with{"file_path": "a", "limit": 1})
	for name, edit := range map[string]func(){
		"one place": func() { w.do("Edit", with{"file_path": "a", "old_string": "end", "new_string": "a\nb"}) },
		"no place":  func() { w.fails("Edit", with{"file_path": "a", "old_string": "absent", "new_string": ""}, "not found") },
		"every place": func() {
			w.do("Edit", with{"file_path": "a", "old_string": "x", "new_string": "y", "replace_all": true})
		},
	} {
		if got := allocated(edit); got > 5*size {
			t.Errorf("%s: it allocated %d bytes", name, got)
		}
	}
	w.put("a", strings.Repeat("x\n", nofollow.MaxWhole))
	w.do("Read", with{"file_path": "a", "limit": 1})
	refused := func() { w.fails("Edit", with{"file_path": "a", "old_string": "x", "new_string": ""}, "16 MiB") }
	if got := allocated(refused); got > size {
		t.Errorf("a refusal allocated %d bytes", got)
	}
}

func TestAMatchInALongLineIsFoundWhereverTheBufferEnds(t *testing.T) {
	w := newWorker(t)
	for _, edge := range []int{5*bufferSize - excerptSize, 5 * bufferSize, 6 * bufferSize} {
		for before := edge - 12; before <= edge+3; before++ {
			w.put("a", strings.Repeat("x", before)+"語ne語"+strings.Repeat("x", bufferSize))
			if got := w.do("Grep", with{"pattern": `語\w+語`}).Text; !strings.Contains(got, "xx語ne語xx") {
				t.Fatalf("after %d bytes: got %q", before, got)
			}
		}
	}
}
