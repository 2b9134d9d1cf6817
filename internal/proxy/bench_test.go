package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"

	"golang.org/x/net/http/httpproxy"
)

// BenchmarkDownload fetches a large file over the loopback, which is the worst case for a proxy: no network slows either way.
func BenchmarkDownload(b *testing.B) {
	file := make([]byte, 64<<20)
	serve := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(file)))
		_, _ = w.Write(file)
	})
	f := newFixture(b, httpproxy.Config{})
	f.allow("127.0.0.1")
	for _, scheme := range []struct {
		name string
		site *httptest.Server
	}{{"https", httptest.NewTLSServer(serve)}, {"http", httptest.NewServer(serve)}} {
		b.Cleanup(scheme.site.Close)
		direct, proxied := scheme.site.Client(), f.client()
		proxied.Transport.(*http.Transport).TLSClientConfig = direct.Transport.(*http.Transport).TLSClientConfig
		download := func(client *http.Client) func(*testing.B) {
			return func(b *testing.B) {
				b.SetBytes(int64(len(file)))
				request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, scheme.site.URL, nil)
				check(b, err)
				for b.Loop() {
					response, err := client.Do(request)
					check(b, err)
					_, err = io.CopyN(io.Discard, response.Body, int64(len(file)))
					check(b, err)
					check(b, response.Body.Close())
				}
			}
		}
		b.Run(scheme.name+"/direct", download(direct))
		b.Run(scheme.name+"/proxied", download(proxied))
	}
}
