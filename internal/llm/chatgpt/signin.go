package chatgpt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/google/uuid"
	"golang.org/x/oauth2"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	// newClient is the client id that asks for a registration. The callback brings the one to use from then on.
	newClient = "dynamic_agent_client"
	appName   = "mcp-subagents"
	planScope = "chatgpt.tokens.use.direct"
)

// Person is whoever signs in.
type Person struct {
	// NewAccount registers the program anew, since a registration holds for one account and workspace.
	NewAccount bool
	// Visit is given the address to open in a browser.
	Visit func(address string)
	// Pasted may give, as a line, the address at which a browser on another machine has ended.
	Pasted io.Reader
	// WrongPaste is called for a line that is not that address.
	WrongPaste func()
}

// SignIn has a person sign in, keeps the tokens, and returns the account's email address. If it fails, an earlier sign-in stays.
func (a *Account) SignIn(ctx context.Context, person Person) (email string, err error) {
	before, err := a.update(ctx, func(r *record) { r.HostID = cmp.Or(r.HostID, uuid.New().URN()) })
	if err != nil {
		return "", err
	}
	callback, err := listen()
	if err != nil {
		return "", err
	}
	defer callback.close()
	config := oauth2.Config{
		ClientID: before.ClientID, RedirectURL: callback.url,
		Scopes: []string{"openid", "profile", "email", "offline_access", "resource.invoke", planScope},
		Endpoint: oauth2.Endpoint{
			AuthURL: a.issuer + "/api/accounts/authorize", TokenURL: a.issuer + tokenPath, AuthStyle: oauth2.AuthStyleInParams,
		},
	}
	verifier := oauth2.GenerateVerifier()
	nonce := rand.Text()
	resource := oauth2.SetAuthURLParam("resource", API)
	options := []oauth2.AuthCodeOption{
		oauth2.S256ChallengeOption(verifier), oidc.Nonce(nonce), resource, oauth2.SetAuthURLParam("ext_agent_host_id", before.HostID),
	}
	if config.ClientID == "" || person.NewAccount {
		config.ClientID = newClient
		options = append(options, oauth2.SetAuthURLParam("agent_name_hint", appName))
	} else if before.Declined {
		options = append(options, oauth2.ApprovalForce)
	}
	person.Visit(config.AuthCodeURL(callback.state, options...))
	answer, err := callback.wait(ctx, person)
	if err != nil {
		return "", err
	}
	if config.ClientID, err = clientIn(answer, config.ClientID); err != nil {
		return "", err
	}

	ctx, cancel := a.toIssuer(ctx)
	defer cancel()
	token, err := config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(verifier), resource)
	if err != nil {
		err = fmt.Errorf("OpenAI did not complete the sign-in, which needs a Plus or Pro plan: %s", text.Line(issuerFault(err).Message, 300))
	} else {
		email, err = a.check(ctx, token, config.ClientID, nonce)
	}
	_, saveErr := a.update(context.WithoutCancel(ctx), func(r *record) {
		if err == nil {
			r.tokens = a.tokensOf(token)
		}
		if err == nil || r.RefreshToken == "" { // The next attempt must not register once more.
			r.ClientID = config.ClientID
		}
		r.Declined = errors.Is(err, errDeclined)
	})
	return email, cmp.Or(err, saveErr)
}

// clientIn returns the client id to use with the browser's answer to a request that was made as asked.
func clientIn(answer url.Values, asked string) (string, error) {
	issued := cmp.Or(answer.Get("client_id"), asked)
	switch {
	case answer.Has("error"):
		return "", fmt.Errorf("the sign-in was refused: %s", text.Line(answer.Get("error")+" "+answer.Get("error_description"), 300))
	case issued == newClient:
		return "", errors.New("OpenAI's answer has no client id, so the registration is not complete: try again")
	case asked != newClient && issued != asked:
		return "", errors.New("OpenAI's answer is for another registration: to change accounts, add --new-account")
	}
	return issued, nil
}

var errDeclined = errors.New("the sign-in does not allow the use of your ChatGPT plan: try again, and allow that")

// check makes sure that tokens are those of this sign-in, and can use the plan. It returns the account's email address.
func (a *Account) check(ctx context.Context, token *oauth2.Token, clientID, nonce string) (string, error) {
	signed, _ := token.Extra("id_token").(string)
	keys := oidc.NewRemoteKeySet(ctx, a.issuer+"/.well-known/jwks.json")
	identity, err := oidc.NewVerifier(a.issuer, keys, &oidc.Config{ClientID: clientID}).Verify(ctx, signed)
	if err != nil {
		return "", fmt.Errorf("the ID token cannot be verified: %w", err)
	}
	if identity.Nonce != nonce {
		return "", errors.New("the ID token is that of another sign-in: try again")
	}
	granted, _ := token.Extra("scope").(string)
	if !slices.Contains(strings.Fields(granted), planScope) || token.RefreshToken == "" {
		return "", errDeclined
	}
	var claims struct {
		Email string `json:"email"`
	}
	err = identity.Claims(&claims)
	return claims.Email, err
}

// SignOut forgets the tokens, and asks OpenAI to revoke them. ended is false if they may still be valid there.
func (a *Account) SignOut(ctx context.Context) (ended bool, err error) {
	var before record
	_, err = a.update(ctx, func(r *record) {
		before = *r
		r.tokens = tokens{}
	})
	if err != nil || before.RefreshToken == "" {
		return err == nil, err
	}
	ctx, cancel := a.toIssuer(ctx)
	defer cancel()
	form := url.Values{"token": {before.RefreshToken}, "token_type_hint": {"refresh_token"}, "client_id": {before.ClientID}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.issuer+"/api/accounts/oauth/revoke", strings.NewReader(form.Encode()))
	if err != nil {
		return false, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := a.client.Do(request)
	if err != nil {
		return false, nil
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK, nil
}
