package templates

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

// opencode is opencode's format: Markdown in .opencode/agent or .opencode/agents.
var opencode = &format{
	paths:      []string{"/.opencode/agent", "/opencode/agent"},
	markerKeys: []string{"mode", "permission", "steps", "maxsteps"},
	tools:      opencodeTools,
	keys: map[string]readFunc{
		"permission": (*reader).opencodePermission, "permissions": (*reader).opencodePermission,
		"steps": (*reader).maxIters, "maxsteps": (*reader).maxIters,
		"disable": (*reader).disabled, "disabled": (*reader).disabled,
		"mode": (*reader).opencodeMode,
	},
	ignoredKeys: []string{"hidden", "topp", "variant", "options", "textverbosity"},
}

var opencodeTools = toolTable{
	"edit": {"Edit", "Write"}, "patch": {"Edit", "Write"}, "list": {"Glob"},
	"question": {}, "codesearch": {}, "doom_loop": {},
}

func (r *reader) disabled(n *document.Node) {
	if r.flag(n) {
		r.fail(n, "this agent is switched off; remove the key to use it")
	}
}

// opencodeMode reads mode. opencode's own values say where it shows an agent, and are ignored. A permission mode that
// someone wrote there is kept.
func (r *reader) opencodeMode(n *document.Node) {
	if mode, err := policy.ParseMode(n.Text); err == nil {
		r.statedModes = append(r.statedModes, mode)
	} else if !isOpencodeMode(n.Text) {
		r.warn(n, "mode %q is ignored; for a permission mode, %v", printable(n.Text), err)
	}
}

func isOpencodeMode(mode string) bool {
	return slices.Contains([]string{"primary", "subagent", "all", "agent"}, strings.ToLower(mode))
}

// opencodeNames returns our names for a key of tools or permission, which may be a wildcard or SERVER_TOOL.
func (r *reader) opencodeNames(key string) []string {
	if key == "*" {
		all := []string{"Read", "Edit", "Write", "Glob", "Grep", "Bash", "WebFetch", "WebSearch", "Skill", "AgentCreate", "mcp__*"}
		return append(all, taskTools()...)
	}
	if tools := opencodeTools.lookUp(strings.ToLower(key)); tools != nil {
		return tools
	}
	if prefix, wild := strings.CutSuffix(key, "*"); wild {
		own := slices.DeleteFunc(r.opencodeNames("*"), func(tool string) bool { return !strings.HasPrefix(document.Fold(tool), prefix) })
		if len(own) > 0 {
			return own
		}
		if alias, whole := strings.CutSuffix(prefix, "_"); whole {
			return []string{mcpTool(alias, "*")}
		}
	}
	if tools := r.toolsFor(key, true); len(tools) != 1 || tools[0] != key || builtInTool(key) != "" {
		return slices.DeleteFunc(tools, func(tool string) bool { return tool == key && builtInTool(key) == "" })
	}
	var splits []string // either name may hold an underscore, so SERVER may end at any of them
	for i, c := range key {
		if c == '_' && len(splits) < 8 && !strings.Contains(key, "__") {
			splits = append(splits, mcpTool(key[:i], key[i+1:]))
		}
	}
	if len(splits) == 0 {
		return []string{key}
	}
	return splits
}

// switches records which tools a file turns on and off. The rest stay on, unless "*" is off.
type switches struct {
	on     map[string]bool
	allOff bool
}

func (s *switches) set(key string, tools []string, on bool) {
	if key == "*" {
		s.allOff = !on
	}
	for _, tool := range tools {
		s.on = setEntry(s.on, tool, on)
	}
}

func (r *reader) applySwitches(s switches) {
	tools := slices.Sorted(maps.Keys(s.on))
	if !s.allOff || len(r.t.Tools) > 0 {
		off := slices.DeleteFunc(tools, func(tool string) bool { return s.on[tool] })
		r.disallow(off...)
		return
	}
	on := slices.DeleteFunc(tools, func(tool string) bool { return !s.on[tool] })
	if s.on["AgentCreate"] {
		on = append(on, followUpTools()...)
	}
	r.t.Tools = dedupeTools(append(on, noTools))
}

