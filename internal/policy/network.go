package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// connection is what a call of the kind Network is about.
type connection struct {
	Host
	// private says that the host is at a private address, which no wildcard opens.
	private bool
	// named says that the command gave the host in its domains.
	named bool
}

func hostCall(to connection) *call {
	to.private = to.private || to.isPrivate()
	return &call{Action: Action{Kind: Network}, to: to}
}

// decideDomains decides whether a command may reach the hosts that it names.
func (g *Guard) decideDomains(domains Hosts) (d Decision) {
	for _, host := range domains.list() {
		one := g.decideChain(hostCall(connection{Host: host, named: true}))
		if one.Verdict != Allow && host.Port == "" {
			// Models give a registry with or without its port, and that must not take two approvals. Each connection is
			// still judged at its own port.
			host.Port = "443"
			if g.decideChain(hostCall(connection{Host: host, named: true})).Verdict == Allow {
				continue
			}
		}
		d = stricter(d, one)
	}
	return d
}

// Connect decides on one connection of a command that was allowed with these domains. Ask means that naming the host
// there would help. If the connection is allowed, private says whether it is so at a private address too.
func (g *Guard) Connect(host Host, domains Hosts) (d Decision, private bool) {
	to := connection{Host: host, named: domains.covers(host)}
	if d = g.decideChain(hostCall(to)); d.Verdict != Allow {
		to.named = true // in mode bypass that is all it takes, whatever a mode below it makes of a question
		if g.decideChain(hostCall(to)).Verdict == Allow {
			d.Verdict = Ask
		}
		return d, false
	}
	to.private = true
	return d, g.decideChain(hostCall(to)).Verdict == Allow
}

// HostDenial returns the reason why a forbid or deny rule refuses a host, or "" if none does.
func (g *Guard) HostDenial(host Host) string { return g.ruleDenial(hostCall(connection{Host: host})) }

// OpensHosts reports whether a rule or a grant allows this worker's commands any host.
func (g *Guard) OpensHosts() bool {
	own := g.compiled().scopes[0]
	return slices.ContainsFunc(own.allow, (*rule).isNetwork) ||
		slices.ContainsFunc(g.Grants, func(grant Grant) bool { return grant.Hosts != "" })
}

// decideHost is decide for a connection. No mode opens a host by itself: bypass only answers for those that a command names.
func (e evaluator) decideHost(c *call) Decision {
	granted := func(grant Grant) bool { return grant.Hosts.covers(c.to.Host) }
	switch restriction := e.restriction(c); {
	case restriction.Verdict == Refuse:
		return restriction
	case e.mode == Explore:
		return Decision{Refuse, "in mode explore commands have no network: " + refusalRemedy}
	case c.to.private && e.guard.Confined && !e.hasAllowRule(c):
		return Decision{Refuse, fmt.Sprintf("this server has several users, so only a rule opens the private address %s", c.to.Host)}
	case e.useGrants && slices.ContainsFunc(e.guard.Grants, granted):
		return Decision{Verdict: Allow}
	case restriction.Verdict == Ask:
		return restriction
	case (e.mode == Bypass && c.to.named) || e.hasAllowRule(c):
		return Decision{Verdict: Allow}
	case c.to.private:
		return Decision{Ask, fmt.Sprintf("no Network(…) rule names %s, which is a private address", c.to.Host)}
	}
	return Decision{Ask, fmt.Sprintf("no Network(…) rule allows %s", c.to.Host)}
}

func (r *rule) isNetwork() bool { return !r.mcp && r.name == "network" }

// parseHostPattern reads the content of a Network rule. The name in the result may be "*", or start with "*.".
func parseHostPattern(content string) (Host, error) {
	content = strings.TrimSuffix(strings.TrimSpace(strings.TrimPrefix(content, "domain:")), ":*")
	rest, isWildcard := strings.CutPrefix(content, "*")
	if !isWildcard {
		return ParseHost(content)
	}
	if rest != "" && rest[0] != '.' && rest[0] != ':' {
		return Host{}, errors.New(`"*" stands for whole names, as in *.example.com`)
	}
	pattern, err := ParseHost("x" + rest)
	pattern.Name = "*" + strings.TrimPrefix(pattern.Name, "x")
	return pattern, err
}

// matchesHost matches a Network rule. A deny or ask rule also matches subdomains, and every host if it cannot be read.
func (r *rule) matchesHost(to connection) bool {
	pattern, err := parseHostPattern(cmp.Or(r.Content, "*"))
	switch {
	case err != nil:
		return r.restricts()
	case pattern.Port != "" && pattern.Port != to.Port:
		return false
	case r.restricts():
		return wildcard(pattern.Name, to.Name) || wildcard("*."+pattern.Name, to.Name)
	case to.private:
		return pattern.Name == to.Name
	}
	return wildcard(pattern.Name, to.Name)
}
