package llm

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli/acp"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli/claudecode"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli/codex"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const (
	claudeCode = "claude-code"
	// defaultCLIs is max_concurrent for a CLI, each of which takes hundreds of MiB.
	defaultCLIs = 4
)

// cliPresets returns the built-in providers that run on an agent CLI.
func cliPresets() []preset {
	on := func(name, command string, driver cli.Driver) preset {
		return preset{name: name, api: cliAPI, plan: true, command: command, driver: driver}
	}
	return []preset{
		on(claudeCode, "claude", claudecode.Driver{}),
		on("codex", "codex", codex.Driver{}),
		on("copilot", "copilot", acp.Copilot()),
		on("opencode", "opencode", acp.Opencode()),
	}
}

// setProgram makes the provider one that runs on a CLI, if its preset or its settings say so.
func (p *provider) setProgram() {
	if p.api != cliAPI && p.api != acpAPI {
		return
	}
	if p.driver == nil || (p.api == acpAPI && (p.name == claudeCode || p.name == "codex")) { // such as through an adapter
		p.driver = acp.Driver{}
	}
	p.plan = true
	p.program = &cli.Program{
		Provider: p.name, Driver: p.driver, Command: cmp.Or(p.settings.Command, p.command), Args: p.settings.Args,
		Timeout: p.endpoint.Timeout,
	}
	for _, name := range slices.Sorted(maps.Keys(p.settings.Env)) {
		value := p.settings.Env[name]
		if strings.Contains(value, "${") {
			value = os.Expand(value, p.options.Getenv)
		}
		if secret.IsName(name) {
			p.options.Secrets.Add(strings.TrimSpace(value))
		}
		p.program.Env = append(p.program.Env, name+"="+value)
	}
	p.clis = cli.NewPool(cmp.Or(p.settings.MaxConcurrent, defaultCLIs))
}

// planProblem is setupProblem for a provider that runs on a person's plan.
func (p *provider) planProblem() string {
	switch {
	case p.options.SeveralUsers:
		return "a plan is one person's, so a server with several users does not offer it"
	case p.options.Launcher == nil:
		return "this program starts no agent CLIs"
	}
	if _, err := p.options.Launcher.Find(*p.program); err != nil {
		return fmt.Sprintf("%s was not found: install it, or give its path as command under providers.%s", p.program.Command, p.name)
	}
	return ""
}

// InstalledCLIs returns the providers that run on an agent CLI which is installed.
func (r *Registry) InstalledCLIs() (providers []string) {
	for _, p := range r.providers {
		if p.program != nil && p.custom == nil && p.setupProblem() == "" {
			providers = append(providers, p.name)
		}
	}
	return providers
}

// CheckSignIn returns an error, with the remedy, unless a provider's CLI is installed and signed in. It calls no model.
func (r *Registry) CheckSignIn(ctx context.Context, name string) error {
	p, _, err := r.find(name)
	if err != nil {
		return err
	}
	if p.program == nil {
		return fault.New(fault.Rejected, "%s runs on no agent CLI", p.name)
	}
	return r.options.Launcher.CheckSignIn(ctx, *p.program)
}

// SignInFiles returns the files that hold an agent CLI's sign-in.
func (r *Registry) SignInFiles() []string {
	if r.options.Launcher == nil {
		return nil
	}
	var programs []cli.Program
	for _, p := range r.providers {
		if p.program != nil {
			programs = append(programs, *p.program)
		}
	}
	return r.options.Launcher.SignInFiles(programs...)
}

// CountsByTurn reports whether the last reply in a conversation is an agent CLI's. Its tokens may be those of many model calls, and
// so do not tell the conversation's size.
func CountsByTurn(messages []Message) bool {
	for _, message := range slices.Backward(messages) {
		if message.Role == Assistant {
			return bytes.HasPrefix(message.Raw, []byte(`{"`+cliAPI+`":`))
		}
	}
	return false
}
