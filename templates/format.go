package templates

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// A format describes how another tool writes its agent files.
//
// The keys of every format are read in every file, so that a restriction holds even where a file's format is not
// detected. Detection settles only what the formats disagree on, such as the meaning of an empty tool list.
type format struct {
	// A file has this format if its path contains one of paths, or if it has one of markerKeys. Both are in lower case.
	paths, markerKeys []string
	// tools translates a tool's name as toolTable.translate does. It is nil if the format has no tool lists.
	tools func(name string) []string
	// emptyMeansNone is set if an empty tool list gives no tools.
	emptyMeansNone bool
	// finish, if set, runs on a file of this format when all its keys have been read.
	finish func(*reader)
}

func formats() []format {
	return []format{copilot(), opencode(), gemini(), codex(), cursor(), claude()}
}

// A keyTable holds a format's top-level keys, in the form that document.Fold gives.
type keyTable struct {
	readers map[string]readFunc
	ignored []string // keys that have no meaning here and restrict nothing, and so need no warning
}

type readFunc func(*reader, *document.Node)

// keyReader returns the function that reads a folded top-level key of any format, or nil for an unknown key.
func keyReader(name string) readFunc {
	tables := [...]keyTable{ownKeys, claudeKeys, copilotKeys, cursorKeys, geminiKeys, opencodeKeys, codexKeys, agentixKeys}
	for _, keys := range tables {
		if read := keys.readers[name]; read != nil {
			return read
		}
		if slices.Contains(keys.ignored, name) {
			return func(*reader, *document.Node) {}
		}
	}
	return nil
}

// A toolTable holds a format's tool names, in lower case.
type toolTable struct {
	ours        map[string][]string
	unsupported []string // tools that have no counterpart here
}

// translate returns our names for a tool. The result is empty for an unsupported tool, and nil for an unknown one.
func (t toolTable) translate(name string) []string {
	if slices.Contains(t.unsupported, name) {
		return []string{}
	}
	return slices.Clone(t.ours[name])
}

// detectFormats returns the formats that a file's path, its keys or its tool names point to.
func detectFormats(path string, root *document.Node) []format {
	path = "/" + strings.ToLower(filepath.ToSlash(path))
	found := slices.DeleteFunc(formats(), func(f format) bool {
		inPath := func(part string) bool { return strings.Contains(path, part) }
		isMarker := func(n *document.Node) bool { return slices.Contains(f.markerKeys, strings.ToLower(n.Key)) }
		return !slices.ContainsFunc(f.paths, inPath) && !slices.ContainsFunc(root.Items, isMarker)
	})
	if !strings.HasSuffix(path, ".md") {
		return found
	}
	// A name that is spelled our way shows that the others, such as "search", may be a Go program's tools.
	var scratch reader
	names := scratch.names(root.Get("tools"))
	if slices.ContainsFunc(names, func(name string) bool { return name == builtInTool(name) }) {
		return found
	}
	for _, f := range formats() {
		if f.tools != nil && slices.ContainsFunc(names, func(name string) bool {
			name, _, _ = strings.Cut(name, "(")
			return builtInTool(name) == "" && f.tools(strings.ToLower(name)) != nil
		}) {
			found = append(found, f)
		}
	}
	return found
}
