package install

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnAddressIsReadAsPeoplePasteIt(t *testing.T) {
	for given, want := range map[string]string{
		"\tHTTPS://example.com/\r\n":           "https://example.com/mcp",
		"http://127.0.0.1:8765/mcp/":           "http://127.0.0.1:8765/mcp",
		"https://example.com/agents/sse":       "https://example.com/agents/mcp",
		"example.com":                          "",
		"https://ada:hunter2@example.com":      "",
		"https://example.com/mcp?key=hunter2":  "",
		"https://example.com/mcp\n\"hunter2\"": "",
	} {
		s, err := Remote(given)
		if s.url != want || (err == nil) != (want != "") || (err != nil && strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%q: %q, %v", given, s.url, err)
		}
	}
}

func TestTheProgramsPathMustLast(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"go-build123/b001/exe", "cache/ab/" + strings.Repeat("ab", 32) + "-d"} {
		if _, err := stablePath(write(t, filepath.Join(dir, folder, "ms"), ""), ""); err == nil ||
			!strings.Contains(err.Error(), "go install") {
			t.Errorf("%s: %v", folder, err)
		}
	}
	self := write(t, filepath.Join(dir, "go-builds", "1.0", "ms"), "")
	other := filepath.Dir(write(t, filepath.Join(dir, "other", "ms"), ""))
	if got, err := stablePath(self, other); got != self {
		t.Errorf("with another program of that name on PATH: %q, %v", got, err)
	}
	link := filepath.Join(dir, "ms")
	if err := os.Symlink(self, link); err != nil {
		t.Skip(err)
	}
	if got, err := stablePath(self, other+string(os.PathListSeparator)+dir); got != link {
		t.Errorf("with a link on PATH: %q, %v", got, err)
	}
}
