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
	r.fields(parent, func(n *document.Node) bool {
		switch n.Name() {
		case "triggerratio":
			c.TriggerRatio = r.ratio(n)
		case "reserveratio":
			c.ReserveRatio = r.ratio(n)
		case "toolresultlimit":
			c.ToolResultLimit = r.count(n, 1)
		case "maximagenum":
			c.MaxImageNum = new(r.count(n, 0))
		case "compressionprompt":
			c.CompressionPrompt = r.text(n)
		default:
			return isAgentScopeOnly(n)
		}
		return true
	})
}

func (r *reader) reactConfig(parent *document.Node) {
	r.fields(parent, func(n *document.Node) bool {
		switch n.Name() {
		case "maxiters":
			r.maxIters(n)
		case "structuredoutputgraceiters":
			r.t.ReactConfig.StructuredOutputGraceIters = new(r.count(n, 0))
		case "stoponreject":
			r.t.ReactConfig.StopOnReject = r.flag(n)
		default:
			return isAgentScopeOnly(n)
		}
		return true
	})
}

func (r *reader) permissionContext(parent *document.Node) {
	p := &r.t.PermissionContext
	r.fields(parent, func(n *document.Node) bool {
		switch n.Name() {
		case "mode":
			p.Mode = string(r.mode(n))
		case "workingdirectories":
			p.WorkingDirectories = append(p.WorkingDirectories, r.workingDirectories(n)...)
		case "allow", "allowrules":
			p.Allow = append(p.Allow, r.rules(n, false)...)
		case "ask", "askrules":
			p.Ask = append(p.Ask, r.rules(n, true)...)
		case "deny", "denyrules":
			p.Deny = append(p.Deny, r.rules(n, true)...)
		case "patterns":
			for _, item := range items(n) {
				r.pattern(item)
			}
		default:
			return false
		}
		return true
	})
}

func (r *reader) mode(n *document.Node) policy.Mode {
	if r.word(n) == "" {
		return ""
	}
	mode, err := policy.ParseMode(printable(n.Text))
	if err != nil {
		r.fail(n, "%v", err)
	}
	return mode
}

func (r *reader) pattern(n *document.Node) {
	decision := r.decision(n.Get("decision"))
	rule := n.Get("rule")
	if r.word(rule) == "" {
		r.fail(n, "each needs a rule and a decision")
	}
	r.addPatterns(decision, r.translate(rule, decision != allow)...)
}

func (r *reader) decision(n *document.Node) string {
	decision := r.choice(n)
	if err := oneOf(decision, allow, ask, deny); err != nil {
		r.fail(n, "%v", err)
	}
	return decision
}

func (r *reader) addPatterns(decision string, rules ...string) {
	for _, rule := range rules {
		r.t.PermissionContext.Patterns = append(r.t.PermissionContext.Patterns, Pattern{Rule: rule, Decision: decision})
	}
}

func (r *reader) tasksContext(parent *document.Node) {
	r.fields(parent, func(n *document.Node) bool {
		if n.Name() != "tasks" {
			return false
		}
		for _, item := range items(n) {
			r.t.TasksContext.Tasks = append(r.t.TasksContext.Tasks, r.task(item))
		}
		return true
	})
}

func (r *reader) task(parent *document.Node) (task Task) {
	if parent.Kind != document.Map {
		return Task{Subject: r.text(parent)}
	}
	r.fields(parent, func(n *document.Node) bool {
		switch n.Name() {
		case "id":
			task.ID = r.word(n)
		case "subject":
			task.Subject = r.text(n)
		case "description":
			task.Description = r.text(n)
		case "state":
			task.State = strings.NewReplacer("-", "_", " ", "_").Replace(r.choice(n))
		case "owner":
			task.Owner = r.word(n)
		case "blocks":
			task.Blocks = r.names(n)
		case "blockedby":
			task.BlockedBy = r.names(n)
		case "metadata":
			task.Metadata = r.rawJSON(n)
		default:
			return isAgentScopeOnly(n)
		}
		return true
	})
	if err := task.validate(); err != nil {
		r.fail(parent, "%v", err)
	}
	return task
}
