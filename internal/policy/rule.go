package policy

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bmatcuk/doublestar/v4"
)

// pathTools are the names of the rules whose content is a path.
const pathTools = "read edit write glob grep outside"

// Rule is Tool or Tool(content). It is stored as that text.
type Rule struct{ Tool, Content string }

func (r Rule) String() string {
	if r.Content == "" {
		return r.Tool
	}
	return r.Tool + "(" + r.Content + ")"
}

// MarshalText gives the rule as it is written.
func (r Rule) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads a stored rule. Unlike ParseRule it does not validate it, so what was stored always loads.
func (r *Rule) UnmarshalText(text []byte) error {
	tool, content, hasContent := strings.Cut(string(text), "(")
	content, closed := strings.CutSuffix(content, ")")
	if hasContent && !closed {
		return errors.New(`it must end with ")"`)
	}
	*r = Rule{tool, content}
	return nil
}

// ParseRule reads a rule that a person wrote. The error names it.
func ParseRule(text string) (Rule, error) {
	var r Rule
	err := r.UnmarshalText([]byte(strings.TrimSpace(text)))
	r = Rule{strings.TrimSpace(r.Tool), strings.TrimSpace(r.Content)}
	if err == nil {
		err = r.validate(strings.Contains(text, "("))
	}
	if err != nil {
		const examples = "Bash(git status:*), Edit(src/**) or WebFetch(domain:go.dev)"
		return Rule{}, fmt.Errorf("rule %q: %w; write Tool or Tool(content), such as %s", text, err, examples)
	}
	return r, nil
}

// ParseRules reads a list of rules. The error names every one that is malformed.
func ParseRules(texts []string) ([]Rule, error) {
	var rules []Rule
	var errs []error
	for _, text := range texts {
		r, err := ParseRule(text)
		rules = append(rules, r)
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return rules, nil
}

func (r Rule) validate(hasContent bool) error {
	invalid := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-.", c)
	}
	switch {
	case r.Tool == "":
		return errors.New("it names no tool")
	case strings.ContainsFunc(strings.TrimSuffix(r.Tool, "*"), invalid):
		return errors.New(`a tool's name has only letters, digits, "_", "-" and ".", and may end in "*"`)
	case !hasContent:
		return nil
	case r.Content == "" || r.Content == ":*":
		return errors.New("its brackets are empty")
	case joinsRules(r.Content):
		return errors.New("it holds several rules, and each needs an entry of its own")
	}
	switch tool := strings.ToLower(r.Tool); {
	case listed(pathTools, tool):
		if !doublestar.ValidatePattern(filepath.ToSlash(r.Content)) {
			return errors.New("its path is no valid glob")
		}
	case tool == "network":
		if _, err := parseHostPattern(r.Content); err != nil {
			return fmt.Errorf("it takes HOST, HOST:PORT or *.DOMAIN, and %w", err)
		}
	case tool == "webfetch":
		if domain, ok := domainOf(r.Content); ok && (domain == "" || strings.ContainsAny(domain, "/ ,@")) {
			return errors.New("a domain is one host name, with no scheme or path")
		}
	}
	return nil
}

// joinsRules recognises the content of "Bash(a), Bash(b)" read as one rule, which would never match.
func joinsRules(content string) bool {
	before, after, closes := strings.Cut(content, ")")
	return closes && !strings.Contains(before, "(") && strings.Contains(after, "(")
}

// rule is a Rule compiled for matching. One that restricts (deny or ask) matches loosely, and one that allows matches
// exactly, so that an uncertain match never counts in the call's favour.
type rule struct {
	Rule
	verdict  Verdict
	label    string   // how a reason refers to it, such as "deny rule"
	name     string   // Tool in lower case, without "mcp__"
	mcp      bool     // Tool began with "mcp__"
	globs    []glob   // Content as a path
	commands []string // Content as wildcard patterns for a command
}

