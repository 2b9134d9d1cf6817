// Package install adds the server to a client's configuration file, and changes no other byte of it. clients.go lists
// the clients, server.go works out what the entry must say, and entry.go writes that into a document, which edits the
// JSON or TOML text in place.
package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/net/html/charset"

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
	if cause, ok := errors.AsType[lineError](err); ok {
		return Result{}, fmt.Errorf("%s, %w. The file is untouched: mend it and try again, or add the entry that --print shows", path, cause)
	}
	if err != nil || after == before {
		return Result{}, err
	}
	if err := replaceFile(path, before, after); err != nil {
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
	if _, name, _ := charset.DetermineEncoding(data, "text/plain; charset=utf-8"); name != "utf-8" { // by its byte-order mark
		return "", fmt.Errorf("%s, line 1: it is saved as UTF-16. The file is untouched: save it as UTF-8, and try again", path)
	}
	return string(data), nil
}

// replaceFile atomically writes after, unless the file no longer holds before. A link stays a link, and the file keeps its
// mode and owner.
func replaceFile(path, before, after string) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	path = fsx.RealPath(path)
	next := fsx.Replacement{Data: []byte(after), Mode: 0o600, RequireOwner: true, BeforeRename: func(fs.FileInfo) error {
		if now, err := read(path); err != nil || now != before { // A running client writes its own file too.
			return errors.New("another program changed it meanwhile")
		}
		return nil
	}}
	if old, err := os.Stat(path); err == nil {
		file, err := os.OpenFile(path, os.O_WRONLY, 0) // A rename would replace even a file that this user may not write.
		if err != nil {
			return err
		}
		_ = file.Close()
		next.Old = old
		next.Mode = old.Mode()
	}
	return fsx.ReplacePath(path, next)
}
