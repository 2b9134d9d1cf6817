package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

const (
	grepLines   = 200
	excerptSize = 400
	noMatches   = "No matches. Files that git ignores or that you may not read were not searched."
)

type grepArgs struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path,omitempty" jsonschema:"File or folder; default: your folder"`
	Glob       string `json:"glob,omitempty" jsonschema:"Only these files, as in *.go"`
	OutputMode string `json:"output_mode,omitempty" enum:"content,files_with_matches,count"`
	HeadLimit  int    `json:"head_limit,omitempty" jsonschema:"Most results; default 200"`
}

func grepTool() tool.Tool {
	const description = "Search inside files for lines that match a regular expression (RE2; start with (?i) to ignore case). " +
		"Gives path:line:text by default. Skips binary files and what git ignores."
	return tool.New("Grep", description, tool.ReadOnly, func(call tool.Call, in grepArgs) (policy.Action, tool.Run, error) {
		pattern, err := newMatcher(in.Pattern)
		if err != nil {
			return policy.Action{}, nil, fmt.Errorf(`argument "pattern": %s; escape ( [ { . * + ? with \ to match them as text`,
				text.Line(err.Error(), 200))
		}
		if in.HeadLimit < 0 {
			return policy.Action{}, nil, errors.New(`argument "head_limit" must be 1 or more`)
		}
		if err := checkGlob("glob", cmp.Or(in.Glob, "*")); err != nil {
			return policy.Action{}, nil, err
		}
		in.Path = cmp.Or(in.Path, ".")
		action, err := pathAction(call.Guard, policy.Read, "path", in.Path)
		return action, explainErrors("search", in.Path, func(ctx context.Context) (tool.Result, error) {
			s := search{grepArgs: in, guard: call.Guard, root: action, pattern: pattern, buffer: bufio.NewReaderSize(nil, bufferSize)}
			s.lines = lineReader{in: bufio.NewReaderSize(nil, bufferSize)}
			s.list = listing{linesLeft: cmp.Or(in.HeadLimit, grepLines), maxBytes: call.Limit - footerSize}
			return s.list.collect(ctx, noMatches, "[More matches: narrow the pattern, path or glob, or raise head_limit.]", s.run)
		}), err
	})
}

// search is one call of Grep.
type search struct {
	grepArgs
	guard   *policy.Guard
	root    policy.Action
	pattern *matcher
	buffer  *bufio.Reader // saves system calls, as the decoder in lines reads only 4 KiB at a time
	lines   lineReader
	list    listing
}

// run searches the root if that is a file, and else every file below it.
func (s *search) run(ctx context.Context) error {
	if err := s.searchFile(ctx, entry{path: s.root.Target, real: s.root.Target}); !errors.Is(err, nofollow.ErrFolder) {
		return err
	}
	return walker{s.guard, s.root, func(found entry) error {
		if !found.isFolder && s.matchesGlob(found) {
			// A file that is binary or cannot be read must not end the search.
			if err := s.searchFile(ctx, found); errors.Is(err, errFull) {
				return err
			}
		}
		return ctx.Err()
	}}.walk(ctx)
}

// matchesGlob applies the glob: to the name alone if it has no slash, else to the path from the searched folder or from the
// worker's. A leading ! negates it.
func (s *search) matchesGlob(found entry) bool {
	glob, negated := strings.CutPrefix(filepath.ToSlash(s.Glob), "!")
	if !strings.Contains(glob, "/") {
		return glob == "" || doublestar.MatchUnvalidated(glob, path.Base(found.relative)) != negated
	}
	glob = strings.TrimPrefix(glob, "./")
	matches := doublestar.MatchUnvalidated(glob, found.relative) || doublestar.MatchUnvalidated(glob, shortPath(s.guard, found.path))
	return matches != negated
}

func (s *search) searchFile(ctx context.Context, found entry) error {
	file, _, err := nofollow.Open(found.real)
	if err != nil {
		return err
	}
	defer file.Close()
	s.buffer.Reset(file)
	if err := s.lines.reset(s.buffer); err != nil {
		return err
	}
	for number, matches := 1, 0; ; number++ {
		line, err := s.lines.next(ctx, nofollow.MaxWhole)
		switch {
		case err == nil && !s.pattern.matches(line):
		case errors.Is(err, io.EOF) && matches > 0:
			return s.list.add(fmt.Sprintf("%s:%d", listedPath(s.guard, found.path), matches))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case s.OutputMode == "count":
			matches++
		case s.OutputMode == "files_with_matches":
			return s.list.add(listedPath(s.guard, found.path))
		default:
			if err := s.list.add(fmt.Sprintf("%s:%d:%s", listedPath(s.guard, found.path), number, s.excerpt(line))); err != nil {
				return err
			}
		}
	}
}

// excerpt returns a line as valid UTF-8, or of a long line the part around its first match.
func (s *search) excerpt(line []byte) string {
	if len(line) <= excerptSize {
		return string(toValidUTF8(line))
	}
	start := max(s.pattern.FindIndex(line)[0]-excerptSize/4, 0)
	for start > 0 && !utf8.RuneStart(line[start]) {
		start--
	}
	part := text.Shorten(string(toValidUTF8(line[start:min(start+2*excerptSize, len(line))])), excerptSize)
	if start > 0 {
		return "…" + part
	}
	return part
}
