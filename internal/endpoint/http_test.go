package endpoint

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/endpoint/auth"
)

func TestHTTPRefusesBadMessages(t *testing.T) {
	backend := newScripted()
	url := startHTTP(t, backend, twoUsers()) + "/mcp"
	for _, bad := range badMessages() {
		got := post(t, url, bad.message, asAda)
		equal(t, bad.reason, got.status, bad.status)
		contains(t, got.body, bad.reason)
	}
	call, version := toolCall(1, "Echo", "{}", modernMeta), "Mcp-Protocol-Version: "
	for name, test := range map[string]struct {
		body    string
		headers []string
		status  int
	}{
		"Content-Type must":   {ping, []string{asAda, "Content-Type: text/plain"}, 415},
		"1999-01-01":          {ping, []string{asAda, version + "1999-01-01"}, 400},
		`"supported":["2026`:  {ping, []string{asAda, version + "1999-01-01"}, 400},
		"_meta field":         {ping, []string{asAda, version + modernVersion}, 400},
		"header is required":  {call, []string{asAda}, 400},
		"Mcp-Name":            {call, modernHeaders(asAda, "Hold"), 400},
		"no such session":     {ping, []string{asAda, "Mcp-Session-Id: made-up"}, 404},
		"Method nothing/much": {`{"jsonrpc":"2.0","id":1,"method":"nothing/much","params":{` + modernMeta + `}}`, []string{asAda, version + modernVersion, "Mcp-Method: nothing/much"}, 404},
	} {
		got := post(t, url, test.body, test.headers...)
		equal(t, name, got.status, test.status)
		contains(t, got.body, name)
	}
	equal(t, "calls made", len(backend.calls), 0)
}

func TestEverythingButHealthNeedsAToken(t *testing.T) {
	options := twoUsers()
	options.Tokens[""] = "nobody"
	url := startHTTP(t, newScripted(), options)
	equal(t, "health", send(t, "GET", url+"/healthz", "").status, http.StatusOK)
	for _, path := range []string{"/mcp", "/mcp/", "/sse", "/sse?sessionId=x", "/", "/metrics", "/mcp?token=ada-token", "/.well-known/oauth-protected-resource"} {
		for _, credential := range []string{"", "Bearer", "Bearer ada-toke", "Bearer ada-token2", "Bearer ada", "Bearer a.b.c", "Basic ada-token", "ada-token"} {
			for _, method := range []string{"GET", "POST"} {
				got := send(t, method, url+path, ping, "Authorization: "+credential)
				equal(t, method+" "+path+" "+credential, fmt.Sprint(got.status, " ", got.header.Get("WWW-Authenticate"), " ", got.body),
					"401 Bearer realm=\"mcp-subagents\" Unauthorized\n")
			}
		}
	}
	equal(t, "route", send(t, "GET", url+"/metrics", "", "Authorization: bearer  bob-token").body, "page of bob")
	contains(t, post(t, url+"/mcp/", ping, asAda).body, `"result"`)
}

// bufferingProxy reads each request whole, as nginx does. A bare ReverseProxy can cut short a response that begins before it
// has found the end of the request's body.
func bufferingProxy(target *url.URL) http.Handler {
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.SetXForwarded()
		r.Out.Host = r.In.Host
		if r.Out.Body != nil {
			body, _ := io.ReadAll(r.Out.Body) // one that is cut short fails the request
			r.Out.Body = io.NopCloser(bytes.NewReader(body))
		}
	}}
}

func TestBehindATLSProxyUnderAPath(t *testing.T) {
	for _, strip := range []string{"", "/agents"} {
		proxy := httptest.NewUnstartedServer(nil)
		options := twoUsers()
		options.PublicURL = "https://" + proxy.Listener.Addr().String() + "/agents"
		target, err := url.Parse(startHTTP(t, newScripted(), options))
		must(t, err)
		proxy.Config.Handler = http.StripPrefix(strip, bufferingProxy(target))
		proxy.StartTLS()
		t.Cleanup(proxy.Close)
		client := &http.Client{Transport: bearer{"ada-token", proxy.Client().Transport}}
		for _, transport := range []sdk.Transport{
			&sdk.SSEClientTransport{Endpoint: options.PublicURL + "/sse", HTTPClient: client},
			&sdk.StreamableClientTransport{Endpoint: options.PublicURL + "/mcp", HTTPClient: client},
		} {
			equal(t, "answer", callText(t, dialect{}.over(t, newClient(nil), transport), "Echo", "{}"), "for ada")
		}
		signedIn := send(t, "GET", target.String()+"/?token=ada-token", "")
		contains(t, signedIn.header.Get("Set-Cookie"), "Secure", "Path=/agents/")
		equal(t, "redirect", signedIn.header.Get("Location"), "/agents/")
	}
}

