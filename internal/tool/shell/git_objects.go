package shell

import (
	"bytes"
	"compress/zlib"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const withheldBlob = "[This version of a secret file was never committed, and is not shown.]\n"

// objectsWithout returns the stand-ins that keep git from reading the staged and stashed versions of secret files, by the
// paths that they replace. A loose object becomes a note. A packed one gets another name in its pack's index, and so is missing.
func (s *shell) objectsWithout(u uncommitted) (map[string]string, error) {
	if len(u.blobs) == 0 {
		return nil, nil
	}
	usable := func(standIns map[string]string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(standIns)), func(path string) bool { return !s.standIns().keep(path) })
	}
	return s.withheld.objects.get(fmt.Sprint(u.Common, u.blobs), stateFiles(u.Repository), usable, func() (map[string]string, error) {
		note, err := s.standIns().write(looseBlob(withheldBlob))
		if err != nil {
			return nil, err
		}
		objects := filepath.Join(u.Common, "objects")
		standIns := map[string]string{}
		for _, id := range u.blobs {
			if path := filepath.Join(objects, id[:2], id[2:]); exists(path) {
				standIns[path] = note
			}
		}
		entries, _ := os.ReadDir(filepath.Join(objects, "pack")) // a young repository has none
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) != ".idx" && entry.Name() != "multi-pack-index" {
				continue
			}
			path := filepath.Join(objects, "pack", entry.Name())
			if index, _ := os.ReadFile(path); renameObjects(index, u.blobs) { // git cannot use one that cannot be read
				if standIns[path], err = s.standIns().write(index); err != nil {
					return nil, err
				}
			}
		}
		return standIns, nil
	})
}

// looseBlob returns the file in which git would store content.
func looseBlob(content string) []byte {
	var file bytes.Buffer
	compressed := zlib.NewWriter(&file)
	_, _ = fmt.Fprintf(compressed, "blob %d\x00%s", len(content), content) // a buffer takes every write
	_ = compressed.Close()
	return file.Bytes()
}

// renameObjects changes the last bit of each of ids in a pack's index, which keeps its order. It reports whether it found any.
func renameObjects(index []byte, ids []string) (found bool) {
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		name, _ := hex.DecodeString(id) // git has printed it
		if at := bytes.Index(index, name); at >= 0 {
			index[at+len(name)-1] ^= 1
			found = true
		}
	}
	return found
}

// refuseUncommittedObjects returns an error if a git that is shown no stand-ins could reach a staged or stashed version of a
// secret file: by an id, or through the stash.
func (s *shell) refuseUncommittedObjects(ctx context.Context, g *policy.Guard, u uncommitted, call policy.GitCall) error {
	ids := slices.Concat(u.blobs, u.stash)
	if original, ok := originalRepository(g); ok {
		borrowed, err := s.uncommittedIn(ctx, g, original)
		if err != nil {
			return err
		}
		ids = slices.Concat(ids, borrowed.blobs, borrowed.stash)
	}
	for _, arg := range call.Args {
		if (len(u.stash) > 0 && mayNameStash(arg)) || namesObject(arg, ids) {
			return errors.New(arg + " reaches a staged or stashed version of a file that you may not read: name branches in its place, " +
				"as in `git log -p --branches`, or list only names with --name-only or --stat")
		}
	}
	return nil
}

// originalRepository returns the repository whose objects a worker's worktree borrows.
func originalRepository(g *policy.Guard) (secret.Repository, bool) {
	if g.Worktree == "" {
		return secret.Repository{}, false
	}
	return secret.FindRepository(g.Workspace)
}

// mayNameStash recognises the stash's name, the options that name every ref, and a search of all commits' messages.
func mayNameStash(arg string) bool {
	for revision := range strings.SplitSeq(arg, "..") {
		name := strings.TrimPrefix(strings.TrimLeft(revision, ".^"), "refs/")
		if rest, ok := strings.CutPrefix(name, "stash"); ok && (rest == "" || strings.ContainsAny(rest[:1], "@^~:")) {
			return true
		}
		if len(revision) > 2 && strings.HasPrefix(revision, ":/") {
			return true
		}
	}
	return arg == "--all" || arg == "--reflog" || strings.HasPrefix(arg, "--glob")
}

// namesObject reports whether arg holds an abbreviation of one of ids.
func namesObject(arg string, ids []string) bool {
	const shortest = 4
	words := strings.FieldsFunc(strings.ToLower(arg), func(r rune) bool { return !unicode.Is(unicode.ASCII_Hex_Digit, r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= shortest && slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, word) })
	})
}
