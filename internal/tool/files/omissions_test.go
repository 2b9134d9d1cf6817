//go:build unix

package files

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

func TestGrepSearchesOrSaysWhatItLeftOut(t *testing.T) {
	const miss = "No matches.\n[Not searched, or only in part: "
	for _, row := range []struct{ name, content, pattern, want string }{
		{"a plain miss", "text", "needle", "No matches."},
		{"a binary file", "\x00a needle", "needle", "[Binary files that match: a.]"},
		{"UTF-16 without a mark", "n\x00e\x00e\x00d\x00l\x00e\x00", "needle", "[Binary files that match: a.]"},
		{"a binary file that may be compressed", "%PDF-1.7", "needle", miss + "a (binary, so compressed text cannot match).]"},
		{"a large binary file", strings.Repeat("\x00", maxBinarySize) + "needle", "needle",
			miss + "a (large and binary, searched only if given as path).]"},
		{"another encoding", "caf\xe9", "café", miss + "a (not UTF-8, so only ASCII can match).]"},
		{"another encoding, where it does not matter", "caf\xe9", "needle", "No matches."},
	} {
		t.Run(row.name, func(t *testing.T) {
			w := newWorker(t)
			w.put("a", row.content)
			w.gives("Grep", with{"pattern": row.pattern}, row.want)
		})
	}
}

func TestGrepSearchesALineOfAnyLength(t *testing.T) {
	w := newWorker(t)
	w.put("a", strings.Repeat("x", nofollow.MaxWhole+3*bufferSize)+"needle\r\nsecond needle\n")
	w.gives("Grep", with{"pattern": "needle$"}, "a:1:…"+strings.Repeat("x", excerptSize/4)+"needle\na:2:second needle\n")
}

func TestSearchesTellOfFoldersThatTheyLeftOut(t *testing.T) {
	w := newWorker(t)
	w.put(".gitignore", "build/\n")
	w.put("build/a.txt", "needle")
	w.put("other/a.txt", "needle")
	w.put("src/b.txt", "thread")
	w.put("src/logo.png", "\x00")
	const ignoredNote = "\n[Not searched, or only in part: build/ (ignored by git, searched only if given as path).]"
	w.gives("Grep", with{"pattern": "pin", "glob": "*.txt"}, "No matches."+ignoredNote)
	w.gives("Glob", with{"pattern": "**/*.go"}, "No files match."+ignoredNote)
	w.gives("Grep", with{"pattern": "thread"}, "src/b.txt:1:thread\n") // an ordinary search has no note

	w.must(os.Symlink("../other", w.path("src/link")))
	w.gives("Glob", with{"pattern": "src/**/*.txt"},
		"src/b.txt\n[Not searched, or only in part: src/link/ (linked folders, searched only if given as path).]")
}

func TestSearchesKeepOutOfOtherWorktrees(t *testing.T) {
	w := newWorker(t)
	w.put("data/checkouts/other/a", "needle")
	w.call.Guard.Worktrees = w.path("data/checkouts")
	w.gives("Glob", with{"pattern": "**/"}, "data/\n"+forbiddenNote(1))
	w.gives("Grep", with{"pattern": "needle"}, "No matches.\n"+forbiddenNote(1))
}
