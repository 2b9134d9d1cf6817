package secret

import "testing"

func TestSecretsAreRedactedWholeAndPlaceholdersAreNot(t *testing.T) {
	var set Set
	set.Add("password1", "postgres://u:password1@host", "ollama", "")
	if got := set.Redact("ollama at postgres://u:password1@host, password1"); got != "ollama at [redacted], [redacted]" {
		t.Errorf("got %q", got)
	}
	if !set.In("X=password1") || set.In("X=ollama") {
		t.Error("In disagrees with Redact")
	}
}

func TestNoSecretLiesAcrossTheSafeLength(t *testing.T) {
	var set Set
	set.Add("sk-made-up-key", "pass-word-pass")
	for text, want := range map[string]string{
		"It is s":                "It is ",
		"It is sk-made-up-ke":    "It is ",
		"It is sk-made-up-key":   "It is sk-made-up-key",
		"sk-made-up-key, sk-m":   "sk-made-up-key, ",
		"It is sk-made-of metal": "It is sk-made-of metal",
		"It is pass-word-pass":   "It is ",
	} {
		t.Run(text, func(t *testing.T) {
			if got := text[:set.SafeLength(text, len(text))]; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestIsName(t *testing.T) {
	for name, want := range map[string]bool{
		"OPENAI_API_KEY": true, "key": true, "X-Gate-Token": true, "Authorization": true, "PGPASSWORD": true, "DATABASE_URL": true,
		"OPENCODE_AUTH_CONTENT": true,

		"HOME": false, "KEYMAP": false, "MONKEY": false, "GIT_CONFIG_KEY_0": false, "TOKENIZERS_PARALLELISM": false,
	} {
		t.Run(name, func(t *testing.T) {
			if got := IsName(name); got != want {
				t.Errorf("got %v", got)
			}
		})
	}
}
