package llm

import (
	"strings"
	"testing"
)

func TestClaudesShortNames(t *testing.T) {
	aliases := map[string]string{"Opus": "openai/chosen", "usual": "anthropic/big"}
	r := New(Config{Aliases: aliases}, Options{Getenv: func(name string) string {
		return map[string]string{"ANTHROPIC_API_KEY": "made-up", "OPENAI_API_KEY": "made-up"}[name]
	}})
	for _, test := range []struct{ name, creator, wantStart string }{
		{"haiku", "anthropic/big", "anthropic/claude-haiku-"},
		{" Sonnet", "anthropic", "anthropic/claude-sonnet-"},
		{"sonnet[1m]", "usual", "anthropic/claude-sonnet-"},
		{"opusplan", "anthropic/big", "anthropic/claude-sonnet-"},
		{"opus", "anthropic/big", "openai/chosen"},
		{"opus[1m]", "anthropic/big", "openai/chosen"},
		{"default", "anthropic/big", "anthropic/big"},
		{"inherit", "openai/big", "openai/big"},
		{"anthropic/haiku", "openai/big", "anthropic/claude-haiku-"},
		{"openai/haiku", "anthropic/big", "openai/haiku"},
		{"haiku", "openai/big", ""},
		{"haiku", "", ""},
	} {
		t.Run(test.name+" for "+test.creator, func(t *testing.T) {
			got, err := r.Resolve(r.Qualify(test.name, test.creator))
			if !strings.HasPrefix(got, test.wantStart) || (err != nil) != (test.wantStart == "") {
				t.Errorf("got %q, %v, want %q", got, err, test.wantStart)
			}
		})
	}
	t.Run("trust sees where an alias leads a short name", func(t *testing.T) {
		if got := (Config{Aliases: aliases}).ProviderFor("opus[1m]"); got != "openai" {
			t.Errorf("got %q", got)
		}
	})
}
