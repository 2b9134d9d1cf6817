// Package picture picks out the images that every provider takes. One that a provider refuses would stay in the
// conversation, and fail each later request.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"io"
	"net/http"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	maxBytes = 3_750_000 // 5 MB in base64
	maxSide  = 8000
)

// ErrOther means that the data is none of the four kinds.
var ErrOther = errors.New("it is no PNG, JPEG, GIF or WebP image")

// From returns data as an image, or says why a model cannot be shown it.
func From(data []byte) (tool.Image, error) {
	var header func(io.Reader) (image.Config, error)
	mediaType := http.DetectContentType(data)
	switch mediaType {
	case "image/png":
		header = png.DecodeConfig
	case "image/jpeg":
		header = jpeg.DecodeConfig
	case "image/gif":
		header = gif.DecodeConfig
	case "image/webp": // the standard library has no decoder
	default:
		return tool.Image{}, ErrOther
	}
	if len(data) > maxBytes {
		return tool.Image{}, fmt.Errorf("the image passes the limit of %d bytes; make a smaller copy", maxBytes)
	}
	if header != nil {
		size, err := header(bytes.NewReader(data))
		if err != nil {
			return tool.Image{}, fmt.Errorf("the image is damaged: %w", err)
		}
		if max(size.Width, size.Height) > maxSide {
			return tool.Image{}, fmt.Errorf("the image passes the limit of %d pixels a side; make a smaller copy", maxSide)
		}
	}
	return tool.Image{MediaType: mediaType, Data: data}, nil
}
