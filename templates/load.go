package templates

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Load reads the template in a file, as [Parse] does. It refuses a pipe or a device without waiting for it.
func Load(path string) (t Template, warnings []string, err error) {
	data, err := readFile(path)
	if err != nil {
		if named, ok := errors.AsType[*fs.PathError](err); ok {
			err = named.Err
		}
		return Template{}, nil, fmt.Errorf("%s: %w", path, err)
	}
	return Parse(path, data)
}

func readFile(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return document.ReadFile(path, info)
}

// Parse reads a template from a file's content, in our format or another tool's, and validates it.
//
// The path is not opened. Its extension (.md, .yaml, .yml, .json or .toml) gives the syntax, and its
// name the default type. The path and the content together tell whose format it is. Of a SKILL.md,
// only the name, description and body are read.
//
// An error reads "path:line: cause", and a warning "line N: cause".
func Parse(path string, data []byte) (t Template, warnings []string, err error) {
	root, body, err := readDocument(path, data)
	if wrong, ok := errors.AsType[*document.Error](err); ok && wrong.Reason == document.SecondDocument {
		wrong.Cause += "; give each template a file of its own"
	}
	if err != nil {
		return Template{}, nil, fmt.Errorf("%s:%w", path, err)
	}
	r := &reader{path: path, root: root, allFormats: formats, formats: detectFormats(path, root), lines: map[string]int{}}
	if err := r.read(body); err != nil {
		return Template{}, nil, fmt.Errorf("%s:%w", path, err)
	}
	return r.t, r.warnings, nil
}

// readDocument returns a file's keys and, for Markdown, the body that follows them.
func readDocument(path string, data []byte) (root *document.Node, body string, err error) {
	if len(data) > document.MaxSize {
		return nil, "", document.Errorf(1, "larger than the limit of 1 MiB for a template file")
	}
	source, err := text.Decode(data)
	if err != nil || strings.Contains(source, "\x00") {
		return nil, "", document.Errorf(1, "not a text file; save it as UTF-8")
	}
	source = strings.ReplaceAll(source, "\r", "\n")
	extension := strings.ToLower(filepath.Ext(path))
	isYAML := extension == ".yaml" || extension == ".yml"
	switch {
	case extension == ".md" || extension == ".markdown":
		root, body, err = readMarkdown(source)
	case extension == ".json" || (isYAML && json.Valid([]byte(source))): // The YAML library misreads some of JSON's escapes.
		root, err = document.ParseJSON(source, document.Small())
	case isYAML:
		root, err = readHeader(source, 1)
	case extension == ".toml":
		root, err = document.ParseTOML(source, document.Small())
	default:
		err = document.Errorf(1, "unknown kind of file; its name must end in .md, .yaml, .yml, .json or .toml")
	}
	return root, body, err
}
