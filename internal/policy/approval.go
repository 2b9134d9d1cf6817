package policy

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"unicode"
)

// Grant is what an approval with "always" allows from then on. It is stored as JSON.
type Grant struct {
	Kind Kind `json:"kind,omitempty"`
	// Tool is empty for a path or a command, which any tool of that kind may then use.
	Tool string `json:"tool,omitempty"`
	// Target is the exact command, path, domain or template, or empty for every call of Tool.
	Target      string `json:"target,omitempty"`
	Unsandboxed bool   `json:"unsandboxed,omitempty"`
}

// ParseGrants reads grants from their JSON forms.
func ParseGrants(stored []string) ([]Grant, error) {
	grants := make([]Grant, len(stored))
	for i, grant := range stored {
		if err := json.Unmarshal([]byte(grant), &grants[i]); err != nil {
			return nil, err
		}
	}
	return grants, nil
}

// Grant returns what approving an action with "always" allows.
func (g *Guard) Grant(a Action) Grant {
	switch a.Kind {
	case Read, Write:
		return Grant{Kind: a.Kind, Target: rebase(a.Target, g.Worktree, g.Workspace)}
	case Command:
		return Grant{Kind: a.Kind, Target: a.Target, Unsandboxed: a.Unsandboxed}
	case Fetch:
		host, _ := hostOf(a.Target)
		return Grant{Kind: a.Kind, Target: cmp.Or(host, a.Target)}
	case Coordinate:
		return Grant{Kind: a.Kind, Tool: a.Tool, Target: a.Target}
	}
	return Grant{Kind: a.Kind, Tool: a.Tool}
}

// Summary returns the text that a person is asked to approve. It is never shortened, and characters that a screen would
// hide or act on are written as escapes.
func (g *Guard) Summary(a Action) string {
	text := a.Target
	switch a.Kind {
	case Read, Write:
		text = g.Relative(a.Target)
		if a.GivenPath != "" && a.GivenPath != a.Target {
			text += " (reached as " + g.Relative(a.GivenPath) + ")"
		}
	case MCP, Custom, Inspect:
		text = a.Tool + " " + a.Target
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
