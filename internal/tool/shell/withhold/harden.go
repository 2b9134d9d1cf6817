package withhold

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/project"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

const gitConfigTimeout = 10 * time.Second

// plainDiff stands in for an external diff program, which no setting can switch off. Git passes the path, and then the
// file, hash and mode of each side.
const plainDiff = `f() { diff -u -L "a/$1" -L "b/$1" -- "$2" "$5"; return 0; }; f`

// safeValues gives a harmless value for each setting that names a program, by its section and last name. The user picks
// the middle of such a name, as in filter.lfs.clean, so the full names cannot be listed beforehand.
var safeValues = map[string]string{
	"filter.clean":              "",
	"filter.smudge":             "",
	"filter.process":            "",
	"filter.required":           "false",
	"diff.cachetextconv":        "false",
	"diff.textconv":             "cat",
	"diff.external":             plainDiff,
	"diff.command":              plainDiff,
	"merge.driver":              "false",
	"hook.command":              "true",
	"core.alternaterefscommand": "true",
}

// HardenGit keeps each read-only git in line from running a program that a configuration file names, and where no sandbox
// does that, from showing what Read may not read. It returns the line with variables set before each such git, and more for
// the environment. Git ignores the settings there without GIT_CONFIG_COUNT, so a git commit on the same line keeps its hooks
// and filters.
func (k *Keeper) HardenGit(ctx context.Context, g *policy.Guard, line string, sandbox *proc.Sandbox) (string, []string, error) {
	calls := g.GitCalls(line, sandbox != nil)
	if len(calls) == 0 {
		return line, nil, nil
	}
	found, err := k.index.Scan(ctx, g, g.Directories())
	if err != nil {
		return "", nil, err
	}
	reader := k.GitSandbox(g)
	if replacesFiles(sandbox) && project.SupportOf(g).Exists() { // the settings are those that only a sandbox sees
		reader = readOnlyCopy(sandbox)
	}
	env, variables, err := k.SafeGit(ctx, slices.Concat(g.Directories(), found.Repositories), reader)
	if err != nil {
		return "", nil, err
	}
	byOffset := map[int][]policy.GitCall{}
	for _, call := range calls {
		if err := k.refuseShownPassword(ctx, g, call); err != nil {
			return "", nil, err
		}
		byOffset[call.Offset] = append(byOffset[call.Offset], call)
	}
	if g.ReadsOnly(line) {
		found = scan.Findings{} // nothing on the line can add a file to the index
	}
	for _, offset := range slices.Backward(slices.Sorted(maps.Keys(byOffset))) {
		prefix := variables + " "
		if !replacesFiles(sandbox) {
			script, err := k.indexScriptFor(ctx, g, byOffset[offset], found, sandbox != nil)
			if err != nil {
				return "", nil, err
			}
			if script != "" {
				name := fmt.Sprint("GIT_INDEX_SCRIPT_", offset)
				env = append(env, name+"=export "+variables+"\n"+script)
				prefix += `GIT_INDEX_FILE=$(eval "$` + name + `") `
			}
		}
		line = line[:offset] + prefix + line[offset:]
	}
	return line, env, nil
}

// refuseShownPassword returns an error if git would print a URL into which an insteadOf setting puts a password.
func (k *Keeper) refuseShownPassword(ctx context.Context, g *policy.Guard, call policy.GitCall) error {
	if !call.ShowsRemotes || !g.Masks(filepath.Join(call.Dir, ".git", "config")) {
		return nil
	}
	names, err := k.gitSettings(ctx, call.Dir, nil)
	if err == nil && secret.URLs.HasCredentials([]byte(strings.Join(names, "\n"))) {
		return errors.New("git would show a password from the user's configuration: Read .git/config for the remotes' URLs")
	}
	return err
}

// SafeGit returns settings for the environment that override every file in dirs, also in submodules, and the assignments
// for a shell that make git obey them.
func (k *Keeper) SafeGit(ctx context.Context, dirs []string, sandbox *proc.Sandbox) (env []string, variables string, err error) {
	settings, err := k.safeGitSettings(ctx, dirs, sandbox)
	if err != nil {
		return nil, "", err
	}
	count, _ := strconv.Atoi(k.host.Getenv("GIT_CONFIG_COUNT")) // keep any settings in the user's own environment
	for name, value := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	// An empty list of protocols keeps a partial clone from fetching, which would run a transport's program.
	return env, fmt.Sprintf("GIT_CONFIG_COUNT=%d GIT_OPTIONAL_LOCKS=0 GIT_ALLOW_PROTOCOL= GIT_PAGER=cat", count), nil
}

// safeGitSettings returns a value for each setting that names a program in the repository of one of dirs.
func (k *Keeper) safeGitSettings(ctx context.Context, dirs []string, sandbox *proc.Sandbox) (map[string]string, error) {
	settings := map[string]string{
		"core.fsmonitor":      "false",
		"core.hooksPath":      os.DevNull,
		"safe.bareRepository": "explicit",
		"diff.submodule":      "short", // a submodule's git would show its files from its own index
		"gpg.program":         "gpg",
		"gpg.ssh.program":     "ssh-keygen",
		"gpg.x509.program":    "gpgsm",
	}
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		names, err := k.gitSettings(ctx, dir, sandbox)
		if err != nil {
			return nil, fmt.Errorf("read git's configuration in %s: %w", dir, err)
		}
		for _, name := range names {
			section, _, _ := strings.Cut(name, ".")
			if value, runs := safeValues[section+path.Ext(name)]; runs {
				settings[name] = value
			}
		}
	}
	return settings, nil
}

// gitSettings returns the names of git's settings in dir. A failed git is no error, since the command's git will fail too.
func (k *Keeper) gitSettings(ctx context.Context, dir string, sandbox *proc.Sandbox) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitConfigTimeout)
	defer cancel()
	var names strings.Builder
	_, err := k.host.Run(ctx, proc.Command{
		Argv: []string{"git", "-C", dir, "config", "--list", "--name-only", "--null"}, Stdout: &names, Sandbox: sandbox,
	})
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	return strings.Split(names.String(), "\x00"), err
}
