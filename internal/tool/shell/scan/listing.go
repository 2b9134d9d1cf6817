package scan

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Listing is the names of the files and links in one folder.
type Listing struct {
	path string
	// names has a slash after each name. One string takes far less memory than many.
	names string
}

// ChangedNames returns the paths of the files that only one of before and after lists.
func ChangedNames(before, after []Listing) []string {
	inOne := map[Listing]bool{}
	for _, folder := range slices.Concat(before, after) {
		inOne[folder] = !inOne[folder]
	}
	paths := map[string]bool{}
	for folder, differs := range inOne {
		if !differs {
			continue
		}
		for name := range strings.SplitSeq(strings.TrimSuffix(folder.names, "/"), "/") {
			path := filepath.Join(folder.path, name)
			paths[path] = !paths[path]
		}
	}
	maps.DeleteFunc(paths, func(_ string, differs bool) bool { return !differs })
	return slices.Collect(maps.Keys(paths))
}
