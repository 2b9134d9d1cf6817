// Package picture checks that an image is one that every provider accepts. An image that a provider refuses would stay
// in the conversation, and fail each later request.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // these register their formats with image.DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	// MaxBytes is the size of the largest image, which is 5 MB in base64.
	MaxBytes = 3_750_000
	maxSide  = 8000
)

// ErrNotImage means that the data is in none of the four formats.
var ErrNotImage = errors.New("it is no PNG, JPEG, GIF or WebP image")

// From returns data as an image, or an error that says why a model cannot be shown it.
func From(data []byte) (tool.Image, error) {
	mediaType := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return tool.Image{}, ErrNotImage
	}
	if len(data) > MaxBytes {
		return tool.Image{}, fmt.Errorf("the image passes the limit of %d bytes; make a smaller copy", MaxBytes)
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil && mediaType != "image/webp" { // the standard library has no WebP decoder
		return tool.Image{}, fmt.Errorf("the image is damaged: %w", err)
	}
	if max(size.Width, size.Height) > maxSide {
		return tool.Image{}, fmt.Errorf("the image passes the limit of %d pixels a side; make a smaller copy", maxSide)
	}
	return tool.Image{MediaType: mediaType, Data: data}, nil
}
