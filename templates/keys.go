package templates

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// native is our own format, whose keys are those of Template. Folding also matches other tools' spellings of them.
// Agentix's keys and tool names are among ours, so its files need no format of their own.
var native = &format{
	keys: map[string]readFunc{
		"description":          func(r *reader, n *document.Node) { r.t.Description = strings.TrimSpace(r.prose(n)) },
		"systemprompttemplate": func(r *reader, n *document.Node) { r.t.SystemPromptTemplate = r.text(n) },
		"prompt":               func(r *reader, n *document.Node) { r.t.Prompt = r.text(n) },
		"projectinstructions":  func(r *reader, n *document.Node) { r.t.ProjectInstructions = new(r.flag(n)) },
		"tools":                (*reader).tools,
		"disallowedtools":      (*reader).disallowedTools,
		"provider":             (*reader).provider,
		"model":                (*reader).model,
		"fallbackmodels":       func(r *reader, n *document.Node) { r.t.FallbackModels = append(r.t.FallbackModels, r.names(n)...) },
		"temperature":          func(r *reader, n *document.Node) { r.t.Temperature = new(r.number(n)) },
		"reasoningeffort":      (*reader).reasoningEffort,
		"maxoutputtokens":      func(r *reader, n *document.Node) { r.t.MaxOutputTokens = r.count(n, 1) },
		"contextconfig":        (*reader).contextConfig,
		"reactconfig":          (*reader).reactConfig,
		"taskscontext":         (*reader).tasksContext,
		"memory":               func(r *reader, n *document.Node) { r.t.Memory = r.choice(n) },
		"skills":               (*reader).skills,
		"disallowsystemskills": func(r *reader, n *document.Node) { r.t.DisallowSystemSkills = r.names(n) },
		"agenttype":            func(r *reader, n *document.Node) { r.t.AgentType = r.word(n) },
		"mcpservers":           (*reader).mcpServers,
		"commands":             (*reader).commands,
		"isolation":            func(r *reader, n *document.Node) { r.t.Isolation = r.choice(n) },
		"check":                func(r *reader, n *document.Node) { r.t.Check = r.text(n) },
		"outputschema":         func(r *reader, n *document.Node) { r.t.OutputSchema = r.rawJSON(n) },

		"permissioncontext":              (*reader).permissionContext,
		"overrideleadermode":             func(r *reader, n *document.Node) { r.t.OverrideLeaderMode = r.flag(n) },
		"extendleaderpermissionrules":    func(r *reader, n *document.Node) { r.t.ExtendLeaderPermissionRules = new(r.flag(n)) },
		"extendleaderworkingdirectories": func(r *reader, n *document.Node) { r.t.ExtendLeaderWorkingDirectories = new(r.flag(n)) },
	},
	// reader.typeName reads the first two. The others are notes for people.
	ignoredKeys: []string{"type", "name", "$schema", "id", "version", "author", "license", "category", "tags", "metadata"},
}

func (r *reader) provider(n *document.Node) { r.t.Provider = r.word(n) }

// model reads one model, or a list of them in order of preference.
func (r *reader) model(n *document.Node) {
	for _, name := range r.texts(n) {
		switch name = strings.TrimSpace(name); {
		case name == "" || strings.EqualFold(name, "inherit"):
		case r.t.Model == "":
			r.t.Model = name
		default:
			r.t.FallbackModels = append(r.t.FallbackModels, name)
		}
	}
}

func (r *reader) reasoningEffort(n *document.Node) { r.t.ReasoningEffort = r.choice(n) }

// commands reads our setting. Some collections list an agent's slash commands under that key, which means nothing here.
func (r *reader) commands(n *document.Node) {
	if n.IsCollection() {
		r.stray(r.root, n)
		return
	}
	r.t.Commands = r.choice(n)
}

func (r *reader) maxIters(n *document.Node) { r.t.ReactConfig.MaxIters = r.count(n, 1) }

func (r *reader) skills(n *document.Node) {
	if n.Kind == document.Map {
		r.codexSkills(n)
	} else if n.Kind == document.List || r.word(n) != "" {
		r.t.Skills = append([]string{}, r.names(n)...)
	}
}

