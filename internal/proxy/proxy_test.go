package proxy

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/http/httpproxy"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// resolver finds the names under inside.test at the loopback, and no others. It sends nothing over the network.
func resolver() *net.Resolver {
	answer := func(conn net.Conn) {
		defer func() { _ = conn.Close() }()
		var message dnsmessage.Message
		query := make([]byte, 1500)
		if n, err := conn.Read(query); err != nil || message.Unpack(query[2:n]) != nil {
			return
		}
		message.Response, message.RecursionAvailable = true, true
		if question := message.Questions[0]; !strings.HasSuffix(question.Name.String(), "inside.test.") {
			message.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}
			message.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
		}
		packed, _ := message.Pack()
		_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(packed))), packed...))
	}
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answer(server)
		return client, nil
	}}
}

// fixture is a proxy under a real guard, and a site that counts its requests.
type fixture struct {
	testing.TB
	*Proxy
	guard atomic.Pointer[policy.Guard]
	port  string // the site's
	hits  atomic.Int32
}

func newFixture(t testing.TB, upstream httpproxy.Config) *fixture {
	f := &fixture{TB: t}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.hits.Add(1)
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
			return
		}
		_, _ = fmt.Fprint(w, "served ", r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"), r.Header.Get("X-Forwarded-For"))
	}))
	t.Cleanup(site.Close)
	f.port = fmt.Sprint(netip.MustParseAddrPort(site.Listener.Addr().String()).Port())
	f.Proxy = Start(listen(t), Config{
		Judge:    func(_ context.Context, h policy.Host) (policy.Decision, bool) { return f.guard.Load().Connect(h, "") },
		Denial:   func(h policy.Host) string { return f.guard.Load().HostDenial(h) },
		Upstream: upstream, Resolver: resolver(),
	})
	t.Cleanup(f.Close)
	return f
}

// allow sets the rules, from their contents. One that starts with "!" denies.
func (f *fixture) allow(hosts string) {
	var c policy.Context
	for host := range strings.FieldsSeq(f.expand(hosts)) {
		if denied, ok := strings.CutPrefix(host, "!"); ok {
			c.Deny = append(c.Deny, policy.Rule{Tool: "Network", Content: denied})
		} else {
			c.Allow = append(c.Allow, policy.Rule{Tool: "Network", Content: host})
		}
	}
	f.guard.Store(&policy.Guard{Chain: []policy.Context{c}})
}

func (f *fixture) expand(text string) string { return strings.ReplaceAll(text, "PORT", f.port) }

func (f *fixture) open(request string) *net.TCPConn {
	conn, err := new(net.Dialer).DialContext(f.Context(), "tcp", f.listener.Addr().String())
	check(f, err)
	f.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, strings.ReplaceAll(f.expand(request), "\n", "\r\n"))
	check(f, err)
	return conn.(*net.TCPConn)
}

// send returns all that comes back for a request.
func (f *fixture) send(request string) string {
	answer, err := io.ReadAll(f.open(request))
	check(f, err)
	return string(answer)
}

func (f *fixture) client() *http.Client {
	return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: f.listener.Addr().String()})}}
}

// requestsFor returns a request for a target in both forms, each with a Host header that names the loopback.
func requestsFor(target string) map[string]string {
	const rest = " HTTP/1.1\nHost: 127.0.0.1:PORT\nConnection: close\n\n"
	return map[string]string{"plain": "GET http://" + target + "/" + rest, "tunnel": "CONNECT " + target + " HTTP/1.1\n\nGET /" + rest}
}

