package githooks

import (
	"cmp"
	"context"
	"os"
	"os/user"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

const (
	// gitTimeout ends a git that hangs, as it does on an included file that is a named pipe.
	gitTimeout = 10 * time.Second
	// clockLag is how far a file's time may be behind the moment at which it was written.
	clockLag = 20 * time.Millisecond
)

// programSettings lists, by section and last name, the settings whose command git runs without being asked to.
const programSettings = "core.fsmonitor core.sshcommand core.editor core.pager core.askpass sequence.editor credential.helper " +
	"filter.clean filter.smudge filter.process diff.textconv diff.external diff.command merge.driver hook.command gpg.program"

// config is what one working tree's configuration names.
type config struct {
	hookFolders []string
	files       []string
	sources     watch.Files // the files that it was read from, and those that git would read if they existed
	unsettled   bool        // a source changed while git was reading
}

// setting is one line of git's configuration.
type setting struct{ file, name, value string }

// readConfig reads the configuration of the working tree at top. It is not complete if git failed.
func readConfig(ctx context.Context, git Git, top string) (c *config, complete bool) {
	started := time.Now()
	c = new(config)
	own, common := git.directories(ctx, top)
	c.hookFolders = []string{filepath.Join(common, "hooks")}
	for _, dir := range []string{own, common} {
		if !fsx.Within(dir, top) { // a bare repository may hold its own working trees
			c.files = append(c.files, dir)
		}
	}
	sources := append(git.userFiles(), filepath.Join(common, "config"), filepath.Join(own, "config.worktree"),
		filepath.Join(own, "HEAD"), filepath.Join(top, ".gitmodules")) // an include may depend on the branch

	settings, complete := git.settings(ctx, top)
	for _, s := range settings {
		section, _, _ := strings.Cut(s.name, ".")
		kind := section + path.Ext(s.name)
		switch {
		case s.value == "":
		case s.name == "core.hookspath":
			c.hookFolders = append(c.hookFolders, git.expand(top, s.value))
		case kind == "include.path" || kind == "includeif.path":
			sources = append(sources, git.expand(filepath.Dir(s.file), s.value))
		case slices.Contains(strings.Fields(programSettings), kind):
			c.files = append(c.files, c.programs(git, top, s.value)...)
		}
		if s.file != "" {
			sources = append(sources, s.file)
		}
	}
	c.files = append(c.files, git.submodules(ctx, top)...)

	for _, source := range union(sources, nil) {
		c.files = append(c.files, source)
		_, _ = c.sources.Read(source) // only to notice a change
		if info, err := os.Stat(source); err == nil && info.ModTime().After(started.Add(-clockLag)) && info.ModTime().Before(time.Now()) {
			c.unsettled = true
		}
	}
	return c, complete
}

// programs returns the scripts that a setting's command line names. Git runs it at the top of the working tree.
func (c *config) programs(git Git, top, line string) (paths []string) {
	for word := range strings.FieldsSeq(line) {
		word = strings.Trim(word, `!"';`)
		path := git.expand(top, word)
		if info, err := c.sources.Stat(path); (err == nil && info.Mode().IsRegular()) || (err != nil && strings.HasPrefix(word, "./")) {
			paths = append(paths, path)
		}
	}
	return paths
}

// submodules returns where git looks for the repository of each submodule, whose configuration it obeys when it
// looks at the one above.
func (g Git) submodules(ctx context.Context, top string) (paths []string) {
	if _, err := os.Stat(filepath.Join(top, ".gitmodules")); err != nil {
		return nil
	}
	settings, _ := g.settings(ctx, top, "--file", ".gitmodules")
	for _, s := range settings {
		if path.Ext(s.name) == ".path" && filepath.IsLocal(s.value) {
			paths = append(paths, filepath.Join(top, s.value, ".git"))
		}
	}
	return paths
}

// directories returns the git directory of a working tree, and the one that it shares with its linked worktrees.
func (g Git) directories(ctx context.Context, top string) (own, common string) {
	own = filepath.Join(top, ".git")
	if status, err := fsx.Lstat(own); err == nil && status.IsDir {
		return own, own
	}
	output, ok := g.run(ctx, top, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
	if lines := strings.Split(strings.TrimSuffix(output, "\n"), "\n"); ok && len(lines) == 2 {
		return filepath.Clean(lines[0]), filepath.Clean(lines[1])
	}
	return own, own
}

// userFiles returns the configuration files that git reads in every repository.
func (g Git) userFiles() []string {
	env := g.Host.Getenv
	home := g.Host.Home()
	files := []string{
		cmp.Or(env("GIT_CONFIG_SYSTEM"), "/etc/gitconfig"), env("GIT_CONFIG_GLOBAL"), filepath.Join(home, ".gitconfig"),
		filepath.Join(cmp.Or(env("XDG_CONFIG_HOME"), filepath.Join(home, ".config")), "git", "config"),
	}
	return slices.DeleteFunc(files, func(file string) bool { return !filepath.IsAbs(file) })
}

// settings returns every setting that git reads in top, those that a later one overrides too.
func (g Git) settings(ctx context.Context, top string, options ...string) (settings []setting, ok bool) {
	output, ok := g.run(ctx, top, append([]string{"config", "--list", "--show-origin", "--null"}, options...)...)
	for items := strings.Split(output, "\x00"); len(items) >= 2; items = items[2:] {
		var s setting
		if file, isFile := strings.CutPrefix(items[0], "file:"); isFile {
			s.file = filepath.Clean(fsx.Abs(top, file))
		}
		s.name, s.value, _ = strings.Cut(items[1], "\n")
		settings = append(settings, s)
	}
	return settings, ok
}

// run runs a git command that only reads the configuration. Such a command starts no other program, so it is safe in
// a repository of another owner, whose own git will obey what is found.
func (g Git) run(ctx context.Context, top string, args ...string) (output string, ok bool) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var stdout strings.Builder
	code, err := g.Host.Run(ctx, proc.Command{
		Argv: append([]string{"git", "-c", "safe.directory=*"}, args...), Dir: top, Stdout: &stdout, Sandbox: g.Sandbox,
	})
	return stdout.String(), err == nil && code == 0
}

// expand returns the absolute path that a setting names, where a relative one starts at dir.
func (g Git) expand(dir, value string) string {
	if rest, ok := strings.CutPrefix(value, "~"); ok {
		name, below, _ := strings.Cut(rest, "/")
		if name == "" {
			return filepath.Join(g.Host.Home(), below)
		}
		if account, err := user.Lookup(name); err == nil {
			return filepath.Join(account.HomeDir, below)
		}
	}
	return filepath.Clean(fsx.Abs(dir, value))
}
