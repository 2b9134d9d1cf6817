package install

import (
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// NextSteps says what a person must still do before c can use s. models are those that cfg gives.
func NextSteps(c Client, s Server, cfg *config.Config, models *llm.Registry) (steps []string) {
	if s.url != "" {
		steps = append(steps, fmt.Sprintf("Set %s to your token, in the environment that starts %s.", tokenVariable, c.Title))
		if s.cleartext {
			steps = append(steps, "Use https:// if you can: over http://, the token crosses the network in the clear.")
		}
	} else {
		steps = modelSteps(c, cfg, models)
		if c.noProject && !slices.ContainsFunc(s.flags, func(f flag) bool { return f.name == "workspace" }) {
			steps = append(steps, c.Title+" has no open project. To let workers into one, install again with --workspace FOLDER.")
		}
	}
	return append(steps, c.restart, `Ask it: "Have a sub-agent explore this project."`)
}

// modelSteps says how to give workers a model that works when the client, and not this terminal, starts the server.
func modelSteps(c Client, cfg *config.Config, models *llm.Registry) []string {
	if cfg.Model == "" {
		return []string{"Give workers a model, if the entry names none: `mcp-subagents login PROVIDER`, or install again with --model. " +
			models.PlanAdvice()}
	}
	model, err := models.Resolve(cfg.Model)
	if err != nil {
		return []string{fmt.Sprintf("Workers cannot use %s yet: %v", cfg.Model, err)}
	}
	if models.OnPlan(llm.ProviderOf(model)) { // The entry has the PATH that leads to a CLI.
		return nil
	}
	if llm.IsCloud(llm.ProviderOf(model)) {
		return []string{fmt.Sprintf("Keep the credentials for %s in the cloud's own files: %s may not start with this terminal's variables.",
			llm.ProviderOf(model), c.Title)}
	}
	withoutVariables := llm.New(cfg.Models, llm.Options{StoredKey: cfg.StoredKey})
	defer withoutVariables.Close()
	if withoutVariables.Check(cfg.Model) != nil {
		return []string{fmt.Sprintf("Run `mcp-subagents login %s`: %s may not start with this terminal's variables.",
			llm.ProviderOf(model), c.Title)}
	}
	return nil
}
