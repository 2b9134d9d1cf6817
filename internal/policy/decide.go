package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// call is an Action prepared for matching against rules.
type call struct {
	Action
	tool         string     // Tool in lower case
	path         pathNames  // Read, Write
	assumeInside bool       // Read: treat the file as if it lay in the working directories
	outsideOnly  bool       // Read, Write: only Outside rules apply
	script       *script    // Command: the parsed line
	command      *command   // Command: the one command of the line that a rule is being matched against
	to           connection // Network
}

func (g *Guard) newCall(a Action) *call {
	c := &call{Action: a, tool: strings.ToLower(a.Tool)}
	switch a.Kind {
	case Read, Write:
		if c.tool == "" {
			c.tool = a.Kind.String()
		}
		c.path = g.pathNames(a.Target, a.GivenPath)
	case Command:
		c.tool = cmp.Or(c.tool, "bash")
		c.script = g.In(cmp.Or(a.Dir, g.commandDir)).parse(a.Target, !a.Unsandboxed && g.sandboxed())
	}
	return c
}

func (c *call) isFile() bool { return c.Kind == Read || c.Kind == Write }

// Decide answers a call. It checks the hard limits, which nothing can lift, and then runs the nine steps of
// evaluator.decide for each context of the chain. The strictest answer wins.
func (g *Guard) Decide(a Action) Decision {
	c := g.newCall(a)
	if reason := g.hardLimit(c); reason != "" {
		return Decision{Refuse, reason}
	}
	if a.Kind == Network {
		return g.decideDomains(a.Domains)
	}
	d := both(g.decideChain(c), g.decideDomains(a.Domains))
	if d.Verdict != Allow && a.Kind == Read {
		// Waiting for a person to approve the wrong copy of a file would help nobody.
		if reason := g.wrongCheckout(a.Target); reason != "" {
			return Decision{Refuse, reason}
		}
	}
	return d
}

// Denial returns the reason why a hard limit or a forbid or deny rule refuses a call, or "" if none does.
func (g *Guard) Denial(a Action) string {
	c := g.newCall(a)
	if reason := g.hardLimit(c); reason != "" {
		return reason
	}
	return g.ruleDenial(c)
}

func (g *Guard) ruleDenial(c *call) string {
	for _, s := range g.compiled().scopes {
		if d := (evaluator{guard: g, scope: s}).restriction(c); d.Verdict == Refuse {
			return d.Reason
		}
	}
	return ""
}

// decideChain returns the strictest decision of the worker's own scope and its ancestors'. The worker's grants can
// settle an ancestor's Ask, but never its Refuse, so the ancestors first decide without them.
func (g *Guard) decideChain(c *call) Decision {
	scopes := g.compiled().scopes
	inherited := g.decideScopes(scopes[1:], c, false)
	if inherited.Verdict == Ask {
		inherited = g.decideScopes(scopes[1:], c, true)
	}
	if inherited.Verdict != Allow {
		inherited.Reason = "for a worker above this one, " + inherited.Reason
	}
	return evaluator{guard: g, scope: scopes[0], useGrants: true}.decideBelow(inherited, c)
}

// decideScopes decides a call for the worker whose chain is scopes, from the top down.
func (g *Guard) decideScopes(scopes []*scope, c *call, useGrants bool) (d Decision) {
	for _, s := range slices.Backward(scopes) {
		d = evaluator{guard: g, scope: s, useGrants: useGrants}.decideBelow(d, c)
	}
	return d
}

// stricter returns the stricter decision, or the first if their verdicts are equal.
func stricter(a, b Decision) Decision {
	if b.Verdict > a.Verdict {
		return b
	}
	return a
}

// both is stricter, but gives both reasons if both decisions ask, since one approval answers both.
func both(a, b Decision) Decision {
	if a.Verdict == Ask && b.Verdict == Ask {
		return Decision{Ask, a.Reason + ", and " + b.Reason}
	}
	return stricter(a, b)
}

// evaluator decides calls under one scope.
type evaluator struct {
	guard *Guard
	*scope
	useGrants bool // the guard's Grants, AcceptEdits and WebOnly count
}

// decideBelow combines the scope's decision with that of the scopes above it. Mode dont_ask turns Ask into Refuse.
func (e evaluator) decideBelow(inherited Decision, c *call) Decision {
	d := stricter(e.decide(c), inherited)
	if d.Verdict == Ask && e.mode == DontAsk {
		return nobodyIsAsked(d.Reason)
	}
	return d
}

