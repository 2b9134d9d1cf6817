package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// call is an action made ready for matching.
type call struct {
	Action
	tool     string   // in lower case
	place    place    // Read, Write
	anywhere bool     // Read: judge it as if it lay in the working directories
	outside  bool     // Read, Write: only the Outside rules are being tried on it
	script   *script  // Command: the whole line
	command  *command // Command: the part of it that a rule is being tried on
}

func (g *Guard) newCall(a Action) *call {
	c := &call{Action: a, tool: strings.ToLower(a.Tool)}
	switch a.Kind {
	case Read, Write:
		c.tool, c.place = cmp.Or(c.tool, a.Kind.String()), g.place(a.Target, a.Named)
	case Command:
		c.tool, c.script = cmp.Or(c.tool, "bash"), g.parse(a.Target, !a.Unsandboxed && g.sandboxed())
	default:
	}
	return c
}

// Decide answers a call.
func (g *Guard) Decide(a Action) Decision {
	c := g.newCall(a)
	if reason := g.outOfBounds(c); reason != "" {
		return Decision{Refuse, reason}
	}
	d := g.strictest(c)
	if d.Verdict != Allow && a.Kind == Read {
		// Waiting for a person to approve the wrong copy of a file would help nobody.
		if reason := g.inOriginal(a.Target); reason != "" {
			return Decision{Refuse, reason}
		}
	}
	return d
}

// Denial gives the reason why a call is refused in every mode, if it is.
func (g *Guard) Denial(a Action) string {
	c := g.newCall(a)
	reason, levels := g.outOfBounds(c), g.prepared().levels
	for i := 0; i < len(levels) && reason == ""; i++ {
		if d := (judge{guard: g, level: &levels[i]}).restriction(c); d.Verdict == Refuse {
			reason = d.Reason
		}
	}
	return reason
}

// outOfBounds gives the reason why no mode, rule or approval can allow a call, if there is one.
func (g *Guard) outOfBounds(c *call) string {
	switch c.Kind {
	case Read, Write:
		return g.fileOutOfBounds(c, g.Confined)
	case Command:
		return g.commandOutOfBounds(c)
	default:
		return ""
	}
}

func (g *Guard) fileOutOfBounds(c *call, confined bool) string {
	p := g.prepared()
	switch {
	case c.Target == "":
		return "the path leads into a loop of links"
	case c.place.in(p.private):
		return g.Relative(c.Target) + " is the server's own state or configuration, which no worker may touch"
	case c.Kind == Write && g.inOriginal(c.Target) != "":
		return g.inOriginal(c.Target)
	case confined && !withinAny(p.dirs, c.Target) && (c.Kind == Write || !g.ofSystem(c.Target)):
		return "this server has several users, and the path lies outside your directories: work in " + p.dir
	}
	return ""
}

func (g *Guard) commandOutOfBounds(c *call) string {
	switch {
	case c.Unsandboxed && (g.SandboxRequired || g.Confined):
		return "this server never lifts the sandbox: run the command without unsandboxed"
	case g.SandboxRequired && !c.script.sandboxed:
		return "a sandbox is required and none works here: `mcp-subagents doctor` gives the remedy (on Linux, bubblewrap)"
	}
	for _, dir := range c.script.entered {
		if reason := g.inOriginal(dir); reason != "" {
			return reason
		}
	}
	for _, file := range c.script.files {
		// In the sandbox an outside path is hidden, or is the command's own /tmp.
		if reason := g.fileOutOfBounds(file, g.Confined && !c.script.sandboxed); reason != "" {
			return reason
		}
	}
	for _, mentioned := range c.script.mentioned {
		if mentioned.place.in(g.prepared().private) {
			return g.fileOutOfBounds(mentioned, false)
		}
	}
	return ""
}