func TestWhichRequestsAreCarried(t *testing.T) {
	for _, test := range []struct {
		name, rules, target string
		failure             string // its verdict and target, or "" if the request is served
	}{
		{"an address that a rule names", "127.0.0.1:PORT", "127.0.0.1:PORT", ""},
		{"a private name that a rule names", "a.inside.test", "A.Inside.Test.:PORT", ""},
		{"an international name", "bücher.inside.test", "xn--bcher-kva.inside.test:PORT", ""},
		{"no rule", "", "127.0.0.1:PORT", "ask 127.0.0.1:PORT"},
		{"another port", "127.0.0.1:1", "127.0.0.1:0PORT", "ask 127.0.0.1:PORT"},
		{"an allowed Host header", "127.0.0.1", "a.inside.test:PORT", "ask a.inside.test:PORT"},
		{"a private address under a wildcard", "*", "127.0.0.1:PORT", "ask 127.0.0.1:PORT"},
		{"the same as IPv6", "*", "[::ffff:7f00:1]:PORT", "ask 127.0.0.1:PORT"},
		{"the same as one number", "*", "2130706433:PORT", `deny "2130706433:PORT"`},
		{"a name under a wildcard that turns out private", "*.inside.test", "a.inside.test:PORT", "deny a.inside.test:PORT"},
		{"a denied host", "127.0.0.1 !127.0.0.1", "127.0.0.1:PORT", "deny 127.0.0.1:PORT"},
		{"a name for a denied address", "a.inside.test !127.0.0.1", "a.inside.test:PORT", "deny a.inside.test:PORT"},
		{"a name that does not resolve", "*", "nowhere.test:PORT", "allow nowhere.test:PORT"},
	} {
		for form, request := range requestsFor(test.target) {
			t.Run(test.name+"/"+form, func(t *testing.T) {
				f := newFixture(t, httpproxy.Config{})
				f.allow(test.rules)
				answer := f.send(request)
				var failures []string
				for _, failure := range f.TakeFailures() {
					failures = append(failures, fmt.Sprint(failure.Verdict, " ", failure.Target))
				}
				got := strings.Join(failures, ", ")
				status := map[string]string{"": "200", "ask": "403", "deny": "403", "allow": "502"}[strings.Split(test.failure, " ")[0]]
				if got != f.expand(test.failure) || !strings.HasPrefix(answer, "HTTP/1.1 "+status) || (f.hits.Load() == 1) != (got == "") {
					t.Errorf("failure %q after %d requests to the site, with the answer:\n%s", got, f.hits.Load(), answer)
				}
			})
		}
	}
}

func TestAPlainRequestArrivesAsItWasJudged(t *testing.T) {
	f := newFixture(t, httpproxy.Config{})
	f.allow("a.inside.test")
	got := f.send("GET http://a.inside.test:PORT/@scope%2fname?a;b=%zz HTTP/1.0\nHost: other.test\nProxy-Authorization: Basic eA==\n\n")
	if want := f.expand("served a.inside.test:PORT/@scope%2fname?a;b=%zz"); !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := f.send("GET / HTTP/1.0\nHost: a.inside.test:PORT\n\n"); !strings.Contains(got, " 400 ") {
		t.Errorf("a request for the proxy itself got %q", got)
	}
}

// The server closes a request's body as soon as the response begins.
func TestABodyIsNotReadPastItsLength(t *testing.T) {
	f := newFixture(t, httpproxy.Config{})
	f.allow("127.0.0.1")
	body := io.MultiReader(strings.NewReader("sent"), iotest.ErrReader(http.ErrBodyReadAfterClose))
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, f.expand("http://127.0.0.1:PORT/"), body)
	request.ContentLength = int64(len("sent"))
	response := httptest.NewRecorder()
	if f.serve(response, request); !strings.HasPrefix(response.Body.String(), "served") {
		t.Errorf("got %d: %s", response.Code, response.Body)
	}
}

func TestEachRequestOnAConnectionIsJudgedAfresh(t *testing.T) {
	f := newFixture(t, httpproxy.Config{})
	client := f.client()
	status := func(address string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, f.expand(address), nil)
		check(t, err)
		response, err := client.Do(request)
		check(t, err)
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode
	}
	f.allow("a.inside.test")
	got := []int{status("http://a.inside.test:PORT/?to=http://b.inside.test:PORT/"), status("http://a.inside.test:PORT/")}
	f.allow("*.inside.test") // the idle connection to the private address must not serve this
	got = append(got, status("http://a.inside.test:PORT/"))
	if want := []int{403, 200, 403}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if first, second := f.TakeFailures(), f.TakeFailures(); len(first) != 2 || len(second) != 0 {
		t.Errorf("took %v, and then %v", first, second)
	}
}