// AskFor returns the decision on an allowed call that a hook wants approved: Ask, or Refuse under mode dont_ask.
func (g *Guard) AskFor(reason string) Decision {
	if slices.ContainsFunc(g.Chain, func(c Context) bool { return c.Mode == DontAsk }) {
		return nobodyIsAsked(reason)
	}
	return Decision{Ask, reason}
}

func nobodyIsAsked(reason string) Decision {
	return Decision{Refuse, reason + ", and in mode dont_ask nobody is asked: " + refusalRemedy}
}

const refusalRemedy = "do without it, or tell the leader that you need it"

// decide runs the nine steps in docs/permissions.md. The first that matches wins.
func (e evaluator) decide(c *call) Decision {
	if c.Kind == Network {
		return e.decideHost(c)
	}
	switch restriction := e.restriction(c); {
	case restriction.Verdict == Refuse: // 1. A forbid or deny rule refuses, and so does the template's tool list.
		return restriction
	case e.toolListViolation(c) != "":
		return Decision{Refuse, e.toolListViolation(c)}
	case e.granted(c): // 2. An approval with "always" allows. Failing that, an ask rule asks.
		return Decision{Verdict: Allow}
	case restriction.Verdict == Ask:
		return restriction
	case e.safeInEveryMode(c): // 3. Coordinating, and reading in the working directories, are allowed.
		return Decision{Verdict: Allow}
	case e.mode == Bypass: // 4. Mode bypass allows the rest.
		return Decision{Verdict: Allow}
	case e.mode == Explore && !slices.Contains([]Kind{Read, Fetch, Search, MCP}, c.Kind): // 5. Mode explore changes nothing.
		const remedy = ": use Read, Grep and Glob, and report what should change"
		return Decision{Refuse, "mode explore only reads, and " + e.whyNotAllowed(c) + remedy}
	case e.allowedIfReadOnly(c): // With "commands: read_only", a command that the next steps would ask about can change nothing.
		return Decision{Verdict: Allow}
	case e.protectedWrite(c) != nil: // 6. Writing a protected path asks.
		return Decision{Ask, e.guard.Relative(e.protectedWrite(c).Target) + " is a protected path"}
	case e.allowedByModeOrWorktree(c): // 7. An edit or a sandboxed command is allowed where it is contained.
		return Decision{Verdict: Allow}
	case e.allowedByRules(c): // 8. An allow rule allows.
		return Decision{Verdict: Allow}
	}
	return Decision{Ask, e.whyNotAllowed(c)} // 9. Anything else asks.
}

// restriction returns the strictest decision of the forbid, deny and ask rules, or Allow if none matches.
func (e evaluator) restriction(c *call) Decision {
	if c.Kind == Command {
		return e.commandRestriction(c)
	}
	d := e.firstRestriction(c, e.lastPattern(c))
	if c.isFile() && !e.inWorkingDirs(c) {
		// Outside rules get a pass of their own, so that no pattern for Read or Edit can override them.
		outside := &call{Action: c.Action, path: c.path, outsideOnly: true}
		d = stricter(d, e.firstRestriction(outside, e.lastPattern(outside)))
	}
	return d
}

// firstRestriction tries the deny rules, then pattern, which is the one that won or nil, and then the ask rules.
func (e evaluator) firstRestriction(c *call, pattern *rule) Decision {
	if r := find(e.deny, c.matches); r != nil {
		return r.decision()
	}
	if pattern != nil && pattern.restricts() {
		return pattern.decision()
	}
	if r := find(e.ask, c.matches); r != nil {
		return r.decision()
	}
	return Decision{Verdict: Allow}
}

// lastPattern returns the last of Context.Patterns that matches, or nil.
func (e evaluator) lastPattern(c *call) *rule {
	for _, r := range slices.Backward(e.patterns) {
		// A Read pattern is skipped for a write, or it could override the Edit pattern before it.
		if c.matches(r) && (c.Kind != Write || r.name != "read") {
			return r
		}
	}
	return nil
}

// inWorkingDirs reports whether a file lies in the working directories, or is read in the folder of a skill.
func (e evaluator) inWorkingDirs(c *call) bool {
	return c.assumeInside || withinAny(e.dirs, c.Target) || (c.Kind == Read && withinAny(e.guard.Skills, c.Target))
}

