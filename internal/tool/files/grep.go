package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp/syntax"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

const (
	grepLines = 200
	// maxContext bounds the lines that are held in case a match follows.
	maxContext = 10_000
	noMatches  = "No matches."
)

// The values of output_mode.
const (
	listLines  = "content"
	listFiles  = "files_with_matches"
	listCounts = "count"
)

// grepArgs are those of Claude Code's Grep, which has them from ripgrep.
type grepArgs struct {
	Pattern      string `json:"pattern"`
	Path         string `json:"path,omitempty" jsonschema:"File or folder; default: your folder"`
	Glob         string `json:"glob,omitempty" jsonschema:"Only these files, as in *.go"`
	Type         string `json:"type,omitempty" jsonschema:"Only files of this language, as in go, py or ts"`
	OutputMode   string `json:"output_mode,omitempty" enum:"content,files_with_matches,count" jsonschema:"Default: content"`
	IgnoreCase   bool   `json:"-i,omitempty" jsonschema:"Ignore case"`
	Numbered     *bool  `json:"-n,omitempty" jsonschema:"Show line numbers; default true"`
	After        *int   `json:"-A,omitempty" jsonschema:"Lines to show after each match"`
	Before       *int   `json:"-B,omitempty" jsonschema:"Lines to show before each match"`
	Context      int    `json:"-C,omitempty" alias:"context" jsonschema:"Lines to show before and after"`
	OnlyMatching bool   `json:"-o,omitempty" jsonschema:"Show only the part that matches"`
	Multiline    bool   `json:"multiline,omitempty" jsonschema:"Let a match span lines, and . match a line break"`
	HeadLimit    *int   `json:"head_limit,omitempty" jsonschema:"Most lines of results; default 200"`
	Offset       int    `json:"offset,omitempty" jsonschema:"Lines of results to skip"`
}

func grepTool() tool.Tool {
	const description = "Search inside files for lines that match a regular expression (RE2). " +
		"Gives path:line:text by default. Skips what git ignores."
	return tool.New("Grep", description, tool.ReadOnly, func(call tool.Call, in grepArgs) (policy.Action, tool.Run, error) {
		in.Path = cmp.Or(in.Path, ".")
		in.OutputMode = cmp.Or(in.OutputMode, listLines)
		if err := in.checkNumbers(); err != nil {
			return policy.Action{}, nil, err
		}
		pattern, err := in.matcher()
		if err != nil {
			return policy.Action{}, nil, fmt.Errorf(`argument "pattern": %s; escape ( [ { . * + ? with \ to match them as text`,
				text.Line(err.Error(), 200))
		}
		filter, err := newFileFilter(in.Glob, in.Type)
		if err != nil {
			return policy.Action{}, nil, err
		}
		action, err := pathAction(call.Guard, policy.Read, "path", in.Path)
		return action, explainErrors("search", in.Path, func(ctx context.Context) (tool.Result, error) {
			s := search{grepArgs: in, guard: call.Guard, root: action, pattern: pattern, filter: filter}
			return s.result(ctx, call.Limit)
		}), err
	})
}

func (in grepArgs) checkNumbers() error {
	if (in.HeadLimit != nil && *in.HeadLimit < 0) || in.Offset < 0 {
		return errors.New(`arguments "head_limit" and "offset" must be 0 or more`)
	}
	for _, lines := range []*int{in.After, in.Before, &in.Context} {
		if lines != nil && (*lines < 0 || *lines > maxContext) {
			return fmt.Errorf(`arguments "-A", "-B" and "-C" must be from 0 to %d`, maxContext)
		}
	}
	return nil
}

func (in grepArgs) matcher() (*matcher, error) {
	var flags string
	if in.IgnoreCase {
		flags += "(?i)"
	}
	if in.Multiline {
		flags += "(?ms)"
	}
	if _, err := syntax.Parse(in.Pattern, syntax.Perl); err != nil { // so that the error quotes only what the model wrote
		return nil, err
	}
	return newMatcher(flags + in.Pattern)
}

// result runs the search, and returns what it finds in at most limit bytes.
func (s *search) result(ctx context.Context, limit int) (tool.Result, error) {
	s.lines = lineReader{in: bufio.NewReaderSize(nil, bufferSize)}
	maxLines := *cmp.Or(s.HeadLimit, new(grepLines))
	s.list = newListing(cmp.Or(maxLines, math.MaxInt), limit)
	s.list.offset = s.Offset
	s.printer = printer{list: &s.list, numbered: s.Numbered == nil || *s.Numbered}
	if s.OutputMode == listLines {
		s.printer.before = *cmp.Or(s.Before, &s.Context)
		s.printer.after = *cmp.Or(s.After, &s.Context)
	}
	whenFull := func() string {
		return fmt.Sprintf("[More matches: narrow the pattern, path or glob, or go on with offset=%d.]", s.list.count)
	}
	return s.list.collect(ctx, noMatches, whenFull, s.run)
}