func (r *reader) contextConfig(parent *document.Node) {
	c := &r.t.ContextConfig
	r.fields(parent, fieldTable{
		"triggerratio":      func(n *document.Node) { c.TriggerRatio = r.ratio(n) },
		"reserveratio":      func(n *document.Node) { c.ReserveRatio = r.ratio(n) },
		"toolresultlimit":   func(n *document.Node) { c.ToolResultLimit = r.count(n, 1) },
		"maximagenum":       func(n *document.Node) { c.MaxImageNum = new(r.count(n, 0)) },
		"compressionprompt": func(n *document.Node) { c.CompressionPrompt = r.text(n) },
	}, agentScopeOnlyKeys...)
}

func (r *reader) reactConfig(parent *document.Node) {
	r.fields(parent, fieldTable{
		"maxiters":                   r.maxIters,
		"structuredoutputgraceiters": func(n *document.Node) { r.t.ReactConfig.StructuredOutputGraceIters = new(r.count(n, 0)) },
		"stoponreject":               func(n *document.Node) { r.t.ReactConfig.StopOnReject = r.flag(n) },
	}, agentScopeOnlyKeys...)
}

func (r *reader) permissionContext(parent *document.Node) {
	p := &r.t.PermissionContext
	r.fields(parent, fieldTable{
		"mode":               func(n *document.Node) { p.Mode = string(r.mode(n)) },
		"workingdirectories": r.workingDirectories,
		"allow allowrules":   func(n *document.Node) { p.Allow = append(p.Allow, r.rules(n, false)...) },
		"ask askrules":       func(n *document.Node) { p.Ask = append(p.Ask, r.rules(n, true)...) },
		"deny denyrules":     func(n *document.Node) { p.Deny = append(p.Deny, r.rules(n, true)...) },
		"patterns":           r.patterns,
	})
}

func (r *reader) mode(n *document.Node) policy.Mode {
	if r.word(n) == "" {
		return ""
	}
	mode, err := policy.ParseMode(printable(n.Text))
	r.check(n, err)
	return mode
}

func (r *reader) patterns(list *document.Node) {
	for _, n := range items(list) {
		decision := r.decision(n.Get("decision"))
		rule := n.Get("rule")
		if r.word(rule) == "" {
			r.fail(n, "each needs a rule and a decision")
		}
		r.addPatterns(decision, r.translate(rule, decision != allow)...)
	}
}

func (r *reader) decision(n *document.Node) string {
	decision := r.choice(n)
	r.check(n, oneOf(decision, allow, ask, deny))
	return decision
}

func (r *reader) addPatterns(decision string, rules ...string) {
	for _, rule := range rules {
		r.t.PermissionContext.Patterns = append(r.t.PermissionContext.Patterns, Pattern{Rule: rule, Decision: decision})
	}
}

func (r *reader) tasksContext(parent *document.Node) {
	c := &r.t.TasksContext
	r.fields(parent, fieldTable{
		"tasks": func(n *document.Node) { c.Tasks = append(c.Tasks, readEach(items(n), r.task)...) },
	})
}

func (r *reader) task(parent *document.Node) (task Task) {
	if parent.Kind != document.Map {
		return Task{Subject: r.text(parent)}
	}
	underscores := strings.NewReplacer("-", "_", " ", "_")
	r.fields(parent, fieldTable{
		"id":          func(n *document.Node) { task.ID = r.word(n) },
		"subject":     func(n *document.Node) { task.Subject = r.text(n) },
		"description": func(n *document.Node) { task.Description = r.text(n) },
		"state":       func(n *document.Node) { task.State = underscores.Replace(r.choice(n)) },
		"owner":       func(n *document.Node) { task.Owner = r.word(n) },
		"blocks":      func(n *document.Node) { task.Blocks = r.names(n) },
		"blockedby":   func(n *document.Node) { task.BlockedBy = r.names(n) },
		"metadata":    func(n *document.Node) { task.Metadata = r.rawJSON(n) },
	}, agentScopeOnlyKeys...)
	r.check(parent, task.validate())
	return task
}