// inOriginal names the right path for one in the workspace that a worktree stands in for, or in another worktree,
// which a fork's conversation is full of.
func (g *Guard) inOriginal(target string) string {
	if g.Worktree == "" || fsx.Within(g.Worktree, target) {
		return ""
	}
	if other, ok := fsx.Rel(g.Worktrees, target); ok {
		own, _ := fsx.Rel(g.Worktrees, g.Worktree)
		own, _, _ = strings.Cut(own, string(filepath.Separator))
		if name, rest, _ := strings.Cut(other, string(filepath.Separator)); name != own {
			return fmt.Sprintf("%s is in another worker's worktree, and you have your own: use %s", target, filepath.Join(g.Worktrees, own, rest))
		}
	}
	rest, ok := fsx.Rel(g.Workspace, target)
	if !ok {
		if rest, ok = fsx.Rel(g.prepared().workspace, fold(target)); !ok {
			return ""
		}
	}
	return fmt.Sprintf("%s is in the original workspace, and you work in a worktree: use %s", target, filepath.Join(g.Worktree, rest))
}

// strictest decides a call under each context of the chain. What is the worker's alone (its approvals, its lack of
// file tools) answers a question from above, but never overturns a refusal from there.
func (g *Guard) strictest(c *call) Decision {
	levels := g.prepared().levels
	above := g.under(levels[1:], c, false)
	if above.Verdict == Ask {
		above = g.under(levels[1:], c, true)
	}
	if above.Verdict != Allow {
		above.Reason = "for a worker above this one, " + above.Reason
	}
	return levels[0].unasked(stricter(judge{g, &levels[0], true}.firstMatch(c), above))
}

// under decides a call for the worker whose chain is levels.
func (g *Guard) under(levels []level, c *call, personal bool) Decision {
	if len(levels) == 0 {
		return Decision{}
	}
	return levels[0].unasked(stricter(judge{g, &levels[0], personal}.firstMatch(c), g.under(levels[1:], c, personal)))
}

func stricter(a, b Decision) Decision {
	if b.Verdict > a.Verdict {
		return b
	}
	return a
}

// unasked turns a question into a refusal in mode dont_ask.
func (l *level) unasked(d Decision) Decision {
	if d.Verdict == Ask && l.mode == DontAsk {
		return Decision{Refuse, d.Reason + ", and in mode dont_ask nobody is asked: do without it, or tell the leader that you need it"}
	}
	return d
}

// judge decides under one context.
type judge struct {
	guard *Guard
	*level
	personal bool // Grants, AcceptEdits and WebOnly count
}

// firstMatch is the list in docs/permissions.md.
func (j judge) firstMatch(c *call) Decision {
	restriction := j.restriction(c)
	if restriction.Verdict == Refuse {
		return restriction
	}
	if reason := j.beyondToolList(c); reason != "" {
		return Decision{Refuse, reason}
	}
	switch {
	case j.granted(c):
		return Decision{}
	case restriction.Verdict == Ask:
		return restriction
	case j.harmless(c), j.mode == Bypass:
		return Decision{}
	case j.mode == Explore && !slices.Contains([]Kind{Read, Fetch, Search, MCP}, c.Kind):
		return Decision{Refuse, "mode explore only reads, and " + j.doubt(c) + ": use Read, Grep and Glob, and report what should change"}
	}
	if file := j.protectedWrite(c); file != nil {
		return Decision{Ask, j.guard.Relative(file.Target) + " is a protected path"}
	}
	if j.contained(c) || j.allowed(c) {
		return Decision{}
	}
	return Decision{Ask, j.doubt(c)}
}

// restriction returns the strictest answer of the deny and ask rules, or Allow if none matches.
func (j judge) restriction(c *call) Decision {
	if c.Kind == Command {
		return j.commandRestriction(c)
	}
	d := j.restrictionBy(c, j.winner(c))
	if (c.Kind == Read || c.Kind == Write) && !j.reaches(c) {
		// Outside is a question of its own, so that no pattern for Read or Edit can answer it.
		outside := &call{Action: c.Action, place: c.place, outside: true}
		d = stricter(d, j.restrictionBy(outside, j.winner(outside)))
	}
	return d
}

// reaches reports whether a file lies in the working directories, or is read in the folder of a skill.
func (j judge) reaches(c *call) bool {
	return c.anywhere || withinAny(j.dirs, c.Target) || c.Kind == Read && withinAny(j.guard.Skills, c.Target)
}

func (j judge) restrictionBy(c *call, winner *rule) Decision {
	if r := firstOf(j.deny, c); r != nil {
		return r.decision()
	}
	if winner != nil && winner.restricts() {
		return winner.decision()
	}
	if r := firstOf(j.ask, c); r != nil {
		return r.decision()
	}
	return Decision{}
}