func TestUsersHaveTheirOwnToolsAndCalls(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		url := startHTTP(t, newScripted(), twoUsers())
		for _, user := range []string{"ada", "bob"} {
			session := d.dial(t, url, user+"-token", nil)
			list, err := session.ListTools(t.Context(), nil)
			must(t, err)
			contains(t, list.Tools[0].Description, user)
			equal(t, "answer", callText(t, session, "Echo", "{}"), "for "+user)
		}
	})
}

func TestNobodyCancelsAnothersCall(t *testing.T) {
	backend := newScripted()
	url := startHTTP(t, backend, twoUsers())
	mine, answers := openSession(t, url, asAda), make(chan response)
	go func() { answers <- post(t, url+"/mcp", toolCall(1, "Hold", "{}"), asAda, mine) }()
	go func() { answers <- post(t, url+"/mcp", toolCall(1, "Hold", "{}"), asAda) }()
	go func() {
		answers <- post(t, url+"/mcp", toolCall(1, "Hold", "{}", modernMeta), modernHeaders(asAda, "Hold")...)
	}()
	for range 3 {
		receive(t, backend.calls)
	}
	for _, other := range [][]string{{asAda}, {asBob}, {asAda, openSession(t, url, asAda)}, {asAda, "Mcp-Protocol-Version: " + modernVersion}} {
		equal(t, "status", post(t, url+"/mcp", cancellation(1), other...).status, http.StatusAccepted)
	}
	for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
		equal(t, method+" in another's session", send(t, method, url+"/mcp", cancellation(1), asBob, mine).status, http.StatusNotFound)
	}
	close(backend.release)
	for range 3 {
		contains(t, receive(t, answers).body, "for ada")
	}
	post(t, url+"/mcp", cancellation(1), asAda, mine)
	equal(t, "undone", len(backend.undone), 0)
}

func TestASessionGoesOnElsewhereUntilItIsDeleted(t *testing.T) {
	backend := newScripted()
	session := openSession(t, startHTTP(t, backend, twoUsers()), asAda)
	url, answers := startHTTP(t, backend, twoUsers())+"/mcp", make(chan response)
	go func() { answers <- post(t, url, toolCall(1, "Hold", "{}"), asAda, session) }()
	receive(t, backend.calls)
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		got := send(t, method, url, "", asAda, session, "Mcp-Protocol-Version: "+modernVersion)
		equal(t, method+" in a protocol without sessions", fmt.Sprint(got.status, " ", got.header.Get("Allow")), "405 POST")
	}
	equal(t, "delete", send(t, http.MethodDelete, url, "", asAda, session).status, http.StatusNoContent)
	equal(t, "the cancelled call's answer", receive(t, answers).body, "")
	equal(t, "undone", receive(t, backend.undone), "Hold")
	equal(t, "afterwards", post(t, url, ping, asAda, session).status, http.StatusNotFound)
}

func TestAnSSEStreamIsItsUsersAndEndsItsCalls(t *testing.T) {
	backend := newScripted()
	url := startHTTP(t, backend, twoUsers())
	stream, err := http.DefaultClient.Do(newRequest(t.Context(), http.MethodGet, url+"/sse", "", asAda))
	must(t, err)
	var path string
	_, err = fmt.Fscanf(stream.Body, "event: endpoint\ndata: %s\n", &path)
	must(t, err)
	equal(t, "another user", post(t, url+path, toolCall(1, "Echo", "{}"), asBob).status, http.StatusNotFound)
	equal(t, "its user", post(t, url+path, toolCall(1, "Hold", "{}"), asAda).status, http.StatusAccepted)
	equal(t, "call", receive(t, backend.calls).Tool, "Hold")
	must(t, stream.Body.Close())
	equal(t, "undone", receive(t, backend.undone), "Hold")
}

type failingWriter struct{ http.ResponseWriter }

func (failingWriter) FlushError() error { return io.ErrClosedPipe }

func TestAnAnswerThatIsNotFlushedIsUndone(t *testing.T) {
	backend := newScripted()
	request := newRequest(t.Context(), http.MethodPost, "http://localhost/mcp", toolCall(1, "Echo", "{}"), asAda)
	newTestHandler(t, backend, twoUsers()).ServeHTTP(failingWriter{httptest.NewRecorder()}, request)
	equal(t, "undone", len(backend.undone), 1)
}

func TestAnSSEAnswerThatIsNotWrittenIsUndone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveInMemory(t)
		_, path := s.openSSE()
		start := time.Now()
		s.rest(s.body(s.begin("POST", path, toolCall(1, "Echo", "{}"), asAda))) // the stream is not read any more
		equal(t, "undone", <-s.backend.undone, "Echo")
		equal(t, "time", time.Since(start), writeTimeout)
	})
}

