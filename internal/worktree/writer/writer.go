// Package writer makes edits in a folder of the user's or a worker's files, each only if the file is as the edit expects.
package writer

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
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// mergeTempName names a file while it is written. It is always the same, so that what a crash leaves behind is found.
const mergeTempName = ".mcp-subagents-merge"

// Writer writes in one folder. It follows no link, and cannot leave the folder.
type Writer struct {
	*os.Root
	prefix, objectFormat string
}

// Open returns a writer for the folder prefix, which is empty or ends in a slash, of the working tree at top. objectFormat is
// sha1 or sha256.
func Open(top, prefix, objectFormat string) (Writer, error) {
	root, err := os.OpenRoot(filepath.Join(top, prefix))
	return Writer{root, prefix, objectFormat}, err
}

// NameOf returns the name of an edit's file for the other methods.
func (w Writer) NameOf(e git.Edit) string { return strings.TrimPrefix(e.Path, w.prefix) }

// nonDirParent returns the file or link that stands where name needs a folder, or "".
func (w Writer) nonDirParent(name string) string {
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
func (w Writer) obstacle(name string, deleted map[string]bool) (found string) {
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

// EntryAt returns the file at name as git would record it. A folder is no file, and nor is what lies behind a link.
func (w Writer) EntryAt(name string) (git.Entry, error) {
	info, err := w.Lstat(name)
	switch {
	case w.nonDirParent(name) != "" || errors.Is(err, fs.ErrNotExist) || (err == nil && info.IsDir()):
		return git.Entry{}, nil
	case err != nil:
		return git.Entry{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := w.Readlink(name)
		found, hashErr := w.hash(git.ModeLink, int64(len(target)), strings.NewReader(target))
		return found, cmp.Or(err, hashErr)
	case !info.Mode().IsRegular():
		return git.Entry{Mode: "special", Blob: info.Mode().String()}, nil // This equals nothing in a tree.
	}
	file, err := w.Open(name)
	if err != nil {
		return git.Entry{}, err
	}
	defer file.Close()
	if info.Mode()&0o100 != 0 {
		return w.hash(git.ModeExecutable, info.Size(), file)
	}
	return w.hash(git.ModeFile, info.Size(), file)
}

// hash returns the entry for content, which may be too large to hold in memory.
func (w Writer) hash(mode string, size int64, content io.Reader) (git.Entry, error) {
	h := sha1.New()
	if w.objectFormat == "sha256" {
		h = sha256.New()
	}
	fmt.Fprintf(h, "blob %d\x00", size)
	_, err := io.Copy(h, content)
	return git.Entry{Mode: mode, Blob: fmt.Sprintf("%x", h.Sum(nil))}, err
}

// Apply makes an edit, whose new side has the given content, and reports whether that is done, by this call or an
// earlier one. It leaves a file that matches neither side alone.
func (w Writer) Apply(e git.Edit, content io.Reader) (done bool, err error) {
	name := w.NameOf(e)
	if w.nonDirParent(name) == "" {
		_ = w.Remove(path.Join(path.Dir(name), mergeTempName)) // Only a crash leaves one.
	}
	found, err := w.EntryAt(name)
	switch {
	case err != nil:
		return false, err
	case e.New.Absent() && (found.Absent() || git.SameFile(found, e.Old)):
		return true, w.delete(name, !found.Absent())
	case git.SameFile(found, e.New):
		return true, nil
	case !git.SameFile(found, e.Old) || (found.Absent() && w.obstacle(name, nil) != ""):
		return false, nil
	}
	if err := w.write(name, e.New.Mode, content); err != nil {
		return false, fmt.Errorf("write %s: %w", name, err)
	}
	return true, nil
}

// write replaces a file atomically. The file keeps its permissions, except for the right to execute.
func (w Writer) write(name, mode string, content io.Reader) error {
	if err := w.MkdirAll(path.Dir(name), 0o777); err != nil {
		return err
	}
	next := fsx.Replacement{Rest: content, Mode: 0o666, TempName: mergeTempName}
	next.BeforeRename = func(fs.FileInfo) error { return w.removeEmpty(name) }
	if old, err := w.Lstat(name); err == nil && old.Mode().IsRegular() {
		next.Old = old
		next.Mode = old.Mode().Perm()
	}
	switch executable := next.Mode&0o100 != 0; {
	case mode == git.ModeFile && executable:
		next.Mode &^= 0o111
	case mode == git.ModeExecutable && !executable:
		next.Mode |= (next.Mode & 0o444) >> 2 // Whoever may read it may run it.
	case mode == git.ModeLink:
		target, err := io.ReadAll(content)
		if err != nil {
			return err
		}
		next.LinkTarget = string(target)
	}
	_, err := fsx.Replace(w.Root, name, next)
	return err
}

// delete removes a file if it is present, and the folders that this leaves empty.
func (w Writer) delete(name string, present bool) error {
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
func (w Writer) removeEmpty(dir string) error {
	if info, err := w.Lstat(dir); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(w.FS(), dir)
	for _, entry := range entries {
		err = cmp.Or(err, w.removeEmpty(path.Join(dir, entry.Name())))
	}
	return cmp.Or(err, w.Remove(dir))
}

// CheckObstacles fails if something that is in no snapshot, such as an ignored link or folder, is in the way of a new file.
func (w Writer) CheckObstacles(edits []git.Edit) error {
	deleted := map[string]bool{}
	for _, e := range edits {
		deleted[w.NameOf(e)] = e.New.Absent()
	}
	for _, e := range edits {
		if !e.Old.Absent() {
			continue
		}
		if obstacle := w.obstacle(w.NameOf(e), deleted); obstacle != "" {
			return fmt.Errorf("%s is in the way of the new file %s: move it away, and merge again", obstacle, w.NameOf(e))
		}
	}
	return nil
}
