package team

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDiff(t *testing.T) {
	checkGitRules(t, []rule{
		{"its files and pages have the counts, the lines' numbers and the version", func(f *fixture) {
			id := f.startCoder("coder", `a "quoted" name`)
			dir := f.checkout(id)
			f.must(os.Rename(filepath.Join(dir, "README"), filepath.Join(dir, "read me")))
			f.writeFile(filepath.Join(dir, "binary"), "\x00\x01")
			f.writeFile(filepath.Join(dir, "log"), strings.Repeat("line\n", 600)+apiKey)
			list, err := f.DiffFiles(f.Context(), f.get(id), 0, 10)
			f.must(err)
			f.equal("the list", list, DiffList{Version: f.standing(id).Version, Total: 4, Added: 602, Files: []DiffFile{
				{Path: `a "quoted" name`, Added: 1, New: true, Pages: 1},
				{Number: 1, Path: "binary", New: true, Binary: true},
				{Number: 2, Path: "log", Added: 601, New: true, Pages: 2},
				{Number: 3, Path: "read me", OldPath: "README"},
			}})
			page, err := f.DiffPage(f.Context(), f.get(id), 2, 1)
			f.must(err)
			f.equal("the end", page.Lines[len(page.Lines)-2:],
				[]DiffLine{{Kind: LineAdded, New: 601, Text: "[redacted]"}, {Kind: LineRemark, Text: "No newline at end of file"}})
			f.equal("past the end", errors.Is(errOf(f.DiffPage(f.Context(), f.get(id), 2, 2)), ErrNoSuchPage), true)
		}},
		{"AgentRead's pages join to the whole, and follow new work and new secrets", func(f *fixture) {
			id := f.startCoder("coder", "new.txt")
			f.contains(f.read(id, DiffView, 0), "+coder")
			long := strings.Repeat("é€😀", 9000)
			f.writeFile(filepath.Join(f.checkout(id), "new.txt"), long+"learnt-later\n")
			whole := f.read(id, DiffView, 0)
			f.equal("it ends in the line", strings.HasSuffix(whole, "\n+"+long+"learnt-later\n"), true)
			f.equal("from inside a character", f.read(id, DiffView, len(whole)-len("learnt-later\n")-1), "😀learnt-later\n")
			_, _, err := f.Read(f.Context(), f.leader, ReadRequest{Agent: id, View: DiffView, Offset: len(whole) + 1})
			f.contains(err, "past the end")
			f.Secrets.Add("learnt-later")
			f.equal("it is redacted", strings.HasSuffix(f.read(id, DiffView, 0), "😀[redacted]\n"), true)
		}},
	})
}
