package shell

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

const gitConfigTimeout = 10 * time.Second

// plainDiff stands in for an external diff program, which no setting can switch off. Git passes the path, and then the
// file, hash and mode of each side.
const plainDiff = `f() { diff -u -L "a/$1" -L "b/$1" -- "$2" "$5"; return 0; }; f`

// disarmGit returns the line with variables before each git that only reads, under which that runs no program which a
// configuration file names, and the environment that this needs. Settings in the environment beat every file, also in
// submodules. Without their count they do nothing, so a git commit on the same line keeps its hooks and filters.
func (s *shell) disarmGit(ctx context.Context, g *policy.Guard, line string, sandbox *proc.Sandbox) (disarmed string, env []string, err error) {
	offsets := g.GitReads(line)
	if len(offsets) == 0 {
		return line, nil, nil
	}
	settings, err := s.harmlessSettings(ctx, g, sandbox)
	if err != nil {
		return "", nil, err
	}
	count, _ := strconv.Atoi(s.Host.Getenv("GIT_CONFIG_COUNT")) // the user's own stay, if there are any
	for name, value := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", count, name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", count, value))
		count++
	}
	// An empty list of protocols keeps a partial clone from fetching, which would run a transport's program.
	variables := fmt.Sprintf("GIT_CONFIG_COUNT=%d GIT_OPTIONAL_LOCKS=0 GIT_ALLOW_PROTOCOL= GIT_PAGER=cat ", count)
	for _, offset := range slices.Backward(offsets) {
		line = line[:offset] + variables + line[offset:]
	}
	return line, env, nil
}

// harmlessSettings returns a value for each setting that names a program in a repository of the worker's.
func (s *shell) harmlessSettings(ctx context.Context, g *policy.Guard, sandbox *proc.Sandbox) (map[string]string, error) {
	settings := map[string]string{
		"core.fsmonitor":      "false",
		"core.hooksPath":      os.DevNull,
		"safe.bareRepository": "explicit",
		"gpg.program":         "gpg",
		"gpg.ssh.program":     "ssh-keygen",
		"gpg.x509.program":    "gpgsm",
	}
	found, err := s.index.survey(ctx, g, g.Directories())
	if err != nil {
		return nil, err
	}
	if !g.Confined {
		sandbox = nil // listing names runs nothing, and only needs keeping from other users' files
	}
	dirs := slices.Concat(g.Directories(), found.repositories)
	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		names, err := s.gitSettings(ctx, dir, sandbox)
		if err != nil {
			return nil, fmt.Errorf("read git's configuration in %s: %w", dir, err)
		}
		for _, name := range names {
			if value, runs := harmless(name); runs {
				settings[name] = value
			}
		}
	}
	return settings, nil
}

// gitSettings returns the names of what is set for git in dir. Where git cannot tell, it cannot run there either.
func (s *shell) gitSettings(ctx context.Context, dir string, sandbox *proc.Sandbox) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitConfigTimeout)
	defer cancel()
	var names strings.Builder
	_, err := s.Host.Run(ctx, proc.Command{
		Argv: []string{"git", "-C", dir, "config", "--list", "--name-only", "--null"}, Stdout: &names, Sandbox: sandbox,
	})
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	}
	return strings.Split(names.String(), "\x00"), err
}

// harmless returns a value for a setting that names a program. The user picks the middle of such a name, as in
// filter.lfs.clean, so these cannot be listed beforehand.
func harmless(name string) (value string, runs bool) {
	section, _, _ := strings.Cut(name, ".")
	switch section + "." + name[strings.LastIndexByte(name, '.')+1:] {
	case "filter.clean", "filter.smudge", "filter.process":
		return "", true
	case "filter.required", "diff.cachetextconv", "merge.driver":
		return "false", true
	case "diff.textconv":
		return "cat", true
	case "diff.external", "diff.command":
		return plainDiff, true
	case "hook.command", "core.alternaterefscommand":
		return "true", true
	}
	return "", false
}
