package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// ignoredAmong returns those of the edits of work that git add would pass over: their files are not in the parent, and are
// ignored by the worktree's rules or the user's.
func (j *commitJob) ignoredAmong(ctx context.Context, work delta, edits []edit, parent map[string]entry) ([]edit, error) {
	untracked := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !parent[e.Path].absent() && parent[e.Path].Mode != modeFolder })
	if len(untracked) == 0 {
		return nil, nil
	}
	files, err := j.git().listAround(ctx, work.to, pathsOf(untracked), ".gitignore")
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
	if err := cmp.Or(writeFile(excludes, j.userExcludes(ctx)), g.stage(ctx, present)); err != nil {
		return nil, err
	}
	paths, err := g.list(ctx, "ls-files", "-z", "--cached", "--ignored", "--exclude-per-directory=.gitignore", "--exclude-from="+excludes)
	if err != nil {
		return nil, err
	}
	// A worktree lacks a .gitignore that ignores itself, as a virtualenv's does. But work may also take a rule away.
	if !slices.ContainsFunc(edits, func(e edit) bool { return path.Base(e.Path) == ".gitignore" }) {
		disk := newDirTree(j.repository.Top)
		var asked []string
		for _, e := range untracked {
			if disk.isDir(path.Dir(e.Path)) || disk.isFree(e.Path) { // Git refuses a path behind a link.
				asked = append(asked, e.Path)
			}
		}
		found, err := j.userGit().ignoredAmong(ctx, asked)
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
		if path.Base(file) == name && e.isFile() {
			edits = append(edits, edit{Path: file, New: e})
		}
	}
	return edits
}

// writeOut writes the new side of edits, byte for byte, in a folder under dir. It returns a git whose index lists them.
func (s *store) writeOut(ctx context.Context, dir string, edits []edit) (git, error) {
	out := filepath.Join(dir, "files")
	g := s.git().workTree(out, filepath.Join(dir, "written"))
	if err := os.MkdirAll(out, 0o700); err != nil {
		return g, err
	}
	if err := g.stage(ctx, edits); err != nil {
		return g, err
	}
	return g, g.do(ctx, "checkout-index", "--all")
}

// checkIn returns edits with the blobs that git add would make of their files on the parent, with line endings and encodings
// converted. It refuses a file that has a filter, whose program would have to run.
func (j *commitJob) checkIn(ctx context.Context, edits []edit, parent map[string]entry) ([]edit, error) {
	if len(edits) == 0 {
		return nil, nil
	}
	dir := j.tempPath()
	defer os.RemoveAll(dir)
	files := slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return !e.New.isFile() })
	verbatim, err := j.writeOut(ctx, dir, files)
	if err != nil {
		return nil, err
	}
	// The parent's files are in the index, because git leaves the line endings of a file alone that was committed with CRLF.
	g, err := j.convertingGit(ctx, dir, verbatim.dir)
	if err != nil {
		return nil, err
	}
	staged := named(parent, ".gitattributes")
	for _, e := range edits {
		if e.New.absent() {
			staged = append(staged, e)
		} else if old := parent[e.Path]; old.isFile() {
			staged = append(staged, edit{Path: e.Path, New: old})
		}
	}
	if err := g.stage(ctx, staged); err != nil {
		return nil, err
	}
	filters, err := g.stdin(pathsOf(edits), "\x00").list(ctx, "check-attr", "-z", "--stdin", "filter")
	if err != nil {
		return nil, err
	}
	for fields := range slices.Chunk(filters, 3) { // path, attribute, value
		if filter := fields[2]; filter != "unspecified" && filter != "unset" {
			return nil, fmt.Errorf("%s is committed through the git filter %q, and a merge runs no such program: "+
				"merge into the workspace, and commit there", fields[0], filter)
		}
	}
	if err := g.stdin(pathsOf(files), "\x00").do(ctx, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return nil, err
	}
	added, err := index{git: g}.entries(ctx, "")
	edits = slices.Clone(edits)
	for i, e := range edits {
		if e.New.isFile() {
			edits[i].New.Blob = added[e.Path].Blob
		}
	}
	return edits, err
}

// convertingGit makes dir a repository for the files under top that has the user's attributes and line-ending settings, and
// knows no filter. It writes its objects into the store.
func (s *store) convertingGit(ctx context.Context, dir, top string) (git, error) {
	r := s.repository
	global := filepath.Join(dir, "attributes")
	local := r.readFile(filepath.Join(r.Common, "info", "attributes"))
	g := s.gitAt(dir).workTree(top, filepath.Join(dir, "index")).setenv("GIT_OBJECT_DIRECTORY="+s.path("objects")).alternates(r.objects()).
		config("core.attributesFile="+global, "core.autocrlf="+cmp.Or(s.userSetting(ctx, "bool-or-str", "core.autocrlf"), "false"))
	return g, cmp.Or(s.initRepository(ctx, dir, string(local)), writeFile(global, s.globalFile(ctx, "core.attributesFile", "attributes")))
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
	converted, err := j.git().listTree(ctx, tree)
	for i, e := range edits {
		edits[i].New = converted[e.Path]
	}
	return edits, err
}
