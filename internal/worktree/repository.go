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

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/writer"
)

// locateRepository returns the repository around the folder that g starts in.
func locateRepository(ctx context.Context, g git.Git) (repository, error) {
	output, err := g.Line(ctx, "rev-parse", "--path-format=absolute",
		"--show-toplevel", "--show-prefix", "--git-common-dir", "--show-object-format")
	lines := strings.Split(output, "\n")
	switch {
	case git.ExitedWith(err, 128) && strings.Contains(err.Error(), "not a git repository"):
		return repository{}, fmt.Errorf("%s is not in a git repository: run git init there", g.Dir())
	case err != nil:
		return repository{}, err
	case len(lines) != 4:
		return repository{}, fmt.Errorf("git cannot tell where the repository of %q is: install git 2.39 or newer", g.Dir())
	}
	r := repository{Top: filepath.FromSlash(lines[0]), Prefix: lines[1], Common: filepath.FromSlash(lines[2]), Hash: lines[3]}
	if r.Prefix != "" && g.Setenv("GIT_LITERAL_PATHSPECS=0").Do(ctx, "check-ignore", "-q", ".") == nil {
		return repository{}, fmt.Errorf("the git repository at %s ignores %s: run git init there", r.Top, g.Dir())
	}
	return r, nil
}

func (r repository) workspace() string { return filepath.Join(r.Top, r.Prefix) }
func (r repository) objects() string   { return filepath.Join(r.Common, "objects") }

// isWorkspace reports whether dir is the repository's workspace, however it is spelled.
func (r repository) isWorkspace(dir string) bool {
	own, ownErr := os.Stat(r.workspace())
	other, otherErr := os.Stat(dir)
	return dir == r.workspace() || (ownErr == nil && otherErr == nil && os.SameFile(own, other))
}

// inWorkspace reports whether a path of the repository lies in the workspace.
func (r repository) inWorkspace(path string) bool {
	return r.Prefix == "" || fsx.Within(r.Prefix, path)
}

// relative makes paths of the repository start at the workspace.
func (r repository) relative(paths []string) (relative []string) {
	for _, path := range paths {
		relative = append(relative, strings.TrimPrefix(path, r.Prefix))
	}
	return relative
}

// listFiles returns the files that git tracks in a repository and the untracked ones under prefix that it does not
// ignore, and likewise those of the repositories inside it. The untracked files around a workspace are left out,
// because they may be a whole home directory. An inner repository is also listed itself, with a slash at the end.
func listFiles(ctx context.Context, g git.Git, prefix string) ([]string, error) {
	var tracked, files []string
	err := parallel(func() (err error) {
		tracked, err = g.List(ctx, "ls-files", "-z", "--stage")
		return err
	}, func() (err error) {
		files, err = g.List(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--", cmp.Or(prefix, "."))
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, line := range tracked {
		fields, path := git.SplitRecord(line)
		if fields[0] == git.ModeSubmodule {
			path += "/"
		}
		files = append(files, path)
	}
	folder := disk.NewTree(g.Dir())
	for _, dir := range files {
		// In a submodule whose .git is no repository, git finds the outer one, and lists the submodule itself as "./".
		name, nested := strings.CutSuffix(dir, "/")
		if !nested || path.Clean(name) == "." || !folder.IsDir(name) || !disk.Exists(filepath.Join(g.Dir(), dir, ".git")) {
			continue
		}
		inner, err := listFiles(ctx, g.In(filepath.Join(g.Dir(), dir)), "")
		if err != nil {
			return nil, fmt.Errorf("in %s: %w", dir, err)
		}
		for _, path := range inner {
			files = append(files, dir+path)
		}
	}
	return files, nil
}

// userIgnores reports whether the user's git ignores a path, and tracks nothing in it.
func (s *store) userIgnores(ctx context.Context, path string) bool {
	return s.userGit().Setenv("GIT_LITERAL_PATHSPECS=0").Do(ctx, "check-ignore", "-q", "--", "./"+path) == nil
}

// userSetting returns one of the user's git settings, read as the given type, or "" if it is not set.
func (s *store) userSetting(ctx context.Context, kind, name string) string {
	value, _ := s.userGit().Line(ctx, "config", "--type="+kind, "--get", name)
	return value
}

// userExcludes returns the user's ignore rules that are in no .gitignore: the global ones, and info/exclude.
func (s *store) userExcludes(ctx context.Context) []byte {
	local := s.repository.readFile(filepath.Join(s.repository.Common, "info", "exclude"))
	return slices.Concat(s.globalFile(ctx, "core.excludesFile", "ignore"), []byte("\n"), local, []byte("\n"))
}

// globalFile returns the file that one of the user's settings names, or else the one of a name in git's configuration folder.
func (s *store) globalFile(ctx context.Context, setting, name string) []byte {
	configHome := cmp.Or(s.m.host.Getenv("XDG_CONFIG_HOME"), filepath.Join(s.m.host.Home(), ".config"))
	file := cmp.Or(s.userSetting(ctx, "path", setting), filepath.Join(configHome, "git", name))
	return s.repository.readFile(fsx.Abs(s.repository.Top, file))
}

// openWriter returns a writer for the workspace's files under top, which is r.Top or the top of a checkout.
func (r repository) openWriter(top string) (writer.Writer, error) {
	return writer.Open(top, r.Prefix, r.Hash)
}
