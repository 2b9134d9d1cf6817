package files

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// fileFilter picks the files of a folder that Grep searches, by its arguments glob and type.
type fileFilter struct {
	glob, fileType     string // as they were given
	included, excluded []string
	typeGlobs          []string
	knownType          bool
	// These say whether any file has passed each test.
	globMatched, typeMatched bool
}

func newFileFilter(glob, fileType string) (*fileFilter, error) {
	f := &fileFilter{glob: glob, fileType: fileType}
	for _, each := range splitGlobs(filepath.ToSlash(glob)) {
		if each, negated := strings.CutPrefix(each, "!"); negated {
			f.excluded = append(f.excluded, each)
		} else {
			f.included = append(f.included, each)
		}
	}
	if fileType != "" {
		f.typeGlobs, f.knownType = globsOfType(fileType)
	}
	return f, cmp.Or(checkGlobSize("glob", cmp.Or(glob, "*")), checkGlobSize("type", cmp.Or(fileType, "*")))
}

// splitGlobs returns the globs in a list, which commas or spaces outside braces separate. Since names hold those too, the
// whole counts as one more, and "my docs/*" as only one.
func splitGlobs(list string) []string {
	depth := 0
	globs := strings.FieldsFunc(list, func(r rune) bool {
		switch r {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		return depth <= 0 && (r == ',' || r == ' ')
	})
	isPlainWord := func(glob string) bool { return !strings.ContainsAny(glob, "*?.") }
	switch {
	case len(globs) < 2:
		return globs
	case !strings.Contains(list, ",") && slices.ContainsFunc(globs, isPlainWord):
		return []string{list}
	}
	return append(globs, list)
}

// admits reports whether to search a file, given its paths from the searched folder and from the worker's. A glob with no
// slash applies to the name alone.
func (f *fileFilter) admits(relative, fromWorker string) bool {
	matches := func(glob string) bool {
		if !strings.Contains(glob, "/") {
			return matchGlob(glob, path.Base(relative))
		}
		glob = strings.TrimPrefix(glob, "./")
		return matchGlob(glob, relative) || matchGlob(glob, fromWorker)
	}
	included, excluded := slices.ContainsFunc(f.included, matches), slices.ContainsFunc(f.excluded, matches)
	ofType := f.fileType == "" || slices.ContainsFunc(f.typeGlobs, matches)
	f.globMatched = f.globMatched || included || excluded
	f.typeMatched = f.typeMatched || ofType
	return ofType && !excluded && (included || len(f.included) == 0)
}

// mistake returns, after a walk, the error for an argument that is invalid and has matched no file either.
func (f *fileFilter) mistake() error {
	if f.fileType != "" && !f.knownType && !f.typeMatched {
		return fmt.Errorf(`argument "type" must be a language or a file's extension, such as go, py, js, ts, rust or java, not %q; `+
			`or use "glob"`, text.Shorten(f.fileType, 40))
	}
	if f.globMatched {
		return nil
	}
	return checkGlobSyntax("glob", f.glob)
}
