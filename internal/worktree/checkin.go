package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// ignoredAmong returns those of the edits of work that git add would pass over: their files are not in the parent, and are
// ignored by the worktree's rules or the user's.
func (j *commitJob) ignoredAmong(ctx context.Context, work delta, edits []edit, parent map[string]entry) ([]edit, error) {
	isTracked := func(e edit) bool { return !parent[e.Path].Absent() && parent[e.Path].Mode != git.ModeFolder }
	untracked := slices.DeleteFunc(slices.Clone(edits), isTracked)
	if len(untracked) == 0 {
		return nil, nil
	}
	files, err := j.git().ListAround(ctx, work.to, git.Paths(untracked), ".gitignore")
	if err != nil {
		return nil, err
	}
	dir := j.tempPath()
	defer os.RemoveAll(dir)
	g, err := j.writeOut(ctx, dir, named(files, ".gitignore"))
	if err != nil {
		return nil, err
	}
	excludes := filepath.Join(dir, "exclude")
	present := slices.Clone(untracked) // A file that is deleted is listed as it was.
	for i, e := range present {
		present[i].New = cmp.Or(e.New, e.Old)
	}
	if err := cmp.Or(disk.WriteFile(excludes, j.user().Excludes(ctx)), g.Stage(ctx, present)); err != nil {
		return nil, err
	}
	paths, err := g.List(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-per-directory=.gitignore", "--exclude-from="+excludes)
	if err != nil {
		return nil, err
	}
	// A worktree lacks a .gitignore that ignores itself, as a virtualenv's does. But work may also take a rule away.
	if !slices.ContainsFunc(edits, func(e edit) bool { return path.Base(e.Path) == ".gitignore" }) {
		folder := disk.NewTree(j.repository.Top)
		var asked []string
		for _, e := range untracked {
			if folder.AdmitsFolder(path.Dir(e.Path)) { // Git refuses a path behind a link.
				asked = append(asked, e.Path)
			}
		}
		found, err := j.user().Git.IgnoredAmong(ctx, asked)
		if err != nil {
			return nil, err
		}
		paths = append(paths, found...)
	}
	ignored := setOf(paths)
	return slices.DeleteFunc(untracked, func(e edit) bool { return !ignored[e.Path] }), nil
}

// named returns the edits that add those of files which have a name, in whatever folder.
func named(files map[string]entry, name string) (edits []edit) {
	for file, e := range files {
		if path.Base(file) == name && e.IsFile() {
			edits = append(edits, edit{Path: file, New: e})
		}
	}
	return edits
}

// writeOut writes the new side of edits, byte for byte, in a folder under dir. It returns a git whose index lists them.
func (s *store) writeOut(ctx context.Context, dir string, edits []edit) (git.Git, error) {
	out := filepath.Join(dir, "files")
	g := s.git().WorkTree(out, filepath.Join(dir, "written"))
	if err := os.MkdirAll(out, 0o700); err != nil {
		return g, err
	}
	if err := g.Stage(ctx, edits); err != nil {
		return g, err
	}
	return g, g.Do(ctx, "checkout-index", "--all", "--force")
}

// checkIn returns edits with the blobs that git add would make of their files on the parent, with line endings and encodings
// converted. It refuses a file that has a filter, whose program would have to run.
func (j *commitJob) checkIn(ctx context.Context, edits []edit, parent map[string]entry) ([]edit, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	dir := j.tempPath()
	defer os.RemoveAll(dir)
	files := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.New.IsFile() })
	if j.user().Setting(ctx, "bool", "core.ignorecase") == "true" {
		if err := refuseCaseTwins(files); err != nil {
			return nil, err
		}
	}
	isOther := func(e edit) bool { return !strings.EqualFold(path.Base(e.Path), ".gitattributes") }
	verbatim, err := j.writeOut(ctx, dir, slices.DeleteFunc(slices.Clone(files), isOther))
	if err != nil {
		return nil, err
	}
	// The parent's files are in the index, because git leaves the line endings of a file alone that was committed with CRLF.
	autoCRLF := cmp.Or(j.user().Setting(ctx, "bool-or-str", "core.autocrlf"), "false")
	g, err := j.convertingGit(ctx, dir, verbatim.Dir(), autoCRLF)
	if err != nil {
		return nil, err
	}
	staged := named(parent, ".gitattributes")
	for _, e := range edits {
		if e.New.Absent() {
			staged = append(staged, e)
		} else if old := parent[e.Path]; old.IsFile() {
			staged = append(staged, edit{Path: e.Path, New: old})
		}
	}
	if err := g.Stage(ctx, staged); err != nil {
		return nil, err
	}
	converted, err := convertedByAttributes(ctx, g, git.Paths(edits))
	if err != nil {
		return nil, err
	}
	// A file that git converts in no way keeps its blob, and so need not be written out.
	files = slices.DeleteFunc(files, func(e edit) bool { return autoCRLF == "false" && !converted[e.Path] })
	if len(files) == 0 {
		return slices.Clone(edits), nil
	}
	if _, err := j.writeOut(ctx, dir, files); err != nil {
		return nil, err
	}
	if err := g.Stdin(git.Paths(files), "\x00").Do(ctx, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	added, err := g.Staged(ctx, "")
	isAdded := setOf(git.Paths(files))
	edits = slices.Clone(edits)
	for i, e := range edits {
		if isAdded[e.Path] {
			edits[i].New.Blob = added[e.Path].Blob
		}
	}
	return edits, err
}

