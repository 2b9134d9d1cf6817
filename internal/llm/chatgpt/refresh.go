package chatgpt

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	// refreshMargin is how long before its expiry an access token is replaced. OpenAI asks not to do so much earlier.
	refreshMargin = 5 * time.Minute
	// exitPatience is how long a refresh may hold up the end of the process.
	exitPatience = 10 * time.Second
)

// Authorize implements wire.Credentials. It reads the file each time, so it sees what other processes have done.
func (a *Account) Authorize(request *http.Request) error {
	r, err := a.read()
	if err != nil {
		return err
	}
	if r.RefreshToken == "" {
		return signedOut()
	}
	if !a.goodFor(r, refreshMargin) {
		fresh, err := a.refresh(request.Context())
		if err == nil {
			r = fresh
		} else if !a.goodFor(r, 0) {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sent = r.AccessToken
	request.Header.Set("Authorization", "Bearer "+r.AccessToken)
	return nil
}

// Renew implements wire.Credentials. Refusals that come close together are of the same token, and cause one refresh.
func (a *Account) Renew(_ context.Context, refusal *fault.Error) bool {
	if refusal.Status != http.StatusUnauthorized {
		return false
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.refusedAt) > 10*time.Second {
		a.refused = a.sent
		a.refusedAt = time.Now()
	}
	return true
}

// Wait returns when no refresh is under way, or after exitPatience. A process that ended during one would lose the sign-in.
func (a *Account) Wait() {
	done := make(chan struct{})
	go func() {
		a.refreshing.Lock()
		defer a.refreshing.Unlock()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(exitPatience):
	}
}

// goodFor reports whether an access token can be used for a while yet. One without an expiry can until it is refused.
func (a *Account) goodFor(r record, while time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return r.AccessToken != a.refused && (r.Expiry.IsZero() || time.Until(r.Expiry) > while)
}

// refresh returns the record with a good access token, which another process may have got. A refresh token works once, so
// an exchange that has begun goes on, and is saved, even if ctx ends and the caller has left.
func (a *Account) refresh(ctx context.Context) (record, error) {
	var fresh record
	done := make(chan error, 1)
	a.refreshing.RLock()
	go func() {
		defer a.refreshing.RUnlock()
		done <- a.locked(ctx, func(r record) (err error) {
			fresh, err = a.rotate(context.WithoutCancel(ctx), r)
			return err
		})
	}()
	select {
	case err := <-done:
		return fresh, err
	case <-ctx.Done():
		return record{}, ctx.Err()
	}
}

// rotate trades the refresh token for new tokens, unless the record is good. The caller holds the lock.
func (a *Account) rotate(ctx context.Context, r record) (record, error) {
	if r.RefreshToken == "" {
		return r, signedOut()
	}
	if a.goodFor(r, refreshMargin) {
		return r, nil
	}
	if err := a.write(r); err != nil { // A full or read-only disk must show before the token is spent.
		return r, err
	}
	ctx, cancel := a.toIssuer(ctx)
	defer cancel()
	// OpenAI wants the resource in a refresh, and only this of the library's configurations can add a parameter.
	grant := clientcredentials.Config{
		ClientID: r.ClientID, TokenURL: a.issuer + tokenPath, AuthStyle: oauth2.AuthStyleInParams,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {r.RefreshToken}, "resource": {API}},
	}
	token, err := grant.Token(ctx)
	if err != nil {
		return r, refreshFault(err)
	}
	r.tokens = a.tokensOf(token)
	return r, a.write(r)
}

func signedOut() error {
	return fault.New(fault.Rejected, "this machine is not signed in to ChatGPT. %s", howToSignIn)
}

// refreshFault tells a sign-in that has ended from a fault that passes.
func refreshFault(err error) error {
	failed := issuerFault(err)
	if failed.Passes() {
		return fault.New(fault.Unreachable, "the sign-in to ChatGPT cannot be renewed for now: %s", failed.Message)
	}
	return fault.New(fault.Rejected, "the sign-in to ChatGPT has expired or was revoked. %s (%s)", howToSignIn, failed.Message)
}

// issuerFault reads the error of a request for tokens.
func issuerFault(err error) *fault.Error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return fault.FromResponse(refusal.Response.StatusCode, refusal.Response.Header, string(refusal.Body))
	}
	return fault.New(fault.Unreachable, "%v", err)
}
