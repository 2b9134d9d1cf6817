package worktree

import (
	"slices"
)

func pathsOf(edits []edit) (paths []string) {
	for _, e := range edits {
		paths = append(paths, e.Path)
	}
	return paths
}

// except returns the edits of other files than paths.
func except(edits []edit, paths []string) []edit {
	excluded := setOf(paths)
	return slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return excluded[e.Path] })
}

// newBlobs returns the blobs that edits write.
func newBlobs(edits []edit) (blobs []string) {
	for _, e := range edits {
		if !e.New.Absent() {
			blobs = append(blobs, e.New.Blob)
		}
	}
	return blobs
}

// reversed returns the edits that undo edits.
func reversed(edits []edit) (undo []edit) {
	for _, e := range edits {
		undo = append(undo, edit{Path: e.Path, Old: e.New, New: e.Old})
	}
	return undo
}
