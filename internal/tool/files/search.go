package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/nofollow"
)

// maxBinarySize is the size of the largest binary file that a search of a folder opens. Larger ones are mostly compressed.
const maxBinarySize = 1 << 20

// search is one call of Grep.
type search struct {
	grepArgs
	guard   *policy.Guard
	root    policy.Action
	pattern *matcher
	filter  *fileFilter
	lines   lineReader
	list    listing
	printer printer
	window  []byte // a buffer for a part of a long line, or for all lines with multiline
}

// run searches the root if that is a file, and else every file below it.
func (s *search) run(ctx context.Context) error {
	file, info, err := nofollow.Open(s.root.Target)
	if err == nil {
		defer file.Close()
		return s.searchFile(ctx, entry{path: s.root.Target, real: s.root.Target, named: s.root.GivenPath}, file, info.Size())
	}
	if !errors.Is(err, nofollow.ErrFolder) {
		return err
	}
	walk := walker{guard: s.guard, root: s.root, omitted: &s.list.omitted}
	walk.wants = func(found entry) bool {
		if s.Glob == "" && s.Type == "" {
			return true
		}
		paths := filterPaths{fromRoot: found.relative, fromWorker: shortPath(s.guard, found.path), absolute: filepath.ToSlash(found.path)}
		if found.isFolder {
			return s.filter.admitsFolder(paths)
		}
		return s.filter.admits(paths)
	}
	walk.enters = func(entry) bool { return true }
	walk.visit = func(found entry) error {
		if found.isFolder {
			return nil
		}
		file, size, err := nofollow.OpenListed(found.real)
		if err == nil {
			defer file.Close()
			err = s.searchFile(ctx, found, file, size)
		}
		if err == nil || errors.Is(err, errFull) || ctx.Err() != nil {
			return cmp.Or(ctx.Err(), err)
		}
		s.omit(unreadable, found) // it must not end the search
		return nil
	}
	if err := walk.walk(ctx); err != nil {
		return err
	}
	return s.filter.mistake()
}

func (s *search) omit(why reason, found entry) {
	s.list.omitted[why].add(listedPath(s.guard, found.path))
}

func (s *search) searchFile(ctx context.Context, found entry, file io.Reader, size int64) error {
	// The pattern sees only what Read shows, so that not even a count of its matches tells anything of a credential.
	if mask := s.guard.MaskOf(policy.Action{Target: found.real, GivenPath: found.named}); mask != secret.None {
		shown, err := s.loadMasked(mask, found)
		if err != nil {
			return err
		}
		file = bytes.NewReader(shown)
	}
	switch err := s.lines.reset(file); {
	case err == nil:
		return s.searchText(ctx, found)
	case !errors.Is(err, errBinary):
		return err
	case size > maxBinarySize && found.relative != "":
		s.omit(largeBinary, found)
		return nil
	}
	return s.searchBinary(ctx, found)
}

func (s *search) loadMasked(mask secret.Format, found entry) ([]byte, error) {
	whole, err := nofollow.LoadWhole(found.real)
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
	s.printer.startFile(name)
	find := s.searchLines
	if s.Multiline {
		find = s.searchAcrossLines
	}
	count, err := find(ctx, found)
	switch {
	case err != nil || count == 0 || s.OutputMode == listLines:
		return err
	case s.OutputMode == listFiles:
		return s.list.add(name())
	}
	return s.list.add(fmt.Sprintf("%s:%d", name(), count))
}

// searchLines returns the number of lines that match, and prints them if the call asks for lines. If it asks only for names,
// the first is enough.
func (s *search) searchLines(ctx context.Context, found entry) (count int, err error) {
	mayMiss := false
	noteEncoding := func(text []byte) {
		if !mayMiss && s.pattern.mayMiss(text) {
			s.omit(notUTF8, found)
			mayMiss = true
		}
	}
	for number, nextSkip := 1, 1; count == 0 || s.OutputMode != listFiles; number++ {
		if number >= nextSkip && s.printer.afterLeft == 0 {
			unwanted := withoutLastLines(s.pattern.misses(s.lines.ahead()), s.printer.before)
			noteEncoding(unwanted)
			number += s.lines.skip(unwanted)
			nextSkip = number + s.printer.before + 1 // the lines until then may be context
		}
		line, err := s.lines.next(ctx, s.longestLine())
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return 0, err
		}
		if s.lines.midLine {
			noteEncoding(line[:startOfCharacter(line, len(line)-1)])
		} else {
			noteEncoding(line)
		}
		excerpt, matched, err := s.match(ctx, line, func(part []byte) []byte { return part })
		if matched {
			count++
		}
		switch {
		case err != nil || s.OutputMode != listLines:
		case !matched:
			err = s.printer.pass(number, line)
		case excerpt != "":
			err = s.printer.match(number, excerpt)
		default:
			err = s.printMatches(ctx, number, line)
		}
		if err != nil {
			return 0, err
		}
	}
	return count, nil
}

// withoutLastLines returns some whole lines, but for the last count of them.
func withoutLastLines(lines []byte, count int) []byte {
	for ; count > 0 && len(lines) > 0; count-- {
		lines = lines[:bytes.LastIndexByte(lines[:len(lines)-1], '\n')+1]
	}
	return lines
}

// printMatches prints a line that matches, or with -o each match in it.
func (s *search) printMatches(ctx context.Context, number int, line []byte) error {
	for match := range s.pattern.all(ctx, line) {
		if err := s.printMatch(number, line, match); err != nil || !s.OnlyMatching {
			return err
		}
	}
	return ctx.Err()
}

func (s *search) printMatch(number int, line []byte, match span) error {
	switch {
	case !s.OnlyMatching:
		return s.printer.match(number, excerptAt(line, match.start))
	case match.start < match.end:
		return s.printer.match(number, excerptAt(line[match.start:match.end], 0))
	}
	return nil
}

// searchBinary looks for the pattern in a binary file's bytes. It drops the NULs, which finds ASCII in wide encodings too.
func (s *search) searchBinary(ctx context.Context, found entry) error {
	for {
		line, err := s.lines.next(ctx, s.longestLine())
		if errors.Is(err, io.EOF) {
			s.omit(onlyRawBytes, found)
			return nil
		}
		if err != nil {
			return err
		}
		_, matched, err := s.match(ctx, withoutNULs(line), withoutNULs)
		if matched {
			s.list.binaryMatches.add(listedPath(s.guard, found.path))
		}
		if matched || err != nil {
			return err
		}
	}
}

// withoutNULs overwrites data.
func withoutNULs(data []byte) []byte {
	return slices.DeleteFunc(data, func(c byte) bool { return c == 0 })
}

// match searches the line that was just read, to its end. Of a line that is too long to hold, it also returns what to show,
// and passes each further part through clean.
func (s *search) match(ctx context.Context, line []byte, clean func([]byte) []byte) (excerpt string, matched bool, err error) {
	if !s.lines.midLine {
		return "", s.pattern.matches(line), nil
	}
	excerpt, err = s.matchLongLine(ctx, line, clean)
	return excerpt, excerpt != "", err
}
