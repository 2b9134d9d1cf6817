package vertex

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud/cloudtest"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire/wiretest"
)

const (
	claude = "claude-sonnet-4-5@20250929"
	flash  = "gemini-2.5-flash"
)

// fakeGoogle is Vertex, and the service that turns the refresh token R into the access token R-N at its Nth request.
type fakeGoogle struct {
	cloud.Setup
	*http.ServeMux

	mu      sync.Mutex
	tokens  int
	address string   // of the last call
	callers []string // of every call: the token and the quota project
}

func start(t *testing.T, variables ...string) *fakeGoogle {
	f := &fakeGoogle{ServeMux: http.NewServeMux()}
	f.Setup = cloudtest.Start(t, f, variables...)
	f.HandleFunc("POST /", f.predict)
	f.HandleFunc("POST /token", f.exchange)
	return f
}

func (f *fakeGoogle) exchange(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	refresh := r.FormValue("refresh_token")
	if refresh == "revoked" || r.FormValue("grant_type") != "refresh_token" {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = io.WriteString(w, `{"error":"invalid_grant"}`)
		return
	}
	f.tokens++
	lifetime := 3600
	if refresh == "brief" {
		lifetime = -1
	}
	fmt.Fprintf(w, `{"access_token":"%s-%d","expires_in":%d}`, refresh, f.tokens, lifetime)
}

func (f *fakeGoogle) predict(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	f.address = r.Host + r.RequestURI
	f.callers = append(f.callers, strings.TrimSpace(token+" "+r.Header.Get("X-Goog-User-Project")))
	switch {
	case strings.HasPrefix(token, "refused"):
		http.Error(w, `{"error":{"code":401,"message":"Invalid credentials.","status":"UNAUTHENTICATED"}}`, http.StatusUnauthorized)
	case strings.Contains(r.URL.Path, "/anthropic/"):
		_, _ = io.WriteString(w, wiretest.Stream(cloudtest.ClaudeSaysHi()...))
	default:
		_, _ = io.WriteString(w, wiretest.Stream(`{"candidates":[{"content":{"parts":[{"text":"hi"}]},"finishReason":"STOP"}]}`))
	}
}

func (f *fakeGoogle) calledBy(t *testing.T, want ...string) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.callers, want) {
		t.Errorf("the calls came from %q, want %q", f.callers, want)
	}
}

func serverURL() string { return "http://" + os.Getenv("GCE_METADATA_HOST") }

func useCredentials(t *testing.T, content string) {
	file := filepath.Join(t.TempDir(), "credentials.json")
	cloudtest.Write(t, file, content)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", file)
}

func signIn(t *testing.T, refreshToken string) {
	useCredentials(t, fmt.Sprintf(`{"type":"authorized_user","client_id":"c","client_secret":"s","refresh_token":%q,
		"quota_project_id":"mine","token_uri":"%s/token"}`, refreshToken, serverURL()))
}

func TestACallGoesWhereTheSettingsSay(t *testing.T) {
	const (
		ofClaude = "/publishers/anthropic/models/claude-sonnet-4-5@20250929:streamRawPredict"
		ofFlash  = "/publishers/google/models/gemini-2.5-flash:streamGenerateContent?alt=sse"
		both     = "GOOGLE_CLOUD_PROJECT=g GOOGLE_CLOUD_LOCATION=us-central1 ANTHROPIC_VERTEX_PROJECT_ID=a CLOUD_ML_REGION=us-east5"
	)
	for name, test := range map[string]struct{ model, variables, baseURL, address string }{
		"by default":         {claude, "", "", "aiplatform.googleapis.com/v1/projects/mine/locations/global" + ofClaude},
		"Claude's variables": {claude, both, "", "us-east5-aiplatform.googleapis.com/v1/projects/a/locations/us-east5" + ofClaude},
		"Gemini's variables": {flash, both, "", "us-central1-aiplatform.googleapis.com/v1/projects/g/locations/us-central1" + ofFlash},
		"several regions": {
			flash, "CLOUD_ML_REGION=eu", "", "aiplatform.eu.rep.googleapis.com/v1/projects/mine/locations/eu" + ofFlash,
		},
		"a URL with a version": {
			claude, "ANTHROPIC_VERTEX_BASE_URL=https://gate.test/v1/", "", "gate.test/v1/projects/mine/locations/global" + ofClaude,
		},
		"a URL with no version": {
			flash, "GOOGLE_VERTEX_BASE_URL=https://gate.test", "", "gate.test/v1/projects/mine/locations/global" + ofFlash,
		},
		"a base_url": {
			claude, "GOOGLE_CLOUD_PROJECT=g", "https://gate.test/v1/projects/b/locations/us", "gate.test/v1/projects/b/locations/us" + ofClaude,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, strings.Fields(test.variables)...)
			signIn(t, "person")
			if test.baseURL != "" {
				f.Endpoint.Base, _ = url.Parse(test.baseURL)
			}
			cloudtest.Answers(t, NewProvider(f.Setup), test.model)
			if regional := NewProvider(f.Setup).Regional(test.model); regional == strings.Contains(test.address, "/global/") {
				t.Errorf("Regional is %t", regional)
			}
			if f.address != test.address {
				t.Errorf("the call went to %s, want %s", f.address, test.address)
			}
		})
	}
}

