// Package chatgpt implements OpenAI's "Sign in with ChatGPT", which lets a local program call the Responses API on its user's
// plan. account.go keeps the sign-in in a file that all processes share. signin.go makes it, with the browser's answer from
// callback.go, and refresh.go authorizes requests with it.
package chatgpt

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/oauth2"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const (
	// API is the address that takes the tokens, and the OAuth resource for which they are issued.
	API = "https://api.openai.com/v1"
	// Issuer is OpenAI's OAuth server.
	Issuer = "https://auth.openai.com"
	// UsagePage shows a person how much of the plan is left, and lets them limit this program's share.
	UsagePage = "https://chatgpt.com/settings/usage"

	tokenPath     = "/api/accounts/oauth/token"
	issuerTimeout = 30 * time.Second
	howToSignIn   = "Run `mcp-subagents login chatgpt`."
)

// OnPlan returns what holds on a plan for one of OpenAI's models.
func OnPlan(model catalogue.Model) catalogue.Model {
	const window = 272_000 // Plans give a smaller one than keys do.
	model.Window = min(cmp.Or(model.Window, window), window)
	model.NoTemperature = true
	return model
}

// Account is this machine's sign-in. It is safe for concurrent use, also by several processes.
type Account struct {
	path    string
	issuer  string
	client  *http.Client
	secrets *secret.Set

	refreshing sync.RWMutex // held for reading by each refresh, so that Wait can outlast them

	mu        sync.Mutex
	sent      string // the last access token that was put in a request
	refused   string // the last one that the API refused
	refusedAt time.Time
}

// NewAccount returns the Account that is kept in the file at path. Every token that it reads or gets is added to secrets.
func NewAccount(path, issuer string, client *http.Client, secrets *secret.Set) *Account {
	a := &Account{path: path, issuer: issuer, client: client, secrets: secrets}
	_, _ = a.read() // for the secrets; the first call reports a file that cannot be read
	return a
}

// record is the content of the file.
type record struct {
	// HostID names this installation to OpenAI. It outlasts every sign-in.
	HostID string `json:"host_id"`
	// Issuer gave all that follows, which goes to no other.
	Issuer string `json:"issuer"`
	// ClientID is this program's registration with one ChatGPT account. It outlasts a sign-out.
	ClientID string `json:"client_id,omitempty"`
	// Declined says that the last sign-in did not allow the use of the plan, so the next must ask for that again.
	Declined bool `json:"declined,omitempty"`
	tokens
}

type tokens struct {
	AccessToken  string    `json:"access_token,omitempty"`
	RefreshToken string    `json:"refresh_token,omitempty"`
	Expiry       time.Time `json:"expiry,omitzero"`
}

// tokensOf takes what is kept from the issuer's answer.
func (a *Account) tokensOf(token *oauth2.Token) tokens {
	a.secrets.Add(token.AccessToken, token.RefreshToken)
	return tokens{AccessToken: token.AccessToken, RefreshToken: token.RefreshToken, Expiry: token.Expiry}
}

// read returns the record. A missing or damaged file holds no sign-in, and a new one replaces it.
func (a *Account) read() (record, error) {
	data, err := os.ReadFile(a.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return record{}, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	a.secrets.Add(r.AccessToken, r.RefreshToken)
	if err != nil || r.Issuer != a.issuer {
		return record{HostID: r.HostID, Issuer: a.issuer}, nil
	}
	return r, nil
}

func (a *Account) write(r record) error {
	data, _ := json.MarshalIndent(r, "", "  ") // It is plain data.
	if err := fsx.WritePrivate(a.path, append(data, '\n')); err != nil {
		return fmt.Errorf("the sign-in cannot be saved in %s: %w", a.path, err)
	}
	return nil
}

// locked calls use with the record as it is once no other process or goroutine can change it.
func (a *Account) locked(ctx context.Context, use func(record) error) error {
	if err := os.MkdirAll(filepath.Dir(a.path), 0o700); err != nil {
		return err
	}
	lock := flock.New(a.path + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	r, err := a.read()
	if err != nil {
		return err
	}
	return use(r)
}

// update changes the record under the lock, and returns the result.
func (a *Account) update(ctx context.Context, change func(*record)) (changed record, err error) {
	err = a.locked(ctx, func(r record) error {
		change(&r)
		changed = r
		return a.write(r)
	})
	return changed, err
}

// toIssuer returns the context for requests to the issuer.
func (a *Account) toIssuer(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithValue(ctx, oauth2.HTTPClient, a.client), issuerTimeout)
}
