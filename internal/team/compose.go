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

// creator is what a new worker inherits from: the configuration, or the worker that creates it.
type creator struct {
	tools    catalog.Toolset
	chain    []policy.Context // empty for the leader, whose context binds nobody once it is inherited
	nearby   policy.Context
	forbid   []policy.Rule
	apart    bool
	sandbox  string
	openings spec.SandboxAccess
	confined bool
	models   []string
}

func creatorOf(c Caller, ws *workspace.Workspace) creator {
	if c.Worker == nil {
		cfg := ws.Config
		return creator{
			tools: ws.Catalog.LeaderTools(), nearby: cfg.Permissions, forbid: cfg.Forbid, sandbox: cfg.Sandbox, confined: cfg.MultiUser(),
			models: append([]string{cfg.Model}, cfg.FallbackModels...), openings: spec.SandboxAccess{Network: cfg.SandboxNetwork, Writable: cfg.SandboxWritable},
		}
	}
	r := c.Worker.Spec
	if len(r.Models) == 0 { // it was imported where no model was set
		r.Models = []string{ws.Config.Model}
	}
	return creator{
		tools: r.Tools, chain: r.Chain, nearby: r.Chain[0], forbid: r.Forbid, apart: r.IgnoresLeaderRules, sandbox: r.Sandbox, confined: r.Confined, models: r.Models,
		openings: r.SandboxAccess,
	}
}

// Preview returns the spec that the caller's worker of a template would have, but for its model.
func (s *Service) Preview(c Caller, templateType string) (spec.Spec, error) {
	ws, err := s.Workspaces.Get(c.Workspace)
	if err != nil {
		return spec.Spec{}, err
	}
	return preview(c, ws, templateType)
}

func preview(c Caller, ws *workspace.Workspace, templateType string) (spec.Spec, error) {
	entry, err := ws.Catalog.Find(templateType)
	if err != nil {
		return spec.Spec{}, remedy.BlameArgument("subagent_type", err)
	}
	from := creatorOf(c, ws)
	r := spec.Spec{Template: entry.Template, Tools: ws.Catalog.Tools(entry.Template, from.tools)}
	err = from.permit(&r, c.Workspace)
	return r, err
}

// permit gives a spec its permissions.
func (from creator) permit(r *spec.Spec, dir string) error {
	own, err := catalog.Permissions(r.Template, r.Tools, from.nearby, dir)
	r.Chain, r.Forbid = append([]policy.Context{own}, from.chain...), from.forbid
	r.Sandbox, r.SandboxAccess, r.Confined = from.sandbox, from.openings, from.confined
	r.IgnoresLeaderRules = from.apart || len(from.chain) == 0 && !*r.Template.WithDefaults().ExtendLeaderPermissionRules
	return err
}

// compose returns a new agent's spec, and what its creator should know about it.
func compose(c Caller, ws *workspace.Workspace, request CreateRequest, origin origin) (r spec.Spec, notes []string, err error) {
	from := creatorOf(c, ws)
	if source := origin.source; source != nil {
		was := origin.recipe
		r = spec.Spec{Template: was.Template, Tools: was.Tools, ForkOf: source.ID}
		// The check and the schema were for the parent's task. A fork has only those of its template.
		r.Template.Check, r.Template.OutputSchema = was.Defaults.Check, was.Defaults.OutputSchema
		request.Model = cmp.Or(request.Model, source.Model)
		if err = from.permit(&r, c.Workspace); was.Imported {
			distrust(c, ws, &r)
		}
	} else {
		r, err = preview(c, ws, request.Type)
	}
	if err != nil {
		return r, nil, err
	}
	r.Defaults = spec.Defaults{Check: r.Template.Check, OutputSchema: r.Template.OutputSchema}
	r.Template.Check = cmp.Or(strings.TrimSpace(request.Check), r.Template.Check)
	if request.OutputSchema != "" {
		r.Template.OutputSchema = json.RawMessage(request.OutputSchema)
	}
	if schema := r.Template.OutputSchema; schema != nil {
		if _, err := output.Compile(schema); err != nil {
			return r, nil, remedy.InvalidArgument("output_schema", "must be a JSON Schema, such as {\"type\":\"object\"}, but %v", err)
		}
	}
	r.DependsOn = idsOf(origin.needs)
	r.Placeholders = spec.Placeholders{
		TeamName: origin.team.Name, TeamDescription: origin.team.Description,
		MemberName: request.Name, MemberDescription: request.Description, LeaderName: c.name(),
	}
	if c.Worker != nil {
		r.ParentSession = c.Worker.Agent.Session
	}
	r.Models, notes, err = chooseModels(ws, request.Model, r.Template, from.models)
	return r, notes, err
}

// chooseModels returns a worker's model and then its fallbacks. inherited are its creator's.
func chooseModels(ws *workspace.Workspace, asked string, t templates.Template, inherited []string) (models, notes []string, err error) {
	var model string
	if asked != "" {
		if model, err = ws.Models.Resolve(asked); err != nil {
			return nil, nil, remedy.BlameArgument("model", err)
		}
	} else if own := catalog.ModelOf(t); own != "" {
		if model, err = ws.Models.Resolve(own); err != nil {
			notes = append(notes, fmt.Sprintf("Template %s names the model %q, which is not set up here, so the worker runs on its creator's.", t.Type, own))
		}
	}
	if model == "" {
		if inherited[0] == "" {
			return nil, nil, noModel(ws)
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

func noModel(ws *workspace.Workspace) error {
	found := "No provider's key was found, such as OPENAI_API_KEY or ANTHROPIC_API_KEY."
	if keys := ws.Models.KeysFound(); len(keys) > 0 {
		found = "Keys found: " + strings.Join(keys, ", ") + "; a key alone never starts spending."
	}
	unset := remedy.Errorf(remedy.SetModel, "no model is set for workers.")
	return fmt.Errorf("%w %s Workers call a provider's API themselves: an IDE's subscription cannot pay for them", unset, found)
}

// assignment returns a worker's first message.
func assignment(request CreateRequest, r spec.Spec) string {
	parts := []string{request.Prompt}
	if r.ForkOf != "" {
		parts = []string{fmt.Sprintf("You are now a fork of that conversation, and your name is %s. Your task:", request.Name), request.Prompt}
	} else if tasks := r.Tasks(); len(tasks) > 0 {
		parts = append(parts, "Your task list, to keep up to date with TaskUpdate:\n"+tasklist.Format(tasks))
	}
	if r.Template.Check != "" {
		parts = append(parts, fmt.Sprintf("When you give your final answer, the server runs `%s`. Your work is accepted only if that passes.", r.Template.Check))
	}
	if r.Template.OutputSchema != nil {
		parts = append(parts, fmt.Sprintf("Your final answer must be only JSON that fits this schema:\n%s", r.Template.OutputSchema))
	}
	return strings.Join(parts, "\n\n")
}
