package policy

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// Grant is what an approval with "always" allows from then on.
type Grant struct {
	Kind Kind `json:"kind,omitempty"`
	// Tool is empty for a path or a command, which any tool of that kind may then use.
	Tool string `json:"tool,omitempty"`
	// Target is the exact command, path, domain or template, or empty for every call of Tool.
	Target      string `json:"target,omitempty"`
	Unsandboxed bool   `json:"unsandboxed,omitempty"`
}

// Grant returns what approving an action with "always" allows.
func (g *Guard) Grant(a Action) Grant {
	grant := Grant{Kind: a.Kind}
	switch a.Kind {
	case Read, Write:
		grant.Target = moved(a.Target, g.Worktree, g.Workspace)
	case Command:
		grant.Target, grant.Unsandboxed = a.Target, a.Unsandboxed
	case Fetch:
		host, _ := hostOf(a.Target)
		grant.Target = cmp.Or(host, a.Target)
	case Coordinate:
		grant.Tool, grant.Target = a.Tool, a.Target
	default:
		grant.Tool = a.Tool
	}
	return grant
}

// Summary returns what a person is asked to approve. Nothing is left out of it, and what a screen would hide or act on
// is spelled out.
func (g *Guard) Summary(a Action) string {
	text := a.Target
	switch a.Kind {
	case Read, Write:
		if text = g.Relative(a.Target); a.Named != "" && a.Named != a.Target {
			text += " (reached as " + g.Relative(a.Named) + ")"
		}
	case MCP, Custom, Inspect:
		text = a.Tool + " " + a.Target
	default:
	}
	if a.Unsandboxed {
		text = "[unsandboxed] " + text
	}
	var shown strings.Builder
	for _, r := range cmp.Or(strings.Trim(text, " \t\n"), a.Tool) {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// Relative returns a real path as the worker would write it: with slashes from its directory, if it lies in that.
func (g *Guard) Relative(path string) string {
	if rest, ok := fsx.Rel(g.Dir(), path); ok {
		return cmp.Or(filepath.ToSlash(rest), ".")
	}
	return path
}
