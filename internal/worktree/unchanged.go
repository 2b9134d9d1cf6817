package worktree

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/survey"
)

// Most scans of a checkout would find nothing: a finished worker's is looked at for its report, its diff, its merge and its
// removal. So a scan is skipped if a survey of the files equals the one from before the last scan.

// survey returns the digest of the checkout's files, or nil if none would prove anything. The scan then reports any fault.
func (t *worktree) survey(ctx context.Context) []byte {
	folders, err := t.store.git().ListFolders(ctx, t.tip())
	if err != nil {
		return nil
	}
	g := t.index().Git.Config("core.excludesFile=" + t.path("exclude"))
	digest, _ := survey.Digest(ctx, survey.Checkout{
		Top: t.top(), Dir: path.Clean(t.Repository.Prefix), Tracked: setOf(append(folders, ".")), Skipped: t.Copied, Extra: t.ownFiles(),
		Ignored: func(folders []string) ([]string, error) { return g.IgnoredAmong(ctx, folders) },
	})
	return digest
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
