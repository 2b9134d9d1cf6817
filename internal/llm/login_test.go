package llm

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestThePlansTokenGoesOnlyToOpenAI(t *testing.T) {
	const token = "made-up-access-token"
	file := filepath.Join(t.TempDir(), "chatgpt.json")
	signIn := `{"issuer":"https://auth.openai.com","access_token":"` + token + `","refresh_token":"made-up-refresh-token"}`
	if err := os.WriteFile(file, []byte(signIn), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct {
		settings Provider
		mock     string
		want     string // the requests
	}{
		"as it is":      {want: "api.openai.com/v1/responses Bearer " + token},
		"stream: false": {settings: Provider{Stream: new(false)}, want: "api.openai.com/v1/responses Bearer " + token},
		"a base_url":    {settings: Provider{BaseURL: "https://lab.test/v1"}, want: "lab.test/v1/chat/completions "},
		"another API":   {settings: Provider{API: "chat"}},
		"a mock":        {mock: "https://lab.test"},
	} {
		t.Run(name, func(t *testing.T) {
			provider := scripted(status(400, `{"error":{"message":"No."}}`))
			r := inProcess(provider, Config{Providers: map[string]Provider{chatGPT: test.settings}}, Options{
				Getenv: environment("CHATGPT_MOCK_URL", test.mock), SignInFile: file, HasLogin: func(string) bool { return true },
			})
			_, err := r.Complete(t.Context(), []string{chatGPT}, Request{Messages: []Message{{Role: User, Text: "Go."}}})
			var got []byte
			for _, request := range provider.requests {
				got = append(got, request.URL.Host+request.URL.Path+" "+request.Header.Get("Authorization")...)
			}
			if string(got) != test.want {
				t.Errorf("got %q, want %q: %v", got, test.want, err)
			}
		})
	}
}

func TestChatGPTNeedsALoginAndOneUser(t *testing.T) {
	loggedIn := func(string) bool { return true }
	for name, test := range map[string]struct {
		options Options
		want    string
	}{
		"a key is no login": {Options{Getenv: environment("OPENAI_API_KEY", testKey)}, "login chatgpt"},
		"several users":     {Options{HasLogin: loggedIn, SeveralUsers: true}, "several users"},
		"a login":           {Options{HasLogin: loggedIn}, "chatgpt/gpt-"},
	} {
		t.Run(name, func(t *testing.T) {
			model, err := New(Config{}, test.options).Resolve(chatGPT)
			contains(t, fmt.Sprint(model, err), test.want)
		})
	}
}
