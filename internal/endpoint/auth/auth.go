// Package auth decides who may connect over HTTP, and as which user.
//
// A Guard (auth.go) accepts the server's own tokens and those of an OIDC issuer (oidc.go). A browser trades its token
// for a cookie (browser.go), which names a session (session.go). Requests from other sites' pages are refused by their
// Origin and Host (site.go). localtoken.go keeps the token of a server that has no users configured.
package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

var errUnknownToken = errors.New("the token is missing or unknown")

// Options says who may connect. With none of it set, nobody may.
type Options struct {
	Tokens    map[string]string // user by token
	Anonymous string            // if set, there is no authentication and everyone is this user
	OIDC      OIDC
	Sessions  Sessions     // nil keeps them in memory
	PublicURL string       // where clients reach the server, if that is through a proxy
	Log       *slog.Logger // nil logs nothing
}

// A Guard authenticates the requests to one server.
type Guard struct {
	tokens    map[string]string
	users     map[[sha256.Size]byte]string // by the token's hash, so that a lookup's time tells nothing about any token
	anonymous *Identity                    // nil unless authentication is off
	issuer    *issuer                      // nil without OIDC
	sessions  Sessions
	site      site
	log       *slog.Logger
}

// New returns a Guard. It makes no request: an OIDC issuer is first contacted when it is needed.
func New(options Options) *Guard {
	g := &Guard{
		tokens:   options.Tokens,
		users:    map[[sha256.Size]byte]string{},
		sessions: cmp.Or[Sessions](options.Sessions, new(memorySessions)),
		site:     newSite(options.PublicURL, options.Anonymous != ""),
		log:      cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
	}
	for token, user := range options.Tokens {
		g.users[sha256.Sum256([]byte(token))] = user
	}
	if options.Anonymous != "" {
		g.anonymous = &Identity{User: options.Anonymous, SigningKey: []byte(rand.Text())}
	}
	if options.OIDC.Issuer != "" {
		g.issuer = newIssuer(options.OIDC, g.site, options.Tokens)
	}
	return g
}

// Identity is who a request comes from.
type Identity struct {
	User string
	// SigningKey signs the state that a client carries between calls. It is the bearer token, because every node
	// sees that, and the state can do nothing that the token's holder cannot.
	SigningKey []byte

	expires time.Time // of an issuer's token, and zero for any other
	cookie  string    // if that admitted the request
}

type identityKey struct{}

// IdentityOf returns the identity of a request that RequireToken or RequireSignIn admitted, or else the zero value.
func IdentityOf(ctx context.Context) Identity {
	who, _ := ctx.Value(identityKey{}).(Identity)
	return who
}

func withIdentity(r *http.Request, who Identity) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), identityKey{}, who))
}

// Protect adds the targets for signing in and out, and the OAuth metadata to mux, and returns the handler of the whole server.
// That handler refuses a foreign Origin or Host. Routes are open unless wrapped in RequireToken or RequireSignIn.
func (g *Guard) Protect(mux *http.ServeMux) http.Handler {
	mux.HandleFunc("POST "+signInPath, g.submitSignIn)
	mux.HandleFunc("POST "+signOutPath, g.signOut)
	if g.issuer != nil {
		mux.HandleFunc("GET "+metadataPath, g.serveMetadata)
		mux.HandleFunc("GET "+metadataPath+"/", g.serveMetadata)
	}
	stripped := http.StripPrefix(g.site.prefix, mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if err := g.site.check(r); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
		} else if strings.HasPrefix(r.URL.Path, g.site.prefix+"/") { // a proxy may leave the public URL's path on
			stripped.ServeHTTP(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

// PublicPath returns the path under which clients reach one of the server's routes.
func (g *Guard) PublicPath(route string) string { return g.site.prefix + route }

// RequireToken admits only requests with a valid bearer token.
func (g *Guard) RequireToken(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := g.identify(r.Context(), bearerToken(r))
		if err != nil {
			status := g.challenge(w, r, err)
			http.Error(w, http.StatusText(status), status)
			return
		}
		next.ServeHTTP(w, withIdentity(r, who))
	})
}

// identify returns the holder of a token.
func (g *Guard) identify(ctx context.Context, token string) (Identity, error) {
	if g.anonymous != nil {
		return *g.anonymous, nil
	}
	if user := g.users[sha256.Sum256([]byte(token))]; user != "" && token != "" {
		return Identity{User: user, SigningKey: []byte(token)}, nil
	}
	if g.issuer == nil || strings.Count(token, ".") != 2 { // a JWT has three parts
		return Identity{}, errUnknownToken
	}
	return g.issuer.verify(ctx, token)
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// challenge sets the headers of a refusal and returns its status. What was wrong with the token goes only to the log.
func (g *Guard) challenge(w http.ResponseWriter, r *http.Request, cause error) (status int) {
	if errors.Is(cause, errIssuerUnreachable) || errors.Is(cause, errSessionsUnavailable) { // 401 would make clients throw a good token away
		g.log.Error("a token could not be checked", "error", cause)
		w.Header().Set("Retry-After", "5")
		return http.StatusServiceUnavailable
	}
	g.log.Debug("refused a request", "from", r.RemoteAddr, "error", cause)
	challenge := `Bearer realm="mcp-subagents"`
	if g.issuer != nil {
		challenge += fmt.Sprintf(", resource_metadata=%q", g.site.origin(r)+metadataPath+g.resourcePath(r.URL.Path))
		if len(g.issuer.scopes) > 0 {
			challenge += fmt.Sprintf(", scope=%q", strings.Join(g.issuer.scopes, " "))
		}
	}
	w.Header().Set("WWW-Authenticate", challenge)
	return http.StatusUnauthorized
}

// Sign returns the HMAC of parts, in a form that is safe in a header or a cookie.
func Sign(key []byte, parts ...string) string {
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%q", parts)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Verify reports, in constant time, whether signature is what Sign returns for key and parts.
func Verify(signature string, key []byte, parts ...string) bool {
	return hmac.Equal([]byte(signature), []byte(Sign(key, parts...)))
}
