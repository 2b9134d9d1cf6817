package worktree

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// These are the modes of an entry.
const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"
	modeFolder     = "040000"
)

func pathsOf(edits []edit) (paths []string) {
	for _, e := range edits {
		paths = append(paths, e.Path)
	}
	return paths
}

// except returns the edits of other files than paths.
func except(edits []edit, paths []string) []edit {
	excluded := setOf(paths)
	return slices.DeleteFunc(slices.Clone(edits), func(e edit) bool { return excluded[e.Path] })
}

// newBlobs returns the blobs that edits write.
func newBlobs(edits []edit) (blobs []string) {
	for _, e := range edits {
		if !e.New.absent() {
			blobs = append(blobs, e.New.Blob)
		}
	}
	return blobs
}

// reversed returns the edits that undo edits.
func reversed(edits []edit) (undo []edit) {
	for _, e := range edits {
		undo = append(undo, edit{e.Path, e.New, e.Old})
	}
	return undo
}

// diffTrees returns the edits that turn one tree into another.
func (g git) diffTrees(ctx context.Context, from, to string) (edits []edit, err error) {
	if from == to {
		return nil, nil
	}
	items, err := g.list(ctx, "diff-tree", "-r", "-z", "--no-renames", from, to)
	if err != nil {
		return nil, err
	}
	side := func(mode, blob string) entry {
		if mode == "000000" {
			return entry{}
		}
		return entry{mode, blob}
	}
	for pair := range slices.Chunk(items, 2) {
		f := strings.Fields(pair[0][1:]) // ":oldMode newMode oldBlob newBlob status"
		edits = append(edits, edit{pair[1], side(f[0], f[2]), side(f[1], f[3])})
	}
	return edits, nil
}

// stage puts the new side of each edit in the index. It looks at no file.
func (g git) stage(ctx context.Context, edits []edit) error {
	if len(edits) == 0 {
		return nil
	}
	var lines []string
	for _, e := range edits {
		if e.New.absent() {
			e.New = entry{Mode: "0", Blob: e.Old.Blob}
		}
		lines = append(lines, e.New.Mode+" "+e.New.Blob+"\t"+e.Path)
	}
	return g.stdin(lines, "\x00").do(ctx, "update-index", "-z", "--index-info")
}

// commitOf returns the fast-import command that adds a commit of tree to ref.
func commitOf(ref, tree string) string {
	return "commit " + ref + "\ncommitter <> 0 +0000\ndata 0\nM 040000 " + tree + ` ""`
}

// editTree returns a tree with edits made. It uses fast-import which, unlike an index, reads only the folders they touch.
func (g git) editTree(ctx context.Context, tree string, edits []edit) (string, error) {
	if len(edits) == 0 {
		return tree, nil
	}
	script := []string{commitOf("refs/amend", tree)}
	for _, e := range edits {
		if e.New.absent() {
			script = append(script, "D "+quote(e.Path))
		} else {
			script = append(script, "M "+e.New.Mode+" "+e.New.Blob+" "+quote(e.Path))
		}
	}
	script = append(script, `ls ""`, "", "reset refs/amend") // Print the tree, and write no ref.
	// The objects are unpacked, because what stays in a pack is never pruned.
	answer, err := g.config("fastimport.unpackLimit=1000000", "core.fsync=none").stdin(script, "\n").line(ctx, "fast-import", "--quiet")
	return strings.TrimSpace(strings.TrimPrefix(answer, "040000 tree ")), err
}

// readBlobs returns the content of each of blobs.
func (g git) readBlobs(ctx context.Context, blobs []string) (map[string]string, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	rest, err := g.stdin(blobs, "\n").run(ctx, "cat-file", "--batch=%(objectsize)")
	if err != nil {
		return nil, err
	}
	contents := map[string]string{}
	for _, blob := range blobs {
		header, body, _ := strings.Cut(rest, "\n")
		size, err := strconv.Atoi(header)
		if err != nil || size >= len(body) {
			return nil, fmt.Errorf("git cat-file: %s", header)
		}
		contents[blob] = body[:size]
		rest = body[size+1:]
	}
	return contents, nil
}

// writeBlob stores content, and returns its blob.
func (g git) writeBlob(ctx context.Context, content string) (string, error) {
	return g.stdin([]string{content}, "").line(ctx, "hash-object", "-w", "--stdin")
}

// listTree returns the files of a tree by their paths.
func (g git) listTree(ctx context.Context, tree string) (map[string]entry, error) {
	return g.lsTree(ctx, "-r", tree)
}

// maxArguments is how many bytes of paths any system takes on a command line.
const maxArguments = 24 << 10

// listAround returns at least what a tree has at paths and at the folders above them, and its files of a name in those folders
// and at the top. Unless the paths are many, it reads only those folders.
func (g git) listAround(ctx context.Context, tree string, paths []string, name string) (map[string]entry, error) {
	wanted := setOf(append([]string{name}, paths...))
	for _, file := range paths {
		for _, dir := range foldersOf(file) {
			wanted[dir], wanted[dir+"/"+name] = true, true
		}
	}
	arguments := slices.Collect(maps.Keys(wanted))
	if len(strings.Join(arguments, `" "`)) > maxArguments {
		return g.lsTree(ctx, "-r", "-t", tree)
	}
	return g.lsTree(ctx, append([]string{"-t", tree, "--"}, arguments...)...)
}

// foldersOf returns the folders above a path, the nearest first.
func foldersOf(file string) (folders []string) {
	for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
		folders = append(folders, dir)
	}
	return folders
}

func (g git) lsTree(ctx context.Context, args ...string) (map[string]entry, error) {
	lines, err := g.list(ctx, append([]string{"ls-tree", "-z"}, args...)...)
	entries := make(map[string]entry, len(lines))
	for _, line := range lines {
		fields, path := splitRecord(line) // mode, type, blob
		entries[path] = entry{fields[0], fields[2]}
	}
	return entries, err
}

// ignoredAmong returns those of paths that the ignore rules match, tracked or not. None may lie behind a link.
func (g git) ignoredAmong(ctx context.Context, paths []string) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var asked []string
	for _, name := range paths {
		asked = append(asked, "./"+name) // So it is not read as a pathspec with magic.
	}
	found, err := g.setenv("GIT_LITERAL_PATHSPECS=0").stdin(asked, "\x00").list(ctx, "check-ignore", "--no-index", "-z", "--stdin")
	if err != nil && !exitedWith(err, 1) {
		return nil, err
	}
	for i, name := range found {
		found[i] = strings.TrimPrefix(name, "./")
	}
	return found, nil
}
