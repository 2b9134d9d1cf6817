package worktree

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/writer"
)

// version is one version of a text file.
type version struct{ blob, text string }

// A textMerge merges two versions that both come from base, and reports whether that went without a conflict.
type textMerge func(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error)

// recordFile returns the entry of a file on disk. If it is a regular file, its content is then in the store.
func (s *store) recordFile(ctx context.Context, w writer.Writer, path string) (entry, error) {
	name := w.NameOf(edit{Path: path})
	found, err := w.EntryAt(name)
	if err != nil || !found.IsFile() {
		return found, err
	}
	content, err := w.ReadFile(name)
	if err != nil {
		return entry{}, err
	}
	found.Blob, err = s.git().WriteBlob(ctx, string(content))
	return found, err
}

// combine returns the edit that makes e's change in a file that is at actual, and not at e's old version. It reports
// false if they conflict, as they do unless all three versions are text.
func (s *store) combine(ctx context.Context, e edit, actual entry, merge textMerge) (combined edit, ok bool, err error) {
	combined = edit{Path: e.Path, Old: actual, New: actual}
	if writer.SameFile(actual, e.New) {
		return combined, true, nil
	}
	if !e.Old.IsFile() || !e.New.IsFile() || !actual.IsFile() {
		return edit{}, false, nil
	}
	contents, err := s.git().ReadBlobs(ctx, []string{e.Old.Blob, actual.Blob, e.New.Blob})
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
	combined.New.Blob, err = s.git().WriteBlob(ctx, merged)
	return combined, true, err
}

// mergeFile is git's own textMerge.
func (s *store) mergeFile(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error) {
	return s.runMergeFile(ctx, base, ours, theirs)
}

// mergeKeepingOurs is a textMerge that never conflicts: where git's would, our lines stay.
func (s *store) mergeKeepingOurs(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error) {
	return s.runMergeFile(ctx, base, ours, theirs, "--ours")
}

func (s *store) runMergeFile(ctx context.Context, base, ours, theirs version, options ...string) (merged string, ok bool, err error) {
	dir := s.tempPath()
	defer os.RemoveAll(dir)
	args := append([]string{"merge-file", "--stdout", "--quiet"}, options...)
	for _, v := range []version{ours, base, theirs} {
		args = append(args, filepath.Join(dir, v.blob))
		if err := disk.WriteFile(filepath.Join(dir, v.blob), []byte(v.text)); err != nil {
			return "", false, err
		}
	}
	merged, err = s.git().Run(ctx, args...)
	if failure, ran := errors.AsType[*git.ExitError](err); ran && failure.Code < 128 { // The code counts the conflicts.
		return "", false, nil
	}
	return merged, err == nil, err
}

// hunk replaces the lines of a text from start up to end, counted from 0.
type hunk struct {
	start, end int
	lines      []string
}

// spliceLines is a textMerge that takes changes to neighbouring lines, and lines that both sides add at one place. Git
// calls those a conflict. But no worker could resolve it, and in a file of settings each line stands by itself.
func (s *store) spliceLines(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error) {
	ourHunks, ourErr := s.hunks(ctx, base, ours)
	theirHunks, theirErr := s.hunks(ctx, base, theirs)
	if err := cmp.Or(ourErr, theirErr); err != nil {
		return "", false, err
	}
	hunks := slices.Concat(ourHunks, theirHunks)
	slices.SortStableFunc(hunks, func(a, b hunk) int { return cmp.Or(a.start-b.start, a.end-b.end) })
	hunks = slices.CompactFunc(hunks, func(a, b hunk) bool { return a.start == b.start && a.end == b.end && slices.Equal(a.lines, b.lines) })
	baseLines := slices.Collect(strings.Lines(base.text))
	var lines []string
	next := 0
	for _, h := range hunks {
		if h.start < next {
			return "", false, nil
		}
		lines = slices.Concat(lines, baseLines[next:h.start], h.lines)
		next = h.end
	}
	lines = append(lines, baseLines[next:]...)
	for i := range len(lines) - 1 { // A side's last line may have no ending, and be the last no more.
		lines[i] = strings.TrimSuffix(lines[i], "\n") + "\n"
	}
	return strings.Join(lines, ""), true, nil
}

// hunks returns the changes from one version of a text to another.
func (s *store) hunks(ctx context.Context, from, to version) (hunks []hunk, err error) {
	patch, err := s.git().Run(ctx, "diff", "--unified=0", "--text", "--no-ext-diff", "--no-textconv", from.blob, to.blob)
	if err != nil {
		return nil, err
	}
	files, _, err := gitdiff.Parse(strings.NewReader(patch))
	if err != nil || len(files) == 0 {
		return nil, err
	}
	for _, fragment := range files[0].TextFragments {
		h := hunk{start: int(fragment.OldPosition)}
		if fragment.OldLines > 0 { // Otherwise the position is that of the line before.
			h.start--
		}
		h.end = h.start + int(fragment.OldLines)
		for _, line := range fragment.Lines {
			if line.New() {
				h.lines = append(h.lines, line.Line)
			}
		}
		hunks = append(hunks, h)
	}
	return hunks, nil
}
