// Package memory keeps the notes that the workers of one template leave for the next, and holds the Memory tool.
package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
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

// Open returns the memory of a template in the scope "project", "local" or "user". It reads and makes nothing.
func Open(scope, templateType, workspace, userDir string) File {
	var file File
	dir := filepath.Join(fsx.RealPath(userDir), "agent-memory")
	switch scope {
	case "project":
		dir = filepath.Join(fsx.RealPath(workspace), ".mcp-subagents", "agent-memory")
	case "local":
		dir = filepath.Join(fsx.RealPath(workspace), ".mcp-subagents", "agent-memory-local")
		file.gitignore = filepath.Join(dir, ".gitignore")
	}
	file.path = filepath.Join(dir, folderName(templateType), "MEMORY.md")
	return file
}

// Paths returns the files that the tool may write.
func (f File) Paths() []string {
	if f.gitignore == "" {
		return []string{f.path}
	}
	return []string{f.path, f.gitignore}
}

// folderName returns templateType if that is a safe file name, and else a safe name with a hash that makes it unique.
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
	return intro + "Earlier ones saved these notes, which may be out of date:\n\n" + f.truncate(notes, maxSize), nil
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

func (f File) truncate(notes string, size int) string {
	if len(notes) <= size {
		return notes
	}
	footer := fmt.Sprintf("\n[The rest does not fit. It is in %s]", f.path)
	return text.Head(notes, size-len(footer)) + footer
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

type memoryArgs struct {
	Action  string `json:"action" enum:"read,append,replace"`
	Content string `json:"content,omitempty"`
}

// Tool returns Memory.
func (f File) Tool() tool.Tool {
	const description = "Notes that later workers of your kind start with. Append short, lasting facts, never secrets or progress. " +
		"To correct or shorten them, read, then replace the whole."
	return tool.New("Memory", description, tool.Once, func(call tool.Call, in memoryArgs) (policy.Action, tool.Run, error) {
		if in.Action != "read" && strings.TrimSpace(in.Content) == "" {
			return policy.Action{}, nil, fmt.Errorf(`argument "content" is required to %s`, in.Action)
		}
		return policy.Action{Kind: policy.Coordinate, Target: in.Action}, func(ctx context.Context) (tool.Result, error) {
			if in.Action == "read" {
				return f.read(call.Limit)
			}
			result, err := f.write(ctx, in, call.Files[f.path])
			if err != nil {
				return tool.Result{}, fmt.Errorf("cannot save the memory %s: %w", f.path, err)
			}
			return result, nil
		}, nil
	})
}

func (f File) read(limit int) (tool.Result, error) {
	notes, version, err := f.load()
	return tool.Result{Text: cmp.Or(f.truncate(notes, limit), "The memory is empty."),
		Files: map[string]string{f.path: version}}, err
}

// write appends to the notes or replaces them. seen is their version when the worker last read them, if it has.
func (f File) write(ctx context.Context, in memoryArgs, seen string) (tool.Result, error) {
	if err := f.hideFromGit(ctx); err != nil {
		return tool.Result{}, err
	}
	var upToDate bool // nobody has changed the notes since the worker read them
	version, err := nofollow.Update(ctx, f.path, func(old nofollow.Content) ([]byte, error) {
		upToDate = seen == old.Version()
		notes, err := text.Decode(old.Data)
		switch {
		case err != nil:
			return nil, err
		case old.Partial && in.Action != "replace":
			return nil, fmt.Errorf("it is past the limit of %d bytes; read it, then replace it with a shorter version", maxSize)
		case in.Action == "replace" && seen != "" && !upToDate:
			return nil, errors.New("it has changed since you read it; read it again, so that no note is lost")
		case in.Action == "replace":
			notes = ""
		case notes != "" && !strings.HasSuffix(notes, "\n"):
			notes += "\n"
		}
		if notes += strings.TrimRight(in.Content, "\r\n") + "\n"; len(notes) > maxSize {
			return nil, fmt.Errorf("it would have %d bytes, past the limit of %d; read it, then replace it with a shorter version",
				len(notes), maxSize)
		}
		return []byte(notes), nil
	})
	if !upToDate {
		return tool.Result{Text: "Saved."}, err
	}
	return tool.Result{Text: "Saved.", Files: map[string]string{f.path: version}}, err
}
