// Package git runs git's plumbing with none of the programs that a repository's settings could start. edits.go has the types for a
// file and its change, trees.go and blobs.go the commands on those, and index.go records a folder's files.
package git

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

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// gitTimeout ends a git that hangs, as it does on a named pipe called .gitignore.
	gitTimeout = 10 * time.Minute
	// DevNull is an empty file to git on every system, whereas some builds for Windows fail to read os.DevNull.
	DevNull = "/dev/null"
)

// Git says where git runs, and with which settings and input. The methods that set something return a copy.
type Git struct {
	host      *proc.Host
	sandbox   *proc.Sandbox
	dir       string
	env, args []string
	input     func() io.Reader // nil for none
}

// New returns a git that runs in dir with the user's settings, and in a sandbox unless that is nil.
func New(host *proc.Host, dir string, sandbox *proc.Sandbox) Git {
	// An empty list of protocols keeps a partial clone from fetching, which would run a transport's program.
	return Git{host: host, dir: dir, sandbox: sandbox}.
		Setenv("GIT_OPTIONAL_LOCKS=0", "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C").
		Config("core.fsmonitor=false", "core.hooksPath="+os.DevNull, "safe.bareRepository=explicit", "core.quotePath=false")
}

// Dir returns the folder that git starts in.
func (g Git) Dir() string { return g.dir }

// Writable lets a confined git write in folders of the server's.
func (g Git) Writable(dirs ...string) Git {
	if g.sandbox != nil {
		wider := *g.sandbox
		wider.Writable = slices.Concat(wider.Writable, dirs)
		g.sandbox = &wider
	}
	return g
}

// Setenv adds variables, each NAME=VALUE, to git's environment.
func (g Git) Setenv(env ...string) Git {
	g.env = slices.Concat(g.env, env)
	return g
}

// Config adds settings, each NAME=VALUE.
func (g Git) Config(settings ...string) Git {
	for _, setting := range settings {
		g.args = slices.Concat(g.args, []string{"-c", setting})
	}
	return g
}

// In makes git start in another folder.
func (g Git) In(dir string) Git {
	g.dir = dir
	return g
}

// WorkTree makes git work on the files in top, with the given index file.
func (g Git) WorkTree(top, indexFile string) Git {
	return g.In(top).Setenv("GIT_WORK_TREE="+top, "GIT_INDEX_FILE="+indexFile)
}

// Alternates lets git read the objects in other folders.
func (g Git) Alternates(objectDirs ...string) Git {
	var quoted []string
	for _, dir := range objectDirs {
		quoted = append(quoted, Quote(dir))
	}
	return g.Setenv("GIT_ALTERNATE_OBJECT_DIRECTORIES=" + strings.Join(quoted, string(filepath.ListSeparator)))
}

// Stdin gives git items as its input, each followed by terminator.
func (g Git) Stdin(items []string, terminator string) Git {
	if len(items) > 0 {
		input := strings.Join(items, terminator) + terminator
		g.input = func() io.Reader { return strings.NewReader(input) }
	}
	return g
}

// Stream gives git an input that may be too large to hold. The result is good for one command.
func (g Git) Stream(input io.Reader) Git {
	g.input = func() io.Reader { return input }
	return g
}

// Quote returns a path in the C-style quotes that git reads.
func Quote(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(path) + `"`
}

// ExitError says that git ran and exited with a code other than 0.
type ExitError struct {
	Code    int
	message string
}

func (e *ExitError) Error() string { return e.message }

// ExitedWith reports whether err says that git exited with code.
func ExitedWith(err error, code int) bool {
	failure, ok := errors.AsType[*ExitError](err)
	return ok && failure.Code == code
}

// Run runs git and returns its output, also when it fails.
func (g Git) Run(ctx context.Context, args ...string) (string, error) {
	var stdout strings.Builder
	err := g.runInto(ctx, &stdout, args)
	return stdout.String(), err
}

// Pipe is Run for an output that may be too large to hold. If read returns before the output ends, git is ended. If both fail,
// the error is that of the one that failed first.
func (g Git) Pipe(ctx context.Context, read func(io.Reader) error, args ...string) error {
	ctx, cancel := context.WithCancel(ctx)
	output, stdout := io.Pipe()
	var running sync.WaitGroup
	var earlier error
	running.Go(func() {
		err := g.runInto(ctx, stdout, args)
		if ctx.Err() == nil {
			earlier = err
		}
		stdout.CloseWithError(err)
	})
	err := read(output)
	cancel()
	_ = output.Close() // It cannot fail.
	running.Wait()
	if err != nil && earlier != nil {
		return earlier
	}
	return err
}

func (g Git) runInto(ctx context.Context, stdout io.Writer, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var stdin io.Reader = strings.NewReader("")
	if g.input != nil {
		stdin = g.input()
	}
	var stderr strings.Builder
	code, err := g.host.Run(ctx, proc.Command{
		Argv: slices.Concat([]string{"git"}, g.args, args), Dir: g.dir, Env: g.env, Sandbox: g.sandbox,
		Stdin: stdin, Stdout: stdout, Stderr: &stderr,
	})
	switch {
	case errors.Is(err, exec.ErrNotFound):
		err = errors.New("git is not on the server's PATH: install git 2.39 or newer")
	case err != nil:
		err = fmt.Errorf("git %s: %w", args[0], err)
	case code == 129:
		err = fmt.Errorf("git %s did not understand its options: install git 2.39 or newer", args[0])
	case code != 0:
		err = &ExitError{code, "git " + args[0] + ": " + text.Line(stderr.String(), 1000)}
	}
	return err
}

// Do is Run for a command whose output does not matter.
func (g Git) Do(ctx context.Context, args ...string) error {
	_, err := g.Run(ctx, args...)
	return err
}

// Line is Run without the output's last newline.
func (g Git) Line(ctx context.Context, args ...string) (string, error) {
	output, err := g.Run(ctx, args...)
	return strings.TrimSuffix(output, "\n"), err
}

// List is Run for an output whose items end in NUL.
func (g Git) List(ctx context.Context, args ...string) ([]string, error) {
	output, err := g.Run(ctx, args...)
	items := strings.Split(output, "\x00")
	return items[:len(items)-1], err
}

// SplitRecord splits an item from ls-tree, ls-files --stage or merge-tree into the fields before its tab, and the path.
func SplitRecord(item string) (fields []string, path string) {
	header, path, _ := strings.Cut(item, "\t")
	return strings.Fields(header), path
}

// VerbatimAttributes overrides every .gitattributes file: no conversion, and no driver for a diff or a merge.
const VerbatimAttributes = "* -text -filter -ident !eol !working-tree-encoding !diff !merge !conflict-marker-size\n"
