package policy

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// Host is a name or an IP address in its one canonical spelling, so that what is judged is what is dialled.
type Host struct {
	Name string // in lower-case ASCII, with no brackets and no dot at its end
	Port string // empty for every port
}

// String gives HOST or HOST:PORT, which ParseHost reads back.
func (h Host) String() string {
	if h.Port == "" {
		return h.Name
	}
	return net.JoinHostPort(h.Name, h.Port)
}

var (
	hostName = text.Regexp(`^([a-z0-9_-]{1,63}\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)
	// Some resolvers read a name that ends in a number as an IPv4 address, as with 127.1 or 0x7f000001.
	endsInNumber = text.Regexp(`(^|\.)(\d+|0x[0-9a-f]*)$`)
)

// ParseHost reads HOST or HOST:PORT. An IPv6 address needs brackets only before a port.
func ParseHost(given string) (Host, error) {
	const maxName = 253
	if strings.ContainsAny(given, "/@?#") {
		return Host{}, errors.New("a host has no scheme, login or path")
	}
	name, port, err := splitPort(given)
	if err != nil {
		return Host{}, err
	}
	if ascii, err := idna.Lookup.ToASCII(name); err == nil { // it refuses addresses and "_", which need no conversion
		name = ascii
	}
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	switch addr, err := netip.ParseAddr(name); {
	case err == nil && addr.Zone() == "":
		return Host{addr.Unmap().String(), port}, nil
	case len(name) > maxName || !hostName().MatchString(name):
		return Host{}, errors.New("it is neither one host's name nor an IP address")
	case endsInNumber().MatchString(name):
		return Host{}, errors.New("an IPv4 address is four decimal numbers of up to 255")
	}
	return Host{name, port}, nil
}

// splitPort takes the port, if there is one, and the brackets off a host.
func splitPort(given string) (name, port string, err error) {
	name, port, err = net.SplitHostPort(given)
	if err != nil {
		if inner, ok := strings.CutPrefix(given, "["); ok && strings.HasSuffix(inner, "]") {
			return strings.TrimSuffix(inner, "]"), "", nil
		}
		return given, "", nil
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return "", "", errors.New("a port is a number from 1 to 65535")
	}
	return name, strconv.FormatUint(number, 10), nil
}

// covers reports whether other is this very host, at a port that h includes.
func (h Host) covers(other Host) bool {
	return h.Name == other.Name && (h.Port == "" || h.Port == other.Port)
}

// isPrivate reports whether a host is known, with no lookup, not to be on the public internet.
func (h Host) isPrivate() bool {
	if addr, err := netip.ParseAddr(h.Name); err == nil {
		return !IsPublic(addr)
	}
	return strings.HasSuffix("."+h.Name, ".localhost")
}

// reserved lists what netip takes for global although it is not on the public internet.
const reserved = "0.0.0.0/8 100.64.0.0/10 192.0.0.0/24 240.0.0.0/4 168.63.129.16/32 ::/96 64:ff9b:1::/48 2001::/32 fec0::/10"

// IsPublic reports whether addr is on the public internet. An IPv6 address that carries an IPv4 one counts as that one.
func IsPublic(addr netip.Addr) bool {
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

// Hosts is a set of hosts: their canonical spellings, sorted and joined by ", ". It is text so that the types which hold
// it stay comparable.
type Hosts string

// JoinHosts returns the set of hosts.
func JoinHosts(hosts ...Host) Hosts {
	var names []string
	for _, host := range hosts {
		names = append(names, host.String())
	}
	slices.Sort(names)
	return Hosts(strings.Join(slices.Compact(names), ", "))
}

func (hs Hosts) list() (hosts []Host) {
	for name := range strings.SplitSeq(string(hs), ", ") {
		if host, err := ParseHost(name); err == nil {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func (hs Hosts) covers(host Host) bool {
	return slices.ContainsFunc(hs.list(), func(member Host) bool { return member.covers(host) })
}
