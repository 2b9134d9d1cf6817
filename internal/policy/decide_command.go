package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// forCommand returns the call for matching rules against one command of its line.
func (c *call) forCommand(cmd *command) *call {
	return &call{Action: c.Action, tool: c.tool, command: cmd}
}

// isWholeLine reports whether a rule's content is the whole line, with its operators and redirections.
func (c *call) isWholeLine(r *rule) bool { return r.Content == strings.TrimSpace(c.Target) }

// commandRestriction (steps 1 and 2) tries the deny and ask rules on the whole line, on each of its commands, and on
// each file that they name. One match is enough.
func (e evaluator) commandRestriction(c *call) Decision {
	s := c.script
	d := e.firstRestriction(c.forCommand(&command{variants: []string{strings.TrimSpace(c.Target)}}), nil)
	commands := s.commands
	if len(commands) == 0 {
		commands = []*command{{}} // a rule for every command matches an empty line too
	}
	for _, cmd := range commands {
		one := c.forCommand(cmd)
		pattern := e.lastPattern(one)
		if pattern != nil && cmd.indirect && pattern.isCatchAll() {
			pattern = nil // the catch-all was already tried on the command that runs this one
		}
		d = stricter(d, e.firstRestriction(one, pattern))
	}
	for _, file := range s.files {
		d = stricter(d, e.restriction(file))
	}
	if s.err != nil {
		// The shell runs the lines before a syntax error, so any of the rules could match.
		const reason = "the command cannot be parsed (%v), so it cannot be held to the %s %s: write it more simply"
		for _, r := range filter(slices.Concat(e.deny, e.ask, e.patterns), c.matchesTool) {
			d = stricter(d, Decision{r.verdict, fmt.Sprintf(reason, s.err, r.label, r.Rule)})
		}
	}
	return d
}

// keepsToToolList (step 1) reports whether a call stays within the tool list's rules for its tool. Beside the commands
// that they name, a line may only change directory and filter text, as in "cd src && git log | head".
func keepsToToolList(c *call, rules []*rule) bool {
	if c.Kind != Command {
		return slices.ContainsFunc(rules, c.matchesContent)
	}
	s := c.script
	if slices.ContainsFunc(rules, (*rule).isCatchAll) || (s.err == nil && slices.ContainsFunc(rules, c.isWholeLine)) {
		return true
	}
	named := false
	for _, cmd := range s.commands {
		switch {
		case cmd.indirect:
		case slices.ContainsFunc(rules, c.forCommand(cmd).matchesContent):
			named = true
		case !cmd.readsOnly || (len(cmd.reads) > 0 && cmd.program != "cd"):
			return false
		}
	}
	return named && s.understood() && len(s.redirects) == 0
}

// notAllowed reports whether Read or Write would be asked about or refused for a file that a command touches.
func (e evaluator) notAllowed(file *call) bool { return e.decide(file).Verdict != Allow }

// whyNotCovered (step 8) names a part of a line that is neither read-only nor covered by an allow rule, or returns "".
func (e evaluator) whyNotCovered(c *call) string {
	s := c.script
	allow := filter(e.allow, c.matchesTool)
	switch {
	case s.err != nil:
		return fmt.Sprintf("the command cannot be parsed (%v)", s.err)
	case slices.ContainsFunc(allow, c.isWholeLine):
		return ""
	case s.unknownRedirect:
		return "the file of a redirection cannot be told from the line"
	}
	for _, file := range s.redirects {
		sandboxTemp := s.sandboxed && file.Kind == Write && fsx.Within("/tmp", file.Target) && !withinAny(e.dirs, file.Target)
		if !sandboxTemp && e.notAllowed(file) {
			return e.whyNotAllowed(file)
		}
	}
	if s.unsupported != "" && !slices.ContainsFunc(allow, (*rule).isCatchAll) {
		return "the effect of " + s.unsupported + " cannot be told from the line"
	}
	covered := func(cmd *command) bool { return !cmd.indirect && e.hasAllowRule(c.forCommand(cmd)) }
	anyCovered := slices.ContainsFunc(s.commands, covered)
	for _, cmd := range s.commands {
		switch {
		case cmd.indirect, covered(cmd):
		case !cmd.readsOnly:
			return cmd.whyNotReadOnly(s.sandboxed)
		// The shell tool overrides the programs in git's configuration as that is before the line runs. An allowed command
		// beside git could bring in another configuration, so then only the user's own repository is trusted.
		case cmd.repository != "" && !s.readsOnly() && (!anyCovered || cmd.repository != e.guard.Dir()):
			return "git is known to only read on a line that does nothing else"
		case slices.ContainsFunc(cmd.reads, e.notAllowed):
			return e.whyNotAllowed(find(cmd.reads, e.notAllowed))
		}
	}
	if c.Unsandboxed && !anyCovered {
		return "no Unsandboxed(…) rule covers it"
	}
	return ""
}

func (c *command) whyNotReadOnly(sandboxed bool) string {
	reason := fmt.Sprintf("%.200q is not known to only read", strings.ReplaceAll(c.written, innerSpace, " "))
	if !sandboxed && (readerOf(c.program) != nil || c.program == "find") {
		reason += " (with no sandbox that takes literal paths, common options and no recursion)"
	}
	return reason
}
