package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
)

// A field is a value in a configuration file together with its path, such as providers.local.api, for errors to name.
type field struct {
	*document.Node
	path string
}

// parseYAML returns the top of a configuration file. Its errors quote no value from the file, which may hold secrets.
func parseYAML(source string) (field, error) {
	reader := document.YAMLReader{Limits: document.Large(), UniqueKeys: true, MergedLast: true}
	root, err := reader.Parse(source, 1)
	wrong, ok := errors.AsType[*document.Error](err)
	if !ok {
		return field{Node: root}, err
	}
	switch wrong.Reason {
	case document.Invalid:
		wrong.Cause = "this is not valid YAML: check the indentation, and put quotes around a value that holds : or # " +
			"or starts with a symbol"
	case document.TooDeep:
		wrong.Cause = fmt.Sprintf("it passes the limit of %d levels of nesting", document.MaxDepth)
	case document.TooLarge, document.RecursiveAlias:
		wrong.Cause = fmt.Sprintf("with its aliases expanded, it passes the limit of 1 MiB or of %d levels of nesting",
			document.MaxDepth)
	case document.SecondDocument:
		wrong.Cause = "a second document starts here: remove the ---"
	case document.UnknownAlias:
		wrong.Cause = atPath(strings.Join(wrong.Path, "."), "a value that starts with * needs quotes, or an anchor before it")
	case document.DuplicateKey:
		wrong.Cause = atPath(strings.Join(wrong.Path, "."), wrong.Cause)
	}
	return field{}, wrong
}

func atPath(path, cause string) string {
	if path == "" {
		return cause
	}
	return path + ": " + cause
}

func (f field) errorf(format string, a ...any) error {
	return &document.Error{Line: f.Line, Cause: atPath(f.path, fmt.Sprintf(format, a...))}
}

// children returns a map's entries or a list's items.
func (f field) children() []field {
	children := make([]field, len(f.Items))
	for i, item := range f.Items {
		children[i] = field{item, f.path}
		if f.Kind == document.Map {
			children[i].path = strings.TrimPrefix(f.path+"."+item.Key, ".")
		}
	}
	return children
}

// name returns the key as the manual spells keys: Fallback-Models gives fallback_models.
func (f field) name() string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(f.Key)), "-", "_")
}

// unset reports whether the value is empty, or a ${…} that nothing filled in.
func (f field) unset() bool { return !f.IsCollection() && cleanValue(f.Text) == "" }
