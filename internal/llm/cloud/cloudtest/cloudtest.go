// Package cloudtest stands in for the clouds in tests. It checks signatures and frames events without their libraries.
package cloudtest

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// Environ returns the variables that keep both clouds' libraries from the real metadata address: they ask server instead.
func Environ(server *httptest.Server) []string {
	return []string{
		"AWS_EC2_METADATA_DISABLED=true", "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + server.URL,
		"GCE_METADATA_HOST=" + server.Listener.Addr().String(),
	}
}

// Start gives the test an empty home and only these of the clouds' variables, in which SERVER stands for the URL of a new
// server with the handler. The Setup's client reaches that server whatever host a request names.
func Start(t *testing.T, handler http.Handler, variables ...string) cloud.Setup {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		switch prefix, _, _ := strings.Cut(name, "_"); prefix {
		case "AWS", "GOOGLE", "GCLOUD", "CLOUD", "ANTHROPIC":
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	isolated := append(Environ(server), "HOME="+home, "USERPROFILE="+home, "APPDATA="+home,
		"AWS_CONFIG_FILE="+filepath.Join(home, "config"), "AWS_SHARED_CREDENTIALS_FILE="+filepath.Join(home, "credentials"))
	for _, variable := range append(isolated, variables...) {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, strings.ReplaceAll(value, "SERVER", server.URL))
	}
	return cloud.Setup{
		Endpoint: wire.Endpoint{Client: &http.Client{Transport: toServer{server}}, Credentials: Key(""), Timeout: time.Minute},
		Getenv:   os.Getenv,
		Secrets:  new(secret.Set),
	}
}

type toServer struct{ *httptest.Server }

func (s toServer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme = "http"
	request.URL.Host = s.Listener.Addr().String()
	return s.Client().Transport.RoundTrip(request)
}

// Key is a key of the user's, or "" for none.
type Key string

// Authorize implements wire.Credentials.
func (k Key) Authorize(request *http.Request) error {
	if k != "" {
		request.Header.Set("Authorization", "Bearer "+string(k))
	}
	return nil
}

// Renew implements wire.Credentials.
func (Key) Renew(context.Context, *fault.Error) bool { return false }

// Write makes a file that only its owner can read.
func Write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

// Ask calls a model in a new conversation, and returns the text of its reply.
func Ask(ctx context.Context, provider cloud.Provider, name string) (string, error) {
	model, _, err := provider.Model(ctx, name, wire.Options{})
	if err != nil {
		return "", err
	}
	reply, err := wiretest.Ask(ctx, model, nil, llms.WithModel(name))
	return reply.Text, err
}

// Answers fails the test unless the model says hi.
func Answers(t *testing.T, provider cloud.Provider, name string) {
	t.Helper()
	if text, err := Ask(t.Context(), provider, name); text != "hi" || err != nil {
		t.Fatalf("got %q and the error %v", text, err)
	}
}

// Fails fails the test unless a call ends in a fault of this kind, with these words. It returns the fault's message.
func Fails(t *testing.T, provider cloud.Provider, name string, kind fault.Kind, words string) string {
	t.Helper()
	_, err := Ask(t.Context(), provider, name)
	failed, ok := errors.AsType[*fault.Error](err)
	if !ok || failed.Kind != kind || !strings.Contains(failed.Message, words) {
		t.Fatalf("got %#v, want a fault of kind %d with %q", err, kind, words)
	}
	return failed.Message
}

// ClaudeSaysHi returns the events of a reply in Anthropic's API.
func ClaudeSaysHi() []string {
	return []string{
		`{"type":"message_start","message":{"type":"message","role":"assistant","content":[],"usage":{"input_tokens":3}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
		`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"hi"}}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	}
}
