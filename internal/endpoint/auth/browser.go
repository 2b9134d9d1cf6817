package auth

import (
	"context"
	_ "embed"
	"html"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	signInPath       = "/sign-in"
	cookieName       = "mcp_subagents_session"
	cookieLifetime   = 30 * 24 * time.Hour
	maxSignInBytes   = 64 << 10
	maxPageBodyBytes = 8 << 20
	signInPolicy     = "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)

//go:embed signin.html
var signInPage string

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
			http.Error(w, "a request that relies on the cookie must come from the server's own pages", http.StatusForbidden)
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

// cookieFor returns the cookie's value for a valid token. An issuer's token is kept as it is. For one of the server's
// own tokens, the value is an expiry time signed with the token: any node that has the token can check it, it stops
// working when the token is withdrawn, and the token cannot be read from it.
func (g *Guard) cookieFor(token string) string {
	if _, own := g.tokens[token]; !own {
		return token
	}
	expiry := strconv.FormatInt(time.Now().Add(cookieLifetime).Unix(), 10)
	return expiry + ":" + Sign([]byte(token), "cookie", expiry)
}

// identifyCookie returns the holder of a value made by cookieFor.
func (g *Guard) identifyCookie(ctx context.Context, value string) (Identity, error) {
	expiry, signature, own := strings.Cut(value, ":")
	if !own {
		return g.identify(ctx, value)
	}
	if seconds, err := strconv.ParseInt(expiry, 10, 64); err != nil || time.Now().Unix() > seconds {
		return Identity{}, errUnknownToken
	}
	for token, user := range g.tokens {
		if token != "" && Verify(signature, []byte(token), "cookie", expiry) {
			return Identity{User: user}, nil
		}
	}
	return Identity{}, errUnknownToken
}

func (g *Guard) submitSignIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxSignInBytes)
	g.signIn(w, r, r.PostFormValue("token"))
}

// signIn sets the cookie and sends the browser to the front page, which also takes the token out of its address bar.
func (g *Guard) signIn(w http.ResponseWriter, r *http.Request, token string) {
	token = strings.TrimSpace(token)
	if _, err := g.identify(r.Context(), token); err != nil {
		g.offerSignIn(w, r, err, "That token was not accepted.")
		return
	}
	if g.anonymous == nil {
		http.SetCookie(w, &http.Cookie{
			Name: cookieName, Value: g.cookieFor(token), Path: g.PublicPath("/"), MaxAge: int(cookieLifetime.Seconds()),
			HttpOnly: true, Secure: strings.HasPrefix(g.site.origin(r), "https:"),
			SameSite: http.SameSiteLaxMode, // Strict would sign out whoever follows a link to the page
		})
	}
	w.Header().Set("Cache-Control", "no-store")
	http.Redirect(w, r, g.PublicPath("/"), http.StatusSeeOther)
}

// offerSignIn refuses a request. If it is for a page, the body is the sign-in form with the notice.
func (g *Guard) offerSignIn(w http.ResponseWriter, r *http.Request, cause error, notice string) {
	status := g.challenge(w, r, cause)
	if status != http.StatusUnauthorized || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		http.Error(w, http.StatusText(status), status)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", signInPolicy)
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	fields := strings.NewReplacer("{action}", html.EscapeString(g.PublicPath(signInPath)), "{notice}", notice)
	_, _ = fields.WriteString(w, signInPage)
}
