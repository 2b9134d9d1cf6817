package shell

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

// listTimeout ends a git that hangs, as it does on a named pipe called .gitignore.
const listTimeout = 20 * time.Second

// repositoryTops remembers, for each folder, the top of the git working tree that holds it.
type repositoryTops map[string]string

// newRepositoryTops returns the tops for a worker. With several users, no repository above its workspace counts.
func newRepositoryTops(g *policy.Guard) repositoryTops {
	if g.Confined {
		return repositoryTops{filepath.Dir(g.Workspace): ""}
	}
	return repositoryTops{}
}

// of returns the top of the innermost working tree that holds dir, or "".
func (t repositoryTops) of(dir string) string {
	top, known := t[dir]
	if known {
		return top
	}
	if _, err := fsx.Lstat(filepath.Join(dir, ".git")); err == nil {
		top = dir
	} else if parent := filepath.Dir(dir); parent != dir {
		top = t.of(parent)
	}
	t[dir] = top
	return top
}

// group returns git's names for paths, by the top of their working trees. It leaves out those that lie in none.
func (t repositoryTops) group(paths []string) map[string][]string {
	groups := map[string][]string{}
	for _, path := range paths {
		top := t.of(filepath.Dir(path))
		if name, ok := fsx.Rel(top, path); ok {
			groups[top] = append(groups[top], filepath.ToSlash(name))
		}
	}
	return groups
}

// lister runs the git commands that list files. They write nothing, and start no program from git's configuration.
type lister struct {
	host    *proc.Host
	sandbox *proc.Sandbox // set with several users
}

// list returns the items that git prints. If git fails there are none, so that no file is taken for an ignored one.
func (l lister) list(ctx context.Context, dir string, input []string, args ...string) []string {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var stdin, stdout strings.Builder
	for _, item := range input {
		stdin.WriteString(item + "\x00")
	}
	git := []string{"git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=" + os.DevNull, "-c", "safe.bareRepository=explicit"}
	_, _ = l.host.Run(ctx, proc.Command{
		Argv: append(git, args...), Dir: dir, Sandbox: l.sandbox, Stdin: strings.NewReader(stdin.String()), Stdout: &stdout,
		Env: []string{"GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=", "GIT_FLUSH=0"},
	})
	items := strings.Split(stdout.String(), "\x00")
	return items[:len(items)-1]
}

// ignored returns those of names that git ignores in the working tree at top.
func (l lister) ignored(ctx context.Context, top string, names []string) map[string]bool {
	var asked []string
	behindLink := map[string]bool{}
	for _, name := range names {
		dir := filepath.Dir(filepath.Join(top, name))
		if _, known := behindLink[dir]; !known {
			behindLink[dir] = fsx.RealPath(dir) != dir
		}
		if !behindLink[dir] { // git gives up at a file whose folder has become a link
			asked = append(asked, "./"+name) // a leading colon would be magic
		}
	}
	ignored := map[string]bool{}
	// With the index, git would compare each name with every tracked file.
	for _, name := range l.list(ctx, top, asked, "check-ignore", "--no-index", "-z", "--stdin") {
		ignored[strings.TrimPrefix(name, "./")] = true
	}
	if len(ignored) > 0 {
		for _, tracked := range l.list(ctx, top, nil, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard") {
			delete(ignored, tracked)
		}
	}
	return ignored
}
