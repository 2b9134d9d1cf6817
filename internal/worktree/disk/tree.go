package disk

import (
	"io/fs"
	"path"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Tree looks at paths under top as git does: what lies behind a link does not exist. It looks at each folder once.
type Tree struct {
	Top  string
	dirs map[string]error // the results of checkDir
}

// NewTree returns the tree under top.
func NewTree(top string) Tree { return Tree{top, map[string]error{".": nil}} }

// Lstat describes name, which has slashes.
func (d Tree) Lstat(name string) (fsx.Status, error) {
	if !filepath.IsLocal(name) { // A damaged index or tree can hold any path.
		return fsx.Status{}, fs.ErrNotExist
	}
	if err := d.checkDir(path.Dir(name)); err != nil {
		return fsx.Status{}, err
	}
	return fsx.Lstat(filepath.Join(d.Top, name))
}

// checkDir returns nil if dir is a folder, and fs.ErrNotExist if it is missing or something else.
func (d Tree) checkDir(dir string) error {
	if err, known := d.dirs[dir]; known {
		return err
	}
	status, err := d.Lstat(dir)
	if err == nil && !status.IsDir {
		err = fs.ErrNotExist
	}
	d.dirs[dir] = err
	return err
}

// IsDir reports whether dir is a folder.
func (d Tree) IsDir(dir string) bool { return d.checkDir(dir) == nil }

// IsFree reports whether name can be made without replacing a file or passing through a link.
func (d Tree) IsFree(name string) bool {
	return !fsx.Exists(filepath.Join(d.Top, name)) && d.AdmitsFolder(path.Dir(name))
}

// AdmitsFolder reports whether dir is a folder, or can be made one.
func (d Tree) AdmitsFolder(dir string) bool { return d.IsDir(dir) || d.IsFree(dir) }
