package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
)

// A checkout has two git directories that start alike, in a support folder beside it. Its .git file names the outer one,
// which no sandboxed command can write, and which serves a person, a hook and a command without a sandbox. A sandbox shows
// sandboxedGitFile in the place of that file, so its commands work on the other. Whatever they leave there, no git outside
// a sandbox comes upon it. Package shell relies on these names.
const (
	supportSuffix    = ".support"
	outerGitDir      = "git"
	sandboxedGitDir  = "sandboxed-git"
	sandboxedGitFile = "sandboxed-gitfile"
	hiddenPatterns   = "hidden"      // an empty file, in whose place a sandbox lists what it hides, for git to ignore
	startRevisions   = "uncommitted" // the input for git rev-list that gives what the first HEAD has and the user's commit lacks
)

// support returns a path in the checkout's support folder.
func (t *worktree) support(names ...string) string {
	return filepath.Join(t.m.checkoutOf(t.ID)+supportSuffix, filepath.Join(names...))
}

// gitDir builds the content of a checkout's git directories, which serve only the worker's own git commands. The user's
// history and branches lie behind HEAD. Once built they need nothing from the store, which a sandbox may not show.
type gitDir struct {
	t     *worktree
	path  string // where it is built
	git   git.Git
	head  string
	own   []string          // the revisions for head and those of its ancestors that are not the user's
	files map[string]string // what both directories get, by name
}

func (t *worktree) newGitDir(path string) *gitDir {
	// This git has no files in sight, so it does not read again those that are as young as the index.
	g := t.store.gitAt(path).Alternates(t.store.path("objects"), t.Repository.objects())
	return &gitDir{t: t, path: path, git: g, files: map[string]string{"info/attributes": verbatimAttributes}}
}

// prepare does all that needs no checkout. work is the worktree's unmerged work.
func (d *gitDir) prepare(ctx context.Context, work delta) error {
	r := d.t.Repository
	if err := d.t.store.initRepository(ctx, d.path, verbatimAttributes); err != nil {
		return err
	}
	if shallow := r.readFile(filepath.Join(r.Common, "shallow")); len(shallow) > 0 {
		d.files["shallow"] = string(shallow)
		if err := disk.WriteFile(filepath.Join(d.path, "shallow"), shallow); err != nil {
			return err
		}
	}
	if err := d.makeHead(ctx, work); err != nil {
		return err
	}
	return cmp.Or(d.addRefs(ctx), d.addConfig(ctx))
}

