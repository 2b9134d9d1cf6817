package files

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func (w *worker) preview(name string, arguments with) string {
	call := w.call
	call.Arguments, _ = json.Marshal(arguments)
	return w.tools[slices.IndexFunc(w.tools, func(t tool.Tool) bool { return t.Name == name })].Preview(call)
}

func TestPreview(t *testing.T) {
	const (
		env     = "FIRST=made-up-one\nSECOND=made-up-two\n"
		hidden  = "[The file may hold secrets, so what it holds is hidden.]\n"
		failing = "[As the file stands, this call would fail. These are its arguments.]\n"
		npmrc   = "//registry.example/:_authToken=made-up-token\nfund=true\n"
	)
	for _, test := range []struct {
		name, file, content string
		unread              bool
		tool                string
		arguments           with
		want                string
	}{
		{
			name: "an edit, in its context", file: "a", content: "one\r\ntwo\r\nthree\r\n",
			tool: "Edit", arguments: with{"old_string": "two", "new_string": "2"}, want: "@@ -1,3 +1,3 @@\n one\n-two\n+2\n three",
		},
		{
			name: "each place of replace_all", file: "a", content: "x\nx\n",
			tool: "Edit", arguments: with{"old_string": "x", "new_string": "y", "replace_all": true}, want: "@@ -1,2 +1,2 @@\n-x\n-x\n+y\n+y",
		},
		{
			name: "what a Write drops", file: "a", content: "kept\ndropped\n",
			tool: "Write", arguments: with{"content": "kept\n"}, want: "@@ -1,2 +1 @@\n kept\n-dropped",
		},
		{name: "a new file", file: "a", unread: true, tool: "Write", arguments: with{"content": "new\n"}, want: "[A new file.]\n@@ -0,0 +1 @@\n+new"},
		{
			name: "nothing of a file that the worker has not read", file: "a", content: "private\n", unread: true,
			tool: "Write", arguments: with{"content": "new\n"}, want: failing + "@@ -0,0 +1 @@\n+new",
		},
		{
			name: "no old line of a secret file", file: ".env", content: env,
			tool: "Write", arguments: with{"content": "FIRST=made-up-one\nSECOND=fresh\n"}, want: hidden + "@@ -2 +2 @@\n-[hidden]\n+SECOND=fresh",
		},
		{
			name: "nor an old value in a new line", file: ".env", content: env,
			tool: "Edit", arguments: with{"old_string": "FIRST=", "new_string": "THIRD="}, want: hidden + "@@ -1 +1 @@\n-[hidden]\n+THIRD=[hidden]",
		},
		{
			name: "nor one inside a longer value", file: ".env", content: env,
			tool: "Edit", arguments: with{"old_string": "-one", "new_string": "-one#2"}, want: hidden + "@@ -1 +1 @@\n-[hidden]\n+FIRST=[hidden]#2",
		},
		{
			name: "nor the old_string of an edit that would fail", file: ".env", content: env, unread: true,
			tool: "Edit", arguments: with{"old_string": "made-up-one", "new_string": "fresh"}, want: failing + hidden + "@@ -1 +1 @@\n-[hidden]\n+fresh",
		},
		{
			name: "no sign that a guess at an unread secret is right", file: ".env", content: env, unread: true,
			tool: "Write", arguments: with{"content": "made-up-one made-up-six\n"}, want: failing + hidden + "@@ -0,0 +1 @@\n+made-up-one made-up-six",
		},
		{
			name: "no credential beside the change", file: ".npmrc", content: npmrc,
			tool: "Edit", arguments: with{"old_string": "true", "new_string": "false"},
			want: "@@ -1,2 +1,2 @@\n //registry.example/:_authToken=[redacted]\n-fund=true\n+fund=false",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorker(t)
			if test.content != "" {
				w.put(test.file, test.content)
			}
			if !test.unread {
				w.do("Read", with{"file_path": test.file})
			}
			test.arguments["file_path"] = test.file
			if got := w.preview(test.tool, test.arguments); got != test.want {
				t.Errorf("got\n%s\nwant\n%s", got, test.want)
			}
			if data, _ := os.ReadFile(w.path(test.file)); string(data) != test.content {
				t.Errorf("the preview left the file as %q", data)
			}
		})
	}
}

func TestAPreviewComparesOnlyWhatDiffers(t *testing.T) {
	var lines strings.Builder
	for n := range 20 {
		fmt.Fprintf(&lines, "line %d\n", n)
	}
	before := lines.String()
	for _, context := range []int{0, udiff.DefaultContextLines} {
		for at := range len(before) {
			for _, after := range []string{before[:at] + "x" + before[at:], before[:at] + "x\n" + before[at:], before[:at] + before[at+1:], before[:at]} {
				whole, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), context)
				if got := "--- \n+++ \n" + unified(before, after, context); got != whole {
					t.Fatalf("got\n%s\nwant\n%s", got, whole)
				}
			}
		}
	}
	if start, end := commonEnds(before, strings.Replace(before, "line 9", "nine", 1), 1); before[start:len(before)-end] != "line 8\nline 9\nline 10\n" {
		t.Errorf("it compares %q", before[start:len(before)-end])
	}
}
