package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/mark3labs/mcp-go/server"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	metadataPath    = "/.well-known/oauth-protected-resource"
	issuerTimeout   = 10 * time.Second
	rediscoverDelay = 5 * time.Second
	maxUserBytes    = 64
	// keyFetchFailure begins go-oidc's error when it cannot get the issuer's keys. That error wraps no cause to test for.
	keyFetchFailure = "failed to verify signature: fetching keys"
)

var errIssuerUnreachable = errors.New("the OIDC issuer cannot be reached")

// OIDC names the issuer whose signed tokens are accepted.
type OIDC struct {
	Issuer    string
	Audience  string // by default the public URL, alone or with /mcp or /sse
	UserClaim string // by default sub. It must be one that the issuer never gives to two people
	Scopes    string // what clients ask the issuer for, separated by spaces or commas. Entra refuses a request with none
}

// An issuer verifies the tokens of one OIDC provider.
type issuer struct {
	url, userClaim string
	audiences      []string
	scopes         []string
	tokenUsers     map[string]bool // the users of the server's own tokens, in lower case

	mu       sync.Mutex
	found    *discovery
	failure  error // of the last discovery, if that failed
	failedAt time.Time
}

// A discovery is what was learnt from the issuer's configuration document.
type discovery struct {
	url      string // as the issuer spells it
	verifier *oidc.IDTokenVerifier
}

func newIssuer(config OIDC, site site, tokens map[string]string) *issuer {
	i := &issuer{url: config.Issuer, userClaim: cmp.Or(config.UserClaim, "sub"), tokenUsers: map[string]bool{}}
	i.scopes = strings.Fields(strings.ReplaceAll(config.Scopes, ",", " "))
	if config.Audience != "" {
		i.audiences = []string{withoutSlash(config.Audience)}
	} else if site.public != nil {
		base := originOf(site.public.Scheme, site.public.Host) + site.prefix
		i.audiences = []string{base, base + "/mcp", base + "/sse"}
	}
	for _, user := range tokens {
		i.tokenUsers[strings.ToLower(user)] = true
	}
	return i
}

// discover reads the issuer's configuration once. A failure is returned again for rediscoverDelay, without a request.
func (i *issuer) discover(ctx context.Context) (*discovery, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.found != nil {
		return i.found, nil
	}
	if time.Since(i.failedAt) < rediscoverDelay {
		return nil, i.failure
	}
	// Other requests wait for this answer too, so one client's leaving must not cancel it.
	ctx = oidc.ClientContext(context.WithoutCancel(ctx), &http.Client{Timeout: issuerTimeout})
	url := i.url
	provider, err := oidc.NewProvider(ctx, url)
	mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err)
	if ok && withoutSlash(mismatch.Discovered) == withoutSlash(url) {
		url = mismatch.Discovered
		provider, err = oidc.NewProvider(ctx, url)
	}
	if err != nil {
		i.failure = fmt.Errorf("%w: %w", errIssuerUnreachable, err)
		i.failedAt = time.Now()
		return nil, i.failure
	}
	// The verifier can check only one audience, so verify does that.
	i.found = &discovery{url: url, verifier: provider.Verifier(&oidc.Config{SkipClientIDCheck: true})}
	return i.found, nil
}

func withoutSlash(url string) string { return strings.TrimSuffix(url, "/") }

// settings returns all that decides whom the issuer admits, and as which user.
func (i *issuer) settings() string { return fmt.Sprintf("%q %q %q", i.url, i.userClaim, i.audiences) }

// verify checks a token and returns its holder.
func (i *issuer) verify(ctx context.Context, rawToken string) (Identity, error) {
	found, err := i.discover(ctx)
	if err != nil {
		return Identity{}, err
	}
	token, err := found.verifier.Verify(ctx, rawToken)
	if err != nil && strings.HasPrefix(err.Error(), keyFetchFailure) {
		return Identity{}, fmt.Errorf("%w: %w", errIssuerUnreachable, err)
	} else if err != nil {
		return Identity{}, err
	}
	isOurs := func(audience string) bool { return slices.Contains(i.audiences, withoutSlash(audience)) }
	if !slices.ContainsFunc(token.Audience, isOurs) {
		return Identity{}, fmt.Errorf("the token is for %q, not for %q: see MCP_SUBAGENTS_OIDC_AUDIENCE", token.Audience, i.audiences)
	}
	var claims map[string]json.RawMessage // the settings choose the user's claim, so no struct can name it
	if err := token.Claims(&claims); err != nil {
		return Identity{}, err
	}
	var name string
	if json.Unmarshal(claims[i.userClaim], &name) != nil || name == "" {
		return Identity{}, fmt.Errorf("the token has no text in its claim %q: see MCP_SUBAGENTS_OIDC_USER_CLAIM", i.userClaim)
	}
	verified := string(claims["email_verified"]) // some issuers leave it out, and some send it as a string
	if i.userClaim == "email" && verified != "" && verified != `true` && verified != `"true"` {
		return Identity{}, errors.New("the token's email address is not verified")
	}
	return Identity{User: i.userName(name), SigningKey: []byte(rawToken), expires: token.Expiry}, nil
}

// userName turns a claim into a user name that is unique and safe as a folder's name, also where letter case is ignored.
// A claim that is already safe is kept, unless a user of the server's own tokens has that name. Any other gets a
// suffix of a plus sign, which no safe claim contains, and its hash.
func (i *issuer) userName(claimed string) string {
	plain := strings.Map(func(r rune) rune {
		if ('a' <= r && r <= 'z') || ('0' <= r && r <= '9') || strings.ContainsRune("._@-", r) {
			return r
		}
		return '_'
	}, strings.ToLower(claimed))
	plain = strings.Trim(text.Head(plain, maxUserBytes), ".-")
	if plain == claimed && filepath.IsLocal(plain) && !i.tokenUsers[plain] {
		return plain
	}
	sum := sha256.Sum256([]byte(claimed))
	return strings.ReplaceAll(text.Head(plain, maxUserBytes/2-1), ".", "_") + "+" + hex.EncodeToString(sum[:16])
}

// resourcePath returns the public path of the protected resource that a path belongs to.
func (g *Guard) resourcePath(requested string) string {
	if last := path.Base(requested); last == "mcp" || last == "sse" {
		return g.site.prefix + "/" + last
	}
	return g.site.prefix
}

// serveMetadata tells MCP clients where to get a token (RFC 9728).
func (g *Guard) serveMetadata(w http.ResponseWriter, r *http.Request) {
	issuer := g.issuer.url
	if found, err := g.issuer.discover(r.Context()); err == nil {
		issuer = found.url
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(server.ProtectedResourceMetadataConfig{
		Resource:               g.site.origin(r) + g.resourcePath(r.URL.Path),
		AuthorizationServers:   []string{issuer},
		ScopesSupported:        g.issuer.scopes,
		BearerMethodsSupported: []string{"header"},
	})
}
