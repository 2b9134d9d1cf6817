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
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func (c *cli) loginCommand() *cobra.Command {
	var remove bool
	cmd := &cobra.Command{
		Use:   "login PROVIDER",
		Short: "Keep a provider's key where every client's server finds it",
		Long: `Reads a key from the terminal or standard input, and keeps it in the state directory, readable only by you.
A key in the environment beats it. Where no model is set, the first login's provider becomes the model.`,
		Example: `  mcp-subagents login anthropic
  printenv OPENAI_API_KEY | mcp-subagents login openai
  mcp-subagents login --remove openai`,
		ValidArgs: llm.Providers(),
		RunE: func(cmd *cobra.Command, arguments []string) error {
			cfg, err := c.config(cmd)
			if err != nil {
				return err
			}
			provider, err := providerNamed(cfg, arguments)
			if err != nil {
				return err
			}
			if !remove {
				return c.login(cmd, cfg, provider)
			}
			if err := cfg.RemoveKey(provider); err != nil {
				return err
			}
			c.printf("No key is kept for %s now.\n", provider)
			return nil
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "Forget the provider's key")
	return cmd
}

// providerNamed returns the provider that the one argument names. Its error does not repeat a wrong argument, because
// that is often the key itself.
func providerNamed(cfg *config.Config, arguments []string) (string, error) {
	known := llm.Providers()
	for _, name := range slices.Sorted(maps.Keys(cfg.Models.Providers)) {
		if name = llm.ProviderOf(name); !slices.Contains(known, name) {
			known = append(known, name)
		}
	}
	if len(arguments) == 1 {
		if provider := llm.ProviderOf(arguments[0]); slices.Contains(known, provider) || cfg.StoredKey(provider) != "" {
			return provider, nil
		}
	}
	return "", fmt.Errorf("name one provider: %s. The key is read from the terminal or standard input", strings.Join(known, ", "))
}

func (c *cli) login(cmd *cobra.Command, cfg *config.Config, provider string) error {
	if provider == "vertex" && cfg.Models.Providers[provider].BaseURL == "" { // A gateway in front of it may take a key.
		return errors.New("vertex takes no key: run `gcloud auth application-default login`, and set MODEL to vertex")
	}
	if provider == "bedrock" {
		fmt.Fprintln(c.stderr, "This keeps a Bedrock API key. An AWS profile or role needs no login: set MODEL to bedrock.")
	}
	key, err := c.readKey(cmd.Context(), provider)
	if err != nil {
		return err
	}
	if err := cfg.SaveKey(provider, key); err != nil {
		return err
	}
	if cfg, err = c.config(cmd); err != nil {
		return err
	}
	c.printf("The key for %s is saved.\n", provider)
	if llm.ProviderOf(cfg.Model) != provider {
		c.printf("Workers still run on %s: set MODEL to %s, or name it in a template, to use this key.\n", cfg.Model, provider)
	} else {
		c.printf("Workers run on %s. `mcp-subagents doctor` tries it with one small call.\n", cfg.Model)
	}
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