func TestToolChangesOverHTTPReachOnlyTheirUsersNewestStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveInMemory(t)
		listen := func(who, user string) *bufio.Reader {
			body := s.body(s.begin("GET", "/mcp", "", who, "Mcp-Session-Id: "+newSessionID(user, "nonce", false)))
			_, err := body.Discard(len(": waiting\n\n"))
			must(t, err)
			return body
		}
		older, newer, bobs := listen(asAda, "ada"), listen(asAda, "ada"), listen(asBob, "bob")
		equal(t, "the older stream", s.rest(older), "")
		s.backend.changes <- "ada"
		contains(t, s.nextEvent(newer), "list_changed")
		line, err := bobs.ReadString('\n')
		must(t, err)
		equal(t, "the next line of another user's stream", line, ": waiting\n")
	})
}

func TestHealthIsOpenAndTellsNoCause(t *testing.T) {
	for status, health := range map[int]error{200: nil, 503: errors.New("postgres://secret")} {
		handler := NewHandler(newScripted(), testOptions(), HTTP{Auth: auth.New(auth.Options{}), Healthy: func(context.Context) error { return health }})
		got := httptest.NewRecorder()
		handler.ServeHTTP(got, httptest.NewRequest(http.MethodGet, "/healthz", nil))
		handler.Close()
		equal(t, "status", got.Code, status)
		equal(t, "leaks", strings.Contains(got.Body.String(), "secret"), false)
	}
}

// A memoryServer runs Serve on connections in memory, so that tests can use fake time.
type memoryServer struct {
	t       *testing.T
	backend *scripted
	conns   chan net.Conn
	stop    context.CancelFunc
	ended   chan error
}

func (s *memoryServer) Accept() (net.Conn, error) {
	if conn, open := <-s.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}
func (s *memoryServer) Close() error { close(s.conns); return nil }
func (*memoryServer) Addr() net.Addr { return &net.TCPAddr{} }

func serveInMemory(t *testing.T, undecided ...string) *memoryServer {
	ctx, stop := context.WithCancel(t.Context())
	s := &memoryServer{t: t, backend: newScripted(undecided...), conns: make(chan net.Conn), stop: stop, ended: make(chan error)}
	handler := newTestHandler(t, s.backend, twoUsers())
	go func() {
		s.ended <- Serve(ctx, s, handler)
		close(s.ended)
	}()
	t.Cleanup(func() { <-s.ended })
	return s
}

func (s *memoryServer) dial(sent string) net.Conn {
	client, server := net.Pipe()
	s.t.Cleanup(func() { _ = client.Close() })
	s.conns <- server
	_, err := io.WriteString(client, sent)
	must(s.t, err)
	return client
}

func (s *memoryServer) begin(method, path, body string, headers ...string) net.Conn {
	var request strings.Builder
	must(s.t, newRequest(s.t.Context(), method, "http://localhost"+path, body, headers...).Write(&request))
	return s.dial(request.String())
}

func (s *memoryServer) body(conn net.Conn) *bufio.Reader {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	must(s.t, err)
	return bufio.NewReader(response.Body)
}

// nextEvent returns the data of the stream's next event.
func (s *memoryServer) nextEvent(stream *bufio.Reader) string {
	for {
		line, err := stream.ReadString('\n')
		must(s.t, err)
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			return strings.TrimSpace(data)
		}
	}
}

// openSSE returns a new SSE stream of ada's, and the path to post to.
func (s *memoryServer) openSSE() (stream *bufio.Reader, path string) {
	stream = s.body(s.begin("GET", "/sse", "", asAda))
	return stream, s.nextEvent(stream)
}

func (s *memoryServer) rest(body io.Reader) string {
	data, err := io.ReadAll(body)
	must(s.t, err)
	return string(data)
}

func TestALongWaitIsNeverSilentAndNeverCutOff(t *testing.T) {
	for name, test := range map[string]struct{ method, path, body, accept, end string }{
		"stream":    {"POST", "/mcp", toolCall(1, "Hold", "{}"), "text/event-stream", "event: message\ndata: {"},
		"JSON only": {"POST", "/mcp", toolCall(1, "Hold", "{}", `"_meta":{"progressToken":1}`), "application/json", `{"jsonrpc":"2.0","id":1,"result"`},
		"SSE":       {"GET", "/sse", "", "*/*", ""},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, start := serveInMemory(t), time.Now()
				body := s.body(s.begin(test.method, test.path, test.body, asAda, "Accept: "+test.accept))
				for last := start; time.Since(start) < 10*time.Minute; last = time.Now() {
					_, err := body.ReadByte()
					must(t, err)
					equal(t, "silence of 20 s at most", time.Since(last) <= 20*time.Second, true)
				}
				close(s.backend.release)
				if test.end != "" {
					contains(t, s.rest(body), test.end, "for ada")
				}
			})
		})
	}
}

