package worktree

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// String returns the form that Plan.Base has.
func (b baseline) String() string {
	return fmt.Sprintf("%s:%s:%t:%s", b.Tree, b.Commit, b.Pinned, strings.Join(b.Holds, " "))
}

func parseBaseline(name string) baseline {
	tree, rest, _ := strings.Cut(name, ":")
	commit, rest, _ := strings.Cut(rest, ":")
	pinned, holds, _ := strings.Cut(rest, ":")
	return baseline{Tree: tree, Commit: commit, Pinned: pinned == "true", Holds: strings.Fields(holds)}
}

// snapshot records the workspace as it is now, redacted, with the files in extra even if they are ignored. It
// also returns how many changesets have been merged into it.
func (s *store) snapshot(ctx context.Context, extra ...string) (base baseline, mergedCount int, err error) {
	err = s.withWorkspaceLock(ctx, func(log mergeLog) error {
		mergedCount = len(log)
		base, err = s.snapshotLocked(ctx, extra)
		return err
	})
	return base, mergedCount, err
}

// snapshotLocked is snapshot for a caller inside withWorkspaceLock.
func (s *store) snapshotLocked(ctx context.Context, extra []string) (base baseline, err error) {
	x := git.OpenIndex(s.git(), s.repository.Top, s.path("index"))
	var files []string
	var old map[string]entry
	err = parallel(func() (err error) {
		files, err = s.user().ListFiles(ctx)
		return err
	}, func() (err error) {
		if base.Commit, err = s.user().Git.ResolveCommit(ctx, "HEAD"); err != nil {
			return err
		}
		if base.Commit != "" && !fsx.Exists(s.path("index")) {
			s.preload(ctx, base.Commit)
		}
		old, err = x.Git.Staged(ctx, "")
		return err
	})
	if err != nil {
		return base, err
	}
	if base.Tree, err = x.Scan(ctx, old, append(files, extra...)); err != nil {
		return base, err
	}
	base.Tree, err = s.redact(ctx, base)
	return base, err
}

// preload speeds up a store's first snapshot. Writing every file as a loose object takes four times as long as a
// checkout, but git writes no object that it has, and most files are as in HEAD. So their blobs are copied first, as one
// pack. A failure only costs time, because the scan hashes every file and writes what is missing.
func (s *store) preload(ctx context.Context, head string) {
	files, objectDirs, err := s.user().ListCommit(ctx, head)
	if err != nil {
		return
	}
	folder := disk.NewTree(s.repository.Top)
	files = slices.DeleteFunc(files, func(e edit) bool {
		status, _ := folder.Lstat(e.Path) // A sparse checkout may lack most of them.
		return !status.IsFileOrLink
	})
	_ = s.copyBlobs(ctx, git.NewBlobs(files), objectDirs)
}

// importRef copies the files of one of the user's commits into the store.
func (s *store) importRef(ctx context.Context, ref string) (baseline, error) {
	commit, err := s.user().Git.ResolveCommit(ctx, ref)
	if err != nil {
		return baseline{}, err
	}
	if commit == "" {
		return baseline{}, fmt.Errorf("%q names no commit in %s: give a branch, tag or commit that is there "+
			"(git branch --all lists branches), or fetch it first", ref, s.repository.Top)
	}
	files, err := s.importCommit(ctx, commit)
	if err != nil {
		return baseline{}, fmt.Errorf("read the files of %s (a partial clone must fetch them first): %w", ref, err)
	}
	tree, err := s.convertedTree(ctx, files)
	return baseline{Tree: tree, Commit: commit, Pinned: true}, err
}

// importCommit returns the files of a commit, and copies those of their blobs that the store lacks.
func (s *store) importCommit(ctx context.Context, commit string) ([]edit, error) {
	files, objectDirs, err := s.user().ListCommit(ctx, commit)
	if err != nil {
		return nil, err
	}
	return files, s.copyMissingBlobs(ctx, git.NewBlobs(files), objectDirs)
}

// copyMissingBlobs is copyBlobs for those of blobs that the store lacks.
func (s *store) copyMissingBlobs(ctx context.Context, blobs, objectDirs []string) error {
	// With an empty format, cat-file prints only "BLOB missing" for each blob that it lacks.
	report, err := s.git().Stdin(blobs, "\n").Run(ctx, "cat-file", "--buffer", "--batch-check=")
	if err != nil {
		return err
	}
	return s.copyBlobs(ctx, strings.Fields(strings.ReplaceAll(report, " missing", "")), objectDirs)
}

// copyBlobs copies blobs from the user's object folders into the store, as one pack. It compresses nothing anew.
func (s *store) copyBlobs(ctx context.Context, blobs, objectDirs []string) error {
	if len(blobs) == 0 {
		return nil
	}
	return s.git().Alternates(objectDirs...).Stdin(blobs, "\n").
		Do(ctx, "pack-objects", "--quiet", "--window=0", "--compression=0", s.path("objects", "pack", "pack"))
}

// convertedTree returns a tree of files with the line endings and encoding that the user's own checkout would have.
// Otherwise every line would conflict in a merge. It checks them out through a repository that obeys .gitattributes but
// knows no filter, and records the result.
func (s *store) convertedTree(ctx context.Context, files []edit) (string, error) {
	dir := s.tempPath()
	defer os.RemoveAll(dir)
	out := filepath.Join(dir, "files")
	verbatim := s.git().WorkTree(out, filepath.Join(dir, "index"))
	converting := s.gitAt(dir).Alternates(s.path("objects")).WorkTree(out, filepath.Join(dir, "index"))
	if err := cmp.Or(s.initRepository(ctx, dir, ""), os.Mkdir(out, 0o700), verbatim.Stage(ctx, files)); err != nil {
		return "", err
	}
	paths := git.Paths(files)
	switch {
	case s.user().Setting(ctx, "bool-or-str", "core.autocrlf") == "true":
		converting = converting.Config("core.autocrlf=true")
	case s.user().Setting(ctx, "bool-or-str", "core.eol") == "crlf":
		converting = converting.Config("core.eol=crlf")
	case !slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".gitattributes") }):
		return verbatim.Line(ctx, "write-tree")
	default: // Only the files whose attributes ask for it are converted.
		found, err := converting.Stdin(paths, "\x00").
			List(ctx, "check-attr", "--cached", "-z", "--stdin", "eol", "ident", "working-tree-encoding")
		if err != nil {
			return "", err
		}
		paths = nil
		for fields := range slices.Chunk(found, 3) { // path, attribute, value
			if value := fields[2]; value != "unspecified" && value != "unset" && value != "lf" {
				paths = append(paths, fields[0])
			}
		}
		paths = slices.Compact(paths)
	}
	if err := converting.Stdin(paths, "\x00").Do(ctx, "checkout-index", "-z", "--stdin"); err != nil {
		return "", err
	}
	if err := verbatim.Stdin(paths, "\x00").Do(ctx, "update-index", "-z", "--stdin"); err != nil {
		return "", err
	}
	return verbatim.Line(ctx, "write-tree")
}
