// Package web holds the tools that fetch pages (fetch.go) and search the web (search.go). address.go keeps a fetch
// away from private networks, and markdown.go turns a response into what the model reads.
package web

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// reserved lists what netip takes for global although it is not on the public internet.
const reserved = "0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 240.0.0.0/4 168.63.129.16/32 ::/96 64:ff9b:1::/48 2001::/32 fec0::/10"

// isPublic reports whether addr is on the public internet. An IPv6 address that carries an IPv4 one counts as that one.
func isPublic(addr netip.Addr) bool {
	addr = addr.WithZone("").Unmap()
	within := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	switch raw := addr.As16(); {
	case within("64:ff9b::/96"): // NAT64
		addr = netip.AddrFrom4([4]byte(raw[12:]))
	case within("2002::/16"): // 6to4
		addr = netip.AddrFrom4([4]byte(raw[2:6]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() && !slices.ContainsFunc(strings.Fields(reserved), within)
}

// privateAddressError refuses a host whose address is not public.
type privateAddressError struct{ host string }

func (e *privateAddressError) Error() string {
	return fmt.Sprintf("refused: %s is a loopback, private or link-local address; it needs the allow rule WebFetch(domain:%[1]s)", e.host)
}
