package support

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

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/userrepo"
)

// Plan says what a checkout's git directories are made of.
type Plan struct {
	Folder Folder
	// Top is the top of the checkout.
	Top  string
	User userrepo.Repository
	// Store is a git for the repository that has the trees below, and starts in its git directory.
	Store git.Git
	// Draft is the same for an empty repository, in which the git directories are built. The caller removes it.
	Draft git.Git
	// Hides reports whether the worker may not read a file, which then gets into no commit and no index.
	Hides func(path string) bool

	// Commit is the user's commit that the checkout rests on, or "". It may no longer exist.
	Commit string
	// Start is the tree without unmerged work.
	Start string
	// Inherited, if set, is Start with the work of other agents, which is to be committed too.
	Inherited string
	// Work, if set, is the tree with all the work.
	Work string
}

// GitDirs is the content of a checkout's git directories. The user's history and branches lie behind HEAD. Once installed they
// need nothing from the store, which a sandbox may not show.
type GitDirs struct {
	plan  Plan
	git   git.Git // works on the draft
	head  string
	own   []string          // the revisions for head and those of its ancestors that are not the user's
	files map[string]string // what both directories get, by name
}

// Prepare builds as much of the git directories as needs no checkout, so that it can run while the files are written.
func Prepare(ctx context.Context, plan Plan) (*GitDirs, error) {
	// This git has no files in sight, so it does not read again those that are as young as the index.
	g := plan.Draft.Alternates(filepath.Join(plan.Store.Dir(), "objects"), plan.User.Objects())
	d := &GitDirs{plan: plan, git: g, files: map[string]string{"info/attributes": git.VerbatimAttributes}}
	r := plan.User
	if shallow := r.ReadFile(filepath.Join(r.Common, "shallow")); len(shallow) > 0 {
		d.files["shallow"] = string(shallow)
		if err := disk.WriteFile(filepath.Join(d.git.Dir(), "shallow"), shallow); err != nil {
			return nil, err
		}
	}
	if err := d.makeHead(ctx); err != nil {
		return nil, err
	}
	return d, cmp.Or(d.addRefs(ctx), d.addConfig(ctx))
}

// addRefs adds the user's refs, and HEAD. If the worktree rests on the user's current branch, HEAD takes that branch along,
// so that a worker who checks it out again has the files that it started with.
//
// The refs go into packed-refs, because update-ref would make a file for each of what may be thousands of tags.
func (d *GitDirs) addRefs(ctx context.Context) error {
	refs, err := d.plan.User.Git.
		Run(ctx, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags")
	d.files["HEAD"] = d.head + "\n"
	var packed strings.Builder
	for line := range strings.Lines(refs) {
		packed.WriteString(line[1:])
		if branch, ok := strings.CutPrefix(line, "*"+d.plan.Commit+" "); ok {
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
func (d *GitDirs) addConfig(ctx context.Context) error {
	initial, err := os.ReadFile(filepath.Join(d.git.Dir(), "config"))
	var config strings.Builder
	config.WriteString(string(initial) + gitSettings)
	identity, _ := d.plan.User.Git.List(ctx, "config", "--null", "--get-regexp", `^user\.(name|email)$`) // It fails if there is none.
	for _, setting := range identity {
		if name, value, _ := strings.Cut(setting, "\n"); value != "" {
			fmt.Fprintf(&config, "\t%s = %s\n", strings.TrimPrefix(name, "user."), git.Quote(value))
		}
	}
	fmt.Fprintf(&config, "[core]\n\tworktree = %s\n\texcludesFile = %s\n", git.Quote(d.plan.Top), git.Quote(d.plan.Folder.path(hiddenPatterns)))
	d.files["config"] = config.String()
	return err
}

// Install gives a checkout whose files are written its git directories, or renews those that it has. serverIndex is the path of
// an index that is up to date with those files, and excludes are the ignore rules that are in no .gitignore.
func (d *GitDirs) Install(ctx context.Context, serverIndex, excludes string) error {
	folder := d.plan.Folder
	dir := filepath.Join(d.plan.Top, d.plan.User.Prefix)
	if err := d.addIndex(ctx, serverIndex); err != nil {
		return err
	}
	d.files["info/exclude"] = excludes
	outer := folder.path(outerGitDir)
	sandboxed := folder.path(sandboxedGitDir)
	dotGit := filepath.Join(dir, ".git")
	if err := disk.WriteFile(folder.path(hiddenPatterns), nil); err != nil {
		return err
	}
	if disk.NewTree(dir).IsDir(".git") && !fsx.Exists(outer) { // An earlier release has made it, and it may hold a stash.
		if err := os.Rename(dotGit, outer); err != nil {
			return err
		}
	}
	return cmp.Or(
		d.writeTo(outer, d.plan.User.Objects()),
		moveFiles(filepath.Join(d.git.Dir(), "objects"), filepath.Join(outer, "objects")),
		d.writeTo(sandboxed, filepath.Join(outer, "objects")),
		disk.WriteFile(folder.path(startRevisions), []byte(strings.Join(d.own, "\n"))),
		writeGitFile(dotGit, outer),
		writeGitFile(folder.path(sandboxedGitFile), sandboxed))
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
func (d *GitDirs) writeTo(dir, lender string) error {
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
