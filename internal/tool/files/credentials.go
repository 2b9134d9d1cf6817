package files

import (
	"errors"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

const maskNote = "[Each [redacted] stands for a credential. Leave such a line as it is, and Edit and Write keep the credential.]"

// masked returns a file's content as the worker may see it. format is the guard's MaskOf for the file.
func masked(format secret.Format, content nofollow.Content) (nofollow.Content, error) {
	if format != secret.None && content.Partial {
		return nofollow.Content{}, errors.New("it may hold credentials, and is too large to be shown without them")
	}
	content.Data = format.Mask(content.Data)
	return content, nil
}

// keepCredentials gives change a file as Read shows it, and puts the credentials back into what that returns.
func keepCredentials(format secret.Format, old nofollow.Content, change func(nofollow.Content) ([]byte, error)) ([]byte, error) {
	shown, err := masked(format, old)
	if err != nil {
		return nil, err
	}
	data, err := change(shown)
	if err != nil || format == secret.None {
		return data, err
	}
	return format.Unmask(old.Data, data)
}
