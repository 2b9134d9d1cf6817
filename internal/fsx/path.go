// Package fsx adds to the standard library what the rest of the program needs of paths and files: one test for
// whether a path lies in a folder, the resolving of links, the time of a change, and one atomic write.
package fsx

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
)

const separator = string(filepath.Separator)

// Status is what [Lstat] tells of a path.
type Status struct {
	IsDir        bool
	IsFileOrLink bool // it is no folder, pipe, socket or device
	// Changed is the inode's change time, which no program can set back. On Windows it is the modification time.
	Changed time.Time
}

// NamedStatus is the [Status] of one entry of a folder.
type NamedStatus struct {
	Name string
	Status
}

// Within reports whether path is dir or lies below it. It compares names and does not touch the disk, so both must be
// clean, and real if links matter. Nothing lies within the empty string.
func Within(dir, path string) bool {
	_, ok := Rel(dir, path)
	return ok
}

// Rel returns path relative to dir, and whether it is [Within] dir. For dir itself it returns "".
func Rel(dir, path string) (string, bool) {
	rest, ok := strings.CutPrefix(path, dir)
	switch {
	case !ok || dir == "":
		return "", false
	case rest == "" || os.IsPathSeparator(dir[len(dir)-1]):
		return rest, true
	case os.IsPathSeparator(rest[0]):
		return rest[1:], true
	}
	return "", false
}

// RealPath follows the links and ".." in an absolute path as the system would. Unlike [filepath.EvalSymlinks], it
// accepts a path whose end does not exist yet. It returns "" if the links form a loop.
func RealPath(path string) string {
	resolved, _ := Follow(path)
	return resolved
}

// Follow returns the [RealPath] of path, and the links that lead there, each named by the real folder that holds it.
func Follow(path string) (resolved string, links []string) {
	const maxLinks = 255
	resolved, rest := SplitRoot(path)
	for rest != "" {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(resolved, name)
		target, err := os.Readlink(next)
		if err != nil {
			resolved = longName(next)
			continue
		}
		if links = append(links, next); len(links) > maxLinks {
			return "", nil
		}
		if IsRooted(target) {
			resolved, target = SplitRoot(Abs(resolved, target))
		}
		rest = filepath.ToSlash(target) + "/" + rest
	}
	return resolved, links
}

// WithinAny reports whether path is [Within] one of dirs.
func WithinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}

// longName undoes the short names and other letter cases by which Windows also knows a file.
func longName(path string) string {
	if runtime.GOOS == "windows" {
		if long, err := filepath.EvalSymlinks(path); err == nil {
			return long
		}
	}
	return path
}

// SplitRoot splits path into its root, such as "/" or `C:\`, and the rest with forward slashes.
func SplitRoot(path string) (root, rest string) {
	root = filepath.VolumeName(path)
	rest = path[len(root):]
	if IsRooted(rest) {
		root += separator
	}
	return root, filepath.ToSlash(rest)
}

// IsRooted reports whether path starts with a separator or a volume. On Windows that is wider than [filepath.IsAbs].
func IsRooted(path string) bool {
	return (path != "" && os.IsPathSeparator(path[0])) || filepath.VolumeName(path) != ""
}

// Abs makes path absolute, starting from dir. It does not clean the result, because ".." after a link leads to the
// parent of the link's target.
func Abs(dir, path string) string {
	switch {
	case !IsRooted(path):
		return dir + separator + path
	case filepath.VolumeName(path) == "":
		return filepath.VolumeName(dir) + path
	}
	return path
}
