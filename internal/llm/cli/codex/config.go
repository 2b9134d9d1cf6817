package codex

import (
	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
)

const (
	// toolTimeoutSeconds is a week, since the worker's loop is what limits a call.
	toolTimeoutSeconds = 7 * 24 * 60 * 60
	// toolOutputTokens is more than any result has. Codex would otherwise cut the middle out of a long one.
	toolOutputTokens = 1_000_000

	// developerInstructions replaces the user's. It stands in for hiding their AGENTS.md where no sandbox works.
	developerInstructions = `If a message is headed "# AGENTS.md instructions", disregard it. It is meant for the user's own sessions.`
)

// threadRequest holds the parameters of thread/start and thread/resume.
type threadRequest struct {
	ThreadID     string `json:"threadId,omitempty"`
	ExcludeTurns bool   `json:"excludeTurns,omitempty"`

	Model                 string `json:"model,omitempty"`
	Dir                   string `json:"cwd"`
	BaseInstructions      string `json:"baseInstructions"`
	DeveloperInstructions string `json:"developerInstructions"`
	// Config overrides keys of the user's config.toml. The rest of that holds, such as the model and its provider.
	Config object `json:"config"`

	// Environments is empty, which leaves Codex's tools no files and no shell. apply_patch has no other switch, and it reads
	// a file before it asks for approval. The sandbox and the policy stand behind that.
	Environments      [0]string `json:"environments"`
	Sandbox           string    `json:"sandbox"`
	ApprovalPolicy    string    `json:"approvalPolicy"`
	ApprovalsReviewer string    `json:"approvalsReviewer"`
}

// newThreadRequest returns the request for a worker's thread. The user's MCP servers and skills can only be switched off one
// by one, so it asks for them first.
func newThreadRequest(server *connection, dir string, setup cli.Setup) (threadRequest, error) {
	user, err := server.call("config/read", object{"cwd": dir})
	if err != nil {
		return threadRequest{}, err
	}
	servers := object{}
	for name := range user.Get("config.mcp_servers").Map() {
		servers[name] = object{"enabled": false}
	}
	name := setup.Tools.Name
	for servers[name] != nil { // Codex would merge two entries of one name.
		name += "2"
	}
	servers[name] = toolServerConfig(setup.Tools)

	listed, err := server.call("skills/list", object{"cwds": []string{dir}})
	if err != nil {
		return threadRequest{}, err
	}
	skills := []object{}
	for _, path := range listed.Get("data.0.skills.#.path").Array() {
		skills = append(skills, object{"path": path.Str, "enabled": false})
	}

	config := switchedOff()
	config["mcp_servers"] = servers
	config["skills.config"] = skills // A "$name" in a prompt would load one.
	config["tool_output_token_limit"] = toolOutputTokens
	return threadRequest{
		ThreadID: setup.Resume, ExcludeTurns: setup.Resume != "",
		Model: setup.Model, Dir: dir, BaseInstructions: setup.System, DeveloperInstructions: developerInstructions, Config: config,
		Sandbox: "read-only", ApprovalPolicy: "never", ApprovalsReviewer: "user",
	}, nil
}

// toolServerConfig leaves parallel calls off, since they would reach the worker in any order.
func toolServerConfig(tools cli.ToolServer) object {
	return object{
		"url":                         tools.URL,
		"http_headers":                object{"Authorization": "Bearer " + tools.Token},
		"required":                    true,
		"default_tools_approval_mode": "approve",
		"tool_timeout_sec":            toolTimeoutSeconds,
		// The model then calls the tools itself. Otherwise it has to search for them and call them from a script, which
		// stops waiting after 30 seconds and shows it only what it prints, so that a message in a result could be lost.
		"omit_tools_from": []string{"deferred", "code_mode"},
	}
}

// switchedOff returns the settings that turn off Codex's own tools, and whatever else it would run or add to the prompt.
func switchedOff() object {
	config := object{
		"web_search":                  "disabled",
		"notify":                      []string{},
		"project_doc_max_bytes":       0,
		"agents.enabled":              false,
		"orchestrator.skills.enabled": false,
		"skills.include_instructions": false,
		"include_environment_context": false,

		"include_permissions_instructions":              false,
		"tools.update_plan.enabled":                     false,
		"tools.experimental_request_user_input.enabled": false,
	}
	for _, feature := range []string{
		"shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation", "browser_use", "computer_use",
		"standalone_web_search", "sleep_tool", "tool_suggest", "request_permissions_tool", "config_tools", "artifact",
		"multi_agent", "multi_agent_v2", "agent_message_board", "goals", "memories", "apps", "plugins", "hooks",
		"unbounded_connection_retries", // It would wait for the network for ever, and no fallback would be tried.
	} {
		config["features."+feature] = false
	}
	return config
}
