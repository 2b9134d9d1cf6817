package git

import (
	"runtime"
	"slices"
)

// These are the modes of an entry.
const (
	ModeFile       = "100644"
	ModeExecutable = "100755"
	ModeLink       = "120000"
	ModeSubmodule  = "160000"
	ModeFolder     = "040000"
)

// Edit is the change of one file. It is a stored format, as is Entry: a field may be added but never renamed.
type Edit struct {
	Path     string
	Old, New Entry
}

// Entry is a file in a tree. The zero value means that there is no file.
type Entry struct{ Mode, Blob string }

// Absent reports whether there is no file.
func (e Entry) Absent() bool { return e.Mode == "" }

// IsFile reports whether it is a regular file.
func (e Entry) IsFile() bool { return e.Mode == ModeFile || e.Mode == ModeExecutable }

// Paths returns the path of each edit.
func Paths(edits []Edit) (paths []string) {
	for _, e := range edits {
		paths = append(paths, e.Path)
	}
	return paths
}

// Except returns the edits of other files than paths.
func Except(edits []Edit, paths []string) []Edit {
	excluded := make(map[string]bool, len(paths))
	for _, path := range paths {
		excluded[path] = true
	}
	return slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return excluded[e.Path] })
}

// NewBlobs returns the blobs that edits write.
func NewBlobs(edits []Edit) (blobs []string) {
	for _, e := range edits {
		if !e.New.Absent() {
			blobs = append(blobs, e.New.Blob)
		}
	}
	return blobs
}

// Reversed returns the edits that undo edits.
func Reversed(edits []Edit) (undo []Edit) {
	for _, e := range edits {
		undo = append(undo, Edit{Path: e.Path, Old: e.New, New: e.Old})
	}
	return undo
}

// InWriteOrder returns edits with the deletions first, as a file may give way to a folder.
func InWriteOrder(edits []Edit) []Edit {
	deletions := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return !e.New.Absent() })
	writes := slices.DeleteFunc(slices.Clone(edits), func(e Edit) bool { return e.New.Absent() })
	return slices.Concat(deletions, writes)
}

// SameFile reports whether two entries are the same version of a file. Files on Windows have no modes.
func SameFile(a, b Entry) bool { return a == b || (runtime.GOOS == "windows" && a.Blob == b.Blob) }
