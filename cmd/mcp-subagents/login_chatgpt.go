package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// signIn runs "Sign in with ChatGPT".
func (c *cli) signIn(ctx context.Context, cfg *config.Config, account *chatgpt.Account, newAccount bool) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 15*time.Minute, errors.New("the sign-in was not finished in 15 minutes: try again"))
	defer cancel()
	email, err := account.SignIn(ctx, chatgpt.Person{
		NewAccount: newAccount,
		Visit: func(address string) {
			c.printf("Continue with ChatGPT at:\n\n  %s\n\nIf your browser is on another machine, it ends at a page on 127.0.0.1 "+
				"that does not load. Paste that page's address here.\n", address)
			c.openBrowser(cfg, address)
		},
		Pasted: c.stdin,
		WrongPaste: func() {
			fmt.Fprintln(c.stderr, "That is not the address at which this sign-in ends. Paste all of it, with its code and state.")
		},
	})
	if err == nil {
		c.printf("You are signed in as %s. Calls on chatgpt use your ChatGPT plan, which you can manage at %s.\n",
			cmp.Or(email, "a ChatGPT user"), chatgpt.UsagePage)
	}
	return err
}

func (c *cli) signOut(ctx context.Context, account *chatgpt.Account) error {
	ended, err := account.SignOut(ctx)
	if err == nil && !ended {
		c.printf("OpenAI has not confirmed the end of the sign-in. To be sure of it, disconnect mcp-subagents in ChatGPT's settings.\n")
	}
	return err
}

// openBrowser shows an address to a person who sits at a desktop. It may fail, since the address has been printed too.
func (c *cli) openBrowser(cfg *config.Config, address string) {
	_, interactive := terminal(c.stdout)
	var opener *exec.Cmd
	switch {
	case !interactive || cfg.Getenv("SSH_CONNECTION") != "":
		return
	case runtime.GOOS == "darwin":
		opener = exec.Command("open", address)
	case runtime.GOOS == "windows":
		opener = exec.Command("rundll32", "url.dll,FileProtocolHandler", address)
	case cfg.Getenv("DISPLAY") != "" || cfg.Getenv("WAYLAND_DISPLAY") != "":
		opener = exec.Command("xdg-open", address)
	default:
		return
	}
	go func() { _ = opener.Run() }()
}
