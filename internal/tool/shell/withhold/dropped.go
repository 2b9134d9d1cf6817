package withhold

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

const (
	// maxUnnamed is how many blobs are hidden only because nothing tells which file they were. Each costs every command a mount.
	maxUnnamed = 32
	// maxPackIndexes is the size of the pack indexes, about 70,000 objects, up to which all of history is walked.
	maxPackIndexes = 2 << 20
)

// unreachable lists the objects of a repository that no ref or reflog reaches, newest first. Git keeps them for weeks after
// a file was unstaged or a stash was dropped.
type unreachable struct{ commits, blobs []string }

// unreachableIn runs git only if objects or refs have changed, and not each time that an editor refreshes the index.
func (k *Keeper) unreachableIn(ctx context.Context, g *policy.Guard, r secret.Repository) (unreachable, error) {
	files := append(looseFolders(r), refFiles(r)...)
	return k.unreachable.Get(fmt.Sprint(r, g.Workspace), files, nil, func() (found unreachable, err error) {
		git := k.plumbing(g, r)
		stored := looseObjects(r)
		walk := []string{"--unpacked"}
		if hasSmallPacks(r) {
			walk = nil
			for id := range strings.FieldsSeq(git.output(ctx, nil, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)")) {
				if _, isLoose := stored[id]; !isLoose {
					stored[id] = time.Time{}
				}
			}
		}
		for _, id := range git.reachable(ctx, walk...) {
			delete(stored, id)
		}
		if git.failed || len(stored) == 0 { // after a failed walk, committed files would seem unreachable
			return found, git.err
		}
		ids := slices.Sorted(maps.Keys(stored))
		slices.SortStableFunc(ids, func(a, b string) int { return stored[b].Compare(stored[a]) })
		byType := git.byType(ctx, ids)
		return unreachable{commits: byType["commit"], blobs: byType["blob"]}, git.err
	})
}

// looseFolders returns the folders in which git stores the objects that are in no pack.
func looseFolders(r secret.Repository) (folders []string) {
	for firstByte := range 256 {
		folders = append(folders, filepath.Join(r.Common, "objects", fmt.Sprintf("%02x", firstByte)))
	}
	return folders
}

// looseObjects returns when each object that is in no pack was last written, by its id.
func looseObjects(r secret.Repository) map[string]time.Time {
	written := map[string]time.Time{}
	for _, folder := range looseFolders(r) {
		entries, _ := os.ReadDir(folder) // git makes it with its first object
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && !strings.HasPrefix(entry.Name(), "tmp_") {
				written[filepath.Base(folder)+entry.Name()] = info.ModTime()
			}
		}
	}
	return written
}

// hasSmallPacks reports whether a repository has packs, and so few objects in them that a walk through all is quick.
func hasSmallPacks(r secret.Repository) bool {
	var size int64
	for _, path := range packIndexes(r) {
		if info, err := os.Stat(path); err == nil {
			size += info.Size()
		}
	}
	borrows := fsx.Exists(filepath.Join(r.Common, "objects", "info", "alternates"))
	return size > 0 && size <= maxPackIndexes && !borrows
}

// addDropped finds the versions of secret files among the unreachable objects. indexed has those that an index still holds.
func (x *repositoryScan) addDropped(ctx context.Context, k *Keeper, indexed []gitObject) error {
	lost, err := k.unreachableIn(ctx, x.guard, x.git.repository)
	if err != nil || len(lost.blobs) == 0 {
		return err
	}
	unnamed := setOf(lost.blobs)
	for _, object := range indexed {
		delete(unnamed, object.id)
	}
	var trees []string
	for _, commit := range lost.commits {
		trees = append(trees, commit+"^{tree}")
	}
	named := x.git.notInHead(ctx, trees)
	for _, blob := range x.secretBlobs(ctx, named) {
		if unnamed[blob.id] {
			x.found.dropped = append(x.found.dropped, blob.id)
		}
	}
	if len(x.found.dropped) > 0 {
		x.found.holders = slices.Concat(x.found.holders, lost.commits, idsOf(named))
	}
	for _, object := range named {
		delete(unnamed, object.id)
	}
	if len(unnamed) == 0 {
		return nil
	}
	for _, id := range x.presentSecrets(ctx, k) {
		if unnamed[id] {
			x.found.dropped = append(x.found.dropped, id)
			delete(unnamed, id)
		}
	}
	if x.guard.Hides(x.found.abs(".env")) { // else the worker may read secret files
		newest := slices.DeleteFunc(slices.Clone(lost.blobs), func(id string) bool { return !unnamed[id] })
		x.found.unnamed = newest[:min(len(newest), maxUnnamed)]
	}
	return nil
}

// presentSecrets returns the ids that git would give to the secret files in the working tree.
func (x *repositoryScan) presentSecrets(ctx context.Context, k *Keeper) []string {
	roots := slices.DeleteFunc(append(x.guard.Directories(), x.guard.Workspace), func(dir string) bool {
		return !fsx.Within(x.found.Top, dir) && !fsx.Within(dir, x.found.Top)
	})
	found := k.index.Walk(ctx, x.guard, scan.OutermostFolders(roots)...)
	var paths []string
	for _, path := range slices.Concat(found.Hidden, found.Masked) {
		info, err := os.Lstat(path)
		if err == nil && info.Mode().IsRegular() && info.Size() <= secret.MaxFile && !strings.Contains(path, "\n") && x.guard.Withholds(path) {
			paths = append(paths, path)
		}
	}
	return strings.Fields(x.git.output(ctx, paths, "hash-object", "--no-filters", "--stdin-paths"))
}

// borrowed returns what a worker's worktree could read of the original repository's uncommitted files, whose objects it
// borrows. Git stores nothing again that it can borrow, so an unnamed blob that the worktree uses is one of its own files.
func (k *Keeper) borrowed(ctx context.Context, g *policy.Guard) (uncommitted, error) {
	if g.Worktree == "" {
		return uncommitted{}, nil
	}
	original, hasOriginal := secret.FindRepository(g.Workspace)
	own, hasOwn := secret.FindRepository(g.Worktree)
	if !hasOriginal {
		return uncommitted{}, nil
	}
	u, err := k.uncommittedIn(ctx, g, original)
	if err != nil || len(u.unnamed) == 0 || !hasOwn {
		return u, err
	}
	u.unnamed, err = k.unused.Get(fmt.Sprint(own, u.unnamed), stateFiles(own), nil, func() ([]string, error) {
		git := k.plumbing(g, own)
		used := setOf(git.reachable(ctx, "--indexed-objects", "--no-walk"))
		return slices.DeleteFunc(slices.Clone(u.unnamed), func(id string) bool { return used[id] }), git.err
	})
	return u, err
}

func setOf(ids []string) map[string]bool {
	set := make(map[string]bool, len(ids))
	for _, id := range ids {
		set[id] = true
	}
	return set
}
