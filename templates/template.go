// Package templates describes the kinds of worker that a leader can start, and reads them from
// files: its own Markdown, YAML and JSON, and the agent files of Claude Code, GitHub Copilot,
// Cursor, Gemini CLI, opencode, Codex, Agentix and AgentScope.
//
// [Parse] turns a file into a tree of keys (load.go, header.go), and a reader fills a [Template] from that tree
// (reader.go, keys.go). What is particular to another tool's format is in the file named after that tool,
// but for the keys of an MCP server, which are all in servers.go. [ParseSkill] reads a SKILL.md in the same way.
package templates

import "encoding/json"

// Template is one kind of worker. It is pure data, and round-trips through JSON and YAML.
// The zero value of every field means its default.
type Template struct {
	// Type is the name that a leader asks for: letters, digits, "-", "_" and ".". A plugin's agent has PLUGIN:NAME.
	Type string `json:"type,omitempty" yaml:"type,omitempty"`
	// Description tells the leader when to use it.
	Description string `json:"description,omitempty" yaml:"description,omitempty"`
	// SystemPromptTemplate is a Python format string over the five [Placeholders].
	SystemPromptTemplate string `json:"system_prompt_template,omitempty" yaml:"system_prompt_template,omitempty"`
	// Prompt is literal text that follows it: a Markdown file's body.
	Prompt string `json:"prompt,omitempty" yaml:"prompt,omitempty"`
	// ProjectInstructions adds the project's AGENTS.md or CLAUDE.md files, with what they import. Default true.
	ProjectInstructions *bool `json:"project_instructions,omitempty" yaml:"project_instructions,omitempty"`

	// Tools lists what the worker is offered, as names or as rules such as "Bash(git log:*)".
	// Empty inherits the creator's, "*" is all of them, and "TeamSay" alone is none.
	Tools []string `json:"tools,omitempty" yaml:"tools,omitempty"`
	// DisallowedTools takes tools away again, or in a rule's form some uses of them.
	DisallowedTools []string `json:"disallowed_tools,omitempty" yaml:"disallowed_tools,omitempty"`

	// Provider alone means that provider's default model.
	Provider string `json:"provider,omitempty" yaml:"provider,omitempty"`
	// Model is PROVIDER/NAME, an alias, or with Provider a name. Default: the creator's.
	Model string `json:"model,omitempty" yaml:"model,omitempty"`
	// FallbackModels take over, in order, when Model cannot be reached.
	FallbackModels []string `json:"fallback_models,omitempty" yaml:"fallback_models,omitempty"`
	// Temperature, ReasoningEffort and MaxOutputTokens are sent only when set.
	Temperature     *float64 `json:"temperature,omitempty" yaml:"temperature,omitempty"`
	ReasoningEffort string   `json:"reasoning_effort,omitempty" yaml:"reasoning_effort,omitempty"`
	MaxOutputTokens int      `json:"max_output_tokens,omitempty" yaml:"max_output_tokens,omitempty"`

	ContextConfig     ContextConfig     `json:"context_config,omitzero" yaml:"context_config,omitempty"`
	ReactConfig       ReactConfig       `json:"react_config,omitzero" yaml:"react_config,omitempty"`
	PermissionContext PermissionContext `json:"permission_context,omitzero" yaml:"permission_context,omitempty"`
	// OverrideLeaderMode runs the worker in PermissionContext.Mode instead of its creator's mode.
	OverrideLeaderMode bool `json:"override_leader_mode,omitempty" yaml:"override_leader_mode,omitempty"`
	// ExtendLeaderPermissionRules appends the creator's rules to the template's. Default true.
	ExtendLeaderPermissionRules *bool `json:"extend_leader_permission_rules,omitempty" yaml:"extend_leader_permission_rules,omitempty"`
	// ExtendLeaderWorkingDirectories adds the creator's directories to the template's. Default true.
	ExtendLeaderWorkingDirectories *bool `json:"extend_leader_working_directories,omitempty" yaml:"extend_leader_working_directories,omitempty"`

	TasksContext TasksContext `json:"tasks_context,omitzero" yaml:"tasks_context,omitempty"`
	// Memory is "none" (the default), "user", "project" or "local".
	Memory string `json:"memory,omitempty" yaml:"memory,omitempty"`
	// Skills restricts the worker's skills: nil is all that are found, and an empty list is none.
	Skills []string `json:"skills,omitzero" yaml:"skills,omitzero"`
	// DisallowSystemSkills drops built-in skills by name, or "all" of them.
	DisallowSystemSkills []string `json:"disallow_system_skills,omitempty" yaml:"disallow_system_skills,omitempty"`
	// MCPServers are this template's own, by alias: offered whatever Tools says, and never inherited.
	MCPServers map[string]MCPServer `json:"mcp_servers,omitempty" yaml:"mcp_servers,omitempty"`

	// AgentType is the label that hooks see. Default: Type.
	AgentType string `json:"agent_type,omitempty" yaml:"agent_type,omitempty"`
	// Commands is "" or "read_only". With that, outside a worktree, a sandboxed command that would ask runs unasked,
	// with the working directories read-only.
	Commands string `json:"commands,omitempty" yaml:"commands,omitempty"`
	// Isolation is "none" or "worktree".
	Isolation string `json:"isolation,omitempty" yaml:"isolation,omitempty"`
	// Check is a command that must pass before the worker is done.
	Check string `json:"check,omitempty" yaml:"check,omitempty"`
	// OutputSchema is a JSON Schema that the final answer must match.
	OutputSchema json.RawMessage `json:"output_schema,omitempty" yaml:"output_schema,omitempty"`
}