func firstOf(rules []rule, c *call) *rule {
	for i := range rules {
		if rules[i].matches(c) {
			return &rules[i]
		}
	}
	return nil
}

// winner returns the last pattern that matches, if any does.
func (j judge) winner(c *call) *rule {
	for i := range slices.Backward(j.patterns) {
		// A pattern for reading has no say in a write, or it could beat the one that was written for it.
		if r := &j.patterns[i]; r.matches(c) && (c.Kind != Write || r.name != "read") {
			return r
		}
	}
	return nil
}

// beyondToolList gives the reason why a call is outside what the template's tool list holds its tool to.
func (j judge) beyondToolList(c *call) string {
	if len(j.only) == 0 || c.anywhere {
		return ""
	}
	rules := slices.DeleteFunc(slices.Clone(j.only), func(r rule) bool { return !r.names(c) })
	if len(rules) == 0 { // Edit's rules also hold Write, and Read's hold Glob and Grep
		rules = slices.DeleteFunc(slices.Clone(j.only), func(r rule) bool {
			return (c.Kind != Write || !r.is("edit")) && (c.Kind != Read || !r.is("read"))
		})
	}
	fits := func(c *call) bool { return slices.ContainsFunc(rules, func(r rule) bool { return r.fits(c) }) }
	if len(rules) == 0 || c.Kind != Command && fits(c) || c.Kind == Command && staysWithin(c, rules, fits) {
		return ""
	}
	var written []string
	for _, r := range rules {
		written = append(written, r.String())
	}
	return "the template limits this tool to " + strings.Join(written, ", ") + ": stay within that"
}

func (j judge) granted(c *call) bool {
	return j.personal && len(j.guard.Grants) > 0 && slices.Contains(j.guard.Grants, j.guard.Grant(c.Action))
}

// harmless reports whether a call needs no leave in any mode.
func (j judge) harmless(c *call) bool {
	switch c.Kind {
	case Coordinate, Inspect:
		return true
	case Read:
		return j.reaches(c) && !j.guard.holdsSecret(&c.place)
	case Command:
		return !c.Unsandboxed && c.script.readsOnly() && j.permits(c.script.files)
	case Fetch, Search:
		return j.personal && j.guard.WebOnly
	default:
		return false
	}
}

// protectedWrite returns the write to a protected path that a call is, or redirects to.
func (j judge) protectedWrite(c *call) *call {
	files := []*call{c}
	if c.Kind == Command {
		files = c.script.redirected
	}
	for _, file := range files {
		if file.Kind == Write && j.guard.protects(&file.place) {
			return file
		}
	}
	return nil
}

// contained reports whether the mode or the worktree allows an edit or a sandboxed command.
func (j judge) contained(c *call) bool {
	g, accepts := j.guard, j.mode == AcceptEdits || j.mode == DontAsk
	switch c.Kind {
	case Write:
		return withinAny(j.dirs, c.Target) && (accepts || j.personal && g.AcceptEdits || fsx.Within(g.Worktree, c.Target))
	case Command:
		beyondWorktree := func(dir string) bool { return !fsx.Within(g.Worktree, dir) }
		return c.script.sandboxed && (accepts || g.Worktree != "" && !slices.ContainsFunc(g.prepared().dirs, beyondWorktree))
	default:
		return false
	}
}

// allowed reports whether the allow rules cover a call.
func (j judge) allowed(c *call) bool {
	if c.Kind == Command {
		return j.uncovered(c) == ""
	}
	return j.hasAllowRule(c)
}

func (j judge) hasAllowRule(c *call) bool {
	if winner := j.winner(c); winner != nil && !winner.restricts() {
		return true
	}
	return firstOf(j.allow, c) != nil
}

// doubt says why a call was not simply allowed.
func (j judge) doubt(c *call) string {
	file := c.Kind == Read || c.Kind == Write
	switch {
	case c.Kind == Command:
		return j.commandDoubt(c)
	case file && !j.reaches(c):
		return c.Target + " is outside the working directories"
	case c.Kind == Read:
		return j.guard.Relative(c.Target) + " may hold secrets"
	case c.Kind == Write:
		return "it changes " + j.guard.Relative(c.Target)
	case j.mode == Explore && c.Kind == Custom:
		return c.Tool + " is not known to only read"
	}
	return "no rule allows this call of " + c.Tool
}
