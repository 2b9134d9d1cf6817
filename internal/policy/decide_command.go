package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// about returns the call as it concerns one command of its line.
func (c *call) about(part *command) *call {
	return &call{Action: c.Action, tool: c.tool, command: part}
}

// spellsOut reports whether a rule is the whole line, with its operators and redirections.
func (r *rule) spellsOut(c *call) bool { return r.Content == strings.TrimSpace(c.Target) }

// commandRestriction tries the deny and ask rules on the whole line, on each command, and on each file that they name.
func (j judge) commandRestriction(c *call) Decision {
	s := c.script
	strictest := j.restrictionBy(c.about(&command{views: []string{strings.TrimSpace(c.Target)}}), nil)
	consider := func(d Decision) { strictest = stricter(strictest, d) }
	for _, part := range s.commands {
		one := c.about(part)
		winner := j.winner(one)
		if winner != nil && part.indirect && winner.total() {
			winner = nil // the command that runs this one has already answered to the catch-all
		}
		consider(j.restrictionBy(one, winner))
	}
	if len(s.commands) == 0 {
		consider(j.restrictionBy(c.about(&command{}), j.winner(c.about(&command{}))))
	}
	for _, file := range s.files {
		consider(j.restriction(file))
	}
	if s.err != nil {
		// The shell runs the lines before a syntax error, so any of the rules could match.
		for _, r := range slices.Concat(j.deny, j.ask, j.patterns) {
			if r.concerns(c) {
				consider(Decision{r.verdict, fmt.Sprintf("the command cannot be parsed (%v), so it cannot be held to the %s %s: write it more simply", s.err, r.label, r.Rule)})
			}
		}
	}
	return strictest
}

// permits reports whether Read and Write could touch all of these files unasked.
func (j judge) permits(files []*call) bool { return j.firstNotPermitted(files) == nil }

func (j judge) firstNotPermitted(files []*call) *call {
	for _, file := range files {
		if j.firstMatch(file).Verdict != Allow {
			return file
		}
	}
	return nil
}

// uncovered says which part of a line is neither read-only nor covered by an allow rule, or "" if there is none.
func (j judge) uncovered(c *call) string {
	s := c.script
	if s.err != nil {
		return fmt.Sprintf("the command cannot be parsed (%v)", s.err)
	}
	if slices.ContainsFunc(j.allow, func(r rule) bool { return r.concerns(c) && r.spellsOut(c) }) {
		return ""
	}
	if doubt := j.uncoveredRedirection(s); doubt != "" {
		return doubt
	}
	if s.opaque != "" && !slices.ContainsFunc(j.allow, func(r rule) bool { return r.concerns(c) && r.total() }) {
		return "the effect of " + s.opaque + " cannot be told from the line"
	}
	covered := func(part *command) bool { return !part.indirect && j.hasAllowRule(c.about(part)) }
	byRule := slices.ContainsFunc(s.commands, covered)
	for _, part := range s.commands {
		switch {
		case part.indirect, covered(part):
		case !part.readsOnly:
			return part.doubt(s.sandboxed)
		// The shell tool disarms git's configuration as it is before the line runs. Beside an allowed command, which
		// could bring another, only the user's own repository is trusted.
		case part.repository != "" && !s.readsOnly() && (!byRule || part.repository != j.guard.Dir()):
			return "git is known to only read on a line that does nothing else"
		case !j.permits(part.reads):
			return j.doubt(j.firstNotPermitted(part.reads))
		}
	}
	if c.Unsandboxed && !byRule {
		return "no Unsandboxed(…) rule covers it"
	}
	return ""
}

func (j judge) uncoveredRedirection(s *script) string {
	if s.blind {
		return "the file of a redirection cannot be told from the line"
	}
	for _, file := range s.redirected {
		ownTemp := s.sandboxed && file.Kind == Write && fsx.Within("/tmp", file.Target) && !withinAny(j.dirs, file.Target)
		if !ownTemp && !j.permits([]*call{file}) {
			return j.doubt(file)
		}
	}
	return ""
}

func (j judge) commandDoubt(c *call) string {
	if c.Unsandboxed {
		return "it would run outside the sandbox"
	}
	if j.mode == Explore {
		j.level = &level{mode: Explore, dirs: j.dirs} // allow rules do not count there
	}
	return cmp.Or(j.uncovered(c), "the command is not known to only read")
}

// staysWithin reports whether a line keeps to a tool list's rules. Beside what they name it may only change directory
// and filter text, as in "cd src && git log | head".
func staysWithin(c *call, rules []rule, fits func(*call) bool) bool {
	s := c.script
	if slices.ContainsFunc(rules, func(r rule) bool { return r.total() }) {
		return true
	}
	if s.err != nil {
		return false
	}
	if slices.ContainsFunc(rules, func(r rule) bool { return r.spellsOut(c) }) {
		return true
	}
	named := false
	for _, part := range s.commands {
		switch {
		case part.indirect:
		case fits(c.about(part)):
			named = true
		case !part.readsOnly || len(part.reads) > 0 && part.program != "cd":
			return false
		}
	}
	return named && s.opaque == "" && !s.blind && len(s.redirected) == 0
}
