package worktree

import (
	"context"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// tip returns the stack's tree with all of its changesets.
func (k stack) tip() string {
	if len(k.Parts) == 0 {
		return k.Base
	}
	return k.Parts[len(k.Parts)-1].Upto
}

// except returns the stack's changesets whose ids are not in known.
func (k stack) except(known set) []changeset {
	return slices.DeleteFunc(slices.Clone(k.Parts), func(c changeset) bool { return known[c.ID] })
}

func idsOf(changesets []changeset) (ids []string) {
	for _, c := range changesets {
		ids = append(ids, c.ID)
	}
	return ids
}

func filesOf(changesets []changeset) (files []string) {
	for _, c := range changesets {
		files = append(files, c.Files...)
	}
	return files
}

// set holds paths, or the ids of changesets.
type set map[string]bool

func setOf(items []string) set {
	all := make(set, len(items))
	for _, item := range items {
		all[item] = true
	}
	return all
}

// idSet returns the ids of changesets.
func idSet(changesets []changeset) set { return setOf(idsOf(changesets)) }

// delta is the work in a stack that a target, which is the workspace or another stack, does not have yet.
type delta struct {
	from       string // the stack's tree with only the changesets that the target has: the common ancestor for a merge
	to         string // the stack's tip
	changesets []changeset
}

func (d delta) empty() bool { return d.from == d.to }

// knownBottom returns the stored tree for the known changesets at the bottom of the stack, and the changesets above it.
func (k stack) knownBottom(known set) (tree string, rest []changeset) {
	tree = k.Base
	rest = k.Parts
	for i, c := range k.Parts {
		if !known[c.ID] {
			break
		}
		if c.Upto != "" {
			tree = c.Upto
			rest = k.Parts[i+1:]
		}
	}
	return tree, rest
}

// deltaOf returns the work in a stack for a target that has the changesets in known, and the files whose fileKey is in it.
func (s *store) deltaOf(ctx context.Context, k stack, known set) (d delta, err error) {
	from, rest := k.knownBottom(known)
	for _, c := range rest {
		to, err := s.knownPart(ctx, c, known)
		if err != nil {
			return delta{}, err
		}
		if from, _, err = s.merger().Trees(ctx, c.From, from, to); err != nil {
			return delta{}, err
		}
	}
	return delta{from: from, to: k.tip(), changesets: k.except(known)}, nil
}

// knownPart returns the tree that a changeset starts from, with as much of the changeset as is known.
func (s *store) knownPart(ctx context.Context, c changeset, known set) (string, error) {
	if known[c.ID] {
		return c.To, nil
	}
	files := slices.DeleteFunc(slices.Clone(c.Files), func(path string) bool { return !known[fileKey(c.ID, path)] })
	if len(files) == 0 {
		return c.From, nil
	}
	undo, err := s.git().DiffTrees(ctx, c.To, c.From)
	if err != nil {
		return "", err
	}
	return s.git().EditTree(ctx, c.To, git.Except(undo, files))
}

// push merges work onto the top of a stack, and returns the new conflicts.
func (s *store) push(ctx context.Context, k *stack, work delta) ([]conflict, error) {
	if len(work.changesets) == 0 {
		return nil, nil
	}
	var found []edit
	for _, c := range work.changesets {
		found = append(found, git.Except(c.Found, git.Paths(found))...)
	}
	if err := s.backfill(ctx, k, found); err != nil {
		return nil, err
	}
	tree, conflicts, err := s.merger().Trees(ctx, work.from, k.tip(), work.to)
	if err != nil {
		return nil, err
	}
	for _, c := range work.changesets {
		c.Upto = ""
		k.Parts = append(k.Parts, c)
	}
	last := &k.Parts[len(k.Parts)-1]
	last.Upto = tree
	last.Marks = slices.Concat(last.Marks, conflicts)
	return conflicts, nil
}

func conflictsOf(changesets []changeset) (conflicts []conflict) {
	for _, c := range changesets {
		conflicts = append(conflicts, c.Marks...)
	}
	return conflicts
}

// unresolved returns the files of work that still have conflict markers or sidecars.
func (s *store) unresolved(ctx context.Context, work delta) ([]string, error) {
	return s.merger().Unresolved(ctx, work.from, work.to, conflictsOf(work.changesets))
}
