package withhold

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// copyIndex is a shell script that copies the index of the git directory $1 to $2, with the paths in its other arguments as
// they are in HEAD, and marked so that git does not look at their files. Both marks are needed, as a sparse checkout drops
// one. It prints the copy's path, or after a failure that of a file which git refuses as an index.
//
// Its working tree is empty, so it reads none of the user's files and runs no filter on them. The copy gets the original's
// time, by which git knows the files that may have changed while the index was written.
const copyIndex = `export GIT_DIR="$1" GIT_INDEX_FILE="$2" GIT_WORK_TREE="$2.empty" GIT_LITERAL_PATHSPECS=1
shift 2
list="$GIT_INDEX_FILE.list"
plain() { git -c core.splitIndex=false -c core.sparseCheckout=false -c index.sparse=false "$@"; }
umask 077 && mkdir -p "$GIT_WORK_TREE" && cd "$GIT_WORK_TREE" &&
{ [ ! -e "$GIT_DIR/index" ] || cp "$GIT_DIR/index" "$GIT_INDEX_FILE"; } &&
plain ls-files -z -- "$@" >"$list" && plain update-index -z --force-remove --stdin <"$list" &&
plain ls-tree -rz HEAD -- "$@" 2>/dev/null | plain -c core.ignoreStat=true update-index -z --index-info &&
plain ls-files -z -- "$@" >"$list" && plain update-index -z --skip-worktree --stdin <"$list" &&
{ [ ! -e "$GIT_DIR/index" ] || touch -r "$GIT_DIR/index" "$GIT_INDEX_FILE"; } &&
printf %s "$GIT_INDEX_FILE" || printf /dev/null`

// indexScript returns copyIndex with its arguments. target is a word of the shell.
func indexScript(r secret.Repository, target string, paths []string) string {
	words := []string{"set", "--", quote(filepath.ToSlash(r.Dir)), target}
	for _, path := range paths {
		words = append(words, quote(path))
	}
	return strings.Join(words, " ") + "\n" + copyIndex
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// withheldPaths returns the tracked paths whose uncommitted content the worker may not see at this moment.
func (u uncommitted) withheldPaths(g *policy.Guard) []string {
	paths := slices.Clone(u.hidden)
	for _, path := range u.maskable {
		if g.Withholds(u.abs(path)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// gitPaths returns those of the real paths that lie below the top of the working tree, as git names them.
func (u uncommitted) gitPaths(paths []string) (below []string) {
	for _, path := range paths {
		if rest, ok := fsx.Rel(u.Top, path); ok && rest != "" {
			below = append(below, filepath.ToSlash(rest))
		}
	}
	return below
}

// indexWithout returns a stand-in for a repository's index in which paths look unchanged.
func (k *Keeper) indexWithout(ctx context.Context, g *policy.Guard, r secret.Repository, paths []string) (string, error) {
	return k.indexes.Get(fmt.Sprintf("%s %q", r.Dir, paths), stateFiles(r), k.standIns.keep, func() (string, error) {
		env, variables, err := k.SafeGit(ctx, []string{r.Top}, k.GitSandbox(g))
		if err != nil {
			return "", err
		}
		k.standIns.prune()
		standIn := k.standIns.path([]byte(rand.Text()))
		if err := os.MkdirAll(filepath.Dir(standIn), 0o700); err != nil {
			return "", err
		}
		var printed, problems strings.Builder
		script := "export " + variables + "\n" + indexScript(r, quote(standIn), paths)
		// The script goes to the shell's input, where no limit holds for its length.
		_, err = k.host.Run(ctx, proc.Command{
			Argv: k.host.Shell(`eval "$(cat)"`), Env: env, Stdin: strings.NewReader(script), Stdout: &printed, Stderr: &problems,
			Sandbox: k.GitSandbox(g, filepath.Dir(standIn)),
		})
		if err == nil && printed.String() != standIn {
			err = errors.New(text.Line(problems.String(), 300))
		}
		if err != nil {
			return "", fmt.Errorf("copy git's index in %s without the secret files: %w", r.Top, err)
		}
		return standIn, nil
	})
}

// indexScriptFor returns the script that makes the index for the git calls of one simple command, or "" if the real index
// will do. The script runs when the command does, so it sees what the commands before it have staged. addable has the
// files that those could stage.
func (k *Keeper) indexScriptFor(
	ctx context.Context, g *policy.Guard, calls []policy.GitCall, addable scan.Findings, sandboxed bool,
) (string, error) {
	var repositories []secret.Repository
	script := ""
	for _, call := range calls {
		r, inRepository := secret.FindRepository(call.Dir)
		if !slices.Contains(repositories, r) {
			repositories = append(repositories, r)
		}
		if !inRepository || !call.ShowsContent {
			continue
		}
		u, err := k.uncommittedIn(ctx, g, r)
		if err != nil {
			return "", err
		}
		if err := k.refuseUncommittedObjects(ctx, g, u, call); err != nil {
			return "", err
		}
		unreadable := slices.DeleteFunc(slices.Clone(u.outside), func(path string) bool { return g.MayRead(u.abs(path)) })
		masked := slices.DeleteFunc(slices.Clone(addable.Masked), func(path string) bool { return !g.Withholds(path) })
		paths := slices.Concat(u.withheldPaths(g), unreadable, u.gitPaths(slices.Concat(addable.Hidden, masked)))
		if len(paths) == 0 {
			continue
		}
		target := `"$TMPDIR"/` + rand.Text()
		if !sandboxed {
			k.standIns.prune()
			target = quote(filepath.ToSlash(k.standIns.path([]byte(rand.Text()))))
		}
		script = indexScript(r, target, paths)
		if call.NamesSecret {
			script += "\necho '[Git shows no uncommitted change of a secret file. Use Read to see one.]' >&2"
		}
	}
	if script != "" && len(repositories) > 1 {
		return "", errors.New("it is not certain in which repository this git runs, so its secret files cannot be left out: " +
			"write `git -C FOLDER …`, or join cd and git with &&")
	}
	return script, nil
}
