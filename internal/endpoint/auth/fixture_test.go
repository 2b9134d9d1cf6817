package auth

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	asAda = "Authorization: Bearer ada-token"
	ping  = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
)

func twoUsers() Options {
	return Options{Tokens: map[string]string{"ada-token": "ada", "bob-token": "bob"}}
}

// protectedServer has routes for clients at /mcp and /sse, and pages everywhere else. Each answer names the user.
func protectedServer(guard *Guard) http.Handler {
	greet := func(prefix string) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, prefix+IdentityOf(r.Context()).User)
		})
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", guard.RequireToken(greet("for ")))
	mux.Handle("/sse", guard.RequireToken(greet("for ")))
	mux.Handle("/", guard.RequireSignIn(greet("page of ")))
	return guard.Protect(mux)
}

// startHTTP returns the URL of a new protectedServer.
func startHTTP(t *testing.T, options Options) string {
	server := httptest.NewServer(protectedServer(New(options)))
	t.Cleanup(server.Close)
	return server.URL
}

// send makes one request and follows no redirect. It takes headers as "Name: value".
func send(t *testing.T, method, url, body string, headers ...string) response {
	t.Helper()
	answer, err := http.DefaultTransport.RoundTrip(newRequest(t.Context(), method, url, body, headers...))
	must(t, err)
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	must(t, err)
	return response{answer.StatusCode, answer.Header, string(data)}
}

type response struct {
	status int
	header http.Header
	body   string
}

func newRequest(ctx context.Context, method, url, body string, headers ...string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	r.RequestURI = ""
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
		if name == "Host" {
			r.Host = value
		}
	}
	return r
}

func post(t *testing.T, url, body string, headers ...string) response {
	t.Helper()
	return send(t, http.MethodPost, url, body, headers...)
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%.600q lacks %q", got, want)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