// isStray reports whether an entry in a map of tools is something else. fits says whether its value is of the map's kind.
// A wrong value for what may be a tool is not stray: it is an error, since it was perhaps meant to restrict.
func (r *reader) isStray(n *document.Node, fits bool) bool {
	if builtInTool(n.Key) != "" || opencodeTools.lookUp(strings.ToLower(n.Key)) != nil || strings.Contains(n.Key, "*") {
		return false
	}
	if r.keyReader(n.Name()) != nil {
		return true
	}
	mayBeTool := !slices.Equal(r.opencodeNames(n.Key), []string{n.Key})
	return !fits && (!mayBeTool || (n.Kind != document.String && n.Kind != document.Map))
}

// holdsDecisions reports whether n is a decision, or a map with one.
func holdsDecisions(n *document.Node) bool {
	isDecision := slices.Contains([]string{allow, ask, deny}, strings.ToLower(strings.TrimSpace(n.Text)))
	return isDecision || (n.Kind == document.Map && slices.ContainsFunc(n.Items, holdsDecisions))
}

// toolSwitches reads tools as a map of true and false. A tool's own name beats one that only implies it.
func (r *reader) toolSwitches(n *document.Node) {
	var s switches
	for _, entry := range n.Items {
		if _, isFlag := flagOf(entry.Text); r.isStray(entry, isFlag && !entry.IsCollection()) {
			r.stray(n, entry)
			continue
		}
		s.set(entry.Key, r.opencodeNames(entry.Key), r.flag(entry))
	}
	for _, entry := range n.Items {
		if own := builtInTool(entry.Key); own != "" {
			s.set(own, []string{own}, r.flag(entry))
		}
	}
	// Without a switch of its own, Write follows edit and not patch.
	if edit := n.Get("edit"); edit.Kind != document.Null && n.Get("write").Kind == document.Null {
		s.set("", []string{"Write"}, r.flag(edit))
	}
	r.applySwitches(s)
}

// opencodePermission reads decisions by tool and pattern. A tool that ends up wholly denied is not offered.
func (r *reader) opencodePermission(n *document.Node) {
	var s switches
	ours := &document.Node{Kind: document.Map, Key: n.Key, Line: n.Line}
	for _, entry := range r.byPattern(n) {
		switch {
		case isPermissionContextKey(entry):
			ours.Items = append(ours.Items, entry)
		case entry.Name() == "externaldirectory":
			r.externalDirectories(entry)
		case r.isStray(entry, holdsDecisions(entry)):
			r.stray(n, entry)
		default:
			r.toolPermission(entry, &s)
		}
	}
	if len(ours.Items) > 0 {
		r.permissionContext(ours)
		r.statedModes = append(r.statedModes, policy.Mode(r.t.PermissionContext.Mode))
	}
	r.deferred = append(r.deferred, func() { r.applySwitches(s) })
}

// isPermissionContextKey reports whether an entry is written like one of the configuration's permissions.
func isPermissionContextKey(n *document.Node) bool {
	if n.Name() == "mode" {
		return !isOpencodeMode(n.Text)
	}
	return slices.Contains([]string{allow, ask, deny, "allowrules", "askrules", "denyrules", "patterns", "workingdirectories"}, n.Name())
}

// toolPermission reads the decisions for one key of permission.
func (r *reader) toolPermission(entry *document.Node, s *switches) {
	tools := r.opencodeNames(entry.Key)
	for _, pattern := range r.decisions(entry) {
		decision := r.decision(pattern)
		if decision != deny || matchesAll(pattern.Key) {
			s.set(entry.Key, tools, decision != deny)
		}
		for _, tool := range tools {
			r.addPatterns(decision, r.opencodeRules(pattern, tool, decision)...)
		}
	}
}

