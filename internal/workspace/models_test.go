//go:build unix

package workspace

import (
	"os"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func TestAKeyCommandGetsTheUsersCredentialsAndNotTheServers(t *testing.T) {
	cfg, err := config.Load(config.Sources{Dir: t.TempDir(), Environ: []string{
		"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"),
		"VAULT_TOKEN=for-the-vault", "OPENAI_API_KEY=for-the-provider", "MCP_SUBAGENTS_TOKENS=ada:for-the-server",
	}})
	if err != nil {
		t.Fatal(err)
	}
	var secrets secret.Set
	secrets.Add("for-the-vault") // as after a first run that printed it
	fetch := keyFetcher(proc.NewHost(cfg.Environ(), &secrets), cfg)
	if key, err := fetch(t.Context(), `echo "$VAULT_TOKEN$OPENAI_API_KEY$MCP_SUBAGENTS_TOKENS"`); key != "for-the-vault" || err != nil {
		t.Errorf("got %q, %v", key, err)
	}
}
