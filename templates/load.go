package templates

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// ErrEmpty says that a file has nothing in it but space, comments or an empty header. It is no template, and no mistake.
var ErrEmpty = errors.New("the file is empty")

// Load reads the template in a file, as [Parse] does. It refuses a pipe or a device without waiting for it.
func Load(path string) (t Template, warnings []string, err error) {
	data, err := readFile(path)
	if err != nil {
		return Template{}, nil, fmt.Errorf("%s: %w", path, fsx.WithoutPath(err))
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
// An error reads "path:line: cause", or wraps [ErrEmpty]. A warning reads "line N: cause".
func Parse(path string, data []byte) (t Template, warnings []string, err error) {
	r := &reader{path: path}
	if err := r.parse(data); err != nil {
		return Template{}, nil, err
	}
	return r.t, r.warnings, nil
}

// ParsePluginAgent is [Parse] for an agent file in a Claude Code plugin. As there, hooks and mcpServers are ignored.
func ParsePluginAgent(path string, data []byte) (t Template, warnings []string, err error) {
	r := &reader{path: path, inPlugin: true}
	if err := r.parse(data); err != nil {
		return Template{}, nil, err
	}
	return r.t, r.warnings, nil
}

// parse reads a file's content into r.t.
func (r *reader) parse(data []byte) error {
	root, body, err := readDocument(r.path, data)
	if wrong, ok := errors.AsType[*document.Error](err); ok && wrong.Reason == document.SecondDocument {
		wrong.Cause += "; give each template a file of its own"
	}
	if errors.Is(err, ErrEmpty) || (err == nil && root.Kind == document.Null && body == "") {
		return fmt.Errorf("%s: %w", r.path, ErrEmpty)
	}
	if err != nil {
		return fmt.Errorf("%s:%w", r.path, err)
	}
	r.root = root
	r.allFormats = formats
	r.formats = detectFormats(r.path, root)
	if r.inPlugin {
		r.formats = append(r.formats, claude)
	}
	r.lines = map[string]int{}
	if err := r.read(body); err != nil {
		return fmt.Errorf("%s:%w", r.path, err)
	}
	return nil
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
	case strings.TrimSpace(source) == "":
		err = ErrEmpty
	case extension == ".md" || extension == ".markdown":
		root, body, err = readMarkdown(source)
	case extension == ".json" || (isYAML && json.Valid([]byte(source))): // The YAML library misreads some of JSON's escapes.
		root, err = document.ParseJSON(source, document.Small())
	case isYAML:
		root, err = readHeader(source, 1)
	case extension == ".toml":
		if root, err = document.ParseTOML(source, document.Small()); err == nil && len(root.Items) == 0 {
			err = ErrEmpty
		}
	default:
		err = document.Errorf(1, "unknown kind of file; its name must end in .md, .yaml, .yml, .json or .toml")
	}
	return root, body, err
}
