package chatgpt

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// signedIn returns a machine whose access token expires in the given time.
func signedIn(t *testing.T, left time.Duration) machine {
	m := newMachine(t)
	m.openAI.With(func(s *state) { s.Lifetime = left })
	m.mustSignIn()
	m.openAI.With(func(s *state) { s.Lifetime = time.Hour })
	return m
}

// another returns the machine as another process has it.
func (m machine) another() machine {
	m.Account = NewAccount(m.path, m.issuer, m.client, &secret.Set{})
	return m
}

func (m machine) call(ctx context.Context) error {
	base, _ := url.Parse(m.openAI.URL + "/v1")
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, base.String()+"/responses", strings.NewReader(`{"store":false,"stream":true}`))
	response, err := (&wire.Endpoint{Client: m.client, Base: base, Credentials: m.Account}).Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestCallsAtOnceRefreshOnce(t *testing.T) {
	for name, test := range map[string]struct {
		left   time.Duration
		issuer func(*state)
	}{
		"about to expire": {left: time.Minute},
		"refused early":   {left: time.Hour, issuer: func(s *state) { s.Access = "" }},
	} {
		t.Run(name, func(t *testing.T) {
			m := signedIn(t, test.left)
			m.openAI.With(test.issuer)
			var calls sync.WaitGroup
			for _, process := range []machine{m, m, m, m.another(), m.another()} {
				calls.Go(func() {
					if err := process.call(t.Context()); err != nil {
						t.Error(err)
					}
				})
			}
			calls.Wait()
			now := m.openAI.With(nil)
			if now.Refreshes != 1 || !m.secrets.In(now.Access) || !m.another().secrets.In(now.Refresh) {
				t.Errorf("%d refreshes, or a token that is no secret", now.Refreshes)
			}
		})
	}
}

func TestACancelledCallLeavesAtOnceAndLosesNoToken(t *testing.T) {
	m := signedIn(t, -time.Minute)
	ctx, cancel := context.WithCancel(t.Context())
	left := make(chan struct{})
	m.openAI.With(func(s *state) {
		s.Rotated = func() {
			cancel()
			<-left
		}
	})
	err := m.call(ctx)
	close(left)
	m.Wait()
	if saved, _ := m.read(); err == nil || saved.RefreshToken != m.openAI.With(nil).Refresh {
		t.Errorf("the rotated token was not saved: %v", err)
	}
}

func TestARefreshThatFails(t *testing.T) {
	down := func(s *state) { s.Down = true }
	revoked := func(s *state) { s.Access, s.Refresh = "", "" }
	for name, test := range map[string]struct {
		left   time.Duration
		issuer func(*state)
		kind   fault.Kind
		want   string // "" if the call succeeds
	}{
		"down, while the token lasts": {left: time.Minute, issuer: down},
		"down":                        {-time.Minute, down, fault.Unreachable, "503"},
		"revoked":                     {time.Hour, revoked, fault.Rejected, "login chatgpt"},
		"revoked and expired":         {-time.Minute, revoked, fault.Rejected, "login chatgpt"},
	} {
		t.Run(name, func(t *testing.T) {
			m := signedIn(t, test.left)
			before := m.openAI.With(nil)
			m.openAI.With(test.issuer)
			err := m.call(t.Context())
			failed, ok := errors.AsType[*fault.Error](err)
			if ok != (test.want != "") || (ok && (failed.Kind != test.kind || !strings.Contains(failed.Message, test.want))) {
				t.Errorf("got %#v", err)
			}
			m.openAI.With(func(s *state) { *s = before })
			if err := m.call(t.Context()); err != nil {
				t.Errorf("once the issuer is as before: %v", err)
			}
		})
	}
}

func TestNoTokenIsSentWithoutASignInAtThatIssuer(t *testing.T) {
	for name, change := range map[string]func(machine) error{
		"another issuer's": func(m machine) error {
			_, err := m.update(m.t.Context(), func(r *record) { r.Issuer = Issuer })
			return err
		},
		"a damaged file": func(m machine) error { return os.WriteFile(m.path, []byte(`{"access_tok`), 0o600) },
		"no file":        func(m machine) error { return os.Remove(m.path) },
	} {
		t.Run(name, func(t *testing.T) {
			m := signedIn(t, time.Hour)
			if err := change(m); err != nil {
				t.Fatal(err)
			}
			if err := m.call(t.Context()); !strings.Contains(fmt.Sprint(err), "login chatgpt") {
				t.Errorf("got %v", err)
			}
			m.mustSignIn()
			if err := m.call(t.Context()); err != nil {
				t.Errorf("after a new sign-in: %v", err)
			}
		})
	}
}
