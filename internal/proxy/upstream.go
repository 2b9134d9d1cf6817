package proxy

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"

	"golang.org/x/net/http/httpproxy"
	netproxy "golang.org/x/net/proxy"
)

var errUpstreamLogin = errors.New("the user's own proxy answered 407: it needs a valid login in the server's proxy variables")

// UpstreamFromEnvironment returns the user's own proxy settings. As with curl, ALL_PROXY serves a scheme that has no variable.
func UpstreamFromEnvironment() httpproxy.Config {
	config := *httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("all_proxy"), os.Getenv("ALL_PROXY"))
	config.HTTPProxy = cmp.Or(config.HTTPProxy, all)
	config.HTTPSProxy = cmp.Or(config.HTTPSProxy, all)
	return config
}

// dialThrough opens a tunnel to address through another proxy. An http.Transport does that only for its own requests.
func dialThrough(ctx context.Context, dialer *net.Dialer, upstream *url.URL, address string) (net.Conn, error) {
	port, speaksHTTP := map[string]string{"http": "80", "https": "443"}[upstream.Scheme]
	if !speaksHTTP {
		socks, err := netproxy.FromURL(upstream, dialer)
		if err != nil {
			return nil, err
		}
		return socks.(netproxy.ContextDialer).DialContext(ctx, "tcp", address) // true of SOCKS5, the only scheme that it knows
	}
	dial := dialer.DialContext
	if upstream.Scheme == "https" {
		dial = (&tls.Dialer{NetDialer: dialer}).DialContext
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port)))
	if err != nil {
		return nil, fmt.Errorf("the user's own proxy: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := requestTunnel(conn, upstream.User, address); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// requestTunnel sends CONNECT, and reads the answer and nothing after it.
func requestTunnel(conn net.Conn, login *url.Userinfo, address string) error {
	const maxAnswer = 64 << 10
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if login != nil {
		password, _ := login.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return fmt.Errorf("the user's own proxy: %w", err)
	}
	response, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxAnswer)}), request) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil:
		return fmt.Errorf("the user's own proxy: %w", err)
	case response.StatusCode == http.StatusProxyAuthRequired:
		return errUpstreamLogin
	case response.StatusCode/100 != 2:
		return fmt.Errorf("the user's own proxy answered %d", response.StatusCode)
	}
	return nil
}

// byteReader reads one byte at a time, so that a buffer in front of it takes nothing from a server that speaks first.
type byteReader struct{ io.Reader }

func (r byteReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), 1)]) }
