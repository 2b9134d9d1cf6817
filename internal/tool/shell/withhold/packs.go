package withhold

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

// ignorePackCaches keeps git from warning of the empty stand-ins for bitmaps and the multi-pack index. Those files say where
// objects lie in a pack, which is not true of its copy.
const ignorePackCaches = "GIT_CONFIG_PARAMETERS='core.multiPackIndex=false' 'pack.useBitmaps=false'"

// packExtensions end the names of a pack, its index and its reverse index.
var packExtensions = []string{".pack", ".idx", ".rev"}

// packIndexes returns the index file of each of a repository's packs.
func packIndexes(r secret.Repository) (paths []string) {
	folder := filepath.Join(r.Common, "objects", "pack")
	entries, _ := os.ReadDir(folder) // a young repository has none
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".idx" {
			paths = append(paths, filepath.Join(folder, entry.Name()))
		}
	}
	return paths
}

// packsWithout returns stand-ins for the files of each pack that holds one of ids, by the paths that they replace.
func (k *Keeper) packsWithout(ctx context.Context, g *policy.Guard, r secret.Repository, ids []string) (map[string]string, error) {
	standIns := map[string]string{}
	if len(ids) == 0 {
		return standIns, nil
	}
	for _, path := range packIndexes(r) {
		index, _ := os.ReadFile(path) // git cannot use one that cannot be read
		omitted := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
			name, _ := hex.DecodeString(id) // git has printed it
			return !bytes.Contains(index, name)
		})
		if len(omitted) == 0 {
			continue
		}
		standIn := k.standIns.path(fmt.Append(nil, g.Workspace, path, omitted))
		if !k.standIns.keep(standIn + ".pack") {
			if err := k.repack(ctx, g, r, index, omitted, standIn); err != nil {
				return nil, fmt.Errorf("copy %s without the secret files: %w", path, err)
			}
		}
		empty, err := k.standIns.write(nil)
		if err != nil {
			return nil, err
		}
		name := strings.TrimSuffix(path, ".idx")
		standIns[name+".bitmap"] = empty
		standIns[filepath.Join(filepath.Dir(path), "multi-pack-index")] = empty
		for _, extension := range packExtensions {
			if fsx.Exists(standIn + extension) {
				standIns[name+extension] = standIn + extension
			}
		}
	}
	return standIns, nil
}

// repack writes a pack with the objects of index, but for omitted. Its files are named standIn and their extensions.
func (k *Keeper) repack(
	ctx context.Context, g *policy.Guard, r secret.Repository, index []byte, omitted []string, standIn string,
) error {
	k.standIns.prune()
	if err := os.MkdirAll(k.standIns.dir, 0o700); err != nil {
		return err
	}
	// Git writes a pack in its object folder, so it gets an empty one that borrows from the repository's.
	objects, err := os.MkdirTemp(k.standIns.dir, "")
	if err != nil {
		return err
	}
	defer os.RemoveAll(objects)
	if err := fsx.WritePrivate(filepath.Join(objects, "info", "alternates"), []byte(filepath.Join(r.Common, "objects"))); err != nil {
		return err
	}
	git := k.plumbing(g, r, objects)
	git.env = []string{"GIT_OBJECT_DIRECTORY=" + objects}
	var kept []string
	for entry := range strings.Lines(git.pipe(ctx, bytes.NewReader(index), "show-index")) { // "OFFSET ID (CHECKSUM)"
		if id := strings.Fields(entry)[1]; !slices.Contains(omitted, id) {
			kept = append(kept, id)
		}
	}
	base := filepath.Join(objects, filepath.Base(standIn))
	hash := git.output(ctx, kept, "-c", "pack.packSizeLimit=0", "-c", "pack.writeReverseIndex=true",
		"pack-objects", "--quiet", "--window=0", "--delta-base-offset", base)
	if git.failed {
		return errors.Join(errors.New("git cannot read it: run `git fsck`"), git.err)
	}
	for _, extension := range packExtensions {
		_ = os.Rename(base+"-"+strings.TrimSpace(hash)+extension, base+extension) // an old git writes no .rev
	}
	if err := os.Rename(objects, filepath.Dir(standIn)); !fsx.Exists(standIn + ".pack") { // another command may have been quicker
		return errors.Join(errors.New("git wrote no pack"), err)
	}
	return nil
}
