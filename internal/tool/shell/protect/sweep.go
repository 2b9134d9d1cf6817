package protect

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/ledger"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell/scan"
)

// MaxPathLength is how much of a path a line of evidence shows.
const MaxPathLength = 500

// sweep makes the locked paths as they were before a command, as far as no mount could keep them so. It may run at any
// time while the tree is locked, also during the command.
type sweep struct {
	*State
	guard   *policy.Guard
	tree    ledger.Tree
	vouched map[string]int64 // the change time of each file that the server has written
	until   time.Time        // if set, what came later is not the command's
	opened  []string         // the closed folders that it has tried to open
	lines   []string         // one for each path that was moved aside or put back
}

// Sweep restores the locked paths after the command that has this entry, and returns a line for each that it touched. What came
// after until, if that is set, is not the command's. The caller must hold the tree's lock.
func (p *State) Sweep(ctx context.Context, x *scan.Index, g *policy.Guard, entry *ledger.Entry, until time.Time) []string {
	s := sweep{State: p, guard: g, tree: entry.Tree, until: until}
	s.run(ctx, x, entry.Notes())
	return s.lines
}

// run sweeps. notes are those of the command's entry.
func (s *sweep) run(ctx context.Context, x *scan.Index, notes []ledger.Note) {
	s.learn(notes)
	s.restoreLinks()
	for _, path := range s.Watched {
		target := s.removeNewLinks(path)
		// Nothing is known of where a link leads that someone else has set or put back meanwhile.
		if _, known := s.Present[target]; known || target == path {
			s.removeIfNew(target)
		}
	}
	dirs := s.guard.Directories()
	found := x.Walk(ctx, s.guard, dirs...)
	for s.unlock(found.Unreadable) {
		found = x.Walk(ctx, s.guard, dirs...)
	}
	usersOwn := s.newCheckouts(found.Repositories)
	for _, l := range lockedIn(ctx, x, s.guard, s.Writable, found) {
		if !l.exempt && !fsx.WithinAny(usersOwn, l.Path) {
			s.removeIfNew(l.Path)
		}
	}
}

// newCheckouts returns those of repositories that the user has added with git worktree add during the command. Git has
// then recorded them in a repository that the command could not write.
func (s *sweep) newCheckouts(repositories []string) (checkouts []string) {
	for _, dir := range repositories {
		link := filepath.Join(dir, ".git")
		if s.Present[link] {
			continue
		}
		r, ok := secret.FindRepository(dir)
		record := fsx.RealPath(filepath.Join(r.Dir, "gitdir"))
		if status, err := fsx.Lstat(record); !ok || err != nil || status.Changed.Before(s.Started) || !fsx.WithinAny(s.Mounts, record) {
			continue
		}
		if named, _ := os.ReadFile(record); filepath.Clean(fsx.Abs(r.Dir, strings.TrimSpace(string(named)))) == link {
			checkouts = append(checkouts, dir)
		}
	}
	return checkouts
}

// learn corrects the state from before the command by what the server has done since. Without that, a path that one
// command planted would count as the user's to a second one that started before it was moved aside.
func (s *sweep) learn(notes []ledger.Note) {
	s.vouched = map[string]int64{}
	links := maps.Clone(s.Links)
	for _, note := range notes {
		if note.Changed == 0 {
			gone := func(path string) bool { return fsx.Within(note.Path, path) }
			for path, present := range s.Present {
				s.Present[path] = present && !gone(path)
			}
			maps.DeleteFunc(s.Links, func(path, _ string) bool { return gone(path) })
			s.Mounts = slices.DeleteFunc(s.Mounts, gone)
			continue
		}
		s.vouched[note.Path] = note.Changed
		if note.Link != "" && (links[note.Path] != "" || s.guard.Lock(note.Path, false) != policy.Unlocked) {
			s.Links[note.Path] = note.Link
		}
	}
}

