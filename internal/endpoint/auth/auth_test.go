package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestWithoutAuthenticationEveryoneIsOneUser(t *testing.T) {
	url := startHTTP(t, Options{Anonymous: "local"})
	contains(t, post(t, url+"/mcp", ping).body, "for local")
	equal(t, "page", send(t, "GET", url, "").body, "page of local")
	equal(t, "foreign origin", post(t, url, "", "Origin: https://other.test").status, http.StatusForbidden)
}

func TestOriginAndHost(t *testing.T) {
	proxied := twoUsers()
	proxied.PublicURL = "https://Agents.test:443/"
	plain, behind := startHTTP(t, twoUsers()), startHTTP(t, proxied)
	for _, test := range []struct {
		url     string
		headers []string
		status  int
	}{
		{plain, []string{"Origin: " + plain}, 200},
		{plain, []string{"Host: LOCALHOST:1", "Origin: http://localhost:1"}, 200},
		{plain, []string{"Host: [::1]:1"}, 200},
		{plain, []string{"Origin: " + behind}, 403},
		{plain, []string{"Origin: null"}, 403},
		{plain, []string{"Origin: https://other.test"}, 403},
		{plain, []string{"Host: localhost.other.test"}, 403},
		{plain, []string{"Host: other.test", "Origin: http://other.test"}, 403},
		{plain, []string{"Host: other.test", "X-Forwarded-Host: localhost"}, 403},
		{behind, []string{"Host: agents.test", "Origin: https://agents.test"}, 200},
		{behind, []string{"Origin: https://agents.test"}, 200},
		{behind, []string{"Origin: " + behind}, 200},
		{behind, []string{"Host: agents.test", "Origin: http://agents.test"}, 403},
		{behind, []string{"Host: agents.test", "Origin: https://agents.test:8443"}, 403},
		{behind, []string{"Host: other.test"}, 403},
	} {
		for _, path := range []string{"/mcp", "/"} {
			equal(t, fmt.Sprint(path, test.headers), post(t, test.url+path, ping, append(test.headers, asAda)...).status, test.status)
		}
	}
}

func cookieOf(header http.Header) string {
	pair, _, _ := strings.Cut(header.Get("Set-Cookie"), ";")
	return "Cookie: " + pair
}

func TestABrowserSignsInOnce(t *testing.T) {
	const asForm, asPage = "Content-Type: application/x-www-form-urlencoded", "Accept: text/html"
	url := startHTTP(t, twoUsers())
	form := send(t, "GET", url+"/agents/1", "", asPage)
	equal(t, "status", form.status, http.StatusUnauthorized)
	contains(t, form.body, `action="/sign-in"`, `name="token"`)

	for _, refused := range []response{post(t, url+signInPath, "token=wrong", asForm, asPage), send(t, "GET", url+"/?token=wrong", "", asPage)} {
		equal(t, "wrong token", fmt.Sprint(refused.status, refused.header.Get("Set-Cookie")), "401")
		contains(t, refused.body, "not accepted")
	}
	equal(t, "another site's form", post(t, url+signInPath, "token=bob-token", asForm, "Origin: https://other.test").status, http.StatusForbidden)

	for _, signedIn := range []response{post(t, url+signInPath, "token=+bob-token%0A", asForm, "Origin: "+url), send(t, "GET", url+"/?token=bob-token", "")} {
		equal(t, "redirect", fmt.Sprint(signedIn.status, signedIn.header.Get("Location")), "303/")
		contains(t, signedIn.header.Get("Set-Cookie"), "HttpOnly", "SameSite=Lax")
		equal(t, "holds the token", strings.Contains(cookieOf(signedIn.header), "bob-token"), false)
		equal(t, "page", send(t, "GET", url, "", cookieOf(signedIn.header)).body, "page of bob")
	}
}

