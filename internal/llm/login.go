package llm

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt"
)

// Account returns the sign-in of a provider that runs on a ChatGPT plan, and nil for any other.
func (r *Registry) Account(provider string) *chatgpt.Account {
	if p := r.named(provider); p != nil {
		return p.account
	}
	return nil
}

// OnPlan reports whether a provider runs on a person's subscription.
func (r *Registry) OnPlan(provider string) bool {
	p := r.named(provider)
	return p != nil && p.plan
}

// SignInVariables returns the variables that may carry the sign-in of a provider's agent CLI.
func (r *Registry) SignInVariables(provider string) []string {
	if p := r.named(provider); p != nil && p.program != nil {
		return p.program.Driver.Variables()
	}
	return nil
}

// PlanAdvice tells a person who has set no model which command picks each plan that this machine could use. It is "" on a
// server with several users.
func (r *Registry) PlanAdvice() string {
	if r.options.SeveralUsers {
		return ""
	}
	advice := "A ChatGPT subscription needs no key: `mcp-subagents login chatgpt`."
	var commands []string
	for _, provider := range r.InstalledCLIs() {
		commands = append(commands, "`mcp-subagents login "+provider+"`")
	}
	if len(commands) > 0 {
		advice += " Nor does an agent CLI that is installed here, on its own sign-in: " + strings.Join(commands, " or ") + "."
	}
	return advice
}
