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

func (in writeArgs) path() string { return in.FilePath }

func (in writeArgs) apply(nofollow.Content) ([]byte, error) { return []byte(in.Content), nil }

func (in writeArgs) texts() (removed, added string) { return "", in.Content }

func writeTool() tool.Tool {
	const description = "Create a file, with its folders, or replace all of one that you have Read. To change a part, use Edit."
	return withPreview[writeArgs](tool.New("Write", description, tool.Once, func(call tool.Call, in writeArgs) (policy.Action, tool.Run, error) {
		action, err := pathAction(call.Guard, policy.Write, "file_path", in.FilePath)
		if err == nil && os.IsPathSeparator(in.FilePath[len(in.FilePath)-1]) {
			err = errors.New(`argument "file_path" must name a file, not a folder; a file's folders are made with it`)
		}
		return action, explainErrors("write", in.FilePath, func(ctx context.Context) (tool.Result, error) {
			result, err := update(ctx, call, action, in.apply)
			result.Text = fmt.Sprintf("Wrote %s to %s.", plural(len(in.Content), "byte"), in.FilePath)
			return result, err
		}), err
	}))
}

// update replaces a file with what change returns. It refuses an existing file unless the worker has seen this version.
func update(ctx context.Context, call tool.Call, file policy.Action, change func(nofollow.Content) ([]byte, error)) (tool.Result, error) {
	path := file.Target
	var before string
	version, err := nofollow.Update(ctx, path, func(old nofollow.Content) ([]byte, error) {
		if old.Info != nil {
			before = old.Version()
		}
		if err := checkSeen(call, path, before); err != nil {
			return nil, err
		}
		return keepCredentials(call.Guard.MaskOf(file), old, change)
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

// checkSeen returns an error unless the worker has seen this version of a file. A missing file has no version.
func checkSeen(call tool.Call, path, version string) error {
	switch seen, ok := call.Files[path]; {
	case version == "" || seen == version:
		return nil
	case !ok:
		return errors.New("it exists and you have not read it; Read it first")
	}
	return errors.New("it has changed since you read it; Read it again")
}
