package worktree

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
)

// version is one version of a text file.
type version struct{ blob, text string }

// A textMerge merges two versions that both come from base, and reports whether that went without a conflict.
type textMerge func(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error)

// recordFile returns the entry of a file on disk. If it is a regular file, its content is then in the store.
func (s *store) recordFile(ctx context.Context, w fileWriter, path string) (entry, error) {
	name := w.nameOf(edit{Path: path})
	found, err := w.entryAt(name)
	if err != nil || !found.isFile() {
		return found, err
	}
	content, err := w.ReadFile(name)
	if err != nil {
		return entry{}, err
	}
	found.Blob, err = s.git().writeBlob(ctx, string(content))
	return found, err
}

// combine returns the edit that makes e's change in a file that is at actual, and not at e's old version. It reports
// false if they conflict, as they do unless all three versions are text.
func (s *store) combine(ctx context.Context, e edit, actual entry, merge textMerge) (combined edit, ok bool, err error) {
	combined = edit{Path: e.Path, Old: actual, New: actual}
	if sameFile(actual, e.New) {
		return combined, true, nil
	}
	if !e.Old.isFile() || !e.New.isFile() || !actual.isFile() {
		return edit{}, false, nil
	}
	contents, err := s.git().readBlobs(ctx, []string{e.Old.Blob, actual.Blob, e.New.Blob})
	if err != nil {
		return edit{}, false, err
	}
	for _, content := range contents {
		if strings.Contains(content, "\x00") {
			return edit{}, false, nil
		}
	}
	versionOf := func(e entry) version { return version{e.Blob, contents[e.Blob]} }
	merged, ok, err := merge(ctx, versionOf(e.Old), versionOf(actual), versionOf(e.New))
	if err != nil || !ok {
		return edit{}, false, err
	}
	if e.New.Mode != e.Old.Mode {
		combined.New.Mode = e.New.Mode
	}
	combined.New.Blob, err = s.git().writeBlob(ctx, merged)
	return combined, true, err
}

// mergeFile is git's own textMerge.
func (s *store) mergeFile(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error) {
	dir := s.tempPath()
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--stdout", "--quiet"}
	for _, v := range []version{ours, base, theirs} {
		args = append(args, filepath.Join(dir, v.blob))
		if err := writeFile(filepath.Join(dir, v.blob), []byte(v.text)); err != nil {
			return "", false, err
		}
	}
	merged, err = s.git().run(ctx, args...)
	if failure, ran := errors.AsType[*gitError](err); ran && failure.code < 128 { // The code counts the conflicts.
		return "", false, nil
	}
	return merged, err == nil, err
}
