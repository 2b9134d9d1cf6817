package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// ModelsFor returns the models that these settings give, and adds their keys to the secrets. Workspaces with the same
// providers and keys get the same registry, so that max_concurrent holds across them.
func (r *Registry) ModelsFor(cfg *config.Config) *llm.Registry {
	r.Secrets.Add(cfg.Secrets()...)
	// A process's environment is fixed, so only these can differ. The search key counts for keyCommandEnv.
	settings, _ := json.Marshal([]any{cfg.Models, cfg.Logins, cfg.WebSearch.Key}) // They are plain data.
	key := fmt.Sprintf("%x", sha256.Sum256(settings))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.models[key] == nil {
		r.models[key] = llm.New(cfg.Models, llm.Options{
			Getenv: cfg.Getenv, StoredKey: cfg.StoredKey, RunCommand: keyFetcher(r.Host, cfg), Secrets: r.Secrets, Custom: r.Models,
			HasLogin: cfg.HasLogin, SignInFile: cfg.SignInFile(), SeveralUsers: cfg.MultiUser(),
			Launcher: &cli.Launcher{
				Host: r.Host, Getenv: cfg.Getenv, Home: cfg.Home, DataDir: cfg.DataDir, Workspace: cfg.Workspace,
				DollarLimit: cfg.Models.DollarLimit,
			},
		})
	}
	return r.models[key]
}

// keyFetcher returns the function that runs an api_key_command.
func keyFetcher(host *proc.Host, cfg *config.Config) func(context.Context, string) (string, error) {
	return func(ctx context.Context, line string) (string, error) {
		var key bytes.Buffer
		stderr := proc.NewOutput(1000)
		code, err := host.Run(ctx, proc.Command{Argv: host.Shell(line), Dir: cfg.Home, Env: keyCommandEnv(cfg),
			Stdout: &key, Stderr: stderr})
		if err == nil && code != 0 {
			err = fmt.Errorf("exit code %d: %s", code, text.Line(stderr.Text(1000), 300))
		}
		return strings.TrimSpace(key.String()), err
	}
}

// keyCommandEnv returns the environment of an api_key_command. It keeps the user's other credentials, which a vault
// may need, and drops the server's settings and keys. It does not go by the process's set of secrets, because that
// also holds what the command printed before, which may have come from a variable that it needs again.
func keyCommandEnv(cfg *config.Config) []string {
	var own secret.Set
	own.Add(cfg.Secrets()...)
	llm.New(cfg.Models, llm.Options{Getenv: cfg.Getenv, Secrets: &own}) // adds the providers' keys
	return slices.DeleteFunc(cfg.Environ(), func(variable string) bool {
		return strings.HasPrefix(strings.ToUpper(variable), config.Prefix) || own.In(variable)
	})
}

// checkModel returns the reason why the leader's workers cannot have the model that a template names.
func (w *Workspace) checkModel(name string) error {
	return w.Models.Check(w.Models.Qualify(name, w.Config.Model))
}
