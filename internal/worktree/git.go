package worktree

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// gitTimeout ends a git that hangs, as it does on a named pipe called .gitignore.
	gitTimeout = 10 * time.Minute
	// devNull is an empty file to git on every system, whereas some builds for Windows fail to read os.DevNull.
	devNull = "/dev/null"
)

// git says where git runs, and with which settings and input. The methods that set something return a copy.
type git struct {
	host      *proc.Host
	sandbox   *proc.Sandbox
	dir       string
	env, args []string
	input     string
}

// gitFor returns a git that runs in dir with the user's settings, and in a sandbox if r is confined.
func (m *Manager) gitFor(r repository, dir string) git {
	g := git{host: m.host, dir: dir}
	if r.Confined {
		g.sandbox = &proc.Sandbox{Confined: true, Readable: []string{r.workspace()}, Scratch: filepath.Join(m.root, "sandbox")}
	}
	// An empty list of protocols keeps a partial clone from fetching, which would run a transport's program.
	return g.setenv("GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C").
		config("core.fsmonitor=false", "core.hooksPath="+os.DevNull, "safe.bareRepository=explicit", "core.quotePath=false")
}

func (g git) setenv(env ...string) git {
	g.env = slices.Concat(g.env, env)
	return g
}

func (g git) config(settings ...string) git {
	for _, setting := range settings {
		g.args = slices.Concat(g.args, []string{"-c", setting})
	}
	return g
}

// in makes git start in another folder.
func (g git) in(dir string) git {
	g.dir = dir
	return g
}

// workTree makes git work on the files in top, with the given index file.
func (g git) workTree(top, indexFile string) git {
	return g.in(top).setenv("GIT_WORK_TREE="+top, "GIT_INDEX_FILE="+indexFile)
}

// alternates lets git read the objects in other folders.
func (g git) alternates(objectDirs ...string) git {
	var quoted []string
	for _, dir := range objectDirs {
		quoted = append(quoted, quote(dir))
	}
	return g.setenv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(quoted, string(filepath.ListSeparator)))
}

// stdin gives git items as its input, each followed by terminator.
func (g git) stdin(items []string, terminator string) git {
	if len(items) > 0 {
		g.input = strings.Join(items, terminator) + terminator
	}
	return g
}

// quote returns a path in the C-style quotes that git reads.
func quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// gitError says that git ran and exited with a code other than 0.
type gitError struct {
	code    int
	message string
}

func (e *gitError) Error() string { return e.message }

func exitedWith(err error, code int) bool {
	failure, ok := errors.AsType[*gitError](err)
	return ok && failure.code == code
}

// run runs git and returns its output, also when it fails.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := g.runInto(ctx, &stdout, args)
	return stdout.String(), err
}

// pipe is run for an output that may be too large to hold. If read returns before the output ends, git is ended.
func (g git) pipe(ctx context.Context, read func(io.Reader) error, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	output, stdout := io.Pipe()
	var running sync.WaitGroup
	running.Go(func() { stdout.CloseWithError(g.runInto(ctx, stdout, args)) })
	err := read(output)
	cancel()
	_ = output.Close() // It cannot fail.
	running.Wait()
	return err
}

func (g git) runInto(ctx context.Context, stdout io.Writer, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var stderr strings.Builder
	code, err := g.host.Run(ctx, proc.Command{
		Argv: slices.Concat([]string{"git"}, g.args, args), Dir: g.dir, Env: g.env, Sandbox: g.sandbox,
		Stdin: strings.NewReader(g.input), Stdout: stdout, Stderr: &stderr,
	})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		err = errors.New("git is not on the server's PATH: install git 2.39 or newer")
	case err != nil:
		err = fmt.Errorf("git %s: %w", args[0], err)
	case code == 129:
		err = fmt.Errorf("git %s did not understand its options: install git 2.39 or newer", args[0])
	case code != 0:
		err = &gitError{code, "git " + args[0] + ": " + text.Line(stderr.String(), 1000)}
	}
	return err
}

// do is run for a command whose output does not matter.
func (g git) do(ctx context.Context, args ...string) error {
	_, err := g.run(ctx, args...)
	return err
}

// line is run without the output's last newline.
func (g git) line(ctx context.Context, args ...string) (string, error) {
	output, err := g.run(ctx, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// list is run for an output whose items end in NUL.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.run(ctx, args...)
	items := strings.Split(output, "\x00")
	return items[:len(items)-1], err
}

// splitRecord splits an item from ls-tree, ls-files --stage or merge-tree into the fields before its tab, and the path.
func splitRecord(item string) (fields []string, path string) {
	header, path, _ := strings.Cut(item, "\t")
	return strings.Fields(header), path
}

// parallel runs jobs at the same time, and returns the first failure.
func parallel(jobs ...func() error) error {
	var group errgroup.Group
	for _, job := range jobs {
		group.Go(job)
	}
	return group.Wait()
}
