package withhold

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

// showOwnGit has git in a worktree's sandbox work on the directory that only sandboxes see. That is writable if the worktree
// is. covered lists the paths, as git names them, whose files the sandbox does not show as they are.
//
// A command can leave anything in that directory. So nothing in it is mounted or read here, and git runs on it only in a sandbox.
func (k *Keeper) showOwnGit(ctx context.Context, g *policy.Guard, u uncommitted, covered []string, sandbox *proc.Sandbox) error {
	support := project.SupportOf(g)
	own := secret.Repository{Top: u.Top, Dir: support.Path(project.SandboxedGitDir), Common: support.Path(project.SandboxedGitDir)}
	replace(sandbox, filepath.Join(g.Worktree, ".git"), support.Path(project.SandboxedGitFile))
	if fsx.WithinAny(sandbox.Writable, g.Worktree) {
		sandbox.Writable = append(sandbox.Writable, own.Dir)
	}
	if len(covered) == 0 {
		return nil
	}
	covered = slices.Compact(slices.Sorted(slices.Values(covered)))
	patterns, err := k.standIns.write(ignorePatterns(covered))
	if err != nil {
		return err
	}
	replace(sandbox, support.Path(project.HiddenPatterns), patterns)
	_, err = k.skipped.Get(fmt.Sprintf("%s %q", own.Dir, covered), []string{filepath.Join(own.Dir, "index")}, nil,
		func() (struct{}, error) {
			k.skipFiles(ctx, own, covered, sandbox)
			return struct{}{}, ctx.Err()
		})
	return err
}

// skipFiles marks paths in a repository's index so that git neither reads nor writes their files. Else it would stash and
// commit a hidden file as emptied. If git fails, as it does on an index that a command has damaged, the command's will too.
func (k *Keeper) skipFiles(ctx context.Context, r secret.Repository, paths []string, sandbox *proc.Sandbox) {
	git := plumbing{host: k.host, repository: r, sandbox: readOnlyCopy(sandbox)}
	git.sandbox.Writable = []string{r.Dir}
	ctx, cancel := context.WithTimeout(ctx, gitConfigTimeout)
	defer cancel()
	covered := setOf(paths)
	var unmarked strings.Builder
	for entry := range strings.SplitSeq(git.output(ctx, nil, "ls-files", "-z", "-t"), "\x00") {
		name, tracked := strings.CutPrefix(entry, "H ")
		for dir := name; tracked && dir != "." && dir != "/"; dir = path.Dir(dir) {
			if covered[dir] {
				unmarked.WriteString(name + "\x00")
				break
			}
		}
	}
	if unmarked.Len() > 0 {
		git.pipe(ctx, strings.NewReader(unmarked.String()), "-c", "core.hooksPath=/dev/null", "update-index", "-z", "--skip-worktree", "--stdin")
	}
}

// ignorePatterns returns a file of ignore rules for exactly paths.
func ignorePatterns(paths []string) (rules []byte) {
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `, "\n", "?")
	for _, name := range paths {
		rules = append(rules, "/"+escape.Replace(name)+"\n"...)
	}
	return rules
}

// readOnlyCopy returns a sandbox that shows the same files, but can write none and has no network.
func readOnlyCopy(s *proc.Sandbox) *proc.Sandbox {
	return &proc.Sandbox{
		Readable: slices.Concat(s.Readable, s.Writable),
		Absent:   s.Absent,
		Hidden:   s.Hidden,
		Replaced: s.Replaced,
		Sockets:  s.Sockets,
		Confined: s.Confined,
		Env:      s.Env,
		Scratch:  s.Scratch,
	}
}
