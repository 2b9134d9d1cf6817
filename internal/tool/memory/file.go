// Package memory keeps the notes that the workers of one template leave for the next.
package memory

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// maxSize bounds a memory, since all of it is sent on every step.
const maxSize = 24 << 10

// File is one template's memory. No link is followed to it: the tool needs no approval, so a link in a cloned
// repository could otherwise read or overwrite any file.
type File struct {
	path      string
	gitignore string // the file that keeps a local memory out of git, or ""
}

// Open names the memory of a template in the scope "project", "local" or "user". It reads and makes nothing.
func Open(scope, templateType, workspace, userDir string) File {
	var file File
	var dir string
	switch scope {
	case "project":
		dir = filepath.Join(fsx.RealPath(workspace), ".mcp-subagents", "agent-memory")
	case "local":
		dir = filepath.Join(fsx.RealPath(workspace), ".mcp-subagents", "agent-memory-local")
		file.gitignore = filepath.Join(dir, ".gitignore")
	default:
		dir = filepath.Join(fsx.RealPath(userDir), "agent-memory")
	}
	file.path = filepath.Join(dir, folderName(templateType), "MEMORY.md")
	return file
}

// folderName returns a type as it is if that is a plain name, and else a plain name that no other type gets.
func folderName(templateType string) string {
	name := strings.Trim(text.Head(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) || strings.ContainsRune(" ._-", r) {
			return r
		}
		return '_'
	}, templateType), 200), ". ")
	if name == templateType && filepath.IsLocal(name) {
		return name
	}
	sum := sha256.Sum256([]byte(templateType))
	return fmt.Sprintf("%s~%x", strings.ReplaceAll(name, ".", "_"), sum[:6])
}

// Prompt returns the part of a system prompt that holds the memory.
func (f File) Prompt() (string, error) {
	notes, _, err := f.load()
	if err != nil {
		return "", err
	}
	const intro = "# Memory\nSave with the Memory tool what later workers of your kind should know. "
	if notes == "" {
		return intro + "Nothing is saved yet.", nil
	}
	return intro + "Earlier ones saved these notes, which may be out of date:\n\n" + f.fit(notes, maxSize), nil
}

func (f File) load() (notes, version string, err error) {
	content, err := nofollow.Load(f.path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		notes, err = text.Decode(content.Data)
	}
	if err != nil {
		return "", "", fmt.Errorf("cannot read the memory %s: %w", f.path, err)
	}
	return strings.TrimSpace(notes), content.Version(), nil
}

func (f File) fit(notes string, size int) string {
	if len(notes) <= size {
		return notes
	}
	footer := fmt.Sprintf("\n[The rest does not fit. It is in %s]", f.path)
	return text.Head(notes, size-len(footer)) + footer
}

// update replaces the notes with what change makes of them, and returns their new version.
func (f File) update(ctx context.Context, change func(notes, version string) (string, error)) (string, error) {
	if err := f.hideFromGit(ctx); err != nil {
		return "", err
	}
	return nofollow.Update(ctx, f.path, func(old nofollow.Content) ([]byte, error) {
		notes, err := text.Decode(old.Data)
		if err == nil {
			notes, err = change(notes, old.Version())
		}
		if err == nil && len(notes) > maxSize {
			err = fmt.Errorf("it would have %d bytes, past the limit of %d; read it, then replace it with a shorter version", len(notes), maxSize)
		}
		return []byte(notes), err
	})
}

// hideFromGit makes the folder ignore itself, which needs no change to a file of the user's.
func (f File) hideFromGit(ctx context.Context) error {
	if f.gitignore == "" {
		return nil
	}
	_, err := nofollow.Load(f.gitignore)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = nofollow.Update(ctx, f.gitignore, func(nofollow.Content) ([]byte, error) { return []byte("*\n"), nil })
	}
	return err
}
