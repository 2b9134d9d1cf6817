package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/picture"
)

const pageLines = 2000

type readArgs struct {
	FilePath string `json:"file_path"`
	Offset   int    `json:"offset,omitempty" jsonschema:"First line, from 1"`
	Limit    int    `json:"limit,omitempty" jsonschema:"Number of lines"`
	// Models that know Claude Code send these two, which are ignored.
	Pages      string `json:"pages,omitempty" unlisted:"true"`
	AllowLarge bool   `json:"allow_large,omitempty" unlisted:"true"`
}

func readTool() tool.Tool {
	const description = "Read a text file as numbered lines, up to 2000 at a time, or view an image. " +
		"Ask for several files in one step."
	return tool.New("Read", description, tool.ReadOnly, func(call tool.Call, in readArgs) (policy.Action, tool.Run, error) {
		if in.Offset < 0 || in.Limit < 0 {
			return policy.Action{}, nil, errors.New(`arguments "offset" and "limit" must be 1 or more`)
		}
		action, err := pathAction(call.Guard, policy.Read, "file_path", in.FilePath)
		return action, explainErrors("read", in.FilePath, func(ctx context.Context) (tool.Result, error) {
			return read(ctx, action.Target, call.Guard.MaskOf(action), in, call.Limit)
		}), err
	})
}

// read holds no more of a file than it shows, unless that must be shown without its credentials.
func read(ctx context.Context, path string, mask secret.Format, in readArgs, limit int) (tool.Result, error) {
	if mask != secret.None {
		return readMasked(ctx, path, mask, in, limit)
	}
	file, err := nofollow.NewReader(path)
	if err != nil {
		return tool.Result{}, err
	}
	defer file.Close()
	result, err := show(ctx, file, file.Info.Size(), in, limit)
	if err != nil {
		return tool.Result{}, err
	}
	version, err := file.Version()
	result.Files = map[string]string{path: version}
	return result, err
}

func readMasked(ctx context.Context, path string, mask secret.Format, in readArgs, limit int) (tool.Result, error) {
	whole, err := nofollow.LoadWhole(path)
	if err != nil {
		return tool.Result{}, err
	}
	shown, err := masked(mask, whole)
	if err != nil {
		return tool.Result{}, err
	}
	result, err := show(ctx, bytes.NewReader(shown.Data), whole.Info.Size(), in, limit)
	if !bytes.Equal(shown.Data, whole.Data) {
		result.Text += maskNote
	}
	result.Files = map[string]string{path: whole.Version()}
	return result, err
}

// show returns what the model sees of a file that has about size bytes.
func show(ctx context.Context, file io.Reader, size int64, in readArgs, limit int) (result tool.Result, err error) {
	const smallestBuffer = 512 // the kernel's files have the size 0
	held := int(min(max(size+1, smallestBuffer), bufferSize))
	lines := lineReader{in: bufio.NewReaderSize(nil, held)}
	switch err = lines.reset(file); {
	case errors.Is(err, errBinary):
		return describeBinary(&lines, size)
	case err == nil:
		result.Text, err = page(ctx, &lines, in, max(limit-footerSize, 32), held)
	}
	return result, err
}

// describeBinary returns an image for the model to see, and of any other binary file only the size.
func describeBinary(file *lineReader, size int64) (tool.Result, error) {
	if _, err := picture.From(file.buffered()); errors.Is(err, picture.ErrNotImage) {
		return tool.Result{Text: fmt.Sprintf("This is a binary file of %d bytes, which cannot be shown as text.", size)}, nil
	}
	data, err := io.ReadAll(io.LimitReader(file.in, picture.MaxBytes+1))
	if err != nil {
		return tool.Result{}, err
	}
	image, err := picture.From(data)
	return tool.Result{Text: fmt.Sprintf("An image (%s, %d bytes).", image.MediaType, len(image.Data)), Images: []tool.Image{image}}, err
}

// page returns the lines that in asks for, numbered, with a footer that gives the next offset if more follows.
func page(ctx context.Context, lines *lineReader, in readArgs, maxBytes, sizeHint int) (string, error) {
	first := max(in.Offset, 1)
	maxLines := min(cmp.Or(in.Limit, pageLines), pageLines)
	var out strings.Builder
	var digits [20]byte
	out.Grow(min(sizeHint+sizeHint/4, maxBytes, 100*maxLines))
	for number := 1; ; number++ {
		if number < first {
			number += lines.skip(firstLines(lines.ahead(), first-number))
		}
		line, err := lines.next(ctx, maxBytes)
		switch {
		case errors.Is(err, io.EOF) && number == 1:
			return "The file is empty.", nil
		case errors.Is(err, io.EOF) && number <= first:
			return "", fmt.Errorf("offset %d is past its end: it has %s", first, plural(number-1, "line"))
		case errors.Is(err, io.EOF):
			return out.String(), nil
		case err != nil:
			return "", err
		case number < first:
			continue
		}
		label := append(strconv.AppendInt(digits[:0], int64(number), 10), '\t')
		line = toValidUTF8(line)
		fits := out.Len()+len(label)+len(line) < maxBytes
		if !fits && number == first {
			return fmt.Sprintf("%d\t%s\n[Line %d is cut: search the rest of it with Grep. For later lines, Read with offset=%d.]",
				number, text.Head(string(line), maxBytes-len(label)), number, number+1), nil
		}
		if !fits || number-first == maxLines {
			return fmt.Sprintf("%s[More follows: Read with offset=%d.]", out.String(), number), nil
		}
		out.Write(label)
		out.Write(line)
		out.WriteByte('\n')
	}
}

// firstLines returns at most count of some whole lines.
func firstLines(lines []byte, count int) []byte {
	return withoutLastLines(lines, bytes.Count(lines, []byte{'\n'})-count)
}