func TestWrongSettingsAreRefusedWithTheirRemedy(t *testing.T) {
	for name, test := range map[string]struct{ variables, model, key, words string }{
		"a host as a location": {variables: "CLOUD_ML_REGION=other.test/", words: "set CLOUD_ML_REGION"},
		"no URL":               {variables: "ANTHROPIC_VERTEX_BASE_URL=gate.test", words: "set ANTHROPIC_VERTEX_BASE_URL"},
		"no project":           {key: "k", words: "set GOOGLE_CLOUD_PROJECT"},
		"no such file":         {variables: "GOOGLE_APPLICATION_CREDENTIALS=gone.json", words: "gcloud auth application-default login"},
		"a resource's name":    {model: "publishers/google/models/" + flash, words: "vertex/" + flash},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, strings.Fields(test.variables)...)
			f.Endpoint.Credentials = cloudtest.Key(test.key)
			cloudtest.Fails(t, NewProvider(f.Setup), cmp.Or(test.model, claude), fault.Rejected, test.words)
			f.calledBy(t)
		})
	}
}

func TestItIsSetUpOnceGcloudHasSignedIn(t *testing.T) {
	f := start(t)
	f.Getenv = func(name string) string { return map[string]string{"HOME": os.Getenv("HOME")}[name] }
	provider := NewProvider(f.Setup)
	before := provider.SetupProblem()
	cloudtest.Write(t, filepath.Join(f.Home(), ".config/gcloud/application_default_credentials.json"), "{}")
	if after := provider.SetupProblem(); before == "" || after != "" {
		t.Errorf("the problem is %q without the file, and %q with it", before, after)
	}
}

func TestATokenIsKeptUntilItExpiresOrIsRefused(t *testing.T) {
	f := start(t, "GOOGLE_CLOUD_PROJECT=p")
	provider := NewProvider(f.Setup)
	signIn(t, "revoked")
	cloudtest.Fails(t, provider, claude, fault.Rejected, "gcloud auth application-default login")
	signIn(t, "brief")
	cloudtest.Answers(t, provider, claude)
	signIn(t, "refused")
	cloudtest.Fails(t, provider, claude, fault.Rejected, "Invalid credentials. To renew")
	signIn(t, "long-lived")
	cloudtest.Answers(t, provider, claude)
	cloudtest.Answers(t, provider, flash)
	f.calledBy(t, "brief-1 mine", "refused-2 mine", "refused-3 mine", "refused-3 mine", "long-lived-4 mine", "long-lived-4 mine")
	if !f.Secrets.In("refused-2") || !f.Secrets.In("long-lived") {
		t.Error("an access token or a refresh token is not among the secrets")
	}
}

func TestAKeyBeatsTheCredentials(t *testing.T) {
	f := start(t, "GOOGLE_CLOUD_PROJECT=p", "GOOGLE_CLOUD_QUOTA_PROJECT=payer")
	signIn(t, "person")
	f.Endpoint.Credentials = cloudtest.Key("key")
	cloudtest.Answers(t, NewProvider(f.Setup), claude)
	f.calledBy(t, "key payer")
}

func TestTheMachinesServiceAccountIsEnough(t *testing.T) {
	f := start(t)
	f.HandleFunc("GET /computeMetadata/v1/project/project-id", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "host") })
	f.HandleFunc("GET /computeMetadata/v1/instance/service-accounts/default/token", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"machine","expires_in":3600}`)
	})
	cloudtest.Answers(t, NewProvider(f.Setup), flash)
	f.calledBy(t, "machine")
	if !strings.Contains(f.address, "/projects/host/") {
		t.Errorf("the call went to %s", f.address)
	}
}

func TestAServiceAccount(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	startWith := func(t *testing.T, exchange http.HandlerFunc) *fakeGoogle {
		f := start(t)
		f.HandleFunc("POST /assertion", exchange)
		private := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
		useCredentials(t, fmt.Sprintf(`{"type":"service_account","project_id":"robots","client_email":"r@robots.test",
			"private_key":%q,"token_uri":"%s/assertion"}`, private, serverURL()))
		return f
	}
	t.Run("trades a signed assertion for a token", func(t *testing.T) {
		f := startWith(t, func(w http.ResponseWriter, r *http.Request) {
			parts := strings.Split(r.FormValue("assertion"), ".")
			claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
			signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
			digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
			err := rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature)
			if err != nil || !strings.Contains(string(claims), "/auth/cloud-platform") {
				t.Errorf("the claims are %s, and checking them gave %v", claims, err)
			}
			fmt.Fprint(w, `{"access_token":"robot","expires_in":3600}`)
		})
		cloudtest.Answers(t, NewProvider(f.Setup), claude)
		f.calledBy(t, "robot")
		if !strings.Contains(f.address, "/projects/robots/") {
			t.Errorf("the call went to %s", f.address)
		}
	})
	for status, kind := range map[int]fault.Kind{0: fault.Unreachable, 503: fault.Unreachable, 400: fault.Rejected} {
		t.Run(fmt.Sprint("meets status ", status), func(t *testing.T) {
			f := startWith(t, func(w http.ResponseWriter, _ *http.Request) {
				if status == 0 {
					panic(http.ErrAbortHandler)
				}
				w.WriteHeader(status)
			})
			cloudtest.Fails(t, NewProvider(f.Setup), claude, kind, "Google Cloud")
		})
	}
	t.Run("gives up its request when the call is cancelled", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan struct{})
		f := startWith(t, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			cancel()
			<-r.Context().Done()
			close(ended)
		})
		if _, err := cloudtest.Ask(ctx, NewProvider(f.Setup), claude); err == nil {
			t.Error("the call succeeded")
		}
		<-ended
	})
}
