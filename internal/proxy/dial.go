package proxy

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// ErrPrivate refuses a host whose address is not on the public internet.
var ErrPrivate = errors.New("it is a loopback, private or link-local address")

// PublicOnly is a net.Dialer's Control that refuses with ErrPrivate. It sees each address just before that is dialled, so a
// name cannot resolve to one address for the check and to another for the connection.
func PublicOnly(_, address string, _ syscall.RawConn) error {
	if addr, _ := netip.ParseAddrPort(address); !policy.IsPublic(addr.Addr()) { // the zero address is not public
		return ErrPrivate
	}
	return nil
}

// CheckResolved returns ErrPrivate for a host that resolves to a private address, or else the error of the lookup. It is the
// only check possible when another proxy dials. A nil resolver is the default one.
func CheckResolved(ctx context.Context, resolver *net.Resolver, host string) error {
	addrs, err := resolver.LookupNetIP(ctx, "ip", host)
	if slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return !policy.IsPublic(addr) }) {
		return ErrPrivate
	}
	return err
}
