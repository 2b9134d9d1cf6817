package policy

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

const (
	// packageFolders are the hidden folders of a home directory that hold only published code.
	packageFolders = ".cargo/registry .cargo/git/checkouts .rustup .nvm .pyenv .m2/repository .gradle/caches .local/lib " +
		".local/share/mise/installs .local/share/fnm"
	// systemSecrets are the system's own places for passwords and keys, and for the environments and memory of processes.
	systemSecrets = "/proc /run/secrets /run/credentials /run/user /etc/shadow /etc/gshadow /etc/ssh /etc/ssl/private"
	// hardwareFacts are the files among those that builds read, and that hold no secret.
	hardwareFacts = "/proc/cpuinfo /proc/meminfo /proc/loadavg /proc/uptime /proc/version"
)

// LastGuard says how a call would lift the last guard, or returns "" if it would not. It does so if it leaves the
// sandbox, reads a secret or writes a protected path, and then only a person may approve it. The answer does not
// depend on any rule or mode, so it is the same whatever made the call ask.
func (g *Guard) LastGuard(a Action) string { return g.lastGuard(g.newCall(a)) }

func (g *Guard) lastGuard(c *call) string {
	switch {
	case c.isFile():
		return g.fileLastGuard(c, c.tool != "glob")
	case c.Kind != Command:
		return ""
	case c.Unsandboxed:
		return "it would run outside the sandbox"
	case c.script.sandboxed || c.script.readsOnly():
		return g.filesLastGuard(c.script.files, false)
	case g.SandboxWanted:
		return "no sandbox works here, so it would run with all of the user's rights"
	}
	// The user has turned the sandbox off. What is left to guard are the files that the line names.
	named := slices.Concat(c.script.files, c.script.possibleFiles)
	if reason := g.filesLastGuard(named, true); reason != "" {
		return reason
	}
	if file := find(named, func(file *call) bool { return g.mayWriteProtected(c.script, file) }); file != nil {
		return g.Relative(file.Target) + " is a protected path"
	}
	return ""
}

// mayWriteProtected reports whether a file that a line names is protected, and is given to a program that could write it.
func (g *Guard) mayWriteProtected(s *script, file *call) bool {
	if slices.ContainsFunc(s.commands, func(cmd *command) bool { return cmd.readsOnly && slices.Contains(cmd.reads, file) }) {
		return false
	}
	return g.protects(file.path)
}

func (g *Guard) filesLastGuard(files []*call, searches bool) string {
	for _, file := range files {
		if reason := g.fileLastGuard(file, searches); reason != "" {
			return reason
		}
	}
	return ""
}

// fileLastGuard is lastGuard for one file. If searches is set, reading a folder reads all that is in it.
func (g *Guard) fileLastGuard(file *call, searches bool) string {
	name := g.Relative(file.Target)
	reads := file.Kind == Read
	switch {
	case !reads && g.protects(file.path):
		return name + " is a protected path"
	case reads && (g.holdsSecret(file.path) || mayNameEnvFile(file.Target)):
		return name + " may hold secrets"
	case withinAny(g.compiled().dirs, file.Target), reads && withinAny(g.Skills, file.Target):
		return ""
	case g.isProgramData(file.Target, reads), g.isProgramData(file.GivenPath, reads), reads && searches && g.holdsProgramData(file.Target):
		return name + " may hold the user's credentials or settings"
	case !reads && (g.isSystemPath(file.Target) || filepath.Base(filepath.Dir(file.Target)) == "bin"):
		return name + " is a program or a setting of the system"
	}
	return ""
}

// mayNameEnvFile reports whether a command's operand is a glob that the shell would expand to .env files, as .env* is.
func mayNameEnvFile(operand string) bool {
	pattern := path.Base(normalize(operand))
	matches := func(name string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	}
	return strings.HasPrefix(pattern, ".") && (matches(".env") || matches(".env.local"))
}

// holdsProgramData reports whether a folder holds the home directory, or one of systemSecrets.
func (g *Guard) holdsProgramData(dir string) bool {
	holds := func(place string) bool { return fsx.Within(dir, place) }
	return (g.Home != "" && holds(g.resolve(g.Home))) || slices.ContainsFunc(strings.Fields(systemSecrets), holds)
}

// isProgramData reports whether a path lies where programs keep the user's logins, histories and start-up files.
// No list of names could hold them all. Installed packages count only if they are to be written, since they are run.
func (g *Guard) isProgramData(target string, reads bool) bool {
	if withinAny(strings.Fields(systemSecrets), target) {
		return !listed(hardwareFacts, target)
	}
	if g.Home == "" {
		return false
	}
	target = rebase(target, g.Home, g.resolve(g.Home))
	rest, inHome := strings.CutPrefix(normalize(target), normalize(g.resolve(g.Home))+"/")
	if !inHome {
		return false
	}
	if reads && slices.ContainsFunc(strings.Fields(packageFolders), func(dir string) bool { return strings.HasPrefix(rest+"/", dir+"/") }) {
		return false
	}
	top, _, _ := strings.Cut(rest, "/")
	return strings.HasPrefix(top, ".") || listed("library appdata", top)
}