// addRefs adds the user's refs, and HEAD. If the worktree rests on the user's current branch, HEAD takes that branch along,
// so that a worker who checks it out again has the files that it started with.
//
// The refs go into packed-refs, because update-ref would make a file for each of what may be thousands of tags.
func (d *gitDir) addRefs(ctx context.Context) error {
	refs, err := d.t.store.userGit().
		Run(ctx, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
	d.files["HEAD"] = d.head + "\n"
	var packed strings.Builder
	for line := range strings.Lines(refs) {
		packed.WriteString(line[1:])
		if branch, ok := strings.CutPrefix(line, "*"+d.t.Origin.Commit+" "); ok {
			d.files["HEAD"] = "ref: " + branch
			d.files[strings.TrimSpace(branch)] = d.head + "\n"
		}
	}
	d.files["packed-refs"] = packed.String()
	return err
}

// gitSettings let a worker commit without a key or an editor, and keep git from starting work in the background.
const gitSettings = `[core]
	fsmonitor = false
	sparseCheckout = false
	logAllRefUpdates = true
	editor = true
[commit]
	gpgSign = false
[tag]
	gpgSign = false
[gc]
	auto = 0
[maintenance]
	auto = false
[user]
	name = mcp-subagents
	email = mcp-subagents@localhost
`

// addConfig adds the configuration. The user's name and address come last, and so replace the defaults.
func (d *gitDir) addConfig(ctx context.Context) error {
	initial, err := os.ReadFile(filepath.Join(d.path, "config"))
	var config strings.Builder
	config.WriteString(string(initial) + gitSettings)
	identity, _ := d.t.store.userGit().List(ctx, "config", "--null", "--get-regexp", `^user\.(name|email)$`) // It fails if there is none.
	for _, setting := range identity {
		if name, value, _ := strings.Cut(setting, "\n"); value != "" {
			fmt.Fprintf(&config, "\t%s = %s\n", strings.TrimPrefix(name, "user."), git.Quote(value))
		}
	}
	fmt.Fprintf(&config, "[core]\n\tworktree = %s\n\texcludesFile = %s\n", git.Quote(d.t.top()), git.Quote(d.t.support(hiddenPatterns)))
	d.files["config"] = config.String()
	return err
}

// install gives a checkout whose files are written its git directories, or renews those that it has.
func (d *gitDir) install(ctx context.Context, excludes []byte) error {
	t := d.t
	if err := d.addIndex(ctx); err != nil {
		return err
	}
	d.files["info/exclude"] = string(excludes) + strings.Join(t.copiedPatterns(), "\n") + "\n"
	outer := t.support(outerGitDir)
	sandboxed := t.support(sandboxedGitDir)
	dotGit := filepath.Join(t.dir(), ".git")
	if err := disk.WriteFile(t.support(hiddenPatterns), nil); err != nil {
		return err
	}
	if disk.NewTree(t.dir()).IsDir(".git") && !disk.Exists(outer) { // An earlier release has made it, and it may hold a stash.
		if err := os.Rename(dotGit, outer); err != nil {
			return err
		}
	}
	return cmp.Or(
		d.writeTo(outer, t.Repository.objects()),
		moveFiles(filepath.Join(d.path, "objects"), filepath.Join(outer, "objects")),
		d.writeTo(sandboxed, filepath.Join(outer, "objects")),
		disk.WriteFile(t.support(startRevisions), []byte(strings.Join(d.own, "\n"))),
		writeGitFile(dotGit, outer),
		writeGitFile(t.support(sandboxedGitFile), sandboxed))
}

// writeGitFile makes path a file that names a git directory. It leaves one alone that does, because a sandbox that is still
// running would lose its mount there, and could then write the file.
func writeGitFile(path, dir string) error {
	content := "gitdir: " + dir + "\n"
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && info.Size() == int64(len(content)) {
		if found, _ := os.ReadFile(path); string(found) == content {
			return nil
		}
	}
	return cmp.Or(disk.RemoveAll(path), disk.WriteFile(path, []byte(content)))
}

// writeTo makes dir a git directory that borrows the objects in lender. It keeps the commits, branches and stashes that a
// worker has made there, unless the worker has left something in the way.
func (d *gitDir) writeTo(dir, lender string) error {
	files := maps.Clone(d.files)
	files["objects/info/alternates"] = lender + "\n"
	if renewGitDir(dir, files) == nil {
		return nil
	}
	return cmp.Or(disk.RemoveAll(dir), renewGitDir(dir, files))
}

// renewGitDir replaces all in dir by files, but for objects, refs and their logs. It follows no link out of dir.
func renewGitDir(dir string, files map[string]string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range disk.List(dir) {
		if !slices.Contains([]string{"objects", "refs", "logs"}, name) {
			err = errors.Join(err, root.RemoveAll(name))
		}
	}
	for name, content := range files {
		err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700), root.RemoveAll(name), createIn(root, name, content))
	}
	return errors.Join(err, root.MkdirAll("refs/heads", 0o700))
}

// createIn writes a new file. It opens nothing that is there, which could be a named pipe.
func createIn(root *os.Root, name, content string) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Close())
}

// moveFiles moves the files below one folder to the same places below another.
func moveFiles(from, to string) error {
	return fs.WalkDir(os.DirFS(from), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(to, name), 0o700)
		}
		return os.Rename(filepath.Join(from, name), filepath.Join(to, name))
	})
}
