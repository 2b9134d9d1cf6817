package withhold

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// uncommitted lists what a repository's index and stash know of the files that a worker may not read. Paths are git's:
// from the top of the working tree, with slashes. A folder stands for all that is in it.
type uncommitted struct {
	secret.Repository
	hidden   []string // tracked, and not to be read, or staged with credentials
	maskable []string // tracked, and not to be read while they hold credentials
	outside  []string // tracked, and outside the working directories

	// The ids of objects that were never committed.
	blobs   []string // the staged and stashed versions of such files
	dropped []string // those that were unstaged, or whose stash was dropped
	unnamed []string // blobs that were unstaged, and may have been such a file
	holders []string // the commits and trees that may lead to one of blobs or dropped

	stashed bool // the stash holds one of blobs
	inHead  bool // a commit that the server made for a worktree holds one
}

// refFiles returns the files of which one changes whenever a repository's HEAD, branches, stash or packs do.
func refFiles(r secret.Repository) []string {
	files := []string{filepath.Join(r.Dir, "HEAD"), r.Branch()}
	for _, name := range []string{"packed-refs", "reftable", "refs/heads", "refs/tags", "logs/refs/stash", "objects/pack"} {
		files = append(files, filepath.Join(r.Common, name))
	}
	return files
}

// stateFiles returns refFiles and the indexes of all the repository's working trees.
func stateFiles(r secret.Repository) []string {
	files := append(refFiles(r), filepath.Join(r.Common, "index"))
	linked, _ := os.ReadDir(filepath.Join(r.Common, "worktrees")) // most repositories have none
	for _, entry := range linked {
		files = append(files, filepath.Join(r.Common, "worktrees", entry.Name(), "index"))
	}
	return append(files, filepath.Join(r.Dir, "index"))
}

// uncommittedIn runs git only if the repository has changed since it last looked under the same rules.
func (k *Keeper) uncommittedIn(ctx context.Context, g *policy.Guard, r secret.Repository) (uncommitted, error) {
	key := fmt.Sprint(r, g.Chain, g.Forbid, g.Grants, g.Private, g.Workspace, g.Worktree)
	return k.uncommitted.Get(key, stateFiles(r), nil, func() (uncommitted, error) {
		x := repositoryScan{
			git: k.plumbing(g, r), guard: g, found: uncommitted{Repository: r}, hiddenFolders: map[string]bool{},
		}
		x.classify(ctx)
		indexed := x.addStaged(ctx)
		x.addStashed(ctx)
		x.addStart(ctx)
		var err error
		if !fsx.Within(r.Top, g.Worktree) { // what a worktree has dropped, its worker had staged
			err = x.addDropped(ctx, k, indexed)
		}
		if err := cmp.Or(err, x.git.err); err != nil {
			return uncommitted{}, fmt.Errorf("list the files that git tracks in %s: %w", r.Top, err)
		}
		return x.found, nil
	})
}

// abs returns the real path for one of git's.
func (u uncommitted) abs(path string) string { return filepath.Join(u.Top, path) }

// repositoryScan fills in an uncommitted.
type repositoryScan struct {
	git           plumbing
	guard         *policy.Guard
	found         uncommitted
	hiddenFolders map[string]bool
	readable      map[string]bool // the ids that other files have in the index
}

// addStaged adds the staged versions of secret files. It returns all the objects that are staged in any working tree.
func (x *repositoryScan) addStaged(ctx context.Context) []gitObject {
	staged := x.git.notInHead(ctx, nil, "--indexed-objects")
	for _, blob := range x.secretBlobs(ctx, staged) {
		x.found.blobs = append(x.found.blobs, blob.id)
		if slices.Contains(x.found.maskable, blob.path) {
			x.found.hidden = append(x.found.hidden, blob.path)
		}
	}
	return staged
}

// addStashed adds the stashed versions of secret files.
func (x *repositoryScan) addStashed(ctx context.Context) {
	var revisions []string
	for stash := range strings.FieldsSeq(x.git.output(ctx, nil, "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--")) {
		revisions = append(revisions, stash, "^"+stash+"^1")
	}
	stashed := x.git.notInHead(ctx, revisions)
	if blobs := x.secretBlobs(ctx, stashed); len(blobs) > 0 {
		x.found.blobs = append(x.found.blobs, idsOf(blobs)...)
		x.found.holders = idsOf(stashed)
		x.found.stashed = true
	}
}

