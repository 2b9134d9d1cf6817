package templates

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// A format describes how a tool writes its agent files.
//
// The keys of every format are read in every file, so that a restriction holds even where a file's format is not
// detected. Detection settles only what the formats disagree on, such as the meaning of an empty tool list.
type format struct {
	// A file has this format if its path contains one of paths, or if it has one of markerKeys. Both are in lower case.
	paths, markerKeys []string
	// keys and ignoredKeys are its top-level keys, in the form that document.Fold gives. An ignored key has no meaning
	// here and restricts nothing, and so needs no warning.
	keys        map[string]readFunc
	ignoredKeys []string
	tools       toolTable
	// toolSets are the names that may stand before a tool's: editFiles is also edit/editFiles.
	toolSets []string
	// emptyMeansNone is set if an empty tool list gives no tools.
	emptyMeansNone bool
	// finish, if set, runs on a file of this format when all its keys have been read.
	finish func(*reader)
}

var formats = []*format{native, copilot, opencode, gemini, codex, cursor, claude}

type readFunc func(*reader, *document.Node)

// keyReader returns the function that reads a folded top-level key of any format, or nil for an unknown key.
func (r *reader) keyReader(name string) readFunc {
	for _, f := range r.allFormats {
		if read := f.keys[name]; read != nil {
			return read
		}
		if slices.Contains(f.ignoredKeys, name) {
			return func(*reader, *document.Node) {}
		}
	}
	return nil
}

// isKnownKey reports whether a folded key has a meaning at the top of an agent file or of a skill.
func isKnownKey(name string) bool {
	r := reader{allFormats: formats}
	return r.keyReader(name) != nil || isSkillKey(name)
}

// A toolTable gives our names for a format's tools, by their names in lower case. A tool with no counterpart has none.
type toolTable map[string][]string

// lookUp returns our names for a tool. The result is empty for a tool with no counterpart, and nil for an unknown one.
func (t toolTable) lookUp(name string) []string { return slices.Clone(t[name]) }

// translate is lookUp for a name in any letter case, with or without its tool set.
func (f *format) translate(name string) []string {
	set, tool, qualified := strings.Cut(strings.ToLower(name), "/")
	switch {
	case qualified && !slices.Contains(f.toolSets, set):
		return nil
	case !qualified || tool == "*":
		return f.tools.lookUp(set)
	}
	// An unknown member of a tool set has no counterpart. It must not be taken for an MCP server's tool.
	return append([]string{}, f.tools.lookUp(tool)...)
}

// detectFormats returns the formats that a file's path, its keys or its tool names point to.
func detectFormats(path string, root *document.Node) []*format {
	path = "/" + strings.ToLower(filepath.ToSlash(path))
	found := slices.DeleteFunc(slices.Clone(formats), func(f *format) bool {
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
	for _, f := range formats {
		if slices.ContainsFunc(names, func(name string) bool {
			name, _, _ = strings.Cut(name, "(")
			return builtInTool(name) == "" && f.translate(name) != nil
		}) {
			found = append(found, f)
		}
	}
	return found
}
