package integration

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
)

// useIssuer has the servers that start from now on accept an OIDC issuer on loopback, and returns how to get its tokens.
func (w *world) useIssuer() (tokenFor func(user string) string) {
	public, private, err := ed25519.GenerateKey(nil)
	must(w.t, err)
	encode := base64.RawURLEncoding.EncodeToString
	issuer := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/keys" {
			_, _ = fmt.Fprintf(out, `{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, encode(public))
			return
		}
		_, _ = fmt.Fprintf(out, `{"issuer":"http://%s","jwks_uri":"http://%[1]s/keys","id_token_signing_alg_values_supported":["EdDSA"]}`, r.Host)
	}))
	w.t.Cleanup(issuer.Close)
	w.set("OIDC_ISSUER="+issuer.URL, "OIDC_AUDIENCE=agents")
	return func(user string) string {
		claims := fmt.Appendf(nil, `{"iss":%q,"aud":"agents","sub":%q,"exp":%d}`, issuer.URL, user, time.Now().Add(time.Hour).Unix())
		signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode(claims)
		return signed + "." + encode(ed25519.Sign(private, []byte(signed)))
	}
}

// copyCookie returns a visitor to a server, who has a copy of the browser's cookie.
func (b *browser) copyCookie(t *testing.T, s *server) *visitor {
	t.Helper()
	v := visit(t, s.url, "/healthz")
	target, err := url.Parse(s.url)
	must(t, err)
	for _, cookie := range devtools(b, network.GetCookies, network.GetCookiesParams{}).Cookies {
		v.client.Jar.SetCookies(target, []*http.Cookie{{Name: cookie.Name, Value: cookie.Value}})
	}
	return v
}

func TestAPersonSignsInThroughOIDCAndWorksOnPostgreSQL(t *testing.T) {
	w := newWorld(t)
	w.usePostgres()
	w.write("../users/kim/file", "")
	w.write("../users/carol/file", "")
	w.set("WORKSPACE=" + w.root + "/users/{user}")
	carol := w.useIssuer()("carol")
	b := newBrowser(t)
	s, kim := w.machine()
	other, _ := w.machine()
	kim.run("kims-worker", w.script(say("Kim's café")))
	ide := w.connect(leader.HTTP(other.url, carol), leader.Options{})
	a := is(t, ide.run("carols-worker", w.script(bash("echo 'CAFÉ 100%' | tee made"), say("the last word"))), asking)

	b.open(s.url + pageOf(a, "transcript"))
	equal(t, "the form has its style", b.eval("getComputedStyle(document.body).display"), "grid")
	b.press("#token", "wrong\r")
	b.shows("[role=alert]", "not accepted")
	b.eval(fmt.Sprintf("%s.value = %q", selected("#token"), carol)) // pasted, as typing it takes a key event for each letter
	b.use("#token")
	b.shows("#log", "tee made")
	b.shows("#account", "carol")
	b.shows("#sections", "Needs you1")
	b.use("[value=allow]")
	b.shows("#log", "the last word")

	for path, says := range map[string]string{
		"/": "carols-worker", pageOf(a, ""): "the last word", pageOf(a, "messages"): "Messages", "/?section=spend": "scripted",
		"/?section=new": "explorer", "/?section=search&search=caf%C3%A9": "CAFÉ 100%", b.eval(selected("#teams a") + `.search.replace("?", "/?")`): "carols-worker",
	} {
		b.open(s.url + path)
		b.shows("main", says)
		omits(t, b.eval("document.body.textContent"), "kims-worker", http.StatusText(http.StatusInternalServerError))
	}

	copied := b.copyCookie(t, other)
	contains(t, copied.get("/", http.StatusOK), "carols-worker")
	b.use("#sign-out button")
	b.shows("h1", "Sign in")
	copied.get("/", http.StatusUnauthorized)
}

func TestASignInAndItsEndOutlastARestart(t *testing.T) {
	w := newWorld(t)
	s := w.serve()
	stays, leaves := visit(t, s.url, "/?token="+token), visit(t, s.url, "/?token="+token)
	response, page := leaves.send(http.MethodGet, "/", nil, "")
	contains(t, page, ">kim<", "Sign out")
	cookie := response.Request.Header.Get("Cookie")
	withCopy := func(version string) int {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.url, nil)
		if err != nil {
			return 0
		}
		request.Header = http.Header{"Cookie": {cookie}, "If-None-Match": {version}}
		answer, err := http.DefaultClient.Do(request)
		if err != nil {
			return 0
		}
		defer answer.Body.Close()
		return answer.StatusCode
	}
	equal(t, "a copy, before", withCopy(""), http.StatusOK)
	held := make(chan int, 1)
	go func() { held <- withCopy(response.Header.Get("ETag")) }()
	stays.get("/", http.StatusOK)
	leaves.post("/sign-out", nil, http.StatusUnauthorized) // which is the status of the form to sign in
	equal(t, "a copy's request for the next change", <-held, http.StatusUnauthorized)

	s.Kill()
	s = w.serve()
	stays.origin = s.url
	stays.get("/", http.StatusOK)
	equal(t, "a copy, after a restart", withCopy(""), http.StatusUnauthorized)
	_, secret, _ := strings.Cut(cookie, "=")
	omits(t, w.log.String(), secret)
}
