package git

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
)

// DiffTrees returns the edits that turn one tree into another.
func (g Git) DiffTrees(ctx context.Context, from, to string) (edits []Edit, err error) {
	if from == to {
		return nil, nil
	}
	items, err := g.List(ctx, "diff-tree", "-r", "-z", "--no-renames", from, to)
	if err != nil {
		return nil, err
	}
	side := func(mode, blob string) Entry {
		if mode == "000000" {
			return Entry{}
		}
		return Entry{mode, blob}
	}
	for pair := range slices.Chunk(items, 2) {
		f := strings.Fields(pair[0][1:]) // ":oldMode newMode oldBlob newBlob status"
		edits = append(edits, Edit{pair[1], side(f[0], f[2]), side(f[1], f[3])})
	}
	return edits, nil
}

// Stage puts the new side of each edit in the index. It looks at no file.
func (g Git) Stage(ctx context.Context, edits []Edit) error {
	if len(edits) == 0 {
		return nil
	}
	var lines []string
	for _, e := range edits {
		if e.New.Absent() {
			e.New = Entry{Mode: "0", Blob: e.Old.Blob}
		}
		lines = append(lines, e.New.Mode+" "+e.New.Blob+"\t"+e.Path)
	}
	return g.Stdin(lines, "\x00").Do(ctx, "update-index", "-z", "--index-info")
}

// CommitOf returns the fast-import command that adds a commit of tree to ref.
func CommitOf(ref, tree string) string {
	return "commit " + ref + "\ncommitter <> 0 +0000\ndata 0\nM 040000 " + tree + ` ""`
}

// EditTree returns a tree with edits made. It uses fast-import which, unlike an index, reads only the folders they touch.
func (g Git) EditTree(ctx context.Context, tree string, edits []Edit) (string, error) {
	if len(edits) == 0 {
		return tree, nil
	}
	script := []string{CommitOf("refs/amend", tree)}
	for _, e := range edits {
		if e.New.Absent() {
			script = append(script, "D "+Quote(e.Path))
		} else {
			script = append(script, "M "+e.New.Mode+" "+e.New.Blob+" "+Quote(e.Path))
		}
	}
	script = append(script, `ls ""`, "", "reset refs/amend") // Print the tree, and write no ref.
	// The objects are unpacked, because what stays in a pack is never pruned.
	answer, err := g.Config("fastimport.unpackLimit=1000000", "core.fsync=none").Stdin(script, "\n").Line(ctx, "fast-import", "--quiet")
	return strings.TrimSpace(strings.TrimPrefix(answer, "040000 tree ")), err
}

// ListTree returns the files of a tree by their paths.
func (g Git) ListTree(ctx context.Context, tree string) (map[string]Entry, error) {
	return g.lsTree(ctx, "-r", tree)
}

// maxArguments is how many bytes of paths any system takes on a command line.
const maxArguments = 24 << 10

// ListAround returns at least what a tree has at paths and at the folders above them, and its files of a name in those folders
// and at the top. Unless the paths are many, it reads only those folders.
func (g Git) ListAround(ctx context.Context, tree string, paths []string, name string) (map[string]Entry, error) {
	wanted := map[string]bool{name: true}
	for _, file := range paths {
		wanted[file] = true
		for _, dir := range FoldersOf(file) {
			wanted[dir], wanted[dir+"/"+name] = true, true
		}
	}
	arguments := slices.Collect(maps.Keys(wanted))
	if len(strings.Join(arguments, `" "`)) > maxArguments {
		return g.lsTree(ctx, "-r", "-t", tree)
	}
	return g.lsTree(ctx, append([]string{"-t", tree, "--"}, arguments...)...)
}

// FoldersOf returns the folders above a path, the nearest first.
func FoldersOf(file string) (folders []string) {
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	return folders
}

func (g Git) lsTree(ctx context.Context, args ...string) (map[string]Entry, error) {
	lines, err := g.List(ctx, append([]string{"ls-tree", "-z"}, args...)...)
	entries := make(map[string]Entry, len(lines))
	for _, line := range lines {
		fields, path := SplitRecord(line) // mode, type, blob
		entries[path] = Entry{fields[0], fields[2]}
	}
	return entries, err
}

// IgnoredAmong returns those of paths that the ignore rules match, tracked or not. None may lie behind a link.
func (g Git) IgnoredAmong(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var asked []string
	for _, name := range paths {
		asked = append(asked, "./"+name) // So it is not read as a pathspec with magic.
	}
	found, err := g.Setenv("GIT_LITERAL_PATHSPECS=0").Stdin(asked, "\x00").List(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !ExitedWith(err, 1) {
		return nil, err
	}
	for i, name := range found {
		found[i] = strings.TrimPrefix(name, "./")
	}
	return found, nil
}

// ResolveCommit returns the commit that ref names, or "" if there is none.
func (g Git) ResolveCommit(ctx context.Context, ref string) (string, error) {
	if ref == "" || strings.HasPrefix(ref, "^") || strings.ContainsRune(ref, 0) {
		return "", nil
	}
	commit, err := g.Line(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if ExitedWith(err, 1) {
		return "", nil
	}
	return commit, err
}

// EmptyTree returns the tree without files.
func (g Git) EmptyTree(ctx context.Context) (string, error) { return g.Line(ctx, "mktree") }

// ListFolders returns the paths of all the folders of a tree.
func (g Git) ListFolders(ctx context.Context, tree string) ([]string, error) {
	return g.List(ctx, "ls-tree", "-r", "-d", "-z", "--name-only", tree)
}

// Staged returns the files in the index whose paths start with prefix.
func (g Git) Staged(ctx context.Context, prefix string) (map[string]Entry, error) {
	lines, err := g.List(ctx, "ls-files", "-z", "--stage", "--", cmp.Or(prefix, "."))
	entries := make(map[string]Entry, len(lines))
	for _, line := range lines {
		fields, path := SplitRecord(line)
		entries[path] = Entry{fields[0], fields[1]}
	}
	return entries, err
}
