package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/tools"
)

// ConvertGoTools checks the tools that a Go program gives, and returns them in the internal form, with their names.
func ConvertGoTools(given []tools.Tool) (converted []tool.Tool, names []string, err error) {
	for _, public := range given {
		sameName := func(name string) bool { return strings.EqualFold(name, public.Name) }
		if slices.ContainsFunc(append(catalog.BuiltInTools(), names...), sameName) {
			return nil, nil, fmt.Errorf("tool %s: another tool has that name, in some letter case; choose one of its own", public.Name)
		}
		t, err := convert(public)
		if err != nil {
			return nil, nil, err
		}
		converted = append(converted, t)
		names = append(names, t.Name)
	}
	return converted, names, nil
}

func convert(public tools.Tool) (tool.Tool, error) {
	const nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	t := tool.Tool{Definition: tool.Definition{Name: public.Name, Description: public.Description, Schema: public.Schema}}
	if len(t.Schema) == 0 {
		t.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	switch {
	case t.Name == "" || len(t.Name) > 64 || strings.Trim(t.Name, nameCharacters) != "" || strings.Contains(t.Name, "__"):
		return t, fmt.Errorf("tool %q: a name has 1 to 64 of A-Z, a-z, 0-9, _ and -, and __ is only for MCP servers' tools", t.Name)
	case public.Run == nil:
		return t, fmt.Errorf("tool %s has no Run function", t.Name)
	case !isObject(t.Schema):
		return t, fmt.Errorf("tool %s: its Schema must be a JSON object", t.Name)
	}
	kind := policy.Custom
	if public.ReadOnly {
		kind = policy.Inspect
		t.Effect = tool.ReadOnly
	}
	t.Prepare = func(_ context.Context, call tool.Call) (policy.Action, tool.Run, error) {
		arguments := bytes.TrimSpace(call.Arguments)
		if len(arguments) == 0 {
			arguments = []byte("{}")
		}
		if !isObject(arguments) {
			return policy.Action{}, nil, errors.New("the arguments must be one JSON object")
		}
		run := func(ctx context.Context) (tool.Result, error) {
			result, err := public.Run(ctx, arguments)
			return tool.Result{Text: result.Text}, err
		}
		return policy.Action{Kind: kind, Target: string(arguments)}, run, nil
	}
	return t, nil
}

func isObject(data []byte) bool {
	return json.Valid(data) && bytes.HasPrefix(bytes.TrimSpace(data), []byte("{"))
}
