package vertex

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"cloud.google.com/go/compute/metadata"
	"github.com/tidwall/gjson"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cloud"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

const (
	scope        = "https://www.googleapis.com/auth/cloud-platform"
	fetchTimeout = time.Minute
)

// identity is what the Application Default Credentials give.
type identity struct {
	token   *oauth2.Token
	project string
	// quotaProject is the one that a person's calls count against.
	quotaProject string
}

// Authorize implements wire.Credentials.
func (p *provider) Authorize(request *http.Request) error {
	quotaProject := p.env["GOOGLE_CLOUD_QUOTA_PROJECT"]
	settled, err := p.UseKey(request)
	if err != nil {
		return err
	}
	if !settled {
		found, err := p.currentIdentity(request.Context())
		if err != nil {
			return err
		}
		found.token.SetAuthHeader(request)
		quotaProject = cmp.Or(quotaProject, found.quotaProject)
	}
	if quotaProject != "" {
		request.Header.Set("X-Goog-User-Project", quotaProject)
	}
	return nil
}

// Renew implements wire.Credentials.
func (p *provider) Renew(ctx context.Context, refusal *fault.Error) bool {
	if refusal.Status != http.StatusUnauthorized {
		return false
	}
	if keyed, _ := p.HasKey(ctx); keyed { // Its error would come again.
		return p.Endpoint.Credentials.Renew(ctx, refusal)
	}
	p.identity.Invalidate(ctx)
	return true
}

// currentIdentity looks for the credentials again with each new token, so that a new sign-in needs no restart.
func (p *provider) currentIdentity(ctx context.Context) (identity, error) {
	return p.identity.Get(ctx, func() (identity, time.Duration, error) {
		ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
		defer cancel()
		var found identity
		done := make(chan error, 1)
		go func() { // The library heeds no context while it asks the metadata server.
			var err error
			found, err = p.fetch(ctx)
			done <- err
		}()
		select {
		case <-ctx.Done():
			return identity{}, 0, notFetched(ctx.Err())
		case err := <-done:
			if err != nil {
				return identity{}, 0, err
			}
			return found, cloud.Lifetime(found.token.Expiry), nil
		}
	})
}

func (p *provider) fetch(ctx context.Context) (identity, error) {
	exchange := &tokenTransport{ctx: ctx, next: p.Endpoint.Client.Transport}
	client := *p.Endpoint.Client
	client.Transport = exchange
	credentials, err := google.FindDefaultCredentials(context.WithValue(ctx, oauth2.HTTPClient, &client), scope)
	if err != nil {
		return identity{}, unusable(err)
	}
	for _, within := range []string{"", "source_credentials."} {
		for _, name := range []string{"private_key", "refresh_token", "client_secret"} {
			p.Secrets.Add(gjson.GetBytes(credentials.JSON, within+name).Str)
		}
	}
	token, err := credentials.TokenSource.Token()
	switch {
	case err != nil && (exchange.failed || isMetadataOutage(err)):
		return identity{}, notFetched(err)
	case err != nil:
		return identity{}, unusable(err)
	}
	p.Secrets.Add(token.AccessToken)
	quotaProject := gjson.GetBytes(credentials.JSON, "quota_project_id").Str
	return identity{token: token, project: credentials.ProjectID, quotaProject: quotaProject}, nil
}

func notFetched(err error) error {
	return fault.New(fault.Unreachable, "a token for Google Cloud could not be fetched: %v", err)
}

func unusable(err error) error {
	return fault.New(fault.Rejected, "there are no valid Google Cloud credentials: %s (%v)", howToSignIn, err)
}

// isMetadataOutage reports whether the metadata server, which has an HTTP client of its own, failed for the moment.
func isMetadataOutage(err error) bool {
	if refusal, ok := errors.AsType[*metadata.Error](err); ok {
		return isTemporary(refusal.Code)
	}
	_, network := errors.AsType[*url.Error](err)
	return network
}

func isTemporary(status int) bool {
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// tokenTransport carries the requests for one token. It gives them a context, and notes a temporary fault, because the
// library sends some without one and flattens their errors to text.
type tokenTransport struct {
	ctx    context.Context
	next   http.RoundTripper
	failed bool
}

func (t *tokenTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request.WithContext(t.ctx))
	t.failed = err != nil || isTemporary(response.StatusCode)
	return response, err
}
