package threeway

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
)

// A Strategy says how Refit merges the lines of a text.
type Strategy int

const (
	// LikeGit conflicts where git does.
	LikeGit Strategy = iota
	// KeepActual never conflicts in a text: where git would, the lines of the actual file stay.
	KeepActual
	// ByLine also takes changes to neighbouring lines, and lines that both sides add at one place, which git calls a conflict.
	// It is for files of settings, in which each line stands by itself.
	ByLine
)

// version is one version of a text file.
type version struct{ blob, text string }

// Refit returns the edit that makes e's change in a file that is at actual, and not at e's old version. It reports
// false if they conflict, as they do unless all three versions are text.
func (m Merger) Refit(ctx context.Context, e git.Edit, actual git.Entry, strategy Strategy) (combined git.Edit, ok bool, err error) {
	combined = git.Edit{Path: e.Path, Old: actual, New: actual}
	if git.SameFile(actual, e.New) {
		return combined, true, nil
	}
	if !e.Old.IsFile() || !e.New.IsFile() || !actual.IsFile() {
		return git.Edit{}, false, nil
	}
	contents, err := m.Git.ReadBlobs(ctx, []string{e.Old.Blob, actual.Blob, e.New.Blob})
	if err != nil {
		return git.Edit{}, false, err
	}
	for _, content := range contents {
		if strings.Contains(content, "\x00") {
			return git.Edit{}, false, nil
		}
	}
	versionOf := func(e git.Entry) version { return version{e.Blob, contents[e.Blob]} }
	merged, ok, err := m.mergeText(ctx, strategy, versionOf(e.Old), versionOf(actual), versionOf(e.New))
	if err != nil || !ok {
		return git.Edit{}, false, err
	}
	if e.New.Mode != e.Old.Mode {
		combined.New.Mode = e.New.Mode
	}
	combined.New.Blob, err = m.Git.WriteBlob(ctx, merged)
	return combined, true, err
}

// mergeText merges two versions that both come from base, and reports whether that went without a conflict.
func (m Merger) mergeText(ctx context.Context, strategy Strategy, base, ours, theirs version) (merged string, ok bool, err error) {
	if strategy == ByLine {
		return m.spliceLines(ctx, base, ours, theirs)
	}
	dir := m.TempPath()
	defer os.RemoveAll(dir)
	args := []string{"merge-file", "--stdout", "--quiet"}
	if strategy == KeepActual {
		args = append(args, "--ours")
	}
	for _, v := range []version{ours, base, theirs} {
		args = append(args, filepath.Join(dir, v.blob))
		if err := disk.WriteFile(filepath.Join(dir, v.blob), []byte(v.text)); err != nil {
			return "", false, err
		}
	}
	merged, err = m.Git.Run(ctx, args...)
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

// spliceLines is mergeText for ByLine. Only changes to the same lines conflict.
func (m Merger) spliceLines(ctx context.Context, base, ours, theirs version) (merged string, ok bool, err error) {
	ourHunks, ourErr := m.hunks(ctx, base, ours)
	theirHunks, theirErr := m.hunks(ctx, base, theirs)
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
func (m Merger) hunks(ctx context.Context, from, to version) (hunks []hunk, err error) {
	patch, err := m.Git.Run(ctx, "diff", "--unified=0", "--text", "--no-ext-diff", "--no-textconv", from.blob, to.blob)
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
