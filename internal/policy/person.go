package policy

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// packageFolders are the hidden folders of a home directory that hold only published code.
const packageFolders = ".cargo/registry .cargo/git/checkouts .rustup .nvm .pyenv .m2/repository .gradle/caches .local/lib " +
	".local/share/mise/installs .local/share/fnm"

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
	}
	s := c.script
	// With no sandbox, nothing holds an unknown program to reading or to writing the files that it is given.
	unbounded := !s.sandboxed && !s.readsOnly()
	files := s.files
	if unbounded {
		files = slices.Concat(s.files, s.possibleFiles)
	}
	for _, file := range files {
		if reason := g.fileLastGuard(file, unbounded); reason != "" {
			return reason
		}
		if unbounded && g.protects(file.path) {
			return g.Relative(file.Target) + " is a protected path"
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
	case g.isProgramData(file.Target), g.isProgramData(file.GivenPath), reads && searches && g.holdsHome(file.Target):
		return name + " may hold the user's credentials or settings"
	}
	return ""
}

func (g *Guard) holdsHome(dir string) bool { return g.Home != "" && fsx.Within(dir, g.resolve(g.Home)) }

// mayNameEnvFile reports whether a command's operand is a glob that the shell would expand to .env files, as .env* is.
func mayNameEnvFile(operand string) bool {
	pattern := path.Base(normalize(operand))
	matches := func(name string) bool {
		matched, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matched
	}
	return strings.HasPrefix(pattern, ".") && (matches(".env") || matches(".env.local"))
}

// isProgramData reports whether a path lies where programs keep the user's logins, histories and start-up files.
// No list of names could hold them all.
func (g *Guard) isProgramData(target string) bool {
	if withinAny([]string{"/proc", "/run/secrets", "/run/user"}, target) {
		return true
	}
	if g.Home == "" {
		return false
	}
	target = rebase(target, g.Home, g.resolve(g.Home))
	rest, inHome := strings.CutPrefix(normalize(target), normalize(g.resolve(g.Home))+"/")
	if !inHome {
		return false
	}
	top, _, _ := strings.Cut(rest, "/")
	holdsIt := func(folder string) bool { return strings.HasPrefix(rest+"/", folder+"/") }
	return (strings.HasPrefix(top, ".") || listed("library appdata", top)) && !slices.ContainsFunc(strings.Fields(packageFolders), holdsIt)
}