// toolListViolation returns the reason why a call breaks the limits that Context.Only sets for its tool, or "".
func (e evaluator) toolListViolation(c *call) string {
	if len(e.only) == 0 || c.assumeInside {
		return ""
	}
	rules := filter(e.only, func(r *rule) bool { return r.namesToolOf(c) })
	if len(rules) == 0 { // Edit's rules also limit Write, and Read's limit Glob and Grep
		rules = filter(e.only, func(r *rule) bool { return (c.Kind == Write && r.is("edit")) || (c.Kind == Read && r.is("read")) })
	}
	if len(rules) == 0 || keepsToToolList(c, rules) {
		return ""
	}
	var written []string
	for _, r := range rules {
		written = append(written, r.String())
	}
	return "the template limits this tool to " + strings.Join(written, ", ") + ": stay within that"
}

func (e evaluator) granted(c *call) bool {
	if !e.useGrants || len(e.guard.Grants) == 0 {
		return false
	}
	needed := e.guard.grant(c)
	return slices.ContainsFunc(e.guard.Grants, func(given Grant) bool {
		given.Hosts = ""
		return given == needed
	})
}

func (e evaluator) safeInEveryMode(c *call) bool {
	switch c.Kind {
	case Read:
		return e.inWorkingDirs(c) && !e.guard.holdsSecret(c.path)
	case Command:
		return !c.Unsandboxed && c.script.readsOnly() && !slices.ContainsFunc(c.script.files, e.notAllowed)
	case Fetch, Search:
		return e.useGrants && e.guard.WebOnly
	}
	return c.Kind == Coordinate || c.Kind == Inspect
}

// protectedWrite returns the call if it writes a protected path, or a command's first redirection that does, or nil.
func (e evaluator) protectedWrite(c *call) *call {
	files := []*call{c}
	if c.Kind == Command {
		files = c.script.redirects
	}
	return find(files, func(file *call) bool { return file.Kind == Write && e.guard.protects(file.path) })
}

func (e evaluator) allowedByModeOrWorktree(c *call) bool {
	g := e.guard
	acceptsEdits := e.mode == AcceptEdits || e.mode == DontAsk
	inWorktree := func(path string) bool { return fsx.Within(g.Worktree, path) }
	if c.Kind == Command {
		return c.script.sandboxed && (acceptsEdits || (g.Worktree != "" && all(g.compiled().dirs, inWorktree)))
	}
	return c.Kind == Write && withinAny(e.dirs, c.Target) && (acceptsEdits || (e.useGrants && g.AcceptEdits) || inWorktree(c.Target))
}

func (e evaluator) allowedIfReadOnly(c *call) bool {
	if !e.readOnlyCommands || c.Kind != Command || !c.script.sandboxed || e.guard.Worktree != "" {
		return false
	}
	return e.mode != Bypass && !e.allowedByModeOrWorktree(c) && !e.allowedByRules(c)
}

func (e evaluator) allowedByRules(c *call) bool {
	if c.Kind == Command {
		return e.whyNotCovered(c) == ""
	}
	return e.hasAllowRule(c)
}

func (e evaluator) hasAllowRule(c *call) bool {
	pattern := e.lastPattern(c)
	return (pattern != nil && !pattern.restricts()) || slices.ContainsFunc(e.allow, c.matches)
}

// whyNotAllowed returns the reason for a call that no rule restricts and no step allows.
func (e evaluator) whyNotAllowed(c *call) string {
	switch {
	case c.Kind == Command && c.Unsandboxed:
		return "it would run outside the sandbox"
	case c.Kind == Command:
		if e.mode == Explore {
			e.scope = &scope{mode: Explore, dirs: e.dirs} // allow rules do not count in this mode
		}
		return cmp.Or(e.whyNotCovered(c), "the command is not known to only read")
	case c.isFile() && !e.inWorkingDirs(c):
		return c.Target + " is outside the working directories"
	case c.Kind == Read:
		return e.guard.Relative(c.Target) + " may hold secrets"
	case c.Kind == Write:
		return "it changes " + e.guard.Relative(c.Target)
	case e.mode == Explore && c.Kind == Custom:
		return c.Tool + " is not known to only read"
	}
	return "no rule allows this call of " + c.Tool
}
