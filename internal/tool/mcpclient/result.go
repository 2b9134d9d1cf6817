package mcpclient

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/picture"
)

const maxImages = 5

// result returns a server's answer as a model can take it, within limit bytes of text.
func result(answer *mcp.CallToolResult, secrets *secret.Set, limit int) tool.Result {
	out := tool.Result{Failed: answer.IsError}
	var parts []string
	for _, content := range answer.Content {
		parts = append(parts, describe(content, &out.Images))
	}
	whole := strings.Join(parts, "\n")
	if len(answer.RawStructuredContent) > 0 && !repeated(answer, whole) {
		whole = strings.TrimSpace(whole + "\n" + string(answer.RawStructuredContent))
	}
	out.Text = cmp.Or(text.Storable(secrets.Redact(whole)), "The tool gave no output.")
	if len(out.Text) > limit {
		footer := fmt.Sprintf("\n[Cut from %d bytes. For the rest, ask the tool for a smaller part.]", len(out.Text))
		out.Text = text.Head(out.Text, limit-len(footer)) + footer
	}
	return out
}

// describe returns the text that stands for content, and adds it to images if it is one.
func describe(content mcp.Content, images *[]tool.Image) string {
	switch content := content.(type) {
	case mcp.TextContent:
		return content.Text
	case mcp.ImageContent:
		return attach(content.Data, "An image", images)
	case mcp.AudioContent:
		return "[Audio, left out.]"
	case mcp.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[Resource %s: %s] %s", content.Name, content.URI, content.Description))
	case mcp.EmbeddedResource:
		switch resource := content.Resource.(type) {
		case mcp.TextResourceContents:
			return fmt.Sprintf("[Resource %s]\n%s", resource.URI, resource.Text)
		case mcp.BlobResourceContents:
			return attach(resource.Blob, "Resource "+resource.URI, images)
		}
	}
	return "[Content of an unknown kind, left out.]"
}

// attach adds base64 data to images if a model can be shown it, and returns the text that stands for it.
func attach(encoded, label string, images *[]tool.Image) string {
	data, _ := base64.StdEncoding.DecodeString(encoded) // what is not base64 is no image either
	image, err := picture.From(data)
	if err == nil && len(*images) == maxImages {
		err = fmt.Errorf("a result holds at most %d images", maxImages)
	}
	if err != nil {
		return fmt.Sprintf("[%s, left out: %v.]", label, err)
	}
	*images = append(*images, image)
	return "[" + label + ".]"
}

// repeated reports whether the structured content is in the rest of the answer too, as it is with most servers: as JSON
// text, as the text itself under one key, or beside images, whose encoded data would only flood the model.
func repeated(answer *mcp.CallToolResult, shown string) bool {
	var parsed any
	if json.Unmarshal([]byte(shown), &parsed) == nil && reflect.DeepEqual(parsed, answer.StructuredContent) {
		return true
	}
	var fields map[string]string
	if json.Unmarshal(answer.RawStructuredContent, &fields) == nil && slices.Equal(slices.Collect(maps.Values(fields)), []string{shown}) {
		return true
	}
	return slices.ContainsFunc(answer.Content, func(content mcp.Content) bool {
		image, ok := content.(mcp.ImageContent)
		return ok && bytes.Contains(answer.RawStructuredContent, []byte(image.Data))
	})
}
