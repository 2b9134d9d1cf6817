package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/install"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

func (c *cli) installCommand() *cobra.Command {
	var show bool
	cmd := &cobra.Command{
		Use:   "install CLIENT",
		Short: "Add the server to a client's configuration",
		Long: `Adds the server to a client's configuration for this user, or brings its entry up to date. All else in the
file stays as it is. The entry holds this binary's path, this terminal's PATH and the settings given as flags,
and never a key or token.

Clients: ` + strings.Join(install.Names(), ", "),
		Example: `  mcp-subagents install cursor
  mcp-subagents install claude-desktop --model anthropic --workspace ~/src/project
  mcp-subagents install codex --url https://agents.example.com/mcp
  mcp-subagents install vscode --print`,
		ValidArgs: install.Names(),
		RunE: func(cmd *cobra.Command, arguments []string) error {
			client, err := install.Find(strings.Join(arguments, " "))
			if err != nil {
				return err
			}
			cfg, err := c.config(cmd)
			if err != nil {
				return err
			}
			server, err := c.serverToInstall(cmd, cfg)
			if err != nil {
				return err
			}
			path := client.File(install.Machine{OS: runtime.GOOS, Home: cfg.Home, Getenv: cfg.Getenv})
			if show {
				return c.printEntry(client, path, server)
			}
			result, err := client.Install(path, server)
			if err != nil {
				return err
			}
			models := modelsOf(cfg, &secret.Set{})
			defer models.Close()
			c.reportInstall(client, path, result, install.NextSteps(client, server, cfg, models))
			return nil
		},
	}
	cmd.Flags().BoolVar(&show, "print", false, "Show the entry, and write nothing")
	cmd.Flags().String("url", "", "Add the remote server at this address, in place of a local one")
	return cmd
}

func (c *cli) serverToInstall(cmd *cobra.Command, cfg *config.Config) (install.Server, error) {
	sources := c.sources(cmd)
	if address := cmd.Flag("url"); address.Changed {
		if len(sources.Flags) > 0 {
			return install.Server{}, errors.New("a remote server has its own settings: with --url, leave out flags such as --model")
		}
		return install.Remote(address.Value.String())
	}
	self, err := os.Executable()
	if err != nil {
		return install.Server{}, err
	}
	return install.Local(self, sources, cfg)
}

// printEntry keeps standard output to the entry, so that it can be piped.
func (c *cli) printEntry(client install.Client, path string, server install.Server) error {
	entry, err := client.Print(server)
	if err != nil {
		return err
	}
	fmt.Fprintln(c.stderr, text.Plain("For "+path+":"))
	c.printf("%s", entry)
	return nil
}

func (c *cli) reportInstall(client install.Client, path string, result install.Result, steps []string) {
	if result.Changed {
		c.printf("The server is set up for %s, in %s.\n", client.Title, path)
	} else {
		c.printf("The server was already set up for %s, in %s.\n", client.Title, path)
	}
	if len(result.Removed) > 0 {
		c.printf("It replaces an entry of another kind, so these keys are gone: %s.\n", strings.Join(result.Removed, ", "))
	}
	c.printf("\nNext:\n")
	for i, step := range steps {
		c.printf("  %d. %s\n", i+1, step)
	}
}
