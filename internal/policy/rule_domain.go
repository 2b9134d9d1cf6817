package policy

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/idna"
)

// domainOf returns the domain in a WebFetch rule's content. It returns false if the content is a pattern for whole URLs.
func domainOf(content string) (string, bool) {
	domain, marked := strings.CutPrefix(strings.ToLower(content), "domain:")
	return strings.TrimSpace(domain), marked || !strings.Contains(content, "/")
}

// hostOf returns the host that a request for an address would go to, in lower-case ASCII, and its port.
func hostOf(address string) (host, port string) {
	address = strings.TrimSpace(address)
	if !strings.Contains(address, "://") {
		if strings.Count(address, ":") > 1 && !strings.ContainsAny(address, "[/") { // a bare IPv6 address
			address = "[" + address + "]"
		}
		address = "//" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", ""
	}
	host = strings.ToLower(u.Hostname())
	if ascii, err := idna.Lookup.ToASCII(host); err == nil {
		host = ascii
	}
	port = cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return strings.TrimSuffix(host, "."), strings.TrimLeft(port, "0")
}

// matchesURL matches a WebFetch rule. A deny or ask rule also matches subdomains, and an address with no readable host.
func (r *rule) matchesURL(address string) bool {
	domain, ok := domainOf(r.Content)
	if !ok {
		return wildcard(r.Content, address)
	}
	host, port := hostOf(address)
	if host == "" {
		return r.restricts()
	}
	wantHost, wantPort := hostOf(strings.TrimSuffix(domain, ":*"))
	samePort := wantPort == "" || wantPort == port
	return samePort && (wildcard(wantHost, host) || (r.restricts() && wildcard("*."+wantHost, host)))
}

// NamesHost reports whether an allow rule names the host of an address, and no other port, for this worker and each
// one above it. WebFetch may then reach it at a private address.
func (g *Guard) NamesHost(address string) bool {
	host, port := hostOf(address)
	namesHost := func(r *rule) bool {
		domain, _ := domainOf(r.Content)
		wantHost, wantPort := hostOf(strings.TrimSuffix(domain, ":*"))
		samePort := wantPort == "" || wantPort == port
		return !r.restricts() && r.is("webfetch") && strings.Trim(wantHost, "*.") != "" && wildcard(wantHost, host) && samePort
	}
	return all(g.compiled().scopes, func(s *scope) bool { return slices.ContainsFunc(slices.Concat(s.allow, s.patterns), namesHost) })
}
