package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	agentcli "github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func (c *cli) loginCommand() *cobra.Command {
	var remove, newAccount bool
	cmd := &cobra.Command{
		Use:   "login PROVIDER",
		Short: "Give workers a provider's key, or a plan that you have",
		Long: `Reads a key from the terminal or standard input, and keeps it in the state directory, readable only by you.
A key in the environment beats it. With chatgpt, it signs in to your ChatGPT plan in a browser. With an agent CLI, such as
codex, it checks that the CLI is signed in, and keeps no credential.

Where no model is set, the first login's provider becomes the model.`,
		Example: `  mcp-subagents login anthropic
  printenv OPENAI_API_KEY | mcp-subagents login openai
  mcp-subagents login chatgpt
  mcp-subagents login codex
  mcp-subagents login --remove openai`,
		ValidArgs: llm.Providers(),
		RunE: func(cmd *cobra.Command, arguments []string) error {
			cfg, err := c.config(cmd)
			if err != nil {
				return err
			}
			secrets := &secret.Set{}
			models := modelsOf(cfg, secrets)
			defer models.Close()
			provider, err := providerNamed(cfg, models, arguments)
			switch {
			case err != nil:
				return err
			case remove:
				return c.logout(cmd.Context(), cfg, models, provider)
			case models.OnPlan(provider):
				err = c.usePlan(cmd.Context(), cfg, models, provider, newAccount)
			default:
				err = c.keepKey(cmd.Context(), cfg, provider)
			}
			if err != nil {
				return redacted(err, secrets)
			}
			return c.sayModel(cmd, provider)
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "Forget the provider's key or sign-in")
	cmd.Flags().BoolVar(&newAccount, "new-account", false, "With chatgpt, sign in to another account or workspace than before")
	return cmd
}

// modelsOf returns the providers that settings give, for a command that runs no workers.
func modelsOf(cfg *config.Config, secrets *secret.Set) *llm.Registry {
	host := proc.NewHost(cfg.Environ(), secrets)
	return workspace.NewRegistry(workspace.Options{Config: cfg, Secrets: secrets, Host: host}).ModelsFor(cfg)
}

// providerNamed returns the provider that the one argument names. Its error does not repeat a wrong argument, because
// that is often the key itself.
func providerNamed(cfg *config.Config, models *llm.Registry, arguments []string) (string, error) {
	known := llm.Providers()
	for _, name := range slices.Sorted(maps.Keys(cfg.Models.Providers)) {
		if name = llm.ProviderOf(name); !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	if len(arguments) == 1 {
		if provider := llm.ProviderOf(arguments[0]); slices.Contains(known, provider) || cfg.HasLogin(provider) {
			return provider, nil
		}
	}
	return "", fmt.Errorf("name one provider: %s. A key is read from the terminal or standard input. %s",
		strings.Join(known, ", "), models.PlanAdvice())
}

// usePlan signs in to ChatGPT, or checks that an agent CLI is signed in.
func (c *cli) usePlan(ctx context.Context, cfg *config.Config, models *llm.Registry, provider string, newAccount bool) error {
	if cfg.MultiUser() {
		return errors.New("a plan is one person's, so a server with several users does not offer it: use a provider's key")
	}
	if account := models.Account(provider); account != nil {
		if err := c.signIn(ctx, cfg, account, newAccount); err != nil {
			return err
		}
		return cfg.SavePlan(provider)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	if err := models.CheckSignIn(ctx, provider); errors.Is(err, agentcli.ErrAPIKey) {
		c.printf("Limits in dollars will not hold for %s, although %v.\n", provider, agentcli.ErrAPIKey)
	} else if err != nil {
		return err
	}
	c.printf("%s is ready, on its own sign-in. No credential is kept here.\n", provider)
	return cfg.SavePlan(provider)
}

func (c *cli) keepKey(ctx context.Context, cfg *config.Config, provider string) error {
	if provider == "vertex" && cfg.Models.Providers[provider].BaseURL == "" { // A gateway in front of it may take a key.
		return errors.New("vertex takes no key: run `gcloud auth application-default login`, and set MODEL to vertex")
	}
	if provider == "bedrock" {
		fmt.Fprintln(c.stderr, "This keeps a Bedrock API key. An AWS profile or role needs no login: set MODEL to bedrock.")
	}
	key, err := c.readKey(ctx, provider)
	if err != nil {
		return err
	}
	if err := cfg.SaveKey(provider, key); err != nil {
		return err
	}
	c.printf("The key for %s is saved.\n", provider)
	return nil
}

// sayModel says whether a login has made its provider the model.
func (c *cli) sayModel(cmd *cobra.Command, provider string) error {
	cfg, err := c.config(cmd)
	if err != nil {
		return err
	}
	if cfg.Models.ProviderFor(cfg.Model) != provider {
		c.printf("Workers still run on %s: set MODEL to %s, or name it in a template, to use it.\n", cfg.Model, provider)
	} else {
		c.printf("Workers run on %s. `mcp-subagents doctor` tries it with one small call.\n", cfg.Model)
	}
	return nil
}

func (c *cli) logout(ctx context.Context, cfg *config.Config, models *llm.Registry, provider string) error {
	if account := models.Account(provider); account != nil {
		if err := c.signOut(ctx, account); err != nil {
			return err
		}
	}
	if err := cfg.RemoveKey(provider); err != nil {
		return err
	}
	c.printf("No key is kept for %s now, and no login.\n", provider)
	return nil
}

func (c *cli) readKey(ctx context.Context, provider string) (string, error) {
	if fd, ok := terminal(c.stdin); ok {
		fmt.Fprintf(c.stderr, "Key for %s (not shown as you type): ", provider)
		defer fmt.Fprintln(c.stderr)
		return readHidden(ctx, fd)
	}
	const limit = 16 << 10
	data, err := io.ReadAll(io.LimitReader(c.stdin, limit+1))
	if len(data) > limit {
		return "", fmt.Errorf("that is not a key: it passes the limit of %d bytes", limit)
	}
	return decode(data, err)
}

// readHidden reads a line without echo, and gives the terminal its echo back after Ctrl-C too.
func readHidden(ctx context.Context, fd int) (string, error) {
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = term.ReadPassword(fd)
		done <- err
	}()
	select {
	case err := <-done:
		return string(line), err
	case <-ctx.Done():
		return "", exitError{code: 130, err: term.Restore(fd, state)}
	}
}