func TestWhereTheCookieWorks(t *testing.T) {
	options := twoUsers()
	options.Sessions = new(memorySessions)
	cookie := cookieOf(send(t, "GET", startHTTP(t, options)+"/?token=ada-token", "").header)
	_, value, _ := strings.Cut(cookie, "=")
	url := startHTTP(t, options) // another node, or the same after a restart
	withdrawn := startHTTP(t, Options{Tokens: map[string]string{"new-token": "ada"}, Sessions: options.Sessions})
	handedOn := startHTTP(t, Options{Tokens: map[string]string{"ada-token": "bob"}, Sessions: options.Sessions})
	for name, test := range map[string]struct {
		method, url string
		headers     []string
		status      int
	}{
		"a page":                        {"GET", url, []string{cookie}, 200},
		"its own form":                  {"POST", url, []string{cookie, "Origin: " + url}, 200},
		"no origin":                     {"POST", url, []string{cookie}, 403},
		"another port":                  {"DELETE", url, []string{cookie, "Origin: " + withdrawn}, 403},
		"streamable HTTP":               {"POST", url + "/mcp", []string{cookie, "Origin: " + url}, 401},
		"SSE":                           {"GET", url + "/sse", []string{cookie}, 401},
		"as a bearer token":             {"POST", url + "/mcp", []string{"Authorization: Bearer " + value}, 401},
		"a token that is now another's": {"GET", handedOn, []string{cookie}, 401},
		"a changed cookie":              {"GET", url, []string{strings.Replace(cookie, "=", "=9", 1)}, 401},
		"a withdrawn token":             {"GET", withdrawn, []string{cookie}, 401},
	} {
		equal(t, name, send(t, test.method, test.url, ping, test.headers...).status, test.status)
	}
}

func TestSigningInKeepsTheLink(t *testing.T) {
	url := startHTTP(t, twoUsers())
	contains(t, send(t, "GET", url+"/?agent=%22%3E&token=wrong&view=diff", "", "Accept: text/html").body, `action="/sign-in?agent=%22%3E&amp;view=diff"`)
	byForm := post(t, url+"/sign-in?agent=a&view=diff", "token=ada-token", "Content-Type: application/x-www-form-urlencoded")
	equal(t, "after the form", byForm.header.Get("Location"), "/?agent=a&view=diff")
	equal(t, "after a link", send(t, "GET", url+"/?token=ada-token&team=//b/..", "").header.Get("Location"), "/?team=%2F%2Fb%2F..")
}

// unwritable is a store of sessions that can end none.
type unwritable struct{ *memorySessions }

func (unwritable) Delete(context.Context, Session) error { return errors.New("the disk is full") }

func TestSigningOutEndsOneSession(t *testing.T) {
	options, sessions := twoUsers(), new(memorySessions)
	options.Sessions = sessions
	url := startHTTP(t, options)
	signIn := func(headers ...string) string {
		return cookieOf(send(t, "GET", url+"/?token=ada-token", "", headers...).header)
	}
	status := func(cookie string) int { return send(t, "GET", url, "", cookie).status }
	earlier, otherBrowser := signIn(), signIn()
	cookie := signIn(earlier)
	equal(t, "the cookie that a new one replaced", status(earlier), http.StatusUnauthorized)

	equal(t, "with no origin", post(t, url+signOutPath, "", cookie).status, http.StatusForbidden)
	options.Sessions = unwritable{sessions}
	broken := startHTTP(t, options)
	failed := post(t, broken+signOutPath, "", cookie, "Origin: "+broken)
	equal(t, "when the store fails", fmt.Sprint(failed.status, failed.header.Get("Set-Cookie")), "503")
	contains(t, failed.body, "still signed in")
	equal(t, "before", status(cookie), http.StatusOK)

	contains(t, post(t, url+signOutPath, "", cookie, "Origin: "+url).header.Get("Set-Cookie"), "Max-Age=0")
	equal(t, "a copy of the cookie", status(cookie), http.StatusUnauthorized)
	equal(t, "another browser", status(otherBrowser), http.StatusOK)
}

func TestTheCookieExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := protectedServer(New(twoUsers()))
		get := func(path string, headers ...string) *httptest.ResponseRecorder {
			got := httptest.NewRecorder()
			handler.ServeHTTP(got, newRequest(t.Context(), "GET", "http://localhost"+path, "", headers...))
			return got
		}
		cookie := cookieOf(get("/?token=ada-token").Header())
		time.Sleep(cookieLifetime)
		equal(t, "on its last day", get("/", cookie).Code, http.StatusOK)
		time.Sleep(time.Second)
		equal(t, "afterwards", get("/", cookie).Code, http.StatusUnauthorized)
	})
}
