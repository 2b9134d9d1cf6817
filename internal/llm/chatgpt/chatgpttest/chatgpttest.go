// Package chatgpttest is a mock of OpenAI's side of "Sign in with ChatGPT". It fails the test for a request that OpenAI's
// documents rule out, such as one that spends a refresh token twice.
package chatgpttest

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
)

const (
	// Email is the address of whoever signs in.
	Email = "user@example.com"
	// TokenPrefix starts every access token and refresh token.
	TokenPrefix = "made-up-token-"

	resource = "https://api.openai.com/v1"
	scopes   = "openid profile email offline_access resource.invoke chatgpt.tokens.use.direct"
)

// State is what a test may read and change, through Server.With.
type State struct {
	// Lifetime is that of the access tokens from now on.
	Lifetime time.Duration
	// Scope is granted, and Claims replace those of the ID token.
	Scope  string
	Claims map[string]any
	// Access and Refresh are the tokens that are valid. Clearing one revokes it.
	Access, Refresh string
	// Down has the token endpoint answer 503.
	Down bool
	// Rotated, if set, is called after a refresh token is spent, and before the answer is sent.
	Rotated func()

	// Asked is the query of the last request to authorize.
	Asked              url.Values
	Clients, Refreshes int
}

// Server is both the issuer and the API.
type Server struct {
	URL string

	t     testing.TB
	key   *rsa.PrivateKey
	mu    sync.Mutex
	state State
	code  string
	spent map[string]bool
}

// Start returns a Server that passes the calls of the Responses API which it accepts on to model.
func Start(t testing.TB, model http.Handler) *Server {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{t: t, key: key, state: State{Lifetime: time.Hour, Scope: scopes}, spent: map[string]bool{}}
	keys := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/jwks.json", func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = "/keys"
		keys.ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /api/accounts/authorize", s.authorize)
	mux.HandleFunc("POST /api/accounts/oauth/token", s.token)
	mux.HandleFunc("POST /api/accounts/oauth/revoke", func(_ http.ResponseWriter, r *http.Request) {
		s.With(func(state *State) {
			s.want(r.PostFormValue("token") == state.Refresh && r.PostFormValue("client_id") == s.client(), "a wrong revocation")
			state.Refresh = ""
		})
	})
	mux.HandleFunc("POST /v1/responses", func(w http.ResponseWriter, r *http.Request) {
		if s.admit(w, r) {
			model.ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// With calls use while no request is being answered, and returns the state after it. use may be nil.
func (s *Server) With(use func(*State)) State {
	s.mu.Lock()
	defer s.mu.Unlock()
	if use != nil {
		use(&s.state)
	}
	return s.state
}

// Approve does what a person does at the address of a sign-in, and returns the address that their browser is sent to.
func (s *Server) Approve(address string) string {
	if !strings.HasPrefix(address, s.URL+"/") {
		s.t.Fatalf("the sign-in is not at the mock: %s", address)
	}
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(address)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.Header.Get("Location")
}

func (s *Server) want(holds bool, fault string) {
	if !holds {
		s.t.Errorf("OpenAI would refuse %s", fault)
	}
}

func (s *Server) client() string { return fmt.Sprint("oaiapp_", s.state.Clients) }

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	for name, pattern := range map[string]string{
		"response_type": "code", "scope": scopes, "resource": resource, "state": ".{20,}", "nonce": ".{20,}",
		"code_challenge_method": "S256", "redirect_uri": `http://127\.0\.0\.1:\d+/auth/callback`,
		"ext_agent_host_id": "urn:uuid:[0-9a-f-]{36}", "client_id": "dynamic_agent_client|" + s.client(),
	} {
		s.want(regexp.MustCompile("^("+pattern+")$").MatchString(query.Get(name)), name+"="+query.Get(name))
	}
	registers := query.Get("client_id") == "dynamic_agent_client"
	s.want(query.Has("agent_name_hint") == registers, "a name without a registration, or the reverse")
	s.state.Asked = query
	s.code = rand.Text()
	answer := url.Values{"code": {s.code}, "state": {query.Get("state")}}
	if registers {
		s.state.Clients++
		answer.Set("client_id", s.client())
	}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	status, answer := s.grant(r)
	rotated := s.state.Rotated
	s.mu.Unlock()
	if rotated != nil {
		rotated()
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(answer) // The client may have left.
}

func (s *Server) grant(r *http.Request) (status int, answer map[string]any) {
	state := &s.state
	s.want(r.PostFormValue("client_id") == s.client() && r.PostFormValue("resource") == resource, "another client or resource")
	s.want(!r.PostForm.Has("client_secret") && !r.PostForm.Has("scope") && r.Header.Get("Authorization") == "", "a secret or a scope")
	if state.Down {
		return http.StatusServiceUnavailable, nil
	}
	switch refresh := r.PostFormValue("refresh_token"); r.PostFormValue("grant_type") {
	case "authorization_code":
		s.want(r.PostFormValue("code") == s.code && r.PostFormValue("redirect_uri") == state.Asked.Get("redirect_uri"), "this code")
		s.want(oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) == state.Asked.Get("code_challenge"), "this verifier")
	case "refresh_token":
		s.want(!s.spent[refresh], "a refresh token that was spent")
		if refresh != state.Refresh {
			return http.StatusBadRequest, map[string]any{"error": "invalid_grant", "error_description": "No such token: " + refresh}
		}
		s.spent[refresh] = true
		state.Refreshes++
	default:
		s.want(false, "this grant")
	}
	claims := map[string]any{
		"iss": s.URL, "aud": s.client(), "sub": "user", "email": Email, "nonce": state.Asked.Get("nonce"), "exp": time.Now().Unix() + 3600,
	}
	maps.Copy(claims, state.Claims)
	identity, _ := json.Marshal(claims) // It is plain data.
	state.Access = TokenPrefix + rand.Text()
	state.Refresh = TokenPrefix + rand.Text()
	return http.StatusOK, map[string]any{
		"access_token": state.Access, "refresh_token": state.Refresh, "token_type": "Bearer", "expires_in": int(state.Lifetime.Seconds()),
		"scope": state.Scope, "id_token": oidctest.SignIDToken(s.key, "k", oidc.RS256, string(identity)),
	}
}

// admit checks a call of the Responses API, and reports whether its token is valid.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) bool {
	if r.Header.Get("Authorization") != "Bearer "+s.With(nil).Access {
		http.Error(w, `{"detail":"Unauthorized"}`, http.StatusUnauthorized)
		return false
	}
	data, _ := io.ReadAll(r.Body) // A part fails the checks.
	r.Body = io.NopCloser(bytes.NewReader(data))
	body := gjson.ParseBytes(data)
	s.want(body.Get("store").Raw == "false" && body.Get("stream").Bool(), "a call that is stored, or not streamed")
	for _, path := range []string{
		"max_output_tokens", "temperature", "previous_response_id", `input.#(role=="system")`, `tools.#(type!="namespace")`,
	} {
		s.want(!body.Get(path).Exists(), path)
	}
	return true
}
