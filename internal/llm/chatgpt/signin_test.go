package chatgpt

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt/chatgpttest"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

type state = chatgpttest.State

// machine is an account that has not signed in yet, with the issuer.
type machine struct {
	*Account
	t      *testing.T
	openAI *chatgpttest.Server
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	openAI := chatgpttest.Start(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	return machine{NewAccount(filepath.Join(t.TempDir(), "state", "chatgpt.json"), openAI.URL, wire.NewClient(), &secret.Set{}), t, openAI}
}

// signIn signs in with a browser, which is sent to what alter makes of the issuer's answer.
func (m machine) signIn(person Person, alter *strings.Replacer) error {
	person.Pasted = strings.NewReader("")
	person.Visit = func(address string) {
		answer := m.openAI.Approve(address)
		if alter != nil {
			answer = alter.Replace(answer)
		}
		m.browse(answer)
	}
	_, err := m.SignIn(m.t.Context(), person)
	return err
}

func (m machine) mustSignIn() {
	m.t.Helper()
	if err := m.signIn(Person{}, nil); err != nil {
		m.t.Fatal(err)
	}
}

func (m machine) browse(address string) (status int, page string) {
	response, err := http.Get(address)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func TestTheHostAndTheRegistrationLast(t *testing.T) {
	m := newMachine(t)
	m.mustSignIn()
	host := m.openAI.With(nil).Asked.Get("ext_agent_host_id")
	if info, err := os.Stat(m.path); err != nil || (info.Mode().Perm() != 0o600 && runtime.GOOS != "windows") {
		t.Errorf("the file is not private: %v, %v", info, err)
	}
	if ended, err := m.SignOut(t.Context()); !ended || err != nil || m.openAI.With(nil).Refresh != "" {
		t.Errorf("the sign-out revoked nothing: %v", err)
	}
	if data, _ := os.ReadFile(m.path); strings.Contains(string(data), chatgpttest.TokenPrefix) {
		t.Errorf("a token outlasts the sign-out: %s", data)
	}
	for i, person := range []Person{{}, {NewAccount: true}} {
		err := m.signIn(person, nil)
		if now := m.openAI.With(nil); err != nil || now.Clients != i+1 || now.Asked.Get("ext_agent_host_id") != host {
			t.Errorf("%+v: %d registrations, asked %v: %v", person, now.Clients, now.Asked, err)
		}
	}
}

func TestOnlyTheAnswerEndsTheWait(t *testing.T) {
	m := newMachine(t)
	email, err := m.SignIn(t.Context(), Person{Pasted: strings.NewReader(""), Visit: func(address string) {
		answer := m.openAI.Approve(address)
		callback, _, _ := strings.Cut(answer, "?")
		for _, stray := range []string{
			callback, callback + "?code=marker&state=marker", callback + "?error=marker",
			strings.Replace(answer, "/auth/callback", "/marker", 1), strings.Replace(answer, "code=", "marker=", 1),
		} {
			if status, page := m.browse(stray); status != http.StatusBadRequest || strings.Contains(page, "marker") {
				t.Errorf("%s: %d %s", stray, status, page)
			}
		}
		if status, page := m.browse(answer); status != http.StatusOK {
			t.Errorf("%d %s", status, page)
		}
	}})
	if email != chatgpttest.Email || err != nil {
		t.Errorf("%q, %v", email, err)
	}
}

func TestTheAnswerCanBePasted(t *testing.T) {
	m := newMachine(t)
	var input strings.Reader
	wrong := 0
	_, err := m.SignIn(t.Context(), Person{Pasted: &input, WrongPaste: func() { wrong++ }, Visit: func(address string) {
		input.Reset(fmt.Sprintf("\n%s\n \"%s\"\r\n", address, m.openAI.Approve(address)))
	}})
	if err != nil || wrong != 1 {
		t.Errorf("%d wrong lines: %v", wrong, err)
	}
}

func TestAFailedSignInKeepsTheOneBefore(t *testing.T) {
	for name, test := range map[string]struct {
		issuer     func(*state)
		alter      *strings.Replacer
		newAccount bool
		want       string
	}{
		"refused":           {alter: strings.NewReplacer("code=", "error=access_denied&x="), want: "access_denied"},
		"no client id":      {alter: strings.NewReplacer("client_id=", "x="), newAccount: true, want: "no client id"},
		"another client id": {alter: strings.NewReplacer("code=", "client_id=oaiapp_9&code="), want: "--new-account"},
		"the issuer down":   {issuer: func(s *state) { s.Down = true }, newAccount: true, want: "503"},
		"no plan":           {issuer: func(s *state) { s.Scope = "openid email" }, want: "does not allow"},
		"another nonce":     {issuer: func(s *state) { s.Claims = map[string]any{"nonce": "x"} }, want: "another sign-in"},
		"another audience":  {issuer: func(s *state) { s.Claims = map[string]any{"aud": "x"} }, want: "cannot be verified"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.mustSignIn()
			before, _ := m.read()
			m.openAI.With(test.issuer)
			if err := m.signIn(Person{NewAccount: test.newAccount}, test.alter); !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
			if after, _ := m.read(); after.RefreshToken != before.RefreshToken || after.ClientID != before.ClientID {
				t.Errorf("the sign-in has changed to %+v", after)
			}
		})
	}
}

func TestAPlanThatWasDeclinedIsAskedForAgain(t *testing.T) {
	m := newMachine(t)
	all := m.openAI.With(nil).Scope
	m.openAI.With(func(s *state) { s.Scope = "openid" })
	if m.signIn(Person{}, nil) == nil {
		t.Fatal("it signed in without the plan")
	}
	m.openAI.With(func(s *state) { s.Scope = all })
	for _, prompt := range []string{"consent", ""} {
		m.mustSignIn()
		if now := m.openAI.With(nil); now.Asked.Get("prompt") != prompt || now.Clients != 1 {
			t.Errorf("%d registrations, asked %v", now.Clients, now.Asked)
		}
	}
}
