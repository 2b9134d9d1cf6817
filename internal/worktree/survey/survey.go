// Package survey tells whether a checkout's files may have changed, for a tenth of what it costs git to scan them.
//
// A survey is a digest of the name and the change time of each file and folder that a scan could find. If two are equal, no such
// file has changed between them. Folders count because only a folder's time shows that it has taken another's place, or that a
// file has come and gone.
package survey

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// Checkout says which files a scan could find. Its paths have slashes and start at Top.
type Checkout struct {
	Top string
	// Dir is the folder that is scanned, which is "." for all of Top.
	Dir string
	// Tracked has the folders that hold tracked files. They are always looked into.
	Tracked map[string]bool
	// Skipped lists the folders that are not looked into unless they are tracked.
	Skipped []string
	// Ignored returns those of some untracked folders that git would not look into.
	Ignored func(folders []string) ([]string, error)
	// Extra lists the files that count even in an ignored folder.
	Extra []string
}

var errTooNew = errors.New("a file is so new that another write might not change its time")

// Digest surveys a checkout. It fails if a digest would prove nothing, as when a file has only just been written.
func Digest(ctx context.Context, c Checkout) ([]byte, error) {
	s := &survey{Checkout: c, tree: disk.NewTree(c.Top), digest: sha256.New(), started: time.Now()}
	for folders := []string{c.Dir}; len(folders) > 0; {
		untracked, err := s.addFolders(ctx, folders)
		if err != nil {
			return nil, err
		}
		if folders, err = s.withoutIgnored(untracked); err != nil {
			return nil, err
		}
	}
	others := slices.DeleteFunc(slices.Clone(c.Extra), func(name string) bool { return c.Tracked[path.Dir(name)] })
	for dir := c.Dir; dir != "."; { // The ignore rules above Dir hold in it.
		dir = path.Dir(dir)
		others = append(others, path.Join(dir, ".gitignore"))
	}
	for _, name := range others {
		if err := s.addIfPresent(name); err != nil {
			return nil, err
		}
	}
	return s.digest.Sum(nil), nil
}

type survey struct {
	Checkout
	tree    disk.Tree
	digest  hash.Hash
	started time.Time
	record  []byte // reused by add
}

// addFolders adds folders with their files, and likewise the tracked folders below them. It returns the other folders it finds.
func (s *survey) addFolders(ctx context.Context, folders []string) (untracked []string, err error) {
	for ; len(folders) > 0; folders = folders[1:] {
		dir := folders[0]
		entries, err := fsx.LstatEntries(filepath.Join(s.Top, dir))
		if err := cmp.Or(err, ctx.Err(), s.addIfPresent(dir)); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !entry.IsDir {
				if err := s.add(dir, entry.Name, entry.Status); err != nil {
					return nil, err
				}
			} else if name := path.Join(dir, entry.Name); s.Tracked[name] {
				folders = append(folders, name)
			} else if entry.Name != ".git" && !fsx.WithinAny(s.Skipped, name) {
				untracked = append(untracked, name)
			}
		}
	}
	return untracked, nil
}

func (s *survey) withoutIgnored(folders []string) ([]string, error) {
	ignored, err := s.Ignored(folders)
	slices.Sort(ignored)
	return slices.DeleteFunc(folders, func(name string) bool {
		_, found := slices.BinarySearch(ignored, name)
		return found
	}), err
}

func (s *survey) addIfPresent(name string) error {
	status, err := s.tree.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return s.add(path.Dir(name), path.Base(name), status)
}

// add adds the path and the change time of an entry of dir to the digest.
func (s *survey) add(dir, name string, status fsx.Status) error {
	if !disk.CertainlyBefore(status.Changed, s.started) {
		return errTooNew
	}
	s.record = append(append(s.record[:0], dir...), '/')
	s.record = append(append(s.record, name...), 0)
	s.record = append(strconv.AppendInt(s.record, status.Changed.UnixNano(), 10), 0)
	_, err := s.digest.Write(s.record)
	return err
}
