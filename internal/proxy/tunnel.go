package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
)

// tunnel answers CONNECT, and copies bytes both ways until both sides have finished or the proxy is closed.
// It does not look at them, so a command can also reach other sites behind an allowed host's front end.
func (p *Proxy) tunnel(w http.ResponseWriter, to route) error {
	server, err := p.dial(to)
	if err != nil {
		return err
	}
	defer func() { _ = server.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	defer context.AfterFunc(p.ctx, func() { _, _ = client.Close(), server.Close() })()

	// Should one of these writes fail, so does the copy in the same direction.
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = io.CopyN(server, buffered, int64(buffered.Reader.Buffered()))
	var copies sync.WaitGroup
	copies.Go(func() { relay(server, client) })
	relay(client, server)
	copies.Wait()
	return nil
}

// dial connects to a route's host. It does not end with the request, whose client may have sent all that it has to send.
func (p *Proxy) dial(to route) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
	defer cancel()
	if to.upstream != nil {
		return dialThrough(ctx, p.dialer(to), to.upstream, to.host.String())
	}
	return p.dialer(to).DialContext(ctx, "tcp", to.host.String())
}

// relay copies from src to dst, and passes on the end of the stream. Between TCP connections Linux does the copying.
func relay(dst, src net.Conn) {
	_, err := io.Copy(dst, src)
	if half, ok := dst.(interface{ CloseWrite() error }); ok && err == nil {
		_ = half.CloseWrite()
		return
	}
	_ = dst.Close() // which ends the other direction too
}
