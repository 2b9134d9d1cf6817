package team

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// setModels sets the new agent's model and fallbacks. requested is the model that the caller named, or "".
func (cr *creation) setModels(requested string) error {
	models, notes, err := chooseModels(cr.caller, cr.ws, requested, cr.spec.Template)
	if err != nil {
		return err
	}
	cr.notes = append(cr.notes, notes...)
	for i, model := range models {
		if err := cmp.Or(checkProvider(cr.caller, cr.ws, model), cr.ws.Models.CheckPrice(model)); err != nil {
			if i == 0 {
				return err
			}
			cr.notes = append(cr.notes, "A fallback model is left out: "+err.Error())
			continue
		}
		cr.spec.Models = append(cr.spec.Models, model)
		if note := priceNote(cr.caller, cr.ws, model); note != "" {
			cr.notes = append(cr.notes, note)
		}
	}
	return nil
}

// priceNote says that the default limits in dollars do not hold for a model. It returns "" if they do, if there are
// none, or if the caller is a worker with that model, whose own creation had the note.
func priceNote(c Caller, ws *workspace.Workspace, model string) string {
	cfg := ws.Config
	noted := c.Worker != nil && slices.Contains(c.Worker.Spec.Models, model)
	if noted || (cfg.BudgetUSD == 0 && cfg.DailyUSD == 0) || !ws.Models.Unpriced(model) {
		return ""
	}
	holds := "only the token budget holds"
	if cfg.BudgetTokens == 0 && cfg.DailyTokens == 0 {
		holds = "no budget holds, as the token budget is off"
	}
	return fmt.Sprintf("The price of %s is unknown, so %s. The user can give its price under models: in config.yaml.", model, holds)
}

// chooseModels returns a worker's model, followed by its fallbacks. The model is the requested one, else the template's,
// else the creator's. notes names the template's model and the fallbacks that are not set up, and so are passed over.
func chooseModels(c Caller, ws *workspace.Workspace, requested string, t templates.Template) (models, notes []string, err error) {
	inherited := creatorSpec(c, ws).Models
	resolve := func(name string) (string, error) { return ws.Models.Resolve(ws.Models.Qualify(name, inherited[0])) }
	var model string
	if requested != "" {
		if model, err = resolve(requested); err != nil {
			return nil, nil, remedy.BlameArgument("model", err)
		}
	} else if own := catalog.ModelOf(t); own != "" {
		if model, err = resolve(own); err != nil {
			notes = append(notes, fmt.Sprintf(
				"Template %s names the model %q, which is not set up here, so the worker runs on its creator's.", t.Type, own))
		}
	}
	if model == "" {
		if inherited[0] == "" {
			return nil, nil, noModelError(ws)
		}
		if model, err = ws.Models.Resolve(inherited[0]); err != nil {
			return nil, nil, fmt.Errorf("MCP_SUBAGENTS_MODEL: %w", err)
		}
	}
	fallbacks := t.FallbackModels
	if len(fallbacks) == 0 {
		fallbacks = inherited[1:]
	}
	models = []string{model}
	for _, name := range fallbacks {
		if fallback, err := resolve(name); err != nil {
			notes = append(notes, fmt.Sprintf("The fallback model %q is not set up here, and is left out.", name))
		} else if !slices.Contains(models, fallback) {
			models = append(models, fallback)
		}
	}
	return models, notes, nil
}

func noModelError(ws *workspace.Workspace) error {
	found := "No provider's key was found, such as OPENAI_API_KEY or ANTHROPIC_API_KEY."
	if keys := ws.Models.KeysFound(); len(keys) > 0 {
		found = "Keys found: " + strings.Join(keys, ", ") + "; a key alone never starts spending."
	}
	for _, ignored := range ws.Ignored { // The workspace may name a model, which it cannot choose for the user.
		if ignored.Remedy == remedy.TrustWorkspace {
			found += " " + ignored.Cause + " `mcp-subagents trust` approves that."
		}
	}
	unset := remedy.Errorf(remedy.SetModel, "no model is set for workers.")
	if plans := ws.Models.PlanAdvice(); plans != "" {
		found += " " + plans
	}
	return fmt.Errorf("%w %s", unset, found)
}
