package worktree

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/disk"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/git"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/threeway"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree/userrepo"
)

// store is the private git repository of one workspace. Beside git's files its folder has "members", with an empty file
// for each agent that needs it, "merged" and "commits" (history.go), "steps" (undo.go), and the stamps "used" and "pruned".
type store struct {
	m          *Manager
	key        string
	repository repository
}

func (m *Manager) storeOf(r repository) *store {
	sum := sha256.Sum256([]byte(r.Top + "\x00" + r.Prefix + "\x00" + r.Hash))
	return &store{m: m, key: fmt.Sprintf("%x", sum[:10]), repository: r}
}

// openStore returns a workspace's store, which it makes if need be, and keeps it from removal for unusedGrace.
func (m *Manager) openStore(ctx context.Context, workspace string) (*store, error) {
	r, err := userrepo.Locate(ctx, m.gitFor(repository{Top: workspace, Confined: m.confined}, workspace))
	if err != nil {
		return nil, err
	}
	if m.confined && r.Top != workspace {
		return nil, fmt.Errorf("git takes %s for the top of the repository, and with several users that must be the workspace: "+
			"unset core.worktree", r.Top)
	}
	// A worktree has the tracked files around its workspace, which here would be the user's own settings and keys.
	// On Windows, git's home directory may be another than the user's profile.
	holds := func(home string) bool { return home != "" && fsx.Within(r.Top, fsx.RealPath(home)) }
	if r.Prefix != "" && (holds(m.host.Home()) || holds(m.host.Getenv("USERPROFILE"))) {
		return nil, fmt.Errorf("the git repository at %s holds the whole home directory: run git init in %s", r.Top, workspace)
	}
	r.Confined = m.confined
	s := m.storeOf(r)
	return s, disk.WithLock(ctx, s.lockOf(lifetimeLock), func() error {
		if !fsx.Exists(s.path("used")) { // The store is new, or a crash left it half made or half removed.
			if err := disk.RemoveAll(s.path()); err != nil {
				return err
			}
			if err := s.initRepository(ctx, s.path(), git.VerbatimAttributes); err != nil {
				return err
			}
		}
		return disk.WriteFile(s.path("used"), []byte(workspace))
	})
}

func (s *store) path(names ...string) string {
	return filepath.Join(s.m.root, "stores", s.key, filepath.Join(names...))
}

// These name a store's lock files.
const (
	lifetimeLock  = "life"   // for making, pruning and removing the store
	workspaceLock = "files"  // for recording and writing the workspace's files
	branchLock    = "labels" // for the two branches that a merge of trees makes
)

func (s *store) lockOf(name string) string { return s.m.lockOf(s.key + "." + name) }

// initRepository makes dir an empty repository, with the object format of the user's.
func (s *store) initRepository(ctx context.Context, dir, attributes string) error {
	if err := disk.WriteFile(filepath.Join(dir, "info", "attributes"), []byte(attributes)); err != nil {
		return err
	}
	return s.gitAt(dir).Setenv("GIT_DEFAULT_REF_FORMAT=files").
		Do(ctx, "init", "--quiet", "--template=", "--object-format="+s.repository.Hash)
}

// user returns the user's repository.
func (s *store) user() userrepo.Repository {
	return userrepo.Repository{Location: s.repository, Git: s.m.gitFor(s.repository, s.repository.Top), Host: s.m.host}
}

// git returns a git for the store.
func (s *store) git() git.Git { return s.gitAt(s.path()) }

// gitAt returns a git for one of the server's repositories, with nothing of the user's settings or environment.
func (s *store) gitAt(dir string) git.Git {
	return s.m.gitFor(s.repository, dir).Writable(s.path()).Config(
		"core.attributesFile="+git.DevNull, "core.excludesFile="+git.DevNull,
		"core.longpaths=true", "core.looseCompression=0", "core.logAllRefUpdates=false",
	).Setenv(
		"GIT_DIR="+dir, "GIT_COMMON_DIR="+dir, "GIT_WORK_TREE="+dir, "GIT_INDEX_FILE="+filepath.Join(dir, "index"),
		"GIT_OBJECT_DIRECTORY="+filepath.Join(dir, "objects"), "GIT_ALTERNATE_OBJECT_DIRECTORIES=", "GIT_INDEX_VERSION=2",
		"GIT_CONFIG_GLOBAL="+git.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_CONFIG_COUNT=0", "GIT_CONFIG_PARAMETERS=",
		"GIT_AUTHOR_NAME=mcp-subagents", "GIT_AUTHOR_EMAIL=", "GIT_COMMITTER_NAME=mcp-subagents", "GIT_COMMITTER_EMAIL=")
}

// merger returns what merges the store's trees and blobs.
func (s *store) merger() threeway.Merger {
	return threeway.Merger{Git: s.git(), Lock: s.lockOf(branchLock), TempPath: s.tempPath}
}

// tempPath returns an unused path for a temporary file or folder, which the caller removes. If a crash leaves it, prune does.
func (s *store) tempPath() string { return s.path("scratch", rand.Text()) }

// withWorkspaceLock calls f while no merge is under way in the workspace. It first finishes one that was interrupted.
func (s *store) withWorkspaceLock(ctx context.Context, f func(mergeLog) error) error {
	return disk.WithLock(ctx, s.lockOf(workspaceLock), func() error {
		if err := s.resumeMerge(ctx); err != nil {
			return err
		}
		log, err := s.mergeLog()
		if err != nil {
			return err
		}
		return f(log)
	})
}
