package shell

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// uncommitted lists what a repository's index and stash know of the files that a worker may not read. Paths are git's:
// from the top of the working tree, with slashes. A folder stands for all that is in it.
type uncommitted struct {
	secret.Repository
	hidden   []string // tracked, and not to be read, or staged with credentials
	maskable []string // tracked, and not to be read while they hold credentials
	outside  []string // tracked, and outside the working directories
	blobs    []string // the ids of such files' staged and stashed versions
	stash    []string // if the stash holds one of those: the ids of all its objects
}

// stateFiles returns the files of which one changes whenever a repository's index, HEAD, stash or packs do.
func stateFiles(r secret.Repository) []string {
	return []string{
		filepath.Join(r.Dir, "index"), filepath.Join(r.Dir, "HEAD"), r.Branch(), filepath.Join(r.Common, "packed-refs"),
		filepath.Join(r.Common, "reftable"), filepath.Join(r.Common, "logs", "refs", "stash"), filepath.Join(r.Common, "objects", "pack"),
	}
}

// uncommittedIn runs git only if the repository has changed since it last looked under the same rules.
func (s *shell) uncommittedIn(ctx context.Context, g *policy.Guard, r secret.Repository) (uncommitted, error) {
	key := fmt.Sprint(r, g.Chain, g.Forbid, g.Grants, g.Private, g.Workspace, g.Worktree)
	return s.withheld.uncommitted.get(key, stateFiles(r), func(uncommitted) bool { return true }, func() (uncommitted, error) {
		scan := repositoryScan{host: s.Host, guard: g, found: uncommitted{Repository: r}, hiddenFolders: map[string]bool{}}
		scan.run(ctx)
		if scan.err != nil {
			return uncommitted{}, fmt.Errorf("list the files that git tracks in %s: %w", r.Top, scan.err)
		}
		return scan.found, nil
	})
}

// abs returns the real path for one of git's.
func (u uncommitted) abs(path string) string { return filepath.Join(u.Top, path) }

// repositoryScan fills in an uncommitted.
type repositoryScan struct {
	host          *proc.Host
	guard         *policy.Guard
	found         uncommitted
	hiddenFolders map[string]bool
	readable      map[string]bool // the ids that other files have in the index
	err           error           // the first failure to run git
}

// git returns the output of a command that changes nothing and runs no other program. A git that fails gives what it has
// printed, since the worker's own git will fail in the same way.
func (x *repositoryScan) git(ctx context.Context, input string, args ...string) string {
	var out strings.Builder
	_, err := x.host.Run(ctx, proc.Command{
		Argv: append([]string{"git", "-c", "core.fsmonitor=false"}, args...), Dir: x.found.Top, Stdin: strings.NewReader(input), Stdout: &out,
		Env: []string{"GIT_DIR=" + x.found.Dir, "GIT_INDEX_FILE=" + filepath.Join(x.found.Dir, "index"), "GIT_ALLOW_PROTOCOL="},
	})
	if x.err == nil && !errors.Is(err, exec.ErrNotFound) {
		x.err = err
	}
	return out.String()
}

func (x *repositoryScan) run(ctx context.Context) {
	entries := x.git(ctx, "", "ls-files", "--stage", "-z", "--full-name", "--", ":/")
	stashes := strings.Fields(x.git(ctx, "", "rev-list", "--walk-reflogs", "--ignore-missing", "refs/stash", "--"))
	// The setting core.worktree can put the top elsewhere than beside .git.
	if top := strings.TrimSuffix(x.git(ctx, "", "rev-parse", "--show-toplevel"), "\n"); top != "" {
		x.found.Top = fsx.RealPath(filepath.FromSlash(top))
	}
	x.classify(entries)
	if len(x.found.hidden)+len(x.found.maskable) > 0 {
		_, paths := x.addBlobs(ctx, "--indexed-objects")
		for _, path := range paths {
			if slices.Contains(x.found.maskable, path) {
				x.found.hidden = append(x.found.hidden, path)
			}
		}
	}
	if len(stashes) > 0 {
		revisions := slices.Clone(stashes)
		for _, stash := range stashes {
			revisions = append(revisions, "^"+stash+"^1")
		}
		if objects, paths := x.addBlobs(ctx, revisions...); len(paths) > 0 {
			x.found.stash = objects
		}
	}
}

// classify sorts the entries of the index, each of which is "MODE ID STAGE\tPATH".
func (x *repositoryScan) classify(entries string) {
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
			hidden = hides(x.guard, x.found.abs(path[:i]), true)
			x.hiddenFolders[path[:i]] = hidden
		}
		if hidden {
			return path[:i]
		}
	}
	if hides(x.guard, x.found.abs(path), isDir) {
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

// addBlobs adds the blobs that revisions reach, that HEAD lacks and that the worker may not read. It returns the ids of all
// the objects that it saw, and the paths of those blobs.
func (x *repositoryScan) addBlobs(ctx context.Context, revisions ...string) (objects, paths []string) {
	list := slices.Concat([]string{"rev-list", "--objects", "--ignore-missing"}, revisions, []string{"^HEAD^{tree}", "--"})
	pathOf := map[string]string{}
	var suspects strings.Builder
	for line := range strings.Lines(x.git(ctx, "", list...)) {
		id, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		objects = append(objects, id)
		if path != "" && !x.readable[id] && (x.hiddenPart(path, false) != "" || x.guard.Masks(x.found.abs(path))) {
			pathOf[id] = path
			suspects.WriteString(id + "\n")
		}
	}
	if len(pathOf) == 0 {
		return objects, nil
	}
	for line := range strings.Lines(x.git(ctx, suspects.String(), "cat-file", "--batch-check=%(objecttype) %(objectname)")) {
		if id, isBlob := strings.CutPrefix(strings.TrimSpace(line), "blob "); isBlob && x.withholds(ctx, id, pathOf[id]) {
			x.found.blobs = append(x.found.blobs, id)
			paths = append(paths, pathOf[id])
		}
	}
	return objects, paths
}

// withholds reports whether the worker may not read a blob that lies at path.
func (x *repositoryScan) withholds(ctx context.Context, id, path string) bool {
	if x.hiddenPart(path, false) != "" {
		return true
	}
	format := x.guard.MaskOf(policy.Action{Target: x.found.abs(path)})
	return format.HasCredentials([]byte(x.git(ctx, "", "cat-file", "blob", id)))
}
