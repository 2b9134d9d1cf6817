package auth

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"errors"
	"html"
	"net/http"
	"strings"
	"time"
)

const (
	signInPath       = "/sign-in"
	signOutPath      = "/sign-out"
	cookieName       = "mcp_subagents_session"
	cookieLifetime   = 30 * 24 * time.Hour
	maxSignInBytes   = 64 << 10
	maxPageBodyBytes = 8 << 20
)

var (
	//go:embed signin.html
	signInPage string
	//go:embed signin.css
	signInStyle string
)

var errNoOrigin = errors.New("a request that relies on the cookie must come from the server's own pages")

// RequireSignIn admits requests with a valid bearer token or cookie, and shows any other browser the sign-in form.
// A page behind it must not set Referrer-Policy to no-referrer, or its forms are sent without an Origin and refused.
func (g *Guard) RequireSignIn(next http.Handler) http.Handler {
	next = http.MaxBytesHandler(next, maxPageBodyBytes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		readOnly := r.Method == http.MethodGet || r.Method == http.MethodHead
		if query := r.URL.Query(); readOnly && r.URL.Path == "/" && query.Has("token") {
			g.signIn(w, r, query.Get("token"))
			return
		}
		var who Identity
		cookie, err := r.Cookie(cookieName)
		switch {
		case err != nil || bearerToken(r) != "" || g.anonymous != nil:
			who, err = g.identify(r.Context(), bearerToken(r))
		case !readOnly && r.Header.Get("Origin") == "": // Protect has already refused a foreign one
			http.Error(w, errNoOrigin.Error(), http.StatusForbidden)
			return
		default:
			who, err = g.identifyCookie(r.Context(), cookie.Value)
		}
		if err != nil {
			g.offerSignIn(w, r, err, "")
			return
		}
		next.ServeHTTP(w, withIdentity(r, who))
	})
}

func (g *Guard) submitSignIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxSignInBytes)
	g.signIn(w, r, r.PostFormValue("token"))
}

// signIn sets the cookie and sends the browser to the page that it asked for, with no token in its address bar.
func (g *Guard) signIn(w http.ResponseWriter, r *http.Request, token string) {
	if g.anonymous == nil {
		cookie, expires, err := g.beginSession(r.Context(), strings.TrimSpace(token))
		if err == nil {
			err = g.endSessionOf(r) // or signing out would leave the earlier cookie working
		}
		if err != nil {
			g.offerSignIn(w, r, err, "That token was not accepted.")
			return
		}
		g.setCookie(w, r, cookie, int(time.Until(expires).Seconds())+1)
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, g.PublicPath("/")+pageQuery(r), http.StatusSeeOther)
}

// signOut ends the session, and so every copy of its cookie. If that fails, the browser keeps the cookie, to try again.
func (g *Guard) signOut(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Origin") == "" {
		http.Error(w, errNoOrigin.Error(), http.StatusForbidden)
		return
	}
	if err := g.endSessionOf(r); err != nil {
		http.Error(w, "You are still signed in, because the server cannot reach its store. Try again.", g.challenge(w, r, err))
		return
	}
	g.setCookie(w, r, "", -1)
	http.Redirect(w, r, g.PublicPath("/"), http.StatusSeeOther)
}

func (g *Guard) endSessionOf(r *http.Request) error {
	if cookie, err := r.Cookie(cookieName); err == nil {
		return g.endSession(r.Context(), cookie.Value)
	}
	return nil
}

func (g *Guard) setCookie(w http.ResponseWriter, r *http.Request, value string, seconds int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: g.PublicPath("/"), MaxAge: seconds,
		HttpOnly: true, Secure: strings.HasPrefix(g.site.origin(r), "https:"),
		SameSite: http.SameSiteLaxMode, // Strict would sign out whoever follows a link to the page
	})
}

// pageQuery returns the query that names the page a request is about, with its question mark, or "". Only the query is
// carried through a sign-in, so no link can make it end on another site.
func pageQuery(r *http.Request) string {
	query := r.URL.Query()
	query.Del("token")
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}

// offerSignIn refuses a request. If it is for a page, the body is the sign-in form with the notice.
func (g *Guard) offerSignIn(w http.ResponseWriter, r *http.Request, cause error, notice string) {
	status := g.challenge(w, r, cause)
	if errors.Is(cause, errSessionsUnavailable) {
		http.Error(w, "The server cannot use its store just now. Its log says why. Try again.", status)
		return
	}
	if status != http.StatusUnauthorized || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, http.StatusText(status), status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	style := strings.ReplaceAll(signInStyle, "\r\n", "\n") // as the browser hashes it, however git checked it out
	styleHash := sha256.Sum256([]byte(style))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'sha256-"+base64.StdEncoding.EncodeToString(styleHash[:])+
		"'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fields := strings.NewReplacer("{action}", html.EscapeString(g.PublicPath(signInPath)+pageQuery(r)),
		"{notice}", notice, "{style}", style)
	_, _ = fields.WriteString(w, signInPage)
}
