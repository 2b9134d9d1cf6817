package withhold

import (
	"bytes"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

const withheldBlob = "[This was never committed and may be a secret file, so it is not shown.]\n"

// objectsWithout returns the stand-ins that keep git from reading the uncommitted versions of secret files, by the
// paths that they replace. A loose object becomes a note. A packed one is missing from a copy of its pack.
func (k *Keeper) objectsWithout(ctx context.Context, g *policy.Guard, u uncommitted) (map[string]string, error) {
	all := slices.Concat(u.blobs, u.dropped, u.unnamed)
	if len(all) == 0 {
		return nil, nil
	}
	usable := func(standIns map[string]string) bool {
		return !slices.ContainsFunc(slices.Collect(maps.Values(standIns)), func(path string) bool { return !k.standIns.keep(path) })
	}
	return k.objects.Get(fmt.Sprint(u.Common, all), stateFiles(u.Repository), usable, func() (map[string]string, error) {
		note, err := k.standIns.write(looseBlob(withheldBlob))
		if err != nil {
			return nil, err
		}
		standIns := map[string]string{}
		var packed []string
		for _, id := range all {
			path := filepath.Join(u.Common, "objects", id[:2], id[2:])
			if fsx.Exists(path) {
				standIns[path] = note
			}
			// A loose object that seems dropped may be a second copy of one that a packed commit needs.
			if standIns[path] == "" || slices.Contains(u.blobs, id) {
				packed = append(packed, id)
			}
		}
		packs, err := k.packsWithout(ctx, g, u.Repository, packed)
		maps.Copy(standIns, packs)
		return standIns, err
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

// refuseUncommittedObjects returns an error if a git that is shown no stand-ins could reach a staged or stashed version of a
// secret file: by an id, or through the stash.
func (k *Keeper) refuseUncommittedObjects(ctx context.Context, g *policy.Guard, u uncommitted, call policy.GitCall) error {
	borrowed, err := k.borrowed(ctx, g)
	if err != nil {
		return err
	}
	if u.inHead && !comparesWithHead(call.Args) {
		return errors.New("this worktree's first commit holds a file that you may not read: use `git diff` or `git diff HEAD`, " +
			"or list only names with --name-only or --stat")
	}
	ids := slices.Concat(u.secretIDs(), borrowed.secretIDs())
	for _, arg := range call.Args {
		if (u.stashed && mayNameStash(arg)) || namesObject(arg, ids) {
			return errors.New(arg + " reaches a staged or stashed version of a file that you may not read: name branches in its place, " +
				"as in `git log -p --branches`, or list only names with --name-only or --stat")
		}
	}
	return nil
}

// comparesWithHead reports whether git's arguments are those of a diff that names no commit but HEAD.
func comparesWithHead(args []string) bool {
	if paths := slices.Index(args, "--"); paths > 0 {
		args = args[:paths]
	}
	return args[0] == "diff" && !slices.ContainsFunc(args[1:], func(arg string) bool { return arg != "HEAD" && !strings.HasPrefix(arg, "-") })
}

// secretIDs returns the ids of all the objects that may be or hold a secret.
func (u uncommitted) secretIDs() []string {
	return slices.Concat(u.blobs, u.dropped, u.unnamed, u.holders)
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
	if strings.HasPrefix(arg, "-") { // the number in --since=2024 or -1000 is no id
		return false
	}
	words := strings.FieldsFunc(strings.ToLower(arg), func(r rune) bool { return !unicode.Is(unicode.ASCII_Hex_Digit, r) })
	return slices.ContainsFunc(words, func(word string) bool {
		return len(word) >= shortest && slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, word) })
	})
}
