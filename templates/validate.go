package templates

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

const (
	allow = "allow"
	ask   = "ask"
	deny  = "deny"

	maxTypeSize = 128
)

// fieldError is a wrong value. Its field is a path such as react_config.max_iters.
type fieldError struct {
	field string
	err   error
}

func (e *fieldError) Error() string { return e.field + ": " + e.err.Error() }

func (e *fieldError) Unwrap() error { return e.err }

// Validate reports the first field whose value is wrong, with the valid choices.
// An empty description and an unknown tool are no errors.
func (t Template) Validate() error {
	_, formatErr := Placeholders{}.fill(t.SystemPromptTemplate)
	context := t.ContextConfig.withDefaults()
	permissions := t.PermissionContext
	for _, check := range []fieldError{
		{"type", require(isFullType(t.Type), `must be a name of letters, digits, "-", "_" and ".", in at most 128 bytes`)},
		{"system_prompt_template", formatErr},
		{"tools", validateEach(t.Tools, validateTool)},
		{"disallowed_tools", validateEach(t.DisallowedTools, validateTool)},
		{"temperature", require(t.Temperature == nil || (*t.Temperature >= 0 && *t.Temperature <= 2), "must be from 0 to 2")},
		{"max_output_tokens", notNegative(&t.MaxOutputTokens)},
		{"context_config.trigger_ratio", require(context.TriggerRatio > 0 && context.TriggerRatio < 1, "must be above 0 and below 1")},
		{"context_config.reserve_ratio", require(context.ReserveRatio > 0 && context.ReserveRatio < context.TriggerRatio,
			"must be above 0 and below trigger_ratio")},
		{"context_config.tool_result_limit", notNegative(&context.ToolResultLimit)},
		{"context_config.max_image_num", notNegative(context.MaxImageNum)},
		{"react_config.max_iters", notNegative(&t.ReactConfig.MaxIters)},
		{"react_config.structured_output_grace_iters", notNegative(t.ReactConfig.StructuredOutputGraceIters)},
		{"permission_context.mode", errorOf(policy.ParseMode(cmp.Or(permissions.Mode, string(policy.Default))))},
		{"permission_context.allow", errorOf(policy.ParseRules(permissions.Allow))},
		{"permission_context.ask", errorOf(policy.ParseRules(permissions.Ask))},
		{"permission_context.deny", errorOf(policy.ParseRules(permissions.Deny))},
		{"permission_context.patterns", validateEach(permissions.Patterns, Pattern.validate)},
		{"tasks_context.tasks", validateTasks(t.TasksContext.Tasks)},
		{"memory", oneOf(cmp.Or(t.Memory, "none"), "none", "user", "project", "local")},
		{"mcp_servers", validateServers(t.MCPServers)},
		{"commands", oneOf(cmp.Or(t.Commands, "read_only"), "read_only")},
		{"isolation", oneOf(cmp.Or(t.Isolation, "none"), "none", "worktree")},
		{"output_schema", require(isObjectOrAbsent(t.OutputSchema), "must be a JSON Schema, written as an object")},
	} {
		if check.err != nil {
			return &check
		}
	}
	return nil
}

func require(holds bool, cause string) error {
	if holds {
		return nil
	}
	return errors.New(cause)
}

func errorOf[T any](_ T, err error) error { return err }

func notNegative(n *int) error { return require(n == nil || *n >= 0, "must not be negative") }

func oneOf(value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	last := len(choices) - 1
	return fmt.Errorf("unknown value %q; use %s or %s", printable(value), strings.Join(choices[:last], ", "), choices[last])
}

func validateEach[T any](list []T, validate func(T) error) error {
	for _, each := range list {
		if err := validate(each); err != nil {
			return err
		}
	}
	return nil
}

// isType reports whether name is a valid type. A valid type is also safe to use as a folder's name.
func isType(name string) bool {
	return isIdentifier(name) && len(name) <= maxTypeSize && strings.Trim(name, ".") != ""
}

// isFullType is isType for a template that may be a plugin's, whose type is PLUGIN:NAME.
func isFullType(name string) bool {
	return !slices.ContainsFunc(strings.Split(name, ":"), func(part string) bool { return !isType(part) })
}

func isIdentifier(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(c rune) bool { return !isIdentifierRune(c) })
}

func isIdentifierRune(c rune) bool {
	return unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c) || c == '-' || c == '_' || c == '.'
}

func isObjectOrAbsent(value json.RawMessage) bool {
	var object map[string]json.RawMessage
	return len(value) == 0 || (json.Unmarshal(value, &object) == nil && object != nil)
}

// validateTool checks an entry that is a rule. Any other is a name, known or not.
func validateTool(tool string) error {
	if !strings.ContainsAny(tool, "()") {
		return nil
	}
	return errorOf(policy.ParseRule(tool))
}

func (p Pattern) validate() error {
	return cmp.Or(errorOf(policy.ParseRule(p.Rule)), oneOf(p.Decision, allow, ask, deny))
}

func validateTasks(tasks []Task) error {
	ids := map[string]bool{}
	return validateEach(tasks, func(t Task) error {
		if t.ID != "" && ids[t.ID] {
			return fmt.Errorf("two tasks have the id %q", printable(t.ID))
		}
		ids[t.ID] = true
		return t.validate()
	})
}

func (t Task) validate() error {
	if err := oneOf(cmp.Or(t.State, "pending"), "pending", "in_progress", "completed"); err != nil {
		return fmt.Errorf("state: %w", err)
	}
	return cmp.Or(
		require(strings.TrimSpace(t.Subject) != "", "each task needs a subject"),
		require(isObjectOrAbsent(t.Metadata), "metadata must be a map of keys and values"),
	)
}

func validateServers(servers map[string]MCPServer) error {
	return validateEach(slices.Sorted(maps.Keys(servers)), func(alias string) error {
		if err := cmp.Or(require(alias != "", "a server needs an alias"), servers[alias].validate()); err != nil {
			return fmt.Errorf("%s: %w", printable(alias), err)
		}
		return nil
	})
}

func (s MCPServer) validate() error {
	if err := oneOf(cmp.Or(s.Type, "stdio"), "stdio", "http", "sse"); err != nil {
		return fmt.Errorf("type: %w", err)
	}
	return cmp.Or(
		require((s.Command == "") != (s.URL == ""), "an MCP server needs either a command or a url"),
		require(s.Type == "" || (s.Type == "stdio") == (s.Command != ""), "type stdio goes with a command, and http and sse with a url"),
	)
}