func (g *Guard) compileRule(source Rule, verdict Verdict, label string, dirs []string) *rule {
	r := &rule{Rule: source, verdict: verdict, label: label}
	r.name, r.mcp = strings.CutPrefix(strings.ToLower(ToolPattern(r.Tool)), "mcp__")
	r.commands = commandPatterns(r.Content, r.restricts())
	if r.Content != "" && slices.ContainsFunc(strings.Fields(pathTools), r.is) {
		r.globs = g.compileGlobs(r.Content, r.restricts(), dirs)
	}
	return r
}

func (r *rule) restricts() bool { return r.verdict != Allow }

// isCatchAll reports whether the rule is written for every call of its tool.
func (r *rule) isCatchAll() bool { return r.Content == "" || r.Content == "*" }

// is reports whether the rule names a built-in or Go tool, given in lower case.
func (r *rule) is(tool string) bool { return !r.mcp && wildcard(r.name, tool) }

// namesToolOf reports whether the rule names the call's own tool, or the MCP server that has it.
func (r *rule) namesToolOf(c *call) bool {
	if c.Kind != MCP {
		return r.is(c.tool)
	}
	names := func(tool string) bool {
		return wildcard(r.name, tool) || (r.mcp && strings.HasPrefix(tool, r.name+"__"))
	}
	return names(c.tool) || (c.FullName != "" && names(strings.ToLower(c.FullName)))
}

// decision returns the answer of a rule that restricts.
func (r *rule) decision() Decision {
	if r.verdict == Ask {
		return Decision{Ask, fmt.Sprintf("the %s %s matches", r.label, r.Rule)}
	}
	return Decision{Refuse, fmt.Sprintf("the %s %s matches: %s", r.label, r.Rule, refusalRemedy)}
}

func (c *call) matches(r *rule) bool { return c.matchesTool(r) && c.matchesContent(r) }

// matchesTool reports whether a rule applies to calls like this one, whatever their target.
func (c *call) matchesTool(r *rule) bool {
	switch {
	case c.outsideOnly:
		return r.name == "outside"
	case c.Kind == Network: // a rule for every tool is not about hosts
		return r.isNetwork()
	case c.Kind == Read:
		return r.namesToolOf(c) || r.is("read")
	case c.Kind == Write:
		unreadable := r.verdict == Refuse && r.is("read") // a path that may not be read may not be written
		return r.namesToolOf(c) || r.is("edit") || (!r.isCatchAll() && (r.is("write") || unreadable))
	case c.Kind == Command && c.Unsandboxed: // a Bash rule can restrict such a call, but not allow it
		return r.name == "unsandboxed" || (r.restricts() && r.namesToolOf(c))
	}
	return r.namesToolOf(c)
}

// matchesContent reports whether a rule's content covers the call's target.
func (c *call) matchesContent(r *rule) bool {
	if c.Kind == Network {
		return r.matchesHost(c.to)
	}
	if r.Content == "" || (r.isCatchAll() && r.restricts()) {
		return true
	}
	switch c.Kind {
	case Read, Write:
		return r.matchesPath(c.path)
	case Command:
		return r.matchesCommand(c.command)
	case Fetch:
		return r.matchesURL(c.Target)
	case Coordinate:
		return r.matchesName(c.Action)
	}
	return wildcard(r.Content, c.Target)
}

// matchesName matches a list of templates or skills. A deny or ask rule for NAME also matches a plugin's PLUGIN:NAME.
func (r *rule) matchesName(a Action) bool {
	target := strings.ToLower(a.Target)
	unqualified := target[strings.LastIndex(target, ":")+1:]
	return slices.ContainsFunc(strings.Split(strings.ToLower(r.Content), ","), func(name string) bool {
		name = strings.TrimSuffix(strings.TrimSpace(name), " *") // Claude Code's form for a skill with any arguments
		return wildcard(name, target) || (a.Alias != "" && strings.EqualFold(name, a.Alias)) || (r.restricts() && wildcard(name, unqualified))
	})
}
