package auth

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// A testIssuer spells its name with a last slash, as some real ones do.
type testIssuer struct {
	url      string
	key      ed25519.PrivateKey
	requests atomic.Int32
	away     atomic.Bool
}

type claims map[string]any

func encode(data []byte) string { return base64.RawURLEncoding.EncodeToString(data) }

func startIssuer(t *testing.T) *testIssuer {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	i := &testIssuer{key: private}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.requests.Add(1)
		switch {
		case i.away.Load():
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/keys":
			_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, encode(public))
		default:
			_, _ = fmt.Fprintf(w, `{"issuer":"%s/","jwks_uri":"%[1]s/keys","id_token_signing_alg_values_supported":["EdDSA","none"]}`, i.url)
		}
	}))
	t.Cleanup(server.Close)
	i.url = server.URL
	return i
}

func (i *testIssuer) token(changes claims) string {
	all := claims{"iss": i.url + "/", "aud": "agents", "sub": "carol", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, changes)
	payload, _ := json.Marshal(all)
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(payload)
	return signed + "." + encode(ed25519.Sign(i.key, []byte(signed)))
}

func asHolder(token string) string { return "Authorization: Bearer " + token }

func TestOIDC(t *testing.T) {
	issuer := startIssuer(t)
	options := twoUsers()
	options.OIDC = OIDC{Issuer: issuer.url, Audience: "agents"}
	url := startHTTP(t, options)
	equal(t, "a plain token", send(t, "GET", url, "", asAda).body, "page of ada")
	equal(t, "a wrong one", send(t, "GET", url, "", asHolder("wrong")).status, http.StatusUnauthorized)
	equal(t, "requests to the issuer so far", issuer.requests.Load(), 0)

	good := issuer.token(nil)
	equal(t, "a call", post(t, url+"/mcp", ping, asHolder(good)).body, "for carol")
	equal(t, "signed in", send(t, "GET", url, "", cookieOf(send(t, "GET", url+"/?token="+good, "").header)).body, "page of carol")
	for name, token := range map[string]string{
		"expired":        issuer.token(claims{"exp": time.Now().Add(-time.Minute).Unix()}),
		"never expiring": issuer.token(claims{"exp": nil}),
		"not yet valid":  issuer.token(claims{"nbf": time.Now().Add(time.Hour).Unix()}),
		"wrong audience": issuer.token(claims{"aud": []string{"other"}}),
		"no audience":    issuer.token(claims{"aud": nil}),
		"wrong issuer":   issuer.token(claims{"iss": "https://other.test"}),
		"no subject":     issuer.token(claims{"sub": ""}),
		"unsigned":       encode([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + ".",
		"another's key":  startIssuer(t).token(claims{"iss": issuer.url + "/"}),
	} {
		got := post(t, url+"/mcp", ping, asHolder(token))
		equal(t, name, fmt.Sprint(got.status, got.body), "401Unauthorized\n")
	}
}

func TestASessionLastsNoLongerThanWhatAdmittedIt(t *testing.T) {
	issuer, sessions := startIssuer(t), new(memorySessions)
	node := func(config OIDC, tokens map[string]string) string {
		return startHTTP(t, Options{OIDC: config, Tokens: tokens, Sessions: sessions})
	}
	config, expiry := OIDC{Issuer: issuer.url, Audience: "agents"}, time.Now().Add(time.Hour).Unix()
	cookie := cookieOf(send(t, "GET", node(config, nil)+"/?token="+issuer.token(claims{"exp": expiry}), "").header)
	_, value, _ := strings.Cut(cookie, "=")
	session, _, _ := sessions.Find(t.Context(), sessionID(value))
	equal(t, "its end", session.ExpiresAt, expiry*1000)
	equal(t, "on another node", send(t, "GET", node(config, nil), "", cookie).body, "page of carol")
	equal(t, "as a bearer token", send(t, "GET", node(config, nil), "", asHolder(value)).status, http.StatusUnauthorized)
	for name, url := range map[string]string{
		"with no issuer":             node(OIDC{}, nil),
		"with another audience":      node(OIDC{Issuer: issuer.url, Audience: "other"}, nil),
		"when a token took the name": node(config, map[string]string{"a-token": "Carol"}),
	} {
		equal(t, name, send(t, "GET", url, "", cookie).status, http.StatusUnauthorized)
	}
}

func TestClientsFindTheIssuer(t *testing.T) {
	issuer := startIssuer(t)
	url := startHTTP(t, Options{OIDC: OIDC{Issuer: issuer.url}, PublicURL: "https://agents.test/mcp"})
	for _, path := range []string{"/mcp", "/sse", ""} {
		contains(t, send(t, "GET", url+path, "").header.Get("WWW-Authenticate"), `resource_metadata="https://agents.test`+metadataPath+path+`"`)
		contains(t, send(t, "GET", url+metadataPath+path, "").body,
			`"resource":"https://agents.test`+path+`"`, `"authorization_servers":["`+issuer.url+`/"]`)
		token := issuer.token(claims{"aud": "https://agents.test" + path})
		equal(t, "a token for that resource", post(t, url+"/mcp", ping, asHolder(token)).status, http.StatusOK)
	}
	noAudience := startHTTP(t, Options{OIDC: OIDC{Issuer: issuer.url}})
	equal(t, "with no audience set", post(t, noAudience+"/mcp", ping, asHolder(issuer.token(claims{"aud": ""}))).status, http.StatusUnauthorized)
}

func TestClientsAreToldWhichScopesToAskFor(t *testing.T) {
	issuer := startIssuer(t)
	for _, scopes := range []string{"api://agents/use openid", " api://agents/use, openid,"} {
		url := startHTTP(t, Options{OIDC: OIDC{Issuer: issuer.url, Audience: "agents", Scopes: scopes}})
		contains(t, send(t, "GET", url+"/mcp", "").header.Get("WWW-Authenticate"), `, scope="api://agents/use openid"`)
		contains(t, send(t, "GET", url+metadataPath, "").body, `"scopes_supported":["api://agents/use","openid"]`)
	}
	url := startHTTP(t, Options{OIDC: OIDC{Issuer: issuer.url, Audience: "agents"}})
	told := send(t, "GET", url+"/mcp", "").header.Get("WWW-Authenticate") + send(t, "GET", url+metadataPath, "").body
	equal(t, "scopes are named although none is set", strings.Contains(told, "scope"), false)
}

func TestAnIssuerThatIsAwayIsTriedAgain(t *testing.T) {
	issuer := startIssuer(t)
	guard := New(Options{OIDC: OIDC{Issuer: issuer.url, Audience: "agents"}})
	handler := protectedServer(guard)
	status := func() int {
		got := httptest.NewRecorder()
		handler.ServeHTTP(got, newRequest(t.Context(), "POST", "http://localhost/mcp", ping, asHolder(issuer.token(nil))))
		return got.Code
	}
	issuer.away.Store(true)
	equal(t, "while it is away", fmt.Sprint(status(), status(), issuer.requests.Load()), "503 503 1")
	issuer.away.Store(false)
	guard.issuer.failedAt = time.Now().Add(-rediscoverDelay)
	equal(t, "when it is back", status(), http.StatusOK)
}

func TestAGoodTokenIsNotCalledBadWhileTheIssuersKeysAreAway(t *testing.T) {
	issuer := startIssuer(t)
	url := startHTTP(t, Options{OIDC: OIDC{Issuer: issuer.url, Audience: "agents"}})
	send(t, "GET", url+metadataPath, "") // discovers the issuer, and fetches no key
	issuer.away.Store(true)
	equal(t, "status", post(t, url+"/mcp", ping, asHolder(issuer.token(nil))).status, http.StatusServiceUnavailable)
}

func TestAnEmailAddressMustNotBeUnverified(t *testing.T) {
	issuer := startIssuer(t)
	url := startHTTP(t, Options{OIDC: OIDC{Issuer: issuer.url, Audience: "agents", UserClaim: "email"}})
	const admitted, refused = "page of carol@example.test", "Unauthorized\n"
	for verified, want := range map[any]string{true: admitted, "true": admitted, false: refused, "false": refused, nil: refused} {
		token := issuer.token(claims{"email": "carol@example.test", "email_verified": verified})
		equal(t, fmt.Sprintf("verified is %#v", verified), send(t, "GET", url, "", asHolder(token)).body, want)
	}
}

func FuzzUserNamesAreSafeAndDistinct(f *testing.F) {
	issuer := newIssuer(OIDC{}, site{}, map[string]string{"token": "Ada"})
	long := strings.Repeat("a", 300)
	for _, pair := range [][2]string{
		{"Carol", "carol"}, {"a/b", "a_b"}, {"..", "."}, {"../x", `..\x`}, {"auth0|1", "auth0:1"}, {"ada", "ADA"}, {"x.", "x"}, {"-rf", "rf"},
		{long + "b", long + "c"}, {"é", "e\u0301"}, {"\xff", "\x00"}, {"a b", issuer.userName("a b")},
	} {
		f.Add(pair[0], pair[1])
	}
	safe := regexp.MustCompile(`^[a-z0-9_@+]([a-z0-9._@+-]{0,62}[a-z0-9_@])?$`)
	f.Fuzz(func(t *testing.T, one, other string) {
		name := issuer.userName(one)
		if !safe.MatchString(name) || name == "ada" || one != other && name == issuer.userName(other) {
			t.Errorf("%q is %q, and %q is %q", one, name, other, issuer.userName(other))
		}
	})
}
