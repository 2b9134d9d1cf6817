package team

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/output"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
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
	sp, err := findTemplate(c, ws, templateType)
	if err != nil {
		return spec.Spec{}, err
	}
	limitTools(&sp, c, ws)
	err = inheritPermissions(&sp, c, ws)
	return sp, err
}

// findTemplate returns a spec with only a template and the tools that it names, or inherits from the caller.
func findTemplate(c Caller, ws *workspace.Workspace, templateType string) (spec.Spec, error) {
	entry, err := ws.Catalog.Find(templateType)
	if err != nil {
		return spec.Spec{}, remedy.BlameArgument("subagent_type", err)
	}
	tools := ws.Catalog.Tools(entry, creatorSpec(c, ws).Tools)
	return spec.Spec{Template: entry.Template, Tools: tools, Untrusted: entry.Untrusted}, nil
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
	sp.Permissions = []policy.Context{own}
	if len(sp.Tools.Ceiling) > 0 { // A call must pass every context, so it keeps to both the template's list and the user's.
		own.Only = sp.Tools.Ceiling
		sp.Permissions = append(sp.Permissions, own)
	}
	sp.Permissions = append(sp.Permissions, creator.Permissions...)
	sp.Forbid = creator.Forbid
	sp.Sandbox = creator.Sandbox
	sp.SandboxAccess = creator.SandboxAccess
	sp.Confined = creator.Confined
	sp.Untrusted = sp.Untrusted || creator.Untrusted
	return err
}

// buildSpec makes the new agent's spec from its template, or from the agent that it forks, and from the request.
func (cr *creation) buildSpec() (err error) {
	request := cr.request
	sp := &cr.spec
	if cr.forkOf == nil {
		if *sp, err = findTemplate(cr.caller, cr.ws, request.Type); err != nil {
			return err
		}
	} else {
		*sp = spec.Spec{Template: cr.forkSpec.Template, Tools: cr.forkSpec.Tools, ForkOf: cr.forkOf.ID, Untrusted: cr.forkSpec.Untrusted}
		// The original's check and schema were for its own task. A fork has only those of the template.
		sp.Template.Check = cr.forkSpec.Defaults.Check
		sp.Template.OutputSchema = cr.forkSpec.Defaults.OutputSchema
		request.Model = cmp.Or(request.Model, cr.forkOf.Model)
	}
	cr.notes = limitTools(sp, cr.caller, cr.ws)
	if err := inheritPermissions(sp, cr.caller, cr.ws); err != nil {
		return err
	}
	if cr.forkSpec.Imported {
		restrictImported(sp, cr.caller, cr.ws)
	}
	sp.Defaults = spec.Defaults{Check: sp.Template.Check, OutputSchema: sp.Template.OutputSchema}
	sp.Template.Check = cmp.Or(strings.TrimSpace(request.Check), sp.Template.Check)
	sp.CheckApproved = cr.caller.Person && strings.TrimSpace(request.Check) != ""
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
	if request.Attempts > 0 {
		return cr.setModelsOfAttempts(request.Model)
	}
	return cr.setModels(request.Model)
}

// briefingOf returns what a new agent is told just before its prompt, which ends its first message: what its spec requires
// of it. It returns "" if the prompt can stand alone. afterResults says that its dependencies' results come before.
func briefingOf(a *db.Agent, sp spec.Spec, afterResults bool) string {
	var parts []string
	if sp.ForkOf != "" {
		parts = append(parts, "You are now a fork of that conversation, and your name is "+a.Name+".")
	} else if tasks := sp.Tasks(); len(tasks) > 0 {
		parts = append(parts, "Your task list, to keep up to date with TaskUpdate:\n"+tasklist.Format(tasks))
	}
	if check := sp.Template.Check; check != "" {
		parts = append(parts, "When you give your final answer, the server runs `"+check+"`. Your work is accepted only if that passes.")
	}
	if schema := sp.Template.OutputSchema; schema != nil {
		parts = append(parts, "Your final answer must be only JSON that fits this schema:\n"+string(schema))
	}
	if len(parts) == 0 && !afterResults {
		return ""
	}
	return strings.Join(append(parts, "Your task:"), "\n\n")
}