// addStart adds the secret files in the commits that a worktree starts with. Those were made under the rules of its owner,
// which may hide less than the rules of a worker that shares it.
func (x *repositoryScan) addStart(ctx context.Context) {
	support := project.SupportOf(x.guard)
	if !support.Holds(x.git.repository) {
		return
	}
	revisions := strings.Fields(toolchain.ReadStart(support.Path(project.StartRevisions), secret.MaxFile))
	if blobs := x.secretBlobs(ctx, x.git.objects(ctx, revisions)); len(blobs) > 0 {
		x.found.blobs = append(x.found.blobs, idsOf(blobs)...)
		x.found.inHead = true
	}
}

// classify sorts the entries of the index, which git lists as "MODE ID STAGE\tPATH".
func (x *repositoryScan) classify(ctx context.Context) {
	// The setting core.worktree can put the top elsewhere than beside .git.
	if top := strings.TrimSuffix(x.git.output(ctx, nil, "rev-parse", "--show-toplevel"), "\n"); top != "" {
		x.found.Top = fsx.RealPath(filepath.FromSlash(top))
	}
	entries := x.git.output(ctx, nil, "ls-files", "--stage", "-z", "--full-name", "--", ":/")
	const submodule = "160000"
	dirs := x.guard.Directories()
	surroundsDirs := !fsx.WithinAny(dirs, x.found.Top) &&
		slices.ContainsFunc(dirs, func(dir string) bool { return fsx.Within(x.found.Top, dir) })
	x.readable = map[string]bool{}
	for entry := range strings.SplitSeq(entries, "\x00") {
		about, path, _ := strings.Cut(entry, "\t")
		fields := strings.Fields(about)
		if len(fields) != 3 {
			continue
		}
		switch hidden := x.hiddenPart(path, fields[0] == submodule); {
		case hidden != "":
			x.found.hidden = appendNew(x.found.hidden, hidden)
		case x.guard.Masks(x.found.abs(path)):
			x.found.maskable = appendNew(x.found.maskable, path)
		default:
			x.readable[fields[1]] = true
		}
		if !surroundsDirs {
			continue
		}
		if outside := x.outsidePart(path, dirs); outside != "" {
			x.found.outside = appendNew(x.found.outside, outside)
		}
	}
}

// appendNew adds path to a sorted list, unless that ends with it.
func appendNew(list []string, path string) []string {
	if len(list) > 0 && list[len(list)-1] == path {
		return list
	}
	return append(list, path)
}

// hiddenPart returns the outermost folder of path that is hidden whole, else path if that is hidden, else "".
func (x *repositoryScan) hiddenPart(path string, isDir bool) string {
	for i := range len(path) {
		if path[i] != '/' {
			continue
		}
		hidden, known := x.hiddenFolders[path[:i]]
		if !known {
			hidden = scan.Hides(x.guard, x.found.abs(path[:i]), true)
			x.hiddenFolders[path[:i]] = hidden
		}
		if hidden {
			return path[:i]
		}
	}
	if scan.Hides(x.guard, x.found.abs(path), isDir) {
		return path
	}
	return ""
}

// outsidePart returns the outermost part of path that neither lies in one of dirs nor holds one, or "".
func (x *repositoryScan) outsidePart(path string, dirs []string) string {
	for i := range len(path) + 1 {
		if i < len(path) && path[i] != '/' {
			continue
		}
		part := x.found.abs(path[:i])
		if !slices.ContainsFunc(dirs, func(dir string) bool { return fsx.Within(dir, part) || fsx.Within(part, dir) }) {
			return path[:i]
		}
	}
	return ""
}

// secretBlobs returns those of objects that are blobs which the worker may not read.
func (x *repositoryScan) secretBlobs(ctx context.Context, objects []gitObject) []gitObject {
	suspects := slices.DeleteFunc(slices.Clone(objects), func(o gitObject) bool {
		return o.path == "" || x.readable[o.id] || (x.hiddenPart(o.path, false) == "" && !x.guard.Masks(x.found.abs(o.path)))
	})
	if len(suspects) == 0 {
		return nil
	}
	isBlob := setOf(x.git.byType(ctx, idsOf(suspects))["blob"])
	return slices.DeleteFunc(suspects, func(o gitObject) bool { return !isBlob[o.id] || !x.withholds(ctx, o.id, o.path) })
}

// withholds reports whether the worker may not read a blob that lies at path.
func (x *repositoryScan) withholds(ctx context.Context, id, path string) bool {
	if x.hiddenPart(path, false) != "" {
		return true
	}
	format := x.guard.MaskOf(policy.Action{Target: x.found.abs(path)})
	return format.HasCredentials([]byte(x.git.output(ctx, nil, "cat-file", "blob", id)))
}
