package shell

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

const (
	// statusTimeout is how long a worker's start may wait for git.
	statusTimeout = 5 * time.Second
	// maxStatusSize is how much of git's output is read, in bytes.
	maxStatusSize = 32 << 10
)

// GitStatus is the state of the repository in a worker's directory.
type GitStatus struct {
	// Branch is empty if HEAD is detached.
	Branch string
	// Changes has the uncommitted changes to files that the worker may read.
	Changes []GitChange
	// Partial says that there may be more of them.
	Partial bool
}

// GitChange is a line of git status --short.
type GitChange struct {
	Code string // two letters, such as " M" or "??"
	Path string // from the worker's directory
}

// ReadGitStatus returns the status of a worker's directory, and whether that is in a repository that git can read. It runs no
// program that git's configuration names, and outside a repository none at all.
func ReadGitStatus(ctx context.Context, options Options, g *policy.Guard) (GitStatus, bool) {
	repository, ok := project.OwnRepository(g, g.Dir())
	if !ok && g.Worktree == "" { // the server itself has set up a worktree's repository
		return GitStatus{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	s := newShell(options)
	sandbox := s.secrets.GitSandbox(g)
	env, variables, err := s.secrets.SafeGit(ctx, []string{g.Dir()}, sandbox)
	if err != nil {
		return GitStatus{}, false
	}
	// Git would look into a submodule under the configuration of that, which SafeGit has not seen.
	const arguments = "status --porcelain -z --branch --no-ahead-behind --no-renames --untracked-files=normal --ignore-submodules=dirty ."
	var output firstBytes
	code, err := s.Host.Run(ctx, proc.Command{
		Argv: strings.Fields("git " + arguments), Dir: g.Dir(), Env: append(env, strings.Fields(variables)...),
		Sandbox: sandbox, Stdout: &output,
	})
	if code != 0 || err != nil {
		return GitStatus{}, false
	}
	return parseStatus(g, repository.Top, output), true
}

// parseStatus reads what git printed in the working tree with this top. Its first item names the branch.
func parseStatus(g *policy.Guard, top string, output firstBytes) GitStatus {
	status := GitStatus{Partial: output.cut}
	for rest := string(output.kept); strings.Contains(rest, "\x00"); {
		var item string
		item, rest, _ = strings.Cut(rest, "\x00")
		code, name := item[:2], item[3:]
		if code == "##" {
			name, _, _ = strings.Cut(strings.TrimPrefix(name, "No commits yet on "), "...")
			status.Branch = strings.TrimSuffix(name, "HEAD (no branch)")
			continue
		}
		path := filepath.Join(top, name)
		if !fsx.Within(g.Dir(), path) || g.Decide(g.File(policy.Read, path)).Verdict != policy.Allow {
			continue
		}
		change := GitChange{Code: code, Path: g.Relative(path)}
		if strings.HasSuffix(name, "/") {
			change.Path += "/"
		}
		status.Changes = append(status.Changes, change)
	}
	return status
}

// firstBytes is a writer that keeps the first maxStatusSize bytes.
type firstBytes struct {
	kept []byte
	cut  bool
}

// Write never fails.
func (f *firstBytes) Write(p []byte) (int, error) {
	n := min(len(p), maxStatusSize-len(f.kept))
	f.kept = append(f.kept, p[:n]...)
	f.cut = f.cut || n < len(p)
	return len(p), nil
}
