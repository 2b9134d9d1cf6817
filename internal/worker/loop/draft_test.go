package loop

import (
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

func TestADraftShowsNoByteOfASecretHoweverItIsSplit(t *testing.T) {
	var secrets secret.Set
	secrets.Add("sk-made-up-key", "pass word pass")
	const written = " \nUse sk-made-up-key or pass word pass, and ask.\n"
	const want = "Use [redacted] or [redacted], and ask."
	for size := 1; size <= len(written); size++ {
		var d draft
		var shown string
		for at := 0; at < len(written); at += size {
			d.add(written[at:min(at+size, len(written))])
			next := d.read(&secrets).Text
			if !strings.HasPrefix(want, next) || !strings.HasPrefix(next, shown) {
				t.Fatalf("in pieces of %d, %q shows after %q", size, next, shown)
			}
			shown = next
		}
		if shown != want {
			t.Errorf("in pieces of %d, %q shows in the end", size, shown)
		}
	}
}

func TestADraftWorksOnlyOnTheEndOfALongReply(t *testing.T) {
	var secrets secret.Set
	secrets.Add("sk-made-up-key")
	var d draft
	var whole strings.Builder
	for whole.Len() < 10*maxDraft {
		d.add(strings.Repeat("é sk-made-up-key\n", 20))
		whole.WriteString(strings.Repeat("é [redacted]\n", 20))
		shown := d.read(&secrets)
		if want := strings.TrimSpace(whole.String()); shown.Text != want[shown.Start:] || len(shown.Text) < min(len(want), maxDraft-1) {
			t.Fatalf("of %d bytes, %d show from %d on", len(want), len(shown.Text), shown.Start)
		}
		if len(d.raw) > 1 || d.clean.Len() > 3*maxDraft {
			t.Fatalf("of %d bytes, %d are kept, and %d are to be cleaned again", whole.Len(), d.clean.Len(), len(d.raw))
		}
	}
}
