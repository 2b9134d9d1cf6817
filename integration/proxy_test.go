package integration

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

func TestTheDocumentedProxyCarriesBothTransports(t *testing.T) {
	w := newWorld(t)
	nginx := findNginx(t)
	w.usePostgres()
	address := fmt.Sprint("127.0.0.1:", freePort(t))
	public := "https://" + address
	var nodes []string
	for range 2 {
		s, _ := w.machine("PUBLIC_URL=" + public)
		nodes = append(nodes, "server "+strings.TrimPrefix(s.url, "http://")+";")
	}
	tlsClient := w.writeCertificate("../proxy/crt", "../proxy/key")
	dir := w.path("../proxy")
	site := documentedProxy(t, "server 127.0.0.1:8765;", strings.Join(nodes, " "), "listen 443", "listen "+address, "/etc/ssl/agents.", dir+"/")
	const config = `daemon off; master_process off; pid pid; events {} http { access_log off;
		client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;`
	proxy := exec.Command(nginx, "-p", dir, "-e", "stderr", "-c", w.write("../proxy/nginx.conf", config+site+"}"))
	proxy.Stderr = &w.log
	w.spawn(proxy)
	must(t, awaitListener(address))

	response, err := tlsClient.Post(public+"/mcp", "application/json", strings.NewReader("{}"))
	must(t, err)
	equal(t, "the status without a token", response.StatusCode, http.StatusUnauthorized)
	client := &http.Client{Transport: withToken{tlsClient.Transport}}
	for name, transport := range map[string]mcp.Transport{
		"http": &mcp.StreamableClientTransport{Endpoint: public + "/mcp", HTTPClient: client, MaxRetries: -1},
		"sse":  &mcp.SSEClientTransport{Endpoint: public + "/sse", HTTPClient: client},
	} {
		ide := w.connect(transport, leader.Options{})
		_, held := ide.busy(name, say("through the proxy"))
		waiting := ide.begin("AgentWait", args{"agents": []string{name}, "wait_seconds": longWait})
		// Over nginx's own limit on a body, so that it is the server which answers.
		contains(t, ide.refused("TeamSay", args{"content": strings.Repeat("x", 2<<20)}), "1 MiB")
		held.Release()
		equal(t, "the response over "+name, is(t, ide.entry(waiting(), name), done).Response, "through the proxy")
	}
}

func findNginx(t *testing.T) string {
	for _, name := range []string{"nginx", "/usr/sbin/nginx"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") == "true" {
		t.Fatal("this test needs nginx")
	}
	t.Skip("this test needs nginx")
	return ""
}

// documentedProxy returns the configuration in the manual, with these pairs of old and new text replaced.
func documentedProxy(t *testing.T, pairs ...string) string {
	manual, err := os.ReadFile("../docs/hosting.md")
	must(t, err)
	_, block, _ := strings.Cut(string(manual), "```nginx")
	block, _, _ = strings.Cut(block, "```")
	for i := 0; i < len(pairs); i += 2 {
		if !strings.Contains(block, pairs[i]) {
			t.Fatalf("the manual's configuration no longer has %q", pairs[i])
		}
	}
	return strings.NewReplacer(pairs...).Replace(block)
}

// writeCertificate writes a certificate for loopback, and returns a client that trusts it.
func (w *world) writeCertificate(certificateFile, keyFile string) *http.Client {
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	must(w.t, err)
	w.write(certificateFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw})))
	w.write(keyFile, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	return source.Client()
}

type withToken struct{ next http.RoundTripper }

func (c withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	return c.next.RoundTrip(r)
}
