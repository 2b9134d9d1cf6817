// Package install adds the server to a client's configuration file, and changes no other byte of it.
package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Result says what Install did.
type Result struct {
	Changed bool
	Removed []string // keys of the earlier entry, if it was of the other kind: local or remote
}

// Print returns a configuration that holds only the entry for s.
func (c Client) Print(s Server) (string, error) {
	text, _, err := c.edit("", s)
	return text, err
}

// Install writes the entry for s into the file at path, or brings it up to date. After an error the file is as it was.
func (c Client) Install(path string, s Server) (Result, error) {
	before, err := read(path)
	if err != nil {
		return Result{}, err
	}
	after, removed, err := c.edit(before, s)
	if m, ok := errors.AsType[mistake](err); ok {
		return Result{}, fmt.Errorf("%s, %w. The file is untouched: mend it and try again, or add the entry that --print shows", path, m)
	}
	if err != nil || after == before {
		return Result{}, err
	}
	if err := swap(path, before, after); err != nil {
		return Result{}, fmt.Errorf("cannot write %s: %w. The file is untouched: try again, or add the entry that --print shows", path, err)
	}
	return Result{Changed: true, Removed: removed}, nil
}

// read returns a file's bytes, and none if there is no file.
func read(path string) (string, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file: move it away, and try again", path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w. --print shows the entry to add", err)
	}
	if head := string(data[:min(2, len(data))]); head == "\xff\xfe" || head == "\xfe\xff" {
		return "", fmt.Errorf("%s, line 1: it is saved as UTF-16. The file is untouched: save it as UTF-8, and try again", path)
	}
	return string(data), nil
}

// swap puts after in the place of before in one step. A link stays a link, and the file keeps its mode and owner.
func swap(path, before, after string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	path = fsx.RealPath(path)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(after)
	if err := errors.Join(err, inherit(draft, path), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if now, err := read(path); err != nil || now != before { // A running client writes its own file too.
		return errors.New("another program changed it meanwhile")
	}
	return os.Rename(draft.Name(), path)
}

// inherit gives draft the mode and owner of the file at path. It fails for a read-only file, which a rename would replace.
func inherit(draft *os.File, path string) error {
	old, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer old.Close()
	info, err := old.Stat()
	if err != nil {
		return err
	}
	return errors.Join(copyOwner(draft, info), draft.Chmod(info.Mode()))
}
