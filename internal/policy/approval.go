package policy

import (
	"cmp"
	"encoding/json"
	"slices"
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
	// LastGuard marks the grant for a call that only a person may approve. No other grant covers such a call.
	LastGuard bool `json:"last_guard,omitempty"`
	// Hook marks a grant that answers a hook which asks about the call. It answers nothing else, and no other grant does.
	Hook bool `json:"hook,omitempty"`
	// Dir is where a command starts, if not in the worker's first directory.
	Dir string `json:"dir,omitempty"`
	// Hosts may be reached by any sandboxed command. They are all that a grant of the kind Network allows.
	Hosts Hosts `json:"hosts,omitempty"`
	// AnyItem marks a grant whose Target is a batch's check, with any items in its placeholders. It covers no other call.
	AnyItem bool `json:"any_item,omitempty"`
}

// Reach says what the grant allows, in words that follow "may". They refer to Target, and do not repeat it.
func (g Grant) Reach() string {
	what := "use " + g.Tool + " with any arguments"
	hosts := "connect to " + string(g.Hosts) + " from any sandboxed command"
	switch {
	case g.Kind == Network:
		return hosts
	case g.Kind == Read:
		what = "read that path"
	case g.Kind == Write:
		what = "write anything to that file"
	case g.AnyItem:
		what = "run that command as a batch's check, with any items"
	case g.Kind == Command && g.Unsandboxed:
		what = "run that exact command outside the sandbox"
	case g.Kind == Command:
		what = "run that exact command"
	case g.Kind == Fetch:
		what = "fetch any page of that host"
	case g.Target != "":
		what = "use " + g.Tool + " with that template"
	}
	if g.Dir != "" {
		what += " in " + Visible(g.Dir)
	}
	if g.Hosts != "" {
		what += ", and " + hosts
	}
	if g.Hook {
		what += " (even if a hook asks)"
	}
	return what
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

// Grant returns what approving an action with "always" allows. If a command asks only for its domains, that is those
// hosts and not the command.
func (g *Guard) Grant(a Action) Grant {
	c := g.newCall(a)
	grant := g.grant(c)
	if a.Domains != "" && g.decideChain(c).Verdict == Allow {
		grant = Grant{Kind: Network, LastGuard: grant.LastGuard}
	}
	grant.Hosts = a.Domains
	return grant
}

func (g *Guard) grant(c *call) Grant {
	grant := g.extent(c.Action)
	grant.LastGuard = g.lastGuard(c) != ""
	return grant
}

// LastGuards returns every reason why only a person may approve a command, where LastGuard returns the first.
func (g *Guard) LastGuards(a Action) []string {
	c := g.newCall(a)
	reasons := []string{g.lastGuard(c)}
	if a.Kind == Command {
		files, possibleFiles := c.script.files, c.script.possibleFiles
		for i := range files {
			c.script.files, c.script.possibleFiles = files[i:i+1], nil
			reasons = append(reasons, g.lastGuard(c))
		}
		for i := range possibleFiles {
			c.script.files, c.script.possibleFiles = nil, possibleFiles[i:i+1]
			reasons = append(reasons, g.lastGuard(c))
		}
	}
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

// extent returns the part of a grant that says which calls count as the same as a.
func (g *Guard) extent(a Action) Grant {
	switch a.Kind {
	case Read, Write:
		return Grant{Kind: a.Kind, Target: rebase(a.Target, g.Worktree, g.Workspace)}
	case Command:
		return Grant{Kind: a.Kind, Target: a.Target, Unsandboxed: a.Unsandboxed, Dir: rebase(a.Dir, g.Worktree, g.Workspace)}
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
	// These come first, where no command can push them out of sight.
	if a.Dir != "" {
		text = "(in " + g.Relative(a.Dir) + ") " + text
	}
	if a.Domains != "" {
		text = "[network: " + string(a.Domains) + "] " + text
	}
	if a.Unsandboxed {
		text = "[unsandboxed] " + text
	}
	return Visible(cmp.Or(strings.Trim(text, " \t\n"), a.Tool))
}

// Visible writes the characters that a screen would hide or act on as escapes. Newlines and tabs stay.
func Visible(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}
