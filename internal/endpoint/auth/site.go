package auth

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

var (
	errForeignHost   = errors.New("this Host is not the server's: behind a proxy, set MCP_SUBAGENTS_PUBLIC_URL")
	errForeignOrigin = errors.New("this Origin is not the server's: behind a proxy, set MCP_SUBAGENTS_PUBLIC_URL")
)

// A site knows the addresses under which the server is reached, and so which Origin and Host headers are its own.
type site struct {
	public    *url.URL // nil if there is none
	prefix    string   // the public URL's path, without a last slash
	checkHost bool     // check Host on every connection, not only on those to loopback
}

func newSite(publicURL string, checkHost bool) site {
	s := site{checkHost: checkHost}
	if public, err := url.Parse(strings.TrimSpace(publicURL)); err == nil && public.Host != "" {
		s.public = public
		s.prefix = strings.TrimSuffix(strings.TrimRight(public.Path, "/"), "/mcp")
	}
	return s
}

// check returns an error if the request may come from a page of another site.
func (s site) check(r *http.Request) error {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	onLoopback := local != nil && local.IP.IsLoopback()
	// In DNS rebinding, a page points its own name at loopback. Its Origin then matches, and only Host gives it away.
	if (s.checkHost || onLoopback) && !isLocalName(hostname(r.Host)) && !s.isPublic(r.Host) {
		return errForeignHost
	}
	for _, origin := range r.Header.Values("Origin") {
		if !s.isOwnOrigin(r, origin) {
			return errForeignOrigin
		}
	}
	return nil
}

func (s site) isOwnOrigin(r *http.Request, origin string) bool {
	from, err := url.Parse(origin)
	if err != nil || (from.Scheme != "http" && from.Scheme != "https") {
		return false
	}
	if s.public != nil && originOf(from.Scheme, from.Host) == originOf(s.public.Scheme, s.public.Host) {
		return true
	}
	if s.isPublic(r.Host) && !isLocalName(hostname(r.Host)) {
		return false // under its public name the server has only the origin above
	}
	// Only the hosts are compared, because a proxy may have hidden the scheme.
	return originOf(from.Scheme, from.Host) == originOf(from.Scheme, r.Host)
}

func (s site) isPublic(host string) bool {
	return s.public != nil && hostname(host) == hostname(s.public.Host)
}

// origin returns the scheme and host under which clients reach the server.
func (s site) origin(r *http.Request) string {
	switch {
	case s.public != nil:
		return originOf(s.public.Scheme, s.public.Host)
	case r.TLS != nil:
		return originOf("https", r.Host)
	default:
		return originOf("http", r.Host)
	}
}

// originOf spells an origin as browsers do.
func originOf(scheme, host string) string {
	defaultPort := ":80"
	if scheme == "https" {
		defaultPort = ":443"
	}
	return scheme + "://" + strings.ToLower(strings.TrimSuffix(host, defaultPort))
}

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

func isLocalName(name string) bool {
	address, err := netip.ParseAddr(name)
	return name == "localhost" || (err == nil && (address.IsLoopback() || address.IsUnspecified()))
}
