package team

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/output"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// creatorSpec returns what a new worker inherits from: the calling worker's spec or, for the leader, the settings in
// that form. The leader's Chain is empty, because its rules are merged into its workers' own and bind nobody after that.
func creatorSpec(c Caller, ws *workspace.Workspace) spec.Spec {
	cfg := ws.Config
	if c.Worker == nil {
		return spec.Spec{
			Tools: ws.Catalog.LeaderTools(), Models: append([]string{cfg.Model}, cfg.FallbackModels...),
			Forbid: cfg.Forbid, Confined: cfg.MultiUser(),
			Sandbox: cfg.Sandbox, SandboxAccess: ws.SandboxAccess(),
		}
	}
	creator := c.Worker.Spec
	if len(creator.Models) == 0 { // it was imported where no model was set
		creator.Models = []string{cfg.Model}
	}
	return creator
}

// TemplateSpec returns a spec with a template, and the tools and permissions that the caller's worker of it gets.
// It has no models yet.
func TemplateSpec(c Caller, ws *workspace.Workspace, templateType string) (spec.Spec, error) {
	entry, err := ws.Catalog.Find(templateType)
	if err != nil {
		return spec.Spec{}, remedy.BlameArgument("subagent_type", err)
	}
	sp := spec.Spec{Template: entry.Template, Tools: ws.Catalog.Tools(entry.Template, creatorSpec(c, ws).Tools)}
	err = inheritPermissions(&sp, c, ws)
	return sp, err
}

// inheritPermissions sets the permissions and the sandbox of a spec, from its template and from its creator c.
func inheritPermissions(sp *spec.Spec, c Caller, ws *workspace.Workspace) error {
	creator := creatorSpec(c, ws)
	inherited := ws.Config.Permissions
	sp.IgnoresLeaderRules = !*sp.Template.WithDefaults().ExtendLeaderPermissionRules
	if c.Worker != nil {
		inherited = creator.Permissions[0]
		sp.IgnoresLeaderRules = creator.IgnoresLeaderRules
	}
	own, err := catalog.Permissions(sp.Template, sp.Tools, inherited, c.Workspace)
	sp.Permissions = append([]policy.Context{own}, creator.Permissions...)
	sp.Forbid = creator.Forbid
	sp.Sandbox = creator.Sandbox
	sp.SandboxAccess = creator.SandboxAccess
	sp.Confined = creator.Confined
	return err
}

// buildSpec makes the new agent's spec from its template, or from the agent that it forks, and from the request.
func (cr *creation) buildSpec() (err error) {
	request := cr.request
	sp := &cr.spec
	if cr.forkOf == nil {
		*sp, err = TemplateSpec(cr.caller, cr.ws, request.Type)
	} else {
		*sp = spec.Spec{Template: cr.forkSpec.Template, Tools: cr.forkSpec.Tools, ForkOf: cr.forkOf.ID}
		// The original's check and schema were for its own task. A fork has only those of the template.
		sp.Template.Check = cr.forkSpec.Defaults.Check
		sp.Template.OutputSchema = cr.forkSpec.Defaults.OutputSchema
		request.Model = cmp.Or(request.Model, cr.forkOf.Model)
		err = inheritPermissions(sp, cr.caller, cr.ws)
	}
	if err != nil {
		return err
	}
	if cr.forkSpec.Imported {
		restrictImported(sp, cr.caller, cr.ws)
	}
	sp.Defaults = spec.Defaults{Check: sp.Template.Check, OutputSchema: sp.Template.OutputSchema}
	sp.Template.Check = cmp.Or(strings.TrimSpace(request.Check), sp.Template.Check)
	if request.OutputSchema != "" {
		sp.Template.OutputSchema = json.RawMessage(request.OutputSchema)
	}
	if schema := sp.Template.OutputSchema; schema != nil {
		if _, err := output.Compile(schema); err != nil {
			return remedy.InvalidArgument("output_schema", `must be a JSON Schema, such as {"type":"object"}, but %v`, err)
		}
	}
	sp.DependsOn = idsOf(cr.dependencies)
	sp.Placeholders = spec.Placeholders{
		TeamName: cr.team.Name, TeamDescription: cr.team.Description,
		MemberName: request.Name, MemberDescription: request.Description, LeaderName: cr.caller.name(),
	}
	if parent := cr.caller.Worker; parent != nil {
		sp.ParentSession = parent.Agent.Session
	}
	sp.Models, cr.notes, err = chooseModels(cr.caller, cr.ws, request.Model, sp.Template)
	return err
}

// chooseModels returns a worker's model, followed by its fallbacks. The model is the requested one, else the template's,
// else the creator's. notes names the template's model and the fallbacks that are not set up, and so are passed over.
func chooseModels(c Caller, ws *workspace.Workspace, requested string, t templates.Template) (models, notes []string, err error) {
	inherited := creatorSpec(c, ws).Models
	var model string
	if requested != "" {
		if model, err = ws.Models.Resolve(requested); err != nil {
			return nil, nil, remedy.BlameArgument("model", err)
		}
	} else if own := catalog.ModelOf(t); own != "" {
		if model, err = ws.Models.Resolve(own); err != nil {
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
		if fallback, err := ws.Models.Resolve(name); err != nil {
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
	unset := remedy.Errorf(remedy.SetModel, "no model is set for workers.")
	return fmt.Errorf("%w %s Workers call a provider's API themselves: an IDE's subscription cannot pay for them", unset, found)
}

// assignment returns the new agent's first message: the prompt, and what its spec requires of it.
func (cr *creation) assignment() string {
	parts := []string{cr.request.Prompt}
	if cr.forkOf != nil {
		parts = slices.Insert(parts, 0, "You are now a fork of that conversation, and your name is "+cr.request.Name+". Your task:")
	} else if tasks := cr.spec.Tasks(); len(tasks) > 0 {
		parts = append(parts, "Your task list, to keep up to date with TaskUpdate:\n"+tasklist.Format(tasks))
	}
	if check := cr.spec.Template.Check; check != "" {
		parts = append(parts, "When you give your final answer, the server runs `"+check+"`. Your work is accepted only if that passes.")
	}
	if schema := cr.spec.Template.OutputSchema; schema != nil {
		parts = append(parts, "Your final answer must be only JSON that fits this schema:\n"+string(schema))
	}
	return strings.Join(parts, "\n\n")
}
