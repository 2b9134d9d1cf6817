package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const maxToolName = 80

// answer takes the agent's requests. Only those for a permission are known.
func (c *client) answer(_ context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var request sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &request); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	chosen, found := c.choose(gjson.GetBytes(params, "toolCall"), request.Options)
	if !found {
		return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeCancelled()}, nil
	}
	return sdk.RequestPermissionResponse{Outcome: sdk.NewRequestPermissionOutcomeSelected(chosen)}, nil
}

// choose allows a call of one of our tools, and refuses any other. It never takes an option that holds always, which the
// agent would store in the user's settings.
func (c *client) choose(call gjson.Result, options []sdk.PermissionOption) (chosen sdk.PermissionOptionId, found bool) {
	ofKind := func(kind sdk.PermissionOptionKind) (sdk.PermissionOptionId, bool) {
		at := slices.IndexFunc(options, func(option sdk.PermissionOption) bool { return option.Kind == kind })
		if at < 0 {
			return "", false
		}
		return options[at].OptionId, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn == nil {
		return ofKind(sdk.PermissionOptionKindRejectOnce)
	}
	// A request without a name may refer to an earlier update. That serves once, since a model can use an id again.
	id, name := call.Get("toolCallId").Str, call.Get("name").Str
	ours := c.isOurs(call) || (name == "" && c.turn.ours[id])
	delete(c.turn.ours, id)
	if allow, offered := ofKind(sdk.PermissionOptionKindAllowOnce); ours && offered {
		return allow, true
	}
	if name == "" && c.namesOurTool(call.Get("title").Str) {
		c.events.Note("The agent asked to use a worker's tool by a title alone, which its model can forge, and was refused. " +
			"Allow the MCP server " + c.tools.Name + " in the agent's own settings, so that it does not ask.")
	}
	c.turn.refused = true
	c.events.Refused(text.Line(cmp.Or(name, call.Get("title").Str, "without a name"), maxToolName))
	return ofKind(sdk.PermissionOptionKindRejectOnce)
}

// isOurs reports whether a call is certainly for a tool of our server. Only what the agent itself writes counts: the model may
// have written the title and the input, and a tool's name alone may be that of the agent's own Read or Bash.
func (c *client) isOurs(call gjson.Result) bool {
	origins := gjson.GetMany(call.Raw, "_meta.mcp", "_meta.gemini-cli.mcp")
	if call.Get("_meta.is_mcp_tool_call").Bool() && !call.Get("_meta.mcp").Exists() { // Codex wraps the model's input.
		origins = append(origins, call.Get("rawInput"))
	}
	for _, origin := range origins {
		if origin.Exists() {
			return cmp.Or(origin.Get("server").Str, origin.Get("server_name").Str) == c.tools.Name
		}
	}
	return c.namesOurTool(call.Get("name").Str)
}

// namesOurTool reports whether a name is that of a tool of ours, with our server's in front.
func (c *client) namesOurTool(name string) bool {
	for _, joint := range []string{"__", "_", "-", ".", "/"} {
		tool, found := strings.CutPrefix(strings.TrimPrefix(name, "mcp"+joint), c.tools.Name+joint)
		if found && slices.Contains(c.tools.Tools, tool) {
			return true
		}
	}
	return false
}