// ContextConfig keeps a conversation within its model's window.
type ContextConfig struct {
	// TriggerRatio is the share of the window at which older steps are summarised. Default 0.8.
	TriggerRatio float64 `json:"trigger_ratio,omitempty" yaml:"trigger_ratio,omitempty"`
	// ReserveRatio is the share that the latest steps keep, word for word. Default 0.1.
	ReserveRatio float64 `json:"reserve_ratio,omitempty" yaml:"reserve_ratio,omitempty"`
	// ToolResultLimit is where a tool's result is cut, in tokens. Default 50,000.
	ToolResultLimit int `json:"tool_result_limit,omitempty" yaml:"tool_result_limit,omitempty"`
	// MaxImageNum is how many of the latest images a request carries. Default 5.
	MaxImageNum *int `json:"max_image_num,omitempty" yaml:"max_image_num,omitempty"`
	// CompressionPrompt asks the model for the summary.
	CompressionPrompt string `json:"compression_prompt,omitempty" yaml:"compression_prompt,omitempty"`
}

// ReactConfig bounds a worker's loop.
type ReactConfig struct {
	// MaxIters is how many steps may follow a message from the leader. Default 50.
	MaxIters int `json:"max_iters,omitempty" yaml:"max_iters,omitempty"`
	// StructuredOutputGraceIters is how often an answer that misses OutputSchema goes back. Default 5.
	StructuredOutputGraceIters *int `json:"structured_output_grace_iters,omitempty" yaml:"structured_output_grace_iters,omitempty"`
	// StopOnReject ends the worker when one of its approvals is denied.
	StopOnReject bool `json:"stop_on_reject,omitempty" yaml:"stop_on_reject,omitempty"`
}

// PermissionContext is what a worker may do. A rule is "Tool" or "Tool(content)".
type PermissionContext struct {
	// Mode is "default", "accept_edits", "explore", "bypass" or "dont_ask".
	// It counts only with [Template.OverrideLeaderMode].
	Mode               string   `json:"mode,omitempty" yaml:"mode,omitempty"`
	WorkingDirectories []string `json:"working_directories,omitempty" yaml:"working_directories,omitempty"`
	Allow              []string `json:"allow,omitempty" yaml:"allow,omitempty"`
	Ask                []string `json:"ask,omitempty" yaml:"ask,omitempty"`
	Deny               []string `json:"deny,omitempty" yaml:"deny,omitempty"`
	// Patterns are ordered rules: only the last one that matches a call counts.
	Patterns []Pattern `json:"patterns,omitempty" yaml:"patterns,omitempty"`
}

// Pattern is a rule and its decision: "allow", "ask" or "deny".
type Pattern struct {
	Rule     string `json:"rule,omitempty" yaml:"rule,omitempty"`
	Decision string `json:"decision,omitempty" yaml:"decision,omitempty"`
}

// TasksContext seeds each worker's task list.
type TasksContext struct {
	Tasks []Task `json:"tasks,omitempty" yaml:"tasks,omitempty"`
}

// Task is an entry of a worker's task list. Only Subject is required.
type Task struct {
	ID          string `json:"id,omitempty" yaml:"id,omitempty"`
	Subject     string `json:"subject,omitempty" yaml:"subject,omitempty"`
	Description string `json:"description,omitempty" yaml:"description,omitempty"`
	// State is "pending" (the default), "in_progress" or "completed".
	State string `json:"state,omitempty" yaml:"state,omitempty"`
	Owner string `json:"owner,omitempty" yaml:"owner,omitempty"`
	// Blocks and BlockedBy hold the IDs of other tasks.
	Blocks    []string `json:"blocks,omitempty" yaml:"blocks,omitempty"`
	BlockedBy []string `json:"blocked_by,omitempty" yaml:"blocked_by,omitempty"`
	// Metadata is a JSON object.
	Metadata json.RawMessage `json:"metadata,omitempty" yaml:"metadata,omitempty"`
}

// MCPServer says how to reach an MCP server: by Command, or by URL.
type MCPServer struct {
	// Type is "stdio", "http" or "sse". Empty follows from Command or URL.
	Type    string            `json:"type,omitempty" yaml:"type,omitempty"`
	Command string            `json:"command,omitempty" yaml:"command,omitempty"`
	Args    []string          `json:"args,omitempty" yaml:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty" yaml:"env,omitempty"`
	URL     string            `json:"url,omitempty" yaml:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty" yaml:"headers,omitempty"`

	// Tools limits which of the server's tools are offered. It uses the server's own names, in which "*" stands
	// for any text. Nil is all, and an empty list is none. It allows no call: that is for the permissions.
	Tools []string `json:"tools,omitzero" yaml:"tools,omitzero"`
	// ExcludeTools takes tools away again.
	ExcludeTools []string `json:"exclude_tools,omitempty" yaml:"exclude_tools,omitempty"`
}
