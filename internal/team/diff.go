package team

import (
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/patch"
)

type (
	// DiffFile is what a merge would do to one file.
	DiffFile = patch.File
	// DiffLine is one line of a DiffPage.
	DiffLine = patch.Line
)

// The kinds of DiffLine, other than a line that is kept.
const (
	LineAdded   = patch.Added
	LineRemoved = patch.Removed
	LineRemark  = patch.Remark
)

// ErrNoSuchPage says that a diff has no file or page of the number that was asked for.
var ErrNoSuchPage = patch.ErrNoSuchPage

// DiffList is some of the files that merging an agent's worktree would change, with the sums over all of them.
type DiffList struct {
	// Version is that of the work, as in Standing.
	Version               string
	Total, Added, Removed int
	Files                 []DiffFile
}

// DiffFiles returns up to limit of the files that merging an agent's worktree would change, after the first offset.
// Only from the start does it look for new changes.
func (s *Service) DiffFiles(ctx context.Context, a *db.Agent, offset, limit int) (DiffList, error) {
	return s.diffFiles(ctx, a, offset > 0, offset, limit)
}

// RecordedFiles is DiffFiles from the start, for the work as it was last recorded. It does not look at the worktree's files.
func (s *Service) RecordedFiles(ctx context.Context, a *db.Agent, limit int) (DiffList, error) {
	return s.diffFiles(ctx, a, true, 0, limit)
}

func (s *Service) diffFiles(ctx context.Context, a *db.Agent, recorded bool, offset, limit int) (list DiffList, err error) {
	err = s.readDiff(ctx, a, recorded, func(p *patch.Patch, version string) error {
		list.Version = version
		list.Total, list.Added, list.Removed = p.Totals()
		for number := offset; number < list.Total && len(list.Files) < limit; number++ {
			file, err := p.File(number)
			if err != nil {
				return err
			}
			list.Files = append(list.Files, file)
		}
		return nil
	})
	return list, err
}

// DiffPage is a page of the lines of one file's diff.
type DiffPage struct {
	File  DiffFile
	Lines []DiffLine
}

// DiffPage returns a page of the diff of a file that DiffFiles has listed. Both count from 0.
func (s *Service) DiffPage(ctx context.Context, a *db.Agent, file, number int) (page DiffPage, err error) {
	err = s.readDiff(ctx, a, true, func(p *patch.Patch, _ string) (err error) {
		if page.File, err = p.File(file); err == nil {
			page.Lines, err = p.Lines(file, number)
		}
		return err
	})
	return page, err
}

// diffExcerpt returns more than size bytes of an agent's diff if it has them, from the character at offset or a little before.
func (s *Service) diffExcerpt(ctx context.Context, a *db.Agent, offset, size int) (part excerpt, err error) {
	err = s.readDiff(ctx, a, offset > 0, func(p *patch.Patch, _ string) (err error) {
		part.offset = min(max(offset-utf8.UTFMax, 0), p.Size())
		part.text, err = p.Text(part.offset, min(size, p.Size())+2*utf8.UTFMax)
		return err
	})
	return part, err
}

// readDiff calls read with an agent's diff, redacted. A reader who continues gets the work as it was last recorded.
func (s *Service) readDiff(ctx context.Context, a *db.Agent, continued bool, read func(p *patch.Patch, version string) error) error {
	if err := s.prepareDiff(ctx, a, continued); err != nil {
		return err
	}
	request := worktree.DiffRequest{ID: a.Worktree, Secrets: s.Secrets, Continued: continued}
	return s.Worktrees.ForWorkspace(a.Workspace).ReadDiff(ctx, request, read)
}

func (s *Service) prepareDiff(ctx context.Context, a *db.Agent, continued bool) error {
	if a.Worktree == "" {
		return remedy.BlameArgument("view", fmt.Errorf("%s has no worktree, and so no diff: "+
			"it works on the workspace's own files, and its evidence lists those that it changed", a.Name))
	}
	if continued {
		return nil
	}
	return s.CollectChanges(ctx, a)
}

// Patch calls read with a stream of all that merging an agent's worktree would change. An exact patch has every byte, binary
// files included, so that git can apply it. The other kind is for reading.
func (s *Service) Patch(ctx context.Context, a *db.Agent, exact bool, read func(io.Reader) error) error {
	if !exact {
		return s.readDiff(ctx, a, false, func(p *patch.Patch, _ string) error { return read(p.Reader()) })
	}
	if err := s.prepareDiff(ctx, a, false); err != nil {
		return err
	}
	return s.Worktrees.ForWorkspace(a.Workspace).Patch(ctx, a.Worktree, read)
}
