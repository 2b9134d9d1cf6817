package worktree

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// mergeTempName names a file while it is written. It is always the same, so that what a crash leaves behind is found.
const mergeTempName = ".mcp-subagents-merge"

// fileWriter writes a merge to the user's files. It follows no link, and cannot leave the workspace.
type fileWriter struct {
	*os.Root
	repository
}

func openFileWriter(r repository) (fileWriter, error) {
	root, err := os.OpenRoot(r.workspace())
	return fileWriter{root, r}, err
}

// nameOf returns the name of an edit's file for the other methods.
func (w fileWriter) nameOf(e edit) string { return strings.TrimPrefix(e.Path, w.Prefix) }

// nonDirParent returns the file or link that stands where name needs a folder, or "".
func (w fileWriter) nonDirParent(name string) string {
	for i, c := range name {
		if c != '/' {
			continue
		}
		if info, err := w.Lstat(name[:i]); err == nil && !info.IsDir() {
			return name[:i]
		}
	}
	return ""
}

// obstacle returns what would keep a new file from being made once the files in deleted are gone, or "".
func (w fileWriter) obstacle(name string, deleted set) (found string) {
	if parent := w.nonDirParent(name); deleted[parent] {
		return ""
	} else if parent != "" {
		return parent
	}
	if info, err := w.Lstat(name); err != nil || !info.IsDir() {
		return ""
	}
	_ = fs.WalkDir(w.FS(), name, func(inner string, entry fs.DirEntry, err error) error {
		if err != nil || (!entry.IsDir() && !deleted[inner]) {
			found = inner
			return fs.SkipAll
		}
		return nil
	})
	return found
}

// sameFile reports whether two entries are the same version of a file. Files on Windows have no modes.
func sameFile(a, b entry) bool { return a == b || (runtime.GOOS == "windows" && a.Blob == b.Blob) }

// entryAt returns the file at name as git would record it. A folder is no file, and nor is what lies behind a link.
func (w fileWriter) entryAt(name string) (entry, error) {
	info, err := w.Lstat(name)
	switch {
	case w.nonDirParent(name) != "" || errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()):
		return entry{}, nil
	case err != nil:
		return entry{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := w.Readlink(name)
		found, hashErr := w.hash(modeLink, int64(len(target)), strings.NewReader(target))
		return found, cmp.Or(err, hashErr)
	case !info.Mode().IsRegular():
		return entry{"special", info.Mode().String()}, nil // This equals nothing in a tree.
	}
	file, err := w.Open(name)
	if err != nil {
		return entry{}, err
	}
	defer file.Close()
	if info.Mode()&0o100 != 0 {
		return w.hash(modeExecutable, info.Size(), file)
	}
	return w.hash(modeFile, info.Size(), file)
}

// hash returns the entry for content, which may be too large to hold in memory.
func (w fileWriter) hash(mode string, size int64, content io.Reader) (entry, error) {
	h := sha1.New()
	if w.Hash == "sha256" {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err := io.Copy(h, content)
	return entry{mode, fmt.Sprintf("%x", h.Sum(nil))}, err
}

// apply makes an edit, whose new side has the given content, and reports whether that is done, by this call or an
// earlier one. It leaves a file that matches neither side alone.
func (w fileWriter) apply(e edit, content string) (done bool, err error) {
	name := w.nameOf(e)
	if w.nonDirParent(name) == "" {
		_ = w.Remove(path.Join(path.Dir(name), mergeTempName)) // Only a crash leaves one.
	}
	found, err := w.entryAt(name)
	switch {
	case err != nil:
		return false, err
	case e.New.absent() && (found.absent() || sameFile(found, e.Old)):
		return true, w.delete(name, !found.absent())
	case sameFile(found, e.New):
		return true, nil
	case !sameFile(found, e.Old) || (found.absent() && w.obstacle(name, nil) != ""):
		return false, nil
	}
	if err := w.write(name, e.New.Mode, content); err != nil {
		return false, fmt.Errorf("write %s: %w", name, err)
	}
	return true, nil
}

// write replaces a file atomically. The file keeps its permissions, except for the right to execute.
func (w fileWriter) write(name, mode, content string) error {
	if err := w.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	next := fsx.Replacement{Data: []byte(content), Mode: 0o666, TempName: mergeTempName}
	next.BeforeRename = func(fs.FileInfo) error { return w.removeEmpty(name) }
	if old, err := w.Lstat(name); err == nil && old.Mode().IsRegular() {
		next.Old = old
		next.Mode = old.Mode().Perm()
	}
	switch executable := next.Mode&0o100 != 0; {
	case mode == modeFile && executable:
		next.Mode &^= 0o111
	case mode == modeExecutable && !executable:
		next.Mode |= (next.Mode & 0o444) >> 2 // Whoever may read it may run it.
	case mode == modeLink:
		next.LinkTarget = content
	}
	_, err := fsx.Replace(w.Root, name, next)
	return err
}

// delete removes a file if it is present, and the folders that this leaves empty.
func (w fileWriter) delete(name string, present bool) error {
	if present {
		if err := w.Remove(name); err != nil {
			return err
		}
	}
	for dir := path.Dir(name); dir != "." && w.nonDirParent(dir+"/") == ""; dir = path.Dir(dir) {
		if err := w.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return nil
}

// removeEmpty removes dir if it is a folder, and fails if that holds anything but folders.
func (w fileWriter) removeEmpty(dir string) error {
	if info, err := w.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(w.FS(), dir)
	for _, entry := range entries {
		err = cmp.Or(err, w.removeEmpty(path.Join(dir, entry.Name())))
	}
	return cmp.Or(err, w.Remove(dir))
}
