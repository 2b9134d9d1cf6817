package instructions

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

var (
	errHidden  = errors.New("it may hold secrets, or a rule keeps you from reading it")
	errOutside = errors.New("it lies outside the repository, and the user has not approved it with `mcp-subagents trust`")
	errBeyond  = errors.New("it lies beyond what you may read without an approval")
	errBinary  = errors.New("it is not text")
)

// read returns the file at path, with its content or with the reason why that is left out. found is false if there is no
// such file, or nothing in it. link is what a grant of trust calls the way to it.
func (r *Reader) read(path, link string, above bool) (f file, found bool) {
	target := r.locate(path)
	// With several users, even whether another's file exists is not told.
	if target == "" || (r.guard.Confined && !fsx.Within(r.top, r.original(target))) {
		return file{}, false
	}
	f = file{path: r.original(target), above: above}
	err := r.checkAccess(path, link, target, above)
	if err == nil {
		f.content, err = load(target)
	}
	if err != nil {
		f.path = path
		f.problem = fsx.WithoutPath(err).Error()
	}
	f.name = r.nameOf(f.path)
	return f, !errors.Is(err, nofollow.ErrFolder) && (err != nil || f.content != "")
}

// checkAccess returns the reason why the file at path, which leads to target, must not reach the worker.
func (r *Reader) checkAccess(path, link, target string, above bool) error {
	original := r.original(target)
	if slices.ContainsFunc(slices.Compact([]string{path, original, target}), r.isHidden) {
		return errHidden
	}
	if !fsx.Within(r.top, original) {
		if r.trust.Approves(link, target) || (r.trust.Trusted && r.guard.MayRead(target)) {
			return nil
		}
		return errOutside
	}
	// A worker can write instruction files, so those in its reach bring in only more Markdown, or what it may read anyway.
	if above || strings.EqualFold(filepath.Ext(target), ".md") || r.guard.MayRead(target) {
		return nil
	}
	return errBeyond
}

// Hides reports whether a real path lies in the repository, and is a secret file or one that a deny or ask rule names.
func (r *Reader) Hides(path string) bool { return fsx.Within(r.top, path) && r.isHidden(path) }

func (r *Reader) isHidden(path string) bool {
	if r.strict.Withholds(path) {
		return true
	}
	if rest, ok := fsx.Rel(r.guard.Workspace, path); ok && r.guard.Worktree != "" && !fsx.Within(r.guard.Worktree, path) {
		path = filepath.Join(r.guard.Worktree, rest) // To the guard, the original lies outside the worker's directories.
	}
	return r.guard.Denial(policy.Action{Kind: policy.Read, Target: path}) != "" || r.guard.Hides(path)
}

// locate returns the real path of what is read for path, or "" if nothing is there. That is the worktree's copy if there
// is one. A worktree lacks ignored files, such as CLAUDE.local.md, so those are the original's.
func (r *Reader) locate(path string) string {
	places := []string{path}
	if rest, ok := fsx.Rel(r.top, path); ok && r.checkout != "" {
		places = []string{filepath.Join(r.checkout, rest), path}
	}
	for _, place := range places {
		if _, err := os.Stat(place); err == nil {
			return fsx.RealPath(place)
		}
	}
	return ""
}

// original returns the path in the repository that a path in the worktree stands for, and any other path as it is.
func (r *Reader) original(path string) string {
	if rest, ok := fsx.Rel(r.checkout, path); ok {
		return filepath.Join(r.top, rest)
	}
	return path
}

func (r *Reader) nameOf(path string) string {
	if relative, err := filepath.Rel(r.guard.Workspace, path); err == nil && fsx.Within(r.top, path) {
		return filepath.ToSlash(relative)
	}
	return path
}

// load returns the start of a text file, which is more than render shows, or "" if the file is blank.
func load(path string) (string, error) {
	opened, _, err := nofollow.Open(path)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	data, err := io.ReadAll(io.LimitReader(opened, 3*maxFile))
	if err != nil {
		return "", err
	}
	content, err := text.Decode(data)
	if err != nil || strings.ContainsRune(content, 0) {
		return "", errBinary
	}
	return strings.TrimRight(content, " \t\n"), nil
}
