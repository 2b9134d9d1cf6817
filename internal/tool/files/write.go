package files

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

type writeArgs struct {
	FilePath string `json:"file_path"`
	Content  string `json:"content"`
}

func writeTool() tool.Tool {
	const description = "Create a file, with its folders, or replace all of one that you have Read. To change a part, use Edit."
	return tool.New("Write", description, tool.Once, func(call tool.Call, in writeArgs) (policy.Action, tool.Run, error) {
		action, err := pathAction(call.Guard, policy.Write, "file_path", in.FilePath)
		if err == nil && os.IsPathSeparator(in.FilePath[len(in.FilePath)-1]) {
			err = errors.New(`argument "file_path" must name a file, not a folder; a file's folders are made with it`)
		}
		return action, explainErrors("write", in.FilePath, func(ctx context.Context) (tool.Result, error) {
			result, err := update(ctx, call, action.Target, func(nofollow.Content) ([]byte, error) { return []byte(in.Content), nil })
			result.Text = fmt.Sprintf("Wrote %s to %s.", plural(len(in.Content), "byte"), in.FilePath)
			return result, err
		}), err
	})
}

// update replaces a file with what change returns. It refuses an existing file unless the worker has seen this version.
func update(ctx context.Context, call tool.Call, path string, change func(nofollow.Content) ([]byte, error)) (tool.Result, error) {
	var before string
	version, err := nofollow.Update(ctx, path, func(old nofollow.Content) ([]byte, error) {
		if old.Info != nil {
			before = old.Version()
			if seen, ok := call.Files[path]; !ok {
				return nil, errors.New("it exists and you have not read it; Read it first")
			} else if seen != before {
				return nil, errors.New("it has changed since you read it; Read it again")
			}
		}
		return change(old)
	})
	if err != nil {
		return tool.Result{}, err
	}
	result := tool.Result{Files: map[string]string{path: version}}
	if version != before {
		result.Changed = []string{path}
	}
	return result, nil
}