func TestProgressComesBeforeTheAnswerOnItsStream(t *testing.T) {
	legacy := toolCall(1, "Hold", "{}", `"_meta":{"progressToken":"mine"}`)
	modern := toolCall(1, "Hold", "{}", strings.Replace(modernMeta, "{", `{"progressToken":"mine",`, 1))
	for name, start := range map[string]func(*memoryServer) *bufio.Reader{
		"streamable with sessions": func(s *memoryServer) *bufio.Reader { return s.body(s.begin("POST", "/mcp", legacy, asAda)) },
		"streamable without": func(s *memoryServer) *bufio.Reader {
			return s.body(s.begin("POST", "/mcp", modern, modernHeaders(asAda, "Hold")...))
		},
		"SSE": func(s *memoryServer) *bufio.Reader {
			stream, path := s.openSSE()
			s.body(s.begin("POST", path, legacy, asAda))
			return stream
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := serveInMemory(t)
				stream := start(s)
				contains(t, s.nextEvent(stream), "notifications/progress", `"progressToken":"mine"`, `"progress":5,`)
				close(s.backend.release)
				contains(t, s.nextEvent(stream), `"id":1`, "for ada")
			})
		})
	}
}

func TestSlowAndOversizedRequestsAreCutOffWhileOthersAreServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := serveInMemory(t), time.Now()
		const head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + asAda + "\r\n"
		slowHeader, slowBody := s.dial(head), s.dial(head+"Content-Length: 100\r\n\r\n{")
		huge := s.dial(head + "Content-Length: 9000000000\r\n\r\n{")
		s.begin("POST", "/mcp", toolCall(1, "Echo", "{}"), asAda) // never reads its answer
		contains(t, s.rest(s.body(s.begin("POST", "/mcp", ping, asBob))), `"result"`)
		equal(t, "another's time", time.Since(start), 0)

		contains(t, s.rest(s.body(huge)), "8 MiB")
		equal(t, "oversized", time.Since(start), lingerTimeout)
		s.rest(slowHeader)
		equal(t, "slow headers", time.Since(start), headerTimeout)
		contains(t, s.rest(s.body(slowBody)), "in time")
		equal(t, "slow body", time.Since(start), bodyTimeout)
		equal(t, "undone for a client that does not read", <-s.backend.undone, "Echo")
		equal(t, "slow reader", time.Since(start), writeTimeout)
	})
}

func TestServeDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveInMemory(t)
		waiting := s.begin("POST", "/mcp", toolCall(1, "Hold", "{}"), asAda)
		s.begin("POST", "/mcp", toolCall(1, "Echo", "{}"), asAda) // never reads its answer
		synctest.Wait()
		start := time.Now()
		s.stop()
		contains(t, s.rest(s.body(waiting)), "call again")
		must(t, <-s.ended)
		equal(t, "within a second", time.Since(start) < time.Second, true)
		synctest.Wait()
		equal(t, "undone", len(s.backend.undone), 2)
	})
}

func TestASubscriberHearsThatTheServerIsStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serveInMemory(t)
		const listen = `{"jsonrpc":"2.0","id":7,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},`
		headers := []string{asAda, "Mcp-Protocol-Version: " + modernVersion, "Mcp-Method: subscriptions/listen"}
		stream := s.body(s.begin("POST", "/mcp", listen+modernMeta+"}}", headers...))
		contains(t, s.nextEvent(stream), "subscriptions/acknowledged")
		s.stop()
		contains(t, s.rest(stream), `"id":7`, "call again")
	})
}

func TestCloseEndsCallsAndWaitsForTheirUndoing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newScripted()
		handler := newTestHandler(t, backend, twoUsers())
		call := func() int {
			got := httptest.NewRecorder()
			handler.ServeHTTP(got, newRequest(t.Context(), "POST", "http://localhost/mcp", toolCall(1, "Hold", "{}"), asAda))
			return got.Code
		}
		go call()
		synctest.Wait()
		handler.Close()
		equal(t, "undone", len(backend.undone), 1)
		equal(t, "afterwards", call(), http.StatusServiceUnavailable)
	})
}

func BenchmarkHTTPCall(b *testing.B) {
	backend := newScripted()
	url := startHTTP(b, backend, twoUsers())
	session, call := openSession(b, url, asAda), toolCall(1, "Echo", `{"prompt":"`+strings.Repeat("word ", 200)+`"}`)
	for b.Loop() {
		post(b, url+"/mcp", call, asAda, session)
		<-backend.calls
	}
}
