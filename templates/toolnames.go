package templates

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// noTools is the tool list of a worker that has none: every worker can talk to its team.
const noTools = "TeamSay"

// builtInTool returns our spelling of a built-in tool's name, or "".
func builtInTool(name string) string {
	for _, own := range [...]string{
		"Read", "Write", "Edit", "Glob", "Grep", "Bash", "WebFetch", "WebSearch", "Skill", "Memory",
		"TaskCreate", "TaskGet", "TaskList", "TaskUpdate", "TeamSay", "TeamCreate", "TeamDelete", "TemplateList", "ListTools",
		"AgentCreate", "AgentWait", "AgentRead", "AgentStop", "AgentList", "AgentApprove", "AgentMerge",
	} {
		if strings.EqualFold(own, name) {
			return own
		}
	}
	return ""
}

func taskTools() []string { return []string{"TaskCreate", "TaskGet", "TaskList", "TaskUpdate"} }

// followUpTools go with AgentCreate. Other formats have one delegation tool that also does their work.
func followUpTools() []string { return []string{"AgentWait", "AgentRead", "AgentStop"} }

// toolsFor returns our names for a tool. An unknown name is kept, as it may be a Go program's or an MCP server's tool.
// A file of our own format gets only Claude Code's names translated, unless restricting is set: a name in a deny or
// ask list is translated from every format, so that no restriction is lost.
func (r *reader) toolsFor(name string, restricting bool) []string {
	own := builtInTool(name)
	foreign := len(r.formats) > 0
	if tools := foreignTool(r.formats, name); tools != nil && name != own {
		return tools
	}
	if own != "" {
		return []string{own}
	}
	if tools := claudeTools.lookUp(strings.ToLower(name)); tools != nil {
		return tools
	}
	switch tools := foreignTool(r.allFormats, name); {
	case tools != nil && foreign:
		return tools
	case tools != nil && restricting:
		return append(tools, name)
	case foreign:
		return []string{cmp.Or(copilotMCPTool(name), geminiMCPTool(name), name)}
	}
	return []string{cmp.Or(copilotMCPTool(name), name)}
}

// foreignTool returns what the first format that knows a tool's name makes of it.
func foreignTool(formats []*format, name string) []string {
	for _, f := range formats {
		if tools := f.translate(name); tools != nil {
			return tools
		}
	}
	return nil
}

// translate returns our rules for a tool's name or a rule, in any format.
func (r *reader) translate(n *document.Node, restricting bool) []string {
	name, content, scoped := strings.Cut(r.word(n), "(")
	if !scoped {
		return r.toolsFor(name, restricting)
	}
	name = strings.TrimSpace(name)
	content, closed := strings.CutSuffix(content, ")")
	if !closed {
		r.fail(n, "%q lacks its closing bracket; a rule is Tool or Tool(content)", printable(n.Text))
	}
	var rules []string
	for _, tool := range r.toolsFor(name, restricting) {
		tool, _, _ = strings.Cut(tool, "(")
		contents := []string{geminiContent(name, content)}
		if tool == "AgentCreate" {
			contents = strings.Split(content, ",")
		}
		for _, each := range contents {
			rules = append(rules, r.rule(n, tool, strings.TrimSpace(each)))
		}
	}
	return rules
}

// rule writes Tool(content), and checks it while its line is known.
func (r *reader) rule(n *document.Node, tool, content string) string {
	rule := tool + "(" + content + ")"
	r.check(n, errorOf(policy.ParseRule(rule)))
	return rule
}

// toolNodes reads a list of tools. A string without commas may separate them with spaces.
func (r *reader) toolNodes(n *document.Node) []*document.Node {
	names := r.nameNodes(n)
	if n.Kind == document.List || len(names) != 1 || strings.Contains(n.Text, " (") {
		return names
	}
	names = nil
	for _, name := range splitOutsideBrackets(strings.Trim(n.Text, "[]-\"' \n"), unicode.IsSpace) {
		if name != "" {
			names = append(names, &document.Node{Kind: document.String, Key: n.Key, Line: n.Line, Text: name})
		}
	}
	return names
}

func (r *reader) tools(n *document.Node) {
	if n.Kind == document.Map {
		r.toolSwitches(n)
		return
	}
	var tools []string
	names := r.toolNodes(n)
	switch document.Fold(n.Text) {
	case "all", "alltools":
		tools = []string{"*"}
	case "inherit":
		return
	case "none":
		tools = []string{noTools}
	default:
		for _, name := range names {
			ours := r.translate(name, false)
			tools = append(tools, ours...)
			if len(ours) > 0 && isRuleOf("AgentCreate", ours[0]) && !strings.HasPrefix(document.Fold(name.Text), "agentcreate") {
				tools = append(tools, followUpTools()...)
			}
		}
	}
	if len(tools) == 0 && len(names) > 0 {
		r.warn(n, "none of the listed tools has a counterpart here, so the worker gets no tools")
	}
	if len(tools) == 0 && (len(names) > 0 || slices.ContainsFunc(r.formats, func(f *format) bool { return f.emptyMeansNone })) {
		tools = []string{noTools}
	}
	r.t.Tools = dedupeTools(tools)
}

func (r *reader) disallowedTools(n *document.Node) {
	for _, name := range r.toolNodes(n) {
		r.disallow(r.translate(name, true)...)
	}
}

func (r *reader) disallow(tools ...string) {
	r.t.DisallowedTools = append(r.t.DisallowedTools, tools...)
}

// rules reads an allow, ask or deny list.
func (r *reader) rules(n *document.Node, restricting bool) []string {
	if n.Kind == document.Map || (len(n.Items) > 0 && n.Items[0].Kind == document.Map && strings.HasSuffix(n.Name(), "rules")) {
		return r.agentScopeRules(n, restricting)
	}
	var rules []string
	for _, name := range r.nameNodes(n) {
		rules = append(rules, r.translate(name, restricting)...)
	}
	return rules
}

func isRuleOf(tool, rule string) bool { return rule == tool || strings.HasPrefix(rule, tool+"(") }

// dedupeTools drops repeats from a list of tools, and the rules of a tool that it also names whole.
func dedupeTools(tools []string) []string {
	listed, seen := map[string]bool{}, map[string]bool{}
	for _, tool := range tools {
		listed[tool] = true
	}
	return slices.DeleteFunc(tools, func(rule string) bool {
		tool, _, scoped := strings.Cut(rule, "(")
		repeated := seen[rule]
		seen[rule] = true
		return repeated || (scoped && listed[tool])
	})
}

// mcpTool names a server's tool, or for "*" the whole server, in the characters that a tool's name may have.
func mcpTool(alias, tool string) string {
	name := "mcp__" + alias
	if tool != "*" {
		name += "__" + tool
	}
	return policy.ToolPattern(name)
}
