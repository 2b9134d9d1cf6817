package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
)

// notInherited returns the variables that a CLI does not get, besides the keys and tokens that no child gets.
func notInherited() proc.Names {
	return proc.Names{
		// With these, a CLI would bill an account with a provider in place of the plan.
		"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY", "CLAUDE_CODE_USE_MANTLE",
		"CLAUDE_CODE_USE_ANTHROPIC_*", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_*",
		"COPILOT_PROVIDER_*", "AWS_*", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_GENAI_USE_VERTEXAI",
		// These are the addresses of the server's own providers, which must not get a plan's token.
		"ANTHROPIC_BASE_URL", "OPENAI_BASE_URL",
		// These lead to the project.
		"OLDPWD", "INIT_CWD", "CLAUDE_PROJECT_DIR", "GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE",
	}
}

// searchPath returns PATH without the folders that a cloned repository or a worker fills, since a CLI has the user's home and the
// network. npx adds node_modules/.bin of the workspace and of each folder above it.
func (l *Launcher) searchPath() string {
	l.findPath.Do(func() {
		workspace := fsx.RealPath(l.Workspace)
		folders := slices.DeleteFunc(filepath.SplitList(l.Host.Getenv("PATH")), func(folder string) bool {
			project := workspace
			if above, found := strings.CutSuffix(filepath.ToSlash(folder), "/node_modules/.bin"); found {
				if above = fsx.RealPath(filepath.FromSlash(above)); fsx.Within(above, workspace) {
					project = above
				}
			}
			return l.Workspace != "" && !fsx.Within(project, l.Home) && toolchain.Untrusted{project}.Touches(folder)
		})
		l.path = strings.Join(folders, string(os.PathListSeparator))
	})
	return l.path
}

// given returns the variables that the program inherits, then the Driver's, then the user's. Of two values the last counts.
func (e *Environment) given(drivers []string) []string {
	l := e.launcher
	withheld := notInherited()
	env := slices.DeleteFunc(l.Host.Environ(nil), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return withheld.Match(name)
	})
	env = append(env, "PATH="+l.searchPath())
	for _, name := range e.Program.Driver.Variables() {
		if l.Getenv != nil && l.Getenv(name) != "" {
			env = append(env, name+"="+l.Getenv(name))
		}
	}
	return slices.Concat(env, drivers, e.Program.Env)
}

// variables returns the whole environment of the program at path.
func (e *Environment) variables(path string, drivers []string) []string {
	env := e.given(drivers)
	// A proxy must not get the tool server's token.
	direct := joinList(",", cmp.Or(proc.Lookup(env, "no_proxy"), proc.Lookup(env, "NO_PROXY")), "127.0.0.1")
	if strings.HasPrefix(direct, "*,") { // It means all hosts only if it stands alone.
		direct = "*"
	}
	return append(env, "NO_PROXY="+direct, "no_proxy="+direct,
		// A program from npm needs node, which lies beside it, and a desktop app gives the server a bare PATH.
		"PATH="+joinList(string(os.PathListSeparator), proc.Lookup(env, "PATH"), filepath.Dir(path)),
		"GIT_CEILING_DIRECTORIES="+filepath.Dir(e.Dir), // The home directory may be a repository.
		"PWD="+e.Dir, insideVariable+"=1")
}

func joinList(separator, list, item string) string {
	return strings.TrimPrefix(list+separator+item, separator)
}
