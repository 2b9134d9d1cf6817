package shell

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/toolchain"
	"github.com/mcpsubagents/mcp-subagents/internal/proxy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// maxDomainsSize keeps all the hosts of a request within its summary.
const maxDomainsSize = 2000

// domains returns the hosts that a call asks for. A command that has the machine's network needs no approval for any, so
// of its hosts only those are kept for which a rule refuses the call.
func (s *shell) domains(g *policy.Guard, given []string, unsandboxed bool) (policy.Hosts, error) {
	var hosts []policy.Host
	for _, name := range given {
		host, err := policy.ParseHost(strings.TrimSpace(name))
		if err != nil {
			const format = "domains holds %q, which is not a host (%w): give each as HOST or HOST:PORT, such as registry.example.com"
			return "", fmt.Errorf(format, text.Shorten(name, 100), err)
		}
		proxied := !unsandboxed && !s.Network && g.Sandboxed != nil && g.Sandboxed()
		if proxied || g.HostDenial(host) != "" {
			hosts = append(hosts, host)
		}
	}
	domains := policy.JoinHosts(hosts...)
	if len(domains) > maxDomainsSize {
		return "", fmt.Errorf("domains is over %d bytes: name only the hosts that the command needs", maxDomainsSize)
	}
	return domains, nil
}

// connection is one sandboxed command's way to the network, and to the caches that it downloads into. Each command has a
// proxy and a port of its own, which tells whose approval counts and whom a refusal is reported to. Nil stands for a command
// outside the sandbox.
type connection struct {
	call   tool.Call
	action policy.Action
	box    *sandbox
	proxy  *proxy.Proxy // nil if the sandbox has the machine's network
	env    []string
	// offline says that no host is open to the command, so tools have been given the user's read-only caches.
	offline bool
	user    toolchain.User
}

// connect starts the proxy for a command in box, on a new listener of the sandbox's loopback.
// The worker's other commands share that loopback, so they could use this one's hosts while it runs. On macOS the loopback
// is the machine's, so any local program could.
func (s *shell) connect(
	ctx context.Context, listen func() (net.Listener, error), call tool.Call, action policy.Action, box *sandbox,
) (*connection, error) {
	if box == nil {
		return nil, nil
	}
	c := &connection{call: call, action: action, box: box, user: s.user(box.guard)}
	c.call.Files, c.call.Tasks = nil, nil // the command may outlive the turn that they belong to
	if box.Network {
		c.env = s.cache.Variables(box.guard, s.user(box.guard), true)
		return c, nil
	}
	g, err := c.guard(ctx)
	if err != nil {
		return nil, err
	}
	listener, err := listen()
	if err != nil {
		return nil, fmt.Errorf("start the sandbox's proxy: %w", err)
	}
	c.offline = action.Domains == "" && !g.OpensHosts()
	c.env = s.cache.Variables(box.guard, s.user(box.guard), !c.offline)
	user := toolchain.User{Environ: slices.Concat(c.user.Environ, c.env)}
	c.env = append(c.env, user.ProxyVariables(listener.Addr().(*net.TCPAddr).AddrPort())...)
	c.proxy = proxy.Start(listener, proxy.Config{Judge: c.judge, Denial: g.HostDenial, Upstream: proxy.UpstreamFromEnvironment()})
	return c, nil
}

// guard returns the worker's guard with the grants of this moment, so that one which is given or withdrawn counts for
// commands that are already running.
func (c *connection) guard(ctx context.Context) (*policy.Guard, error) {
	if c.call.Grants == nil {
		return c.box.guard, nil
	}
	grants, err := c.call.Grants(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the team's grants: %w", err)
	}
	return c.box.guard.WithGrants(grants, false, false), nil
}

func (c *connection) judge(ctx context.Context, host policy.Host) (d policy.Decision, private bool) {
	g, err := c.guard(ctx)
	if err != nil {
		return policy.Decision{Verdict: policy.Refuse, Reason: "the server could not " + err.Error()}, false
	}
	return g.Connect(host, c.action.Domains)
}

// variables returns what the command's environment must end with.
func (c *connection) variables() []string {
	if c == nil {
		return nil
	}
	return c.env
}

// close ends the command's connections. Its hint can still be asked for.
func (c *connection) close() {
	if c != nil && c.proxy != nil {
		c.proxy.Close()
	}
}
