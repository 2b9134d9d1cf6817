package patch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const key = "sk-a-long-secret"

// meter counts the bytes that are read through it.
type meter struct {
	io.ReaderAt
	bytes int
}

func (m *meter) ReadAt(p []byte, offset int64) (int, error) {
	m.bytes += len(p)
	return m.ReaderAt.ReadAt(p, offset)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func written(t *testing.T, diff string) (*Patch, *meter) {
	t.Helper()
	file := must(os.Create(filepath.Join(t.TempDir(), "patch")))
	t.Cleanup(func() { _ = file.Close() })
	var secrets secret.Set
	secrets.Add(key)
	if err := Write(file, strings.NewReader(diff), &secrets); err != nil {
		t.Fatal(err)
	}
	m := &meter{ReaderAt: file}
	return must(Open(m, must(file.Stat()).Size())), m
}

func changed(path, hunks string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nindex 1..2 100644\n--- a/%[1]s\n+++ b/%[1]s\n%s", path, hunks)
}

func TestTheLastPageReadsOnlyAPage(t *testing.T) {
	for name, c := range map[string]struct {
		diff string
		last Line
	}{
		"many lines": {
			changed("log", "@@ -7,90000 +9,180000 @@\n"+strings.Repeat(" kept\n++ added\n", 90_000)),
			Line{Kind: Added, New: 180_008, Text: "+ added"},
		},
		"many files": {strings.Repeat(changed("f", "@@ -3 +2,0 @@\n--- gone\r\n"), 20_000), Line{Kind: Removed, Old: 3, Text: "-- gone"}},
		"one line": {
			changed("min.js", "@@ -0,0 +1 @@\n+"+strings.Repeat("x", 2<<20)+"\n"),
			Line{Kind: Added, New: 1, Text: strings.Repeat("x", maxLine), Cut: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p, read := written(t, c.diff)
			files, _, _ := p.Totals()
			lines := must(p.Lines(files-1, must(p.File(files-1)).Pages-1))
			if last := lines[len(lines)-1]; last != c.last {
				t.Errorf("got %+v, want %+v", last, c.last)
			}
			if end := must(p.Text(len(c.diff)-100, 1000)); end != c.diff[len(c.diff)-100:] {
				t.Errorf("the text ends in %q", end)
			}
			if read.bytes > 2*pageSize {
				t.Errorf("read %d bytes of %d", read.bytes, len(c.diff))
			}
		})
	}
}

func TestNoCutBetweenChunksSplitsASecretOrACharacter(t *testing.T) {
	const unit = key + "😀"
	for shift := range len(unit) {
		diff := changed("f", "@@ -0,0 +1 @@\n+"+strings.Repeat("x", shift)+strings.Repeat(unit, 3*chunkSize/len(unit))+"\n")
		p, _ := written(t, diff)
		if must(p.Text(0, p.Size())) != strings.ReplaceAll(diff, key, "[redacted]") {
			t.Errorf("with a shift of %d, the text is not as if redacted whole", shift)
		}
	}
}

func FuzzPatch(f *testing.F) {
	f.Add(changed(".npmrc", "@@ -1 +1 @@\n-a\n+_authToken="+key+"\n\\ No newline at end of file\n") + "diff --git \"a/\\t\" \"b/\\t\"\nnew mode 1\n")
	f.Add("diff --git \n@\n\n\xff")
	f.Fuzz(func(t *testing.T, diff string) {
		p, _ := written(t, diff)
		if whole := must(p.Text(0, p.Size())); !utf8.ValidString(whole) || strings.Contains(whole, key) {
			t.Fatalf("got %q", whole)
		}
		files, added, _ := p.Totals()
		for number := range files {
			for page := range must(p.File(number)).Pages {
				for _, line := range must(p.Lines(number, page)) {
					if line.Kind == Added {
						added--
					}
				}
			}
		}
		if added != 0 {
			t.Fatalf("the pages lack %d added lines", added)
		}
	})
}
