package files

import (
	"bufio"
	"bytes"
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
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

const (
	grepLines   = 200
	excerptSize = 400
	noMatches   = "No matches."
	// maxBinarySize is the size of the largest binary file that a search of a folder opens. Larger ones are mostly compressed.
	maxBinarySize = 1 << 20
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
		"Gives path:line:text by default. Skips what git ignores."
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
			s.list = newListing(cmp.Or(in.HeadLimit, grepLines), call.Limit)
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
	walk := walker{guard: s.guard, root: s.root, omitted: &s.list.omitted}
	walk.wants = func(found entry) bool { return found.isFolder || s.matchesGlob(found) }
	walk.enters = func(entry) bool { return true }
	walk.visit = func(found entry) error {
		if found.isFolder {
			return nil
		}
		err := s.searchFile(ctx, found)
		if err == nil || errors.Is(err, errFull) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		s.omit(unreadable, found) // it must not end the search
		return nil
	}
	return walk.walk(ctx)
}

func (s *search) omit(why reason, found entry) {
	s.list.omitted[why].add(listedPath(s.guard, found.path))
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
	file, info, err := nofollow.Open(found.real)
	if err != nil {
		return err
	}
	defer file.Close()
	s.buffer.Reset(file)
	// The pattern sees only what Read shows, so that not even a count of its matches tells anything of a credential.
	named := filepath.Join(s.root.GivenPath, found.relative)
	if mask := s.guard.MaskOf(policy.Action{Target: found.real, GivenPath: named}); mask != secret.None {
		shown, err := s.loadMasked(mask, found)
		if err != nil {
			return err
		}
		s.buffer.Reset(bytes.NewReader(shown))
	}
	switch err := s.lines.reset(s.buffer); {
	case err == nil:
		return s.searchText(ctx, found)
	case !errors.Is(err, errBinary):
		return err
	case info.Size() > maxBinarySize && found.relative != "":
		s.omit(largeBinary, found)
		return nil
	}
	return s.searchBinary(ctx, found)
}

func (s *search) loadMasked(mask secret.Format, found entry) ([]byte, error) {
	whole, err := nofollow.Load(found.real)
	if err != nil {
		return nil, err
	}
	shown, err := masked(mask, whole)
	if err == nil && !bytes.Equal(shown.Data, whole.Data) {
		s.omit(credentials, found)
	}
	return shown.Data, err
}

func (s *search) searchText(ctx context.Context, found entry) error {
	name := func() string { return listedPath(s.guard, found.path) }
	checkEncoding := s.pattern.beyondASCII
	for number, matches := 1, 0; ; number++ {
		line, err := s.lines.next(ctx, nofollow.MaxWhole)
		switch {
		case errors.Is(err, io.EOF) && matches > 0:
			return s.list.add(fmt.Sprintf("%s:%d", name(), matches))
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case checkEncoding && !s.lines.midLine && !utf8.Valid(line):
			s.omit(notUTF8, found)
			checkEncoding = false
		}
		shown, matched, err := s.match(ctx, line)
		switch {
		case err != nil:
			return err
		case !matched:
		case s.OutputMode == "count":
			matches++
		case s.OutputMode == "files_with_matches":
			return s.list.add(name())
		default:
			if err := s.list.add(fmt.Sprintf("%s:%d:%s", name(), number, shown)); err != nil {
				return err
			}
		}
	}
}

// searchBinary looks for the pattern in a binary file's bytes. It drops the NULs, which finds ASCII in wide encodings too.
func (s *search) searchBinary(ctx context.Context, found entry) error {
	for {
		line, err := s.lines.next(ctx, nofollow.MaxWhole)
		if errors.Is(err, io.EOF) {
			s.omit(onlyRawBytes, found)
			return nil
		}
		if err != nil {
			return err
		}
		_, matched, err := s.match(ctx, bytes.ReplaceAll(line, []byte{0}, nil))
		if matched {
			s.list.binaryMatches.add(listedPath(s.guard, found.path))
		}
		if matched || err != nil {
			return err
		}
	}
}

// match searches the line that was just read, to its end, and returns it as it is to be shown.
func (s *search) match(ctx context.Context, line []byte) (shown string, matched bool, err error) {
	switch {
	case s.lines.midLine:
		shown, err = s.matchLongLine(ctx, line)
		return shown, shown != "", err
	case !s.pattern.matches(line):
		return "", false, nil
	case len(line) <= excerptSize:
		return string(toValidUTF8(line)), true, nil
	}
	return excerptAt(line, s.pattern.FindIndex(line)[0]), true, nil
}

// excerptAt returns the part of a long line around an offset, as valid UTF-8.
func excerptAt(line []byte, offset int) string {
	start := max(offset-excerptSize/4, 0)
	for start > 0 && !utf8.RuneStart(line[start]) {
		start--
	}
	part := text.Shorten(string(toValidUTF8(line[start:min(start+2*excerptSize, len(line))])), excerptSize)
	if start > 0 {
		return "…" + part
	}
	return part
}
