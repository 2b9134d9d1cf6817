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
	case !strings.Contains(list, ",") && !strings.Contains(list, " !") && slices.ContainsFunc(globs, isPlainWord):
		return []string{list}
	}
	return append(globs, list)
}

// filterPaths are the ways in which a glob may name a file or folder, with slashes.
type filterPaths struct{ fromRoot, fromWorker, absolute string }

// match reports whether a glob names the entry. A glob with no slash applies to the name alone. One that starts with a slash is
// an absolute path, or is anchored as in ripgrep.
func (p filterPaths) match(glob string) bool {
	if !strings.Contains(glob, "/") {
		return matchGlob(glob, path.Base(p.fromRoot))
	}
	if filepath.IsAbs(glob) && matchGlob(glob, p.absolute) {
		return true
	}
	glob = strings.TrimPrefix(strings.TrimPrefix(glob, "./"), "/")
	return matchGlob(glob, p.fromRoot) || matchGlob(glob, p.fromWorker)
}

// admitsFolder reports whether to search below a folder, which only an excluding glob prevents.
func (f *fileFilter) admitsFolder(folder filterPaths) bool {
	excluded := slices.ContainsFunc(f.excluded, func(glob string) bool { return folder.match(strings.TrimSuffix(glob, "/")) })
	f.globMatched = f.globMatched || excluded
	return !excluded
}

// admits reports whether to search a file.
func (f *fileFilter) admits(file filterPaths) bool {
	included, excluded := slices.ContainsFunc(f.included, file.match), slices.ContainsFunc(f.excluded, file.match)
	ofType := f.fileType == "" || slices.ContainsFunc(f.typeGlobs, file.match)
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
