// Package proxy is the HTTP proxy through which a sandboxed command reaches the hosts that it may reach.
//
// proxy.go judges each request. forward.go then carries plain HTTP, and tunnel.go CONNECT, directly or through the user's
// own proxy (upstream.go). dial.go keeps connections away from private addresses, for WebFetch too.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	dialTimeout    = 30 * time.Second
	lookupTimeout  = 3 * time.Second
	headerTimeout  = time.Minute
	maxHeaderBytes = 64 << 10
	maxLoad        = 2048 // bounds what one command takes of the descriptors that all workers share
	maxFailures    = 50
)

// Config says what a proxy allows, and how it reaches the network.
type Config struct {
	// Judge is asked about each request. If it allows the host, private says whether that holds at a private address too.
	Judge func(context.Context, policy.Host) (d policy.Decision, private bool)
	// Denial returns why a rule refuses the address that an allowed host resolves to, or "".
	Denial func(policy.Host) string
	// Upstream is the user's own proxy, if there is one.
	Upstream httpproxy.Config
	// Resolver looks up names. Nil is the default one.
	Resolver *net.Resolver
}

// Failure is a request that the proxy did not carry.
type Failure struct {
	// Target is HOST:PORT. If the client named something that is not one, it is that text in quotes.
	Target string
	// Verdict is Ask if an approval would open the host, Refuse if none would, and Allow if the connection failed.
	Verdict policy.Verdict
	Reason  string
}

func (f *Failure) Error() string { return f.Target + ": " + f.Reason }

// Proxy serves one listener. It is safe for concurrent use.
type Proxy struct {
	config      Config
	upstreamFor func(*url.URL) (*url.URL, error)
	server      *http.Server
	listener    net.Listener
	ctx         context.Context // ends at Close
	cancel      context.CancelFunc
	load        atomic.Int32 // the connections that the server holds, and the requests and tunnels in progress
	buffers     buffers

	mu         sync.Mutex
	transports map[routeKind]*http.Transport
	failures   []Failure
}

// Start serves the listener until Close, which closes it.
func Start(listener net.Listener, config Config) *Proxy {
	p := &Proxy{config: config, listener: listener, upstreamFor: config.Upstream.ProxyFunc(), transports: map[routeKind]*http.Transport{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.serve), BaseContext: func(net.Listener) context.Context { return p.ctx }, ConnState: p.admit,
		ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: silent(),
	}
	go func() { _ = p.server.Serve(p.listener) }() // it fails only once the listener is closed
	return p
}

// admit counts the server's connections, and drops a new one that is over the limit.
func (p *Proxy) admit(conn net.Conn, state http.ConnState) {
	if state == http.StateNew && p.load.Add(1) > maxLoad {
		_ = conn.Close()
	} else if state == http.StateHijacked || state == http.StateClosed {
		p.load.Add(-1)
	}
}

// Close ends every request and tunnel. Failures can still be taken.
func (p *Proxy) Close() {
	p.cancel()
	_, _ = p.server.Close(), p.listener.Close() // the server may not have taken the listener yet
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, transport := range p.transports {
		transport.CloseIdleConnections()
	}
}

// TakeFailures returns the first failure for each target since it was last called, up to a limit.
func (p *Proxy) TakeFailures() []Failure {
	p.mu.Lock()
	defer p.mu.Unlock()
	failures := p.failures
	p.failures = nil
	return failures
}

// route is the way to a host that is allowed.
type route struct {
	host     policy.Host
	private  bool     // the host may be at a private address
	upstream *url.URL // nil for a direct connection
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect && r.URL.Scheme != "http" {
		http.Error(w, "This is the sandbox's proxy: send it an http:// URL, or CONNECT for anything else.", http.StatusBadRequest)
		return
	}
	p.load.Add(1)
	defer p.load.Add(-1)
	to, err := p.route(r)
	if err == nil && r.Method == http.MethodConnect {
		err = p.tunnel(w, to)
	} else if err == nil {
		err = p.forward(w, r, to)
	}
	if err != nil {
		p.fail(w, failureOf(to.host, err))
	}
}

// route judges the target of the request line. A Host header has no say, and is never passed on.
func (p *Proxy) route(r *http.Request) (to route, err error) {
	const maxTarget = 100
	if to.host, err = policy.ParseHost(r.URL.Host); err != nil {
		return to, &Failure{fmt.Sprintf("%q", text.Shorten(r.URL.Host, maxTarget)), policy.Refuse, err.Error()}
	}
	scheme, port := "http", "80"
	if r.Method == http.MethodConnect {
		scheme, port = "https", "443"
	}
	to.host.Port = cmp.Or(to.host.Port, port)
	var d policy.Decision
	if d, to.private = p.config.Judge(r.Context(), to.host); d.Verdict != policy.Allow {
		return to, &Failure{to.host.String(), d.Verdict, d.Reason}
	}
	to.upstream, err = p.upstreamFor(&url.URL{Scheme: scheme, Host: to.host.String()})
	if err != nil || to.upstream == nil || to.private {
		return to, err
	}
	// A name that does not resolve here is left to the upstream proxy, which often is the only one that can resolve it.
	ctx, cancel := context.WithTimeout(p.ctx, lookupTimeout)
	defer cancel()
	if err := CheckResolved(ctx, p.config.Resolver, to.host.Name); errors.Is(err, ErrPrivate) {
		return to, err
	}
	return to, nil
}

// dialer returns the dialer for a route's first hop. The user's own proxy may be at any address.
func (p *Proxy) dialer(to route) *net.Dialer {
	dialer := &net.Dialer{Resolver: p.config.Resolver, Timeout: dialTimeout}
	if to.upstream != nil {
		return dialer
	}
	dialer.Control = func(network, address string, conn syscall.RawConn) error {
		resolved, _ := policy.ParseHost(address) // no rule names the zero host
		if reason := p.config.Denial(resolved); reason != "" {
			return deniedAddressError(reason)
		}
		if to.private {
			return nil
		}
		return PublicOnly(network, address, conn)
	}
	return dialer
}

type deniedAddressError string

func (e deniedAddressError) Error() string { return "at the address that it resolves to, " + string(e) }

func failureOf(host policy.Host, err error) *Failure {
	const maxReason = 200
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if denied, ok := errors.AsType[deniedAddressError](err); ok {
		return &Failure{host.String(), policy.Refuse, denied.Error()}
	}
	if errors.Is(err, ErrPrivate) {
		reason := fmt.Sprintf("it resolves to a private address, which needs the allow rule Network(%s) from the user", host)
		return &Failure{host.String(), policy.Refuse, reason}
	}
	return &Failure{host.String(), policy.Allow, text.Line(err.Error(), maxReason)}
}

// fail records a failure, and then answers. A refusal is 403, which package managers do not retry for long.
func (p *Proxy) fail(w http.ResponseWriter, failure *Failure) {
	p.mu.Lock()
	known := slices.ContainsFunc(p.failures, func(f Failure) bool { return f.Target == failure.Target })
	if !known && len(p.failures) < maxFailures {
		p.failures = append(p.failures, *failure)
	}
	p.mu.Unlock()
	w.Header().Set("Connection", "close")
	if failure.Verdict == policy.Allow {
		http.Error(w, "The sandbox's proxy could not reach "+failure.Error(), http.StatusBadGateway)
		return
	}
	http.Error(w, "The sandbox's proxy refused "+failure.Error(), http.StatusForbidden)
}
