package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

type memoryArgs struct {
	Action  string `json:"action" enum:"read,append,replace"`
	Content string `json:"content,omitempty"`
}

// Tool returns Memory.
func (f File) Tool() tool.Tool {
	const description = "Notes that later workers of your kind start with. Append short, lasting facts, never secrets or progress. " +
		"To correct or shorten them, read, then replace the whole."
	return tool.New("Memory", description, tool.Once, func(call tool.Call, in memoryArgs) (policy.Action, tool.Run, error) {
		if in.Action != "read" && strings.TrimSpace(in.Content) == "" {
			return policy.Action{}, nil, fmt.Errorf(`argument "content" is required to %s`, in.Action)
		}
		return policy.Action{Kind: policy.Coordinate, Target: in.Action}, func(ctx context.Context) (tool.Result, error) {
			if in.Action == "read" {
				return f.read(call.Limit)
			}
			return f.write(ctx, in, call.Files[f.path])
		}, nil
	})
}

func (f File) read(limit int) (tool.Result, error) {
	notes, version, err := f.load()
	return tool.Result{Text: cmp.Or(f.fit(notes, limit), "The memory is empty."), Files: map[string]string{f.path: version}}, err
}

// write changes the notes. seen is their version when the worker last read them, if it has.
func (f File) write(ctx context.Context, in memoryArgs, seen string) (tool.Result, error) {
	var current bool
	version, err := f.update(ctx, func(notes, version string) (string, error) {
		current = seen == version
		switch {
		case in.Action == "replace" && seen != "" && !current:
			return "", errors.New("it has changed since you read it; read it again, so that no note is lost")
		case in.Action == "replace":
			notes = ""
		case notes != "" && !strings.HasSuffix(notes, "\n"):
			notes += "\n"
		}
		return notes + strings.TrimRight(in.Content, "\r\n") + "\n", nil
	})
	if err != nil {
		return tool.Result{}, fmt.Errorf("cannot save the memory %s: %w", f.path, err)
	}
	result := tool.Result{Text: "Saved."}
	if current {
		result.Files = map[string]string{f.path: version}
	}
	return result, nil
}
