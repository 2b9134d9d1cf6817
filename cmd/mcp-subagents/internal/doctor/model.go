package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/cmd/mcp-subagents/internal/console"
	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func (d *doctor) checkModel(ctx context.Context) console.Finding {
	models := d.workspaces.ModelsFor(d.config)
	defer models.Close()
	if d.config.Model == "" {
		found := cmp.Or(strings.Join(models.KeysFound(), ", "), "none")
		return failure("none is set, and a key alone never starts spending. Keys found: "+found,
			"Run `mcp-subagents login PROVIDER`, or set MCP_SUBAGENTS_MODEL to PROVIDER or PROVIDER/NAME, such as ollama/qwen3. "+
				models.PlanAdvice())
	}
	model, err := models.Resolve(d.config.Model)
	if err != nil {
		return failure(err.Error(), "Correct MODEL, or set its provider up with `mcp-subagents login PROVIDER`.")
	}
	finding := tryModel(ctx, models, model)
	if finding.Health == console.OK && errors.Is(models.CheckSignIn(ctx, model), cli.ErrAPIKey) {
		return warning(finding.Detail+", although "+cli.ErrAPIKey.Error(), "Sign the CLI in to a plan, or give the key to its provider's API.")
	}
	return finding
}

// tryModel makes one small call that offers a tool, as each of a worker's calls does.
func tryModel(ctx context.Context, models *llm.Registry, model string) console.Finding {
	began := time.Now()
	reply, err := ask(ctx, models, model, tool.Definition{
		Name: "Read", Description: "Reads a file.",
		Schema: json.RawMessage(`{"type":"object","properties":{"file_path":{"type":"string"}},"required":["file_path"]}`),
	})
	provider := llm.ProviderOf(model)
	if err != nil && models.OnPlan(provider) {
		return failure(err.Error(), planRemedy(provider, err))
	}
	if refusesRequest(err) {
		// Each server has its own words for this, so only the same call without the tool can tell.
		if _, again := ask(ctx, models, model); again == nil {
			return failure(err.Error(), "It answers only when it is offered no tool, and workers need tools. Set MODEL to a model "+
				"that can call them, or turn them on in its server (llama-server: --jinja; vLLM: --enable-auto-tool-choice).")
		}
	}
	if err != nil {
		return failure(err.Error(), modelRemedy(provider, err))
	}
	finding := passed("%s answered in %s", model, time.Since(began).Round(time.Millisecond))
	if models.OnPlan(provider) {
		finding.Detail += "; it shows no cost, so only the limits on tokens hold"
	} else if reply.Usage.CostUSD == nil {
		finding.Detail += "; its price is unknown, so only the limits on tokens hold"
	}
	for _, note := range reply.Notes {
		finding.Detail += "\n" + note
	}
	return finding
}

func ask(ctx context.Context, models *llm.Registry, model string, tools ...tool.Definition) (llm.Reply, error) {
	const timeout = 90 * time.Second // a local model may have to be loaded
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request := llm.Request{Messages: []llm.Message{{Role: llm.User, Text: "Answer with the one word: ok"}}, Tools: tools, NoRetry: true}
	if !models.OnPlan(llm.ProviderOf(model)) { // A plan takes no such limit.
		request.MaxOutputTokens = 32
	}
	reply, err := models.Complete(ctx, []string{model}, request)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%s gave no answer in %s", model, timeout)
	}
	return reply, err
}

// refusesRequest reports whether an error may be about what the request holds.
func refusesRequest(err error) bool {
	failed, ok := errors.AsType[*fault.Error](err)
	return ok && failed.Kind == fault.Rejected && failed.Status != 0 && failed.Status != http.StatusUnauthorized
}

func planRemedy(provider string, err error) string {
	failed, ok := errors.AsType[*fault.Error](err)
	switch {
	case ok && (failed.Kind == fault.Limit || failed.Kind == fault.Quota):
		return "Wait until the plan's limit resets, or set MODEL to another provider."
	case !ok || failed.Kind == fault.Unreachable:
		return "Check the network, then try again."
	default:
		return "Check the model's name in MODEL, and the sign-in with `mcp-subagents login " + provider + "`."
	}
}

func modelRemedy(provider string, err error) string {
	failed, ok := errors.AsType[*fault.Error](err)
	switch {
	case ok && failed.Kind == fault.Unpriced:
		return "Give the model's price under models: in your config.yaml, or choose another model."
	case ok && failed.Kind == fault.Limit:
		return "Wait until the limit resets, or set MODEL to another provider."
	case ok && failed.Kind == fault.Quota:
		return "Add credit at " + provider + ", or set MODEL to another provider."
	case !ok || failed.Kind == fault.Unreachable:
		return "Check the network, the provider's base URL and that its server is up, then try again."
	case llm.IsCloud(provider):
		return "Check the cloud's credentials and region, and the model's name in MODEL."
	case failed.Status == http.StatusUnauthorized || failed.Status == http.StatusForbidden:
		return "Give it a valid key with `mcp-subagents login " + provider + "`. A key in the environment beats that one: correct or unset it."
	default:
		return "Check the model's name in MODEL, and the provider's key and base URL."
	}
}