// byPattern returns the entries of a map of decisions. A single decision is read as {"*": decision}.
func (r *reader) byPattern(n *document.Node) []*document.Node {
	if n.Kind == document.String {
		r.decision(n)
		return []*document.Node{{Kind: document.String, Line: n.Line, Key: "*", Text: n.Text}}
	}
	return r.entries(n)
}

// decisions is byPattern for one tool, without the keys that have slipped there from the top of the file.
func (r *reader) decisions(n *document.Node) (patterns []*document.Node) {
	for _, entry := range r.byPattern(n) {
		isDecision := !entry.IsCollection() && holdsDecisions(entry)
		if !isDecision && r.keyReader(entry.Name()) != nil {
			r.stray(r.root.Get("permission"), entry)
		} else {
			patterns = append(patterns, entry)
		}
	}
	return patterns
}

func matchesAll(pattern string) bool { return strings.Trim(pattern, "*") == "" || pattern == "**/*" }

// opencodeRules translates one pattern. Where our rules cannot say the same, an ask or deny covers the whole tool, and
// an allow is dropped.
func (r *reader) opencodeRules(n *document.Node, tool, decision string) []string {
	tool, _, _ = strings.Cut(tool, "(")
	pattern := n.Key
	switch {
	case matchesAll(pattern) && decision == allow && takesPaths(tool):
		return []string{tool + "(**)"} // opencode still asks outside the project
	case matchesAll(pattern):
		return []string{tool}
	case tool == "Read" || tool == "Edit" || tool == "Write":
		return r.pathRules(n, tool, pattern)
	case tool == "Bash" && decision != allow:
		return []string{r.rule(n, tool, strings.ReplaceAll(pattern, "?", "*"))}
	case tool == "Bash" || tool == "AgentCreate" || tool == "Skill":
		return []string{r.rule(n, tool, pattern)}
	case tool == "WebFetch":
		_, address, _ := strings.Cut(pattern, "://")
		host, path, _ := strings.Cut(address, "/")
		if isIdentifier(strings.TrimPrefix(host, "*.")) && (decision != allow || path == "*") {
			return []string{r.rule(n, tool, "domain:"+host)}
		}
	}
	if decision == allow {
		r.warn(n, "%s has no rule like %q, so this allow is left out", tool, printable(pattern))
		return nil
	}
	r.warn(n, "%s has no rule like %q, so this %s holds for all its calls", tool, printable(pattern), decision)
	return []string{tool}
}

// externalDirectories reads the decisions for paths outside the project. A folder that is allowed by name may also be
// read without approval.
func (r *reader) externalDirectories(n *document.Node) {
	for _, pattern := range r.decisions(n) {
		decision := r.decision(pattern)
		if matchesAll(pattern.Key) {
			r.addPatterns(decision, "Outside")
			continue
		}
		r.addPatterns(decision, r.pathRules(pattern, "Outside", pattern.Key)...)
		if decision == allow {
			r.t.PermissionContext.Allow = append(r.t.PermissionContext.Allow, r.pathRules(pattern, "Read", pattern.Key)...)
		}
	}
}

func takesPaths(tool string) bool {
	return slices.Contains([]string{"Read", "Edit", "Write", "Glob", "Grep"}, tool)
}

// pathRules turns a pattern whose * also matches "/" into rules with globs.
func (r *reader) pathRules(n *document.Node, tool, pattern string) []string {
	if rest, ok := strings.CutPrefix(pattern, "$HOME"); ok {
		pattern = "~" + rest
	}
	var parts []string
	for part := range strings.SplitSeq(pattern, "/") {
		if strings.HasPrefix(part, "*") && (len(parts) == 0 || parts[len(parts)-1] != "**") {
			parts = append(parts, "**")
		}
		if part == "" || strings.Trim(part, "*") != "" {
			parts = append(parts, strings.ReplaceAll(part, "**", "*"))
		}
	}
	glob := strings.Join(parts, "/")
	rules := []string{r.rule(n, tool, glob)}
	if strings.HasSuffix(glob, "*") && !strings.HasSuffix(glob, "**") {
		rules = append(rules, r.rule(n, tool, glob+"/**"))
	}
	return rules
}
