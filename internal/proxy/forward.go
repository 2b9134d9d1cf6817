package proxy

import (
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"
)

const idleTimeout = 30 * time.Second

// forward carries one plain HTTP request. It follows no redirect, so the client's next request is judged like the first.
func (p *Proxy) forward(w http.ResponseWriter, r *http.Request, to route) (err error) {
	reverse := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Host = strings.TrimSuffix(to.host.String(), ":80")
			r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops the parameters that it cannot parse
			r.Out.Host = ""
			r.Out.Body = endingAtItsLength(r.Out)
		},
		ModifyResponse: func(response *http.Response) error {
			if to.upstream != nil && response.StatusCode == http.StatusProxyAuthRequired {
				return errUpstreamLogin
			}
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) { err = cause },
		Transport:    p.transport(to),
		BufferPool:   &p.buffers,
		ErrorLog:     silent(),
	}
	reverse.ServeHTTP(w, r)
	if r.Context().Err() != nil { // the client has gone, which is no fault of the host's
		return nil
	}
	return err
}

// endingAtItsLength returns a request's body in a form that needs no read to find its end. The server closes the body when the
// response begins, and a transport that looked for more only then would take that for a failure, and cut the response short.
func endingAtItsLength(r *http.Request) io.ReadCloser {
	if r.ContentLength <= 0 {
		return r.Body
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(r.Body, r.ContentLength), r.Body}
}

// transport returns the transport for routes like to. Connections are reused only among those, so none that was made to a
// private address outlasts the grant for it.
func (p *Proxy) transport(to route) *http.Transport {
	const maxIdle = 32
	p.mu.Lock()
	defer p.mu.Unlock()
	kind := routeKind{to.upstream != nil, to.private}
	if p.transports[kind] == nil {
		p.transports[kind] = &http.Transport{
			Proxy: http.ProxyURL(to.upstream), DialContext: p.dialer(to).DialContext, DisableCompression: true,
			MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout,
		}
	}
	return p.transports[kind]
}

type routeKind struct{ upstream, private bool }

// buffers is an httputil.BufferPool whose buffers are larger than ReverseProxy's own, which speeds up a download.
type buffers struct{ pool sync.Pool }

type buffer = [256 << 10]byte

func (b *buffers) Get() []byte {
	if free, ok := b.pool.Get().(*buffer); ok {
		return free[:]
	}
	return new(buffer)[:]
}

func (b *buffers) Put(used []byte) { b.pool.Put((*buffer)(used)) }

// silent returns a logger for net/http, whose complaints are about a command's connections and not the server's.
func silent() *log.Logger { return slog.NewLogLogger(slog.DiscardHandler, slog.LevelError) }