// removeNewLinks moves aside each link that the command put on the way to a locked path, and returns its real path.
func (s *sweep) removeNewLinks(path string) string {
	for {
		target, links := fsx.Follow(path)
		i := slices.IndexFunc(links, func(link string) bool {
			now, _ := os.Readlink(link) // one that has gone meanwhile differs too
			return now != s.Links[link] && s.exposed(link)
		})
		if i < 0 || !s.remove(links[i]) {
			return target
		}
	}
}

// restoreLinks puts back the links that lead to locked paths.
func (s *sweep) restoreLinks() {
	if len(s.Links) == 0 {
		return
	}
	for _, path := range s.Watched {
		s.removeNewLinks(path)
	}
	for _, link := range slices.Sorted(maps.Keys(s.Links)) {
		s.restoreLink(link)
	}
}

// restoreLink puts back a link that the command removed or replaced.
func (s *sweep) restoreLink(link string) {
	target := s.Links[link]
	if now, _ := os.Readlink(link); now == target || !s.exposed(link) {
		return
	}
	s.removeNewLinks(filepath.Dir(link))
	if _, err := fsx.Lstat(link); err == nil && !s.remove(link) {
		return
	}
	err := inParent(s.Writable, link, func(parent *os.Root, name string) error { return parent.Symlink(target, name) })
	if err != nil {
		s.report(link, "this link to %s could not be put back: %v", text.Line(target, MaxPathLength), err)
		return
	}
	s.tree.Note(link)
	s.report(link, "this link to %s was put back", text.Line(target, MaxPathLength))
}

// removeIfNew moves aside a real path that was not there before the command.
func (s *sweep) removeIfNew(path string) {
	if _, isLink := s.Links[path]; isLink || s.Present[path] || !s.exposed(path) {
		return
	}
	s.remove(path)
}

// remove moves a path aside, but for what is known not to be the command's. It reports whether all of it went.
func (s *sweep) remove(path string) bool {
	status, err := fsx.Lstat(path)
	if err != nil || s.vouched[path] == status.Changed.UnixNano() || s.cameLater(path) {
		return false
	}
	if status.IsDir && s.holdsVouched(path) {
		entries, _ := os.ReadDir(path) // the server has just written in it
		for _, entry := range entries {
			s.remove(filepath.Join(path, entry.Name()))
		}
		return false
	}
	destination, err := moveAside(s.Writable, path, s.guard.State)
	if err != nil {
		s.report(path, "it could not be moved aside, so look at it before any tool does: %v", err)
		s.Present[path] = true // one report is enough
		return false
	}
	s.tree.Note(path)
	s.report(path, "moved to %s", text.Line(destination, 2*MaxPathLength))
	return true
}

func (s *sweep) holdsVouched(dir string) bool {
	for path := range s.vouched {
		if path != dir && fsx.Within(dir, path) {
			return true
		}
	}
	return false
}

// cameLater reports whether all of a file or folder was last changed after the command had died with its server.
func (s *sweep) cameLater(path string) bool {
	later := !s.until.IsZero()
	_ = filepath.WalkDir(path, func(path string, _ fs.DirEntry, _ error) error {
		if status, err := fsx.Lstat(path); !later || (err == nil && !status.Changed.After(s.until)) {
			later = false
			return fs.SkipAll
		}
		return nil
	})
	return later
}

// unlock lets the owner into the folders that the command closed, since a tool can open a file in a folder that cannot
// be listed. It reports whether there was one.
func (s *sweep) unlock(unreadable []string) (opened bool) {
	for _, dir := range unreadable {
		if slices.Contains(s.opened, dir) || !s.exposed(dir) {
			continue
		}
		s.opened = append(s.opened, dir)
		if inParent(s.Writable, dir, openUp) == nil {
			opened = true
		}
	}
	return opened
}

func (s *sweep) report(path, format string, args ...any) {
	s.lines = append(s.lines, text.Line(s.guard.Relative(path), MaxPathLength)+": "+fmt.Sprintf(format, args...))
}
