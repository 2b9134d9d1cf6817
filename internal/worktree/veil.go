package worktree

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// Hiding returns a manager that keeps from the worktrees which it writes what the user has not committed of the files
// that hides reports. hides is given a file's absolute path in the user's repository.
func (m *Manager) Hiding(hides func(path string) bool) *Manager {
	hiding := *m
	hiding.hides = hides
	return &hiding
}

// hides reports whether workers may not read the file at a path of the repository.
func (s *store) hides(path string) bool {
	return s.m.hides != nil && s.m.hides(filepath.Join(s.repository.Top, path))
}

// veil returns the tree of base as a worker may have it. Of the files that differ from base's commit, a hidden one is
// as in that commit, or missing, and one such as .npmrc is without its credentials.
//
// Every tree that a worktree starts from has passed through here, and so has the workspace's side of a merge. No
// checkout, diff or conflict can therefore hold what was taken out. Only unveil meets the user's real file again.
func (s *store) veil(ctx context.Context, base baseline) (string, error) {
	uncommitted, err := s.uncommitted(ctx, base)
	if err != nil {
		return "", err
	}
	var hidden, settings []edit
	for _, e := range uncommitted {
		switch {
		case e.New.absent():
		case s.hides(e.Path):
			hidden = append(hidden, e)
		case e.New.isFile() && secret.FormatOf(e.Path) != secret.None:
			settings = append(settings, e)
		}
	}
	reverts, err := s.asCommitted(ctx, base.Commit, hidden)
	if err != nil {
		return "", err
	}
	strips, err := s.withoutCredentials(ctx, settings)
	if err != nil {
		return "", err
	}
	return s.git().editTree(ctx, base.Tree, slices.Concat(reverts, strips))
}

// uncommitted returns the edits from base's commit to its tree. The files of a submodule all count as new.
func (s *store) uncommitted(ctx context.Context, base baseline) ([]edit, error) {
	g := s.git().alternates(s.repository.objects())
	if base.Commit != "" {
		return g.diffTrees(ctx, base.Commit, base.Tree)
	}
	empty, err := g.line(ctx, "mktree")
	if err != nil {
		return nil, err
	}
	return g.diffTrees(ctx, empty, base.Tree)
}

// asCommitted returns the edits that put changed files back as they are in a commit, and copies the blobs for that.
func (s *store) asCommitted(ctx context.Context, commit string, changed []edit) ([]edit, error) {
	if len(changed) == 0 {
		return nil, nil
	}
	var files []edit
	var objectDirs []string
	if commit != "" {
		var err error
		if files, objectDirs, err = s.listCommit(ctx, s.repository, commit, ""); err != nil {
			return nil, err
		}
	}
	committed := make(map[string]entry, len(files))
	for _, e := range files {
		committed[e.Path] = e.New
	}
	var reverts []edit
	for _, e := range changed {
		if committed[e.Path] != e.New {
			reverts = append(reverts, edit{Path: e.Path, Old: e.New, New: committed[e.Path]})
		}
	}
	return reverts, s.copyMissingBlobs(ctx, newBlobs(reverts), objectDirs)
}

// withoutCredentials returns the edits that take the credentials out of settings files.
func (s *store) withoutCredentials(ctx context.Context, files []edit) (strips []edit, err error) {
	contents, err := s.git().readBlobs(ctx, newBlobs(files))
	if err != nil {
		return nil, err
	}
	for _, e := range files {
		stripped := string(secret.FormatOf(e.Path).Strip([]byte(contents[e.New.Blob])))
		if stripped == contents[e.New.Blob] {
			continue
		}
		blob, err := s.git().writeBlob(ctx, stripped)
		if err != nil {
			return nil, err
		}
		strips = append(strips, edit{Path: e.Path, Old: e.New, New: entry{e.New.Mode, blob}})
	}
	return strips, nil
}

// maskCredentials masks those in a patch's files such as .npmrc. A committed one is in a worktree as it is in the history.
func maskCredentials(patch string) string {
	const separator = "\ndiff --git "
	files := strings.Split(patch, separator)
	for i, file := range files {
		header, _, _ := strings.Cut(file, "\n") // It ends in the file's path, which may be quoted.
		files[i] = string(secret.FormatOf(strings.TrimSuffix(header, `"`)).Mask([]byte(file)))
	}
	return strings.Join(files, separator)
}

// unveil turns edits of a veiled snapshot into edits of the user's real files. Where the two differ, the lines that the
// edit changes are changed in the real file. If that is not possible it fails, and shows nothing of the file.
func (s *store) unveil(ctx context.Context, w fileWriter, edits []edit) ([]edit, error) {
	edits = slices.Clone(edits)
	for i, e := range edits {
		if !s.hides(e.Path) && secret.FormatOf(e.Path) == secret.None {
			continue
		}
		actual, err := s.recordFile(ctx, w, e.Path)
		if err != nil {
			return nil, err
		}
		if sameFile(actual, e.Old) {
			continue
		}
		combined, ok, err := s.combine(ctx, e, actual, s.spliceLines)
		if err != nil {
			return nil, err
		}
		if !ok {
			return nil, remedy.Errorf(remedy.UndoChange, "a worker's change to %s conflicts with what that file holds in the workspace, "+
				"which no worker may see. Take what you want from the worker's diff by hand, and", w.nameOf(e))
		}
		edits[i] = combined
	}
	return edits, nil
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
	patch, err := s.git().run(ctx, "diff", "--unified=0", "--text", "--no-ext-diff", "--no-textconv", from.blob, to.blob)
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