func TestFailuresAreBounded(t *testing.T) {
	f := newFixture(t, httpproxy.Config{})
	f.allow("")
	for i := range 3 * maxFailures {
		f.send(fmt.Sprintf("CONNECT h%d.test:443 HTTP/1.1\n\n", i/2))
	}
	if got := f.TakeFailures(); len(got) != maxFailures || got[1].Target != "h1.test:443" {
		t.Errorf("got %v", got)
	}
}

// openTunnel returns both ends of a tunnel.
func (f *fixture) openTunnel() (client *net.TCPConn, server net.Conn) {
	listener := listen(f)
	f.allow("127.0.0.1")
	client = f.open("CONNECT " + listener.Addr().String() + " HTTP/1.1\n\n")
	server, err := listener.Accept()
	check(f, err)
	f.Cleanup(func() { _ = server.Close() })
	_, err = io.ReadFull(client, make([]byte, len("HTTP/1.1 200 Connection established\r\n\r\n")))
	check(f, err)
	return client, server
}

func TestATunnelPassesOnTheEndOfOneDirection(t *testing.T) {
	client, server := newFixture(t, httpproxy.Config{}).openTunnel()
	_, _ = io.WriteString(client, "question")
	check(t, client.CloseWrite())
	question, err := io.ReadAll(server)
	check(t, err)
	_, _ = io.WriteString(server, "answer to "+string(question))
	check(t, server.Close())
	if got, err := io.ReadAll(client); string(got) != "answer to question" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestCloseEndsOpenTunnels(t *testing.T) {
	f := newFixture(t, httpproxy.Config{})
	client, server := f.openTunnel()
	f.Close()
	for _, end := range []net.Conn{client, server} {
		if _, err := end.Read(make([]byte, 1)); err == nil {
			t.Error("an end of the tunnel is still open")
		}
	}
}

// serveUpstream starts a proxy that wants a login, answers for every host itself, and speaks first in a tunnel.
func serveUpstream(t *testing.T) string {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic YWRhOm1hZGUtdXA=" {
			http.Error(w, r.Header.Get("Proxy-Authorization"), http.StatusProxyAuthRequired)
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\nupstream has "+r.Host)
		if r.Method == http.MethodConnect {
			_, _ = http.ReadRequest(bufio.NewReader(conn))
		}
	}))
	t.Cleanup(upstream.Close)
	return upstream.Listener.Addr().String()
}

func TestTheUsersOwnProxy(t *testing.T) {
	address := serveUpstream(t)
	for _, test := range []struct{ name, password, rules, target, want string }{
		{"gets a name that only it can resolve", "made-up", "*.test", "far.test:8080", "upstream has far.test:8080"},
		{"gets a private name that a rule names", "made-up", "a.inside.test", "a.inside.test:81", "upstream has a.inside.test:81"},
		{"does not get one under a wildcard", "made-up", "*.test", "a.inside.test:81", "private address"},
		{"does not get a refused host", "made-up", "", "far.test:8080", "403"},
		{"is left out by its NO_PROXY", "made-up", "near.inside.test", "near.inside.test:PORT", "served"},
		{"does not hand its challenge on", "outdated", "*.test", "far.test:8080", "needs a valid login"},
	} {
		for form, request := range requestsFor(test.target) {
			t.Run(test.name+"/"+form, func(t *testing.T) {
				upstream := "http://ada:" + test.password + "@" + address
				f := newFixture(t, httpproxy.Config{HTTPProxy: upstream, HTTPSProxy: upstream, NoProxy: "near.inside.test"})
				f.allow(test.rules)
				got := f.send(request)
				if !strings.Contains(got, test.want) || strings.Contains(got, test.password) || strings.Contains(got, "Basic") {
					t.Errorf("want %q and no login, got:\n%s", test.want, got)
				}
			})
		}
	}
}
