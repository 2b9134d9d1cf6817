package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// hardLimit returns the reason why no mode, rule or approval can allow a call, or "".
func (g *Guard) hardLimit(c *call) string {
	switch {
	case c.isFile():
		return g.fileHardLimit(c, g.Confined)
	case c.Kind != Command:
		return ""
	case c.Unsandboxed && (g.SandboxRequired || g.Confined):
		return "this server never lifts the sandbox: run the command without unsandboxed"
	case g.SandboxRequired && !c.script.sandboxed:
		return "a sandbox is required and none works here: `mcp-subagents doctor` gives the remedy (on Linux, bubblewrap)"
	}
	for _, dir := range c.script.cdTargets {
		if reason := g.wrongCheckout(dir); reason != "" {
			return reason
		}
	}
	for _, file := range c.script.files {
		// In the sandbox an outside path is hidden, or is the command's own /tmp.
		if reason := g.fileHardLimit(file, g.Confined && !c.script.sandboxed); reason != "" {
			return reason
		}
	}
	for _, file := range c.script.possibleFiles {
		if file.path.within(g.compiled().private) {
			return g.fileHardLimit(file, false)
		}
	}
	return ""
}

func (g *Guard) fileHardLimit(c *call, confined bool) string {
	switch {
	case c.Target == "":
		return "the path leads into a loop of links"
	case c.path.within(g.compiled().private):
		return g.Relative(c.Target) + " is the server's own state or configuration, which no worker may touch"
	case c.Kind == Write && g.wrongCheckout(c.Target) != "":
		return g.wrongCheckout(c.Target)
	case g.InOtherWorktree(c.Target):
		return cmp.Or(g.wrongCheckout(c.Target), c.Target+" is in another worker's worktree, which no worker may touch: work in "+g.Dir())
	case confined && !withinAny(g.compiled().dirs, c.Target) && (c.Kind == Write || !g.isSystemPath(c.Target)):
		return "this server has several users, and the path lies outside your directories: work in " + g.Dir()
	}
	return ""
}

// wrongCheckout returns a reason that names the right path if a worker with a worktree uses one in the original
// workspace, or in another worktree, as a fork does after its parent's conversation. Otherwise it returns "".
func (g *Guard) wrongCheckout(target string) string {
	if g.Worktree == "" || fsx.Within(g.Worktree, target) {
		return ""
	}
	if other, ok := fsx.Rel(g.Worktrees, target); ok {
		own, _ := fsx.Rel(g.Worktrees, g.Worktree)
		own, _, _ = strings.Cut(own, string(filepath.Separator))
		if name, rest, _ := strings.Cut(other, string(filepath.Separator)); name != own {
			right := filepath.Join(g.Worktrees, own, rest)
			return fmt.Sprintf("%s is in another worker's worktree, and you have your own: use %s", target, right)
		}
	}
	rest, ok := fsx.Rel(g.Workspace, target)
	if !ok {
		if rest, ok = fsx.Rel(g.compiled().workspace, normalize(target)); !ok {
			return ""
		}
	}
	return fmt.Sprintf("%s is in the original workspace, and you work in a worktree: use %s", target, filepath.Join(g.Worktree, rest))
}

const systemFolders = "/usr /bin /sbin /lib /lib32 /lib64 /etc /opt /System /private/etc"

// isSystemPath reports whether a real path is part of the installed system, which every user may read. A folder that
// holds this user's files may hold the others' too, and so does not count.
func (g *Guard) isSystemPath(target string) bool {
	for dir := range strings.FieldsSeq(systemFolders) {
		if fsx.Within(dir, target) {
			return !fsx.Within(dir, g.Workspace) && !fsx.Within(dir, g.Worktree) && !fsx.Within(dir, g.Home)
		}
	}
	return false
}
