package withhold

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
)

// plumbing runs git commands that change nothing in a repository and run no other program. Check err after the last one.
type plumbing struct {
	host       *proc.Host
	repository secret.Repository
	sandbox    *proc.Sandbox
	env        []string
	err        error // the first failure to run git
	failed     bool  // a git has ended with an error
}

// plumbing returns the plumbing for a repository of a worker's. writable is as for GitSandbox.
func (k *Keeper) plumbing(g *policy.Guard, r secret.Repository, writable ...string) plumbing {
	return plumbing{host: k.host, repository: r, sandbox: k.GitSandbox(g, writable...)}
}

// GitSandbox returns the sandbox for the server's own git, or nil if there is only one user. With several, a link or an
// alternate in a repository must not bring another user's files into a stand-in. writable has the folders for git's output.
func (k *Keeper) GitSandbox(g *policy.Guard, writable ...string) *proc.Sandbox {
	if !g.Confined {
		return nil
	}
	return &proc.Sandbox{
		Readable: slices.Concat(project.Folders(g, k.host), project.RepositoryPaths(g), []string{g.Workspace}),
		Writable: writable,
		Confined: true,
		Scratch:  k.scratch,
	}
}

// gitObject is an object with the path at which a tree or an index has it. A commit and its top tree have no path.
type gitObject struct{ id, path string }

func idsOf(objects []gitObject) (ids []string) {
	for _, object := range objects {
		ids = append(ids, object.id)
	}
	return ids
}

// output gives git the lines of input, and returns what it prints.
func (p *plumbing) output(ctx context.Context, input []string, args ...string) string {
	var in bytes.Buffer
	for _, line := range input {
		in.WriteString(line + "\n")
	}
	return p.pipe(ctx, &in, args...)
}

// pipe returns what git prints. A git that fails gives what it has printed, since the worker's own will fail in the same way.
func (p *plumbing) pipe(ctx context.Context, input io.Reader, args ...string) string {
	var out strings.Builder
	r := p.repository
	env := []string{"GIT_DIR=" + r.Dir, "GIT_INDEX_FILE=" + filepath.Join(r.Dir, "index"), "GIT_ALLOW_PROTOCOL="}
	code, err := p.host.Run(ctx, proc.Command{
		Argv:    append([]string{"git", "--no-replace-objects", "-c", "core.fsmonitor=false"}, args...),
		Dir:     r.Top,
		Env:     append(env, p.env...),
		Stdin:   input,
		Stdout:  &out,
		Sandbox: p.sandbox,
	})
	p.failed = p.failed || code != 0 || err != nil
	if p.err == nil && !errors.Is(err, exec.ErrNotFound) {
		p.err = err
	}
	return out.String()
}

// reachable returns the ids of the objects that the refs and reflogs reach. options are those of git rev-list.
func (p *plumbing) reachable(ctx context.Context, options ...string) []string {
	args := []string{"rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--all", "--reflog"}
	return strings.Fields(p.output(ctx, nil, append(args, options...)...))
}

// notInHead returns the objects that revisions reach and that the tree of HEAD lacks. options are those of git rev-list.
func (p *plumbing) notInHead(ctx context.Context, revisions []string, options ...string) []gitObject {
	if len(revisions)+len(options) == 0 {
		return nil
	}
	return p.objects(ctx, append(slices.Clip(revisions), "^HEAD^{tree}"), options...)
}

// objects returns the objects that revisions reach. options are those of git rev-list.
func (p *plumbing) objects(ctx context.Context, revisions []string, options ...string) (objects []gitObject) {
	args := slices.Concat([]string{"rev-list", "--objects", "--ignore-missing", "--missing=allow-any"}, options, []string{"--stdin"})
	for line := range strings.Lines(p.output(ctx, revisions, args...)) {
		id, path, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		objects = append(objects, gitObject{id, path})
	}
	return objects
}

// byType sorts ids by the types of their objects, such as "blob", and keeps their order.
func (p *plumbing) byType(ctx context.Context, ids []string) map[string][]string {
	sorted := map[string][]string{}
	for line := range strings.Lines(p.output(ctx, ids, "cat-file", "--batch-check=%(objecttype) %(objectname)")) {
		kind, id, _ := strings.Cut(strings.TrimSpace(line), " ")
		sorted[kind] = append(sorted[kind], id)
	}
	return sorted
}
