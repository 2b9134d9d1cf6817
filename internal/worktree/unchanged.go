package worktree

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
)

// Most scans of a checkout find nothing: a finished worker's is looked at for its report, its diff, its merge and its removal.
// A survey finds that out for a tenth of the cost, with one stat for each file and folder, by comparing a digest of their names
// and change times with that from before the last scan. Only a folder's time shows that it has taken another's place, or that a
// file which the scan found has come and gone.

// survey is a digest of the files that a scan of a checkout could find.
type survey struct {
	t       *worktree
	folder  disk.Tree
	digest  hash.Hash
	started time.Time
	tracked set      // the folders of the worktree's tree
	others  []string // the other folders that have been found, and may be ignored
}

var errUnsettled = errors.New("a file is so new that another write might not change its time")

// survey returns the digest of the checkout's files, or nil if none would prove anything. The scan then reports any fault.
func (t *worktree) survey(ctx context.Context) []byte {
	folders, err := t.store.git().ListFolders(ctx, t.tip())
	s := survey{t: t, folder: disk.NewTree(t.top()), digest: sha256.New(), started: time.Now(), tracked: setOf(append(folders, "."))}
	due := []string{path.Clean(t.Repository.Prefix)}
	for err == nil && len(due) > 0 {
		if err = s.addFolders(ctx, due); err == nil {
			due, err = s.takeUnignored(ctx)
		}
	}
	for _, name := range t.ownFiles() { // They count in an ignored folder too.
		if err == nil && !s.tracked[path.Dir(name)] {
			err = s.add(name)
		}
	}
	for dir := path.Clean(t.Repository.Prefix); err == nil && dir != "."; { // The rules above the workspace hold in it.
		dir = path.Dir(dir)
		err = s.add(path.Join(dir, ".gitignore"))
	}
	if err != nil {
		return nil
	}
	return s.digest.Sum(nil)
}

// addFolders adds folders with their files, and likewise the tracked folders below them.
func (s *survey) addFolders(ctx context.Context, folders []string) error {
	for ; len(folders) > 0 && ctx.Err() == nil; folders = folders[1:] {
		entries, err := os.ReadDir(filepath.Join(s.folder.Top, folders[0]))
		if err := cmp.Or(err, s.add(folders[0])); err != nil {
			return err
		}
		for _, entry := range entries {
			switch name := path.Join(folders[0], entry.Name()); {
			case !entry.IsDir():
				if err := s.add(name); err != nil {
					return err
				}
			case s.tracked[name]:
				folders = append(folders, name)
			case entry.Name() != ".git" && !withinAny(s.t.Copied, name):
				s.others = append(s.others, name)
			}
		}
	}
	return ctx.Err()
}

// add adds the name and the change time of a file or folder to the digest, if it exists.
func (s *survey) add(name string) error {
	status, err := s.folder.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !disk.CertainlyBefore(status.Changed, s.started):
		return errUnsettled
	}
	fmt.Fprintf(s.digest, "%s\x00%d\x00", name, status.Changed.UnixNano())
	return nil
}

// takeUnignored empties s.others, and returns those of them that git would look into.
func (s *survey) takeUnignored(ctx context.Context) ([]string, error) {
	folders := s.others
	s.others = nil
	ignored, err := s.t.index().Git.Config("core.excludesFile="+s.t.path("exclude")).IgnoredAmong(ctx, folders)
	isIgnored := setOf(ignored)
	return slices.DeleteFunc(folders, func(name string) bool { return isIgnored[name] }), err
}

// ownFiles returns the files that count although git may ignore them, also once a scan has found them deleted.
func (t *worktree) ownFiles() []string {
	files := slices.AppendSeq(slices.Collect(maps.Keys(t.Written)), maps.Keys(t.Own))
	slices.Sort(files)
	return slices.Compact(files)
}

// surveyStamp names the files of a survey together with all else that the outcome of a scan depends on.
func (t *worktree) surveyStamp(files []byte) string {
	rules := disk.ModTime(t.path("exclude")).UnixNano()
	names := strings.Join(slices.Concat(t.ownFiles(), []string{""}, t.Copied), "\x00")
	return fmt.Sprintf("%x %s %d %x", files, t.tip(), rules, sha256.Sum256([]byte(names)))
}

// unlessUnchanged calls record, which scans the checkout and saves what it finds, unless nothing has changed since it last did.
func (t *worktree) unlessUnchanged(ctx context.Context, record func() error) error {
	files := t.survey(ctx)
	if stamp, _ := os.ReadFile(t.path("surveyed")); files != nil && string(stamp) == t.surveyStamp(files) {
		return nil
	}
	if err := record(); err != nil || files == nil {
		return err
	}
	_ = disk.WriteFile(t.path("surveyed"), []byte(t.surveyStamp(files))) // A failure only costs time.
	return nil
}