// refuseCaseTwins returns an error if two files have names that differ only in case. Where the disk ignores case, git would
// keep one of them without a word.
func refuseCaseTwins(files []edit) error {
	seen := map[string]string{}
	for _, e := range files {
		folded := strings.ToLower(e.Path)
		if twin, found := seen[folded]; found {
			return fmt.Errorf("%s and %s are one file on this disk, which ignores case: have a worker rename one of them", twin, e.Path)
		}
		seen[folded] = e.Path
	}
	return nil
}

// convertedByAttributes returns those of paths whose attributes may make git add change their content. It refuses a filter.
func convertedByAttributes(ctx context.Context, g git.Git, paths []string) (set, error) {
	found, err := g.Stdin(paths, "\x00").
		List(ctx, "check-attr", "-z", "--stdin", "filter", "text", "crlf", "eol", "ident", "working-tree-encoding")
	if err != nil {
		return nil, err
	}
	converted := set{}
	for fields := range slices.Chunk(found, 3) {
		switch file, attribute, value := fields[0], fields[1], fields[2]; {
		case value == "unspecified" || value == "unset":
		case attribute == "filter":
			return nil, fmt.Errorf("%s is committed through the git filter %q, and a merge runs no such program: "+
				"merge into the workspace, and commit there", file, value)
		default:
			converted[file] = true
		}
	}
	return converted, nil
}

// convertingGit makes dir a repository for the files under top that has the user's attributes and line-ending settings, and
// knows no filter. It writes its objects into the store.
func (s *store) convertingGit(ctx context.Context, dir, top, autoCRLF string) (git.Git, error) {
	r := s.repository
	global := filepath.Join(dir, "attributes")
	local := r.ReadFile(filepath.Join(r.Common, "info", "attributes"))
	g := s.gitAt(dir).WorkTree(top, filepath.Join(dir, "index")).Setenv("GIT_OBJECT_DIRECTORY="+s.path("objects")).Alternates(r.Objects()).
		Config("core.attributesFile="+global, "core.autocrlf="+autoCRLF)
	return g, cmp.Or(
		s.initRepository(ctx, dir, string(local)),
		disk.WriteFile(global, s.user().GlobalFile(ctx, "core.attributesFile", "attributes")))
}

// roundTrip returns edits with their files as they would be once committed on the parent and checked out again.
func (j *commitJob) roundTrip(ctx context.Context, edits []edit, parent map[string]entry) ([]edit, error) {
	edits, err := j.checkIn(ctx, edits, parent)
	if err != nil || len(edits) == 0 {
		return nil, err
	}
	tree, err := j.convertedTree(ctx, slices.Concat(named(parent, ".gitattributes"), edits))
	if err != nil {
		return nil, err
	}
	converted, err := j.git().ListTree(ctx, tree)
	for i, e := range edits {
		edits[i].New = converted[e.Path]
	}
	return edits, err
}
