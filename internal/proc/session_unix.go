//go:build unix

package proc

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"

	"github.com/mcpsubagents/mcp-subagents/internal/proc/supervisor"
)

// reportDirectory writes the shell's directory to supervisor.ReportFD, by a path because sh has no syntax for that number.
const reportDirectory = "pwd -P >/dev/fd/77 || :"

// maxIdleSupervisors lets commands that only read and those that write take turns, with no new sandbox for either.
const maxIdleSupervisors = 2

// launcher is the part of a Session that starts commands through supervisors.
type launcher struct {
	namespaces  *namespaces   // nil until the first command in a sandbox of Linux
	supervisors []*supervised // the last used first
}

// launch starts c, whose Env is complete. The caller must hold s.mu.
func (s *Session) launch(ctx context.Context, c Command) (*Job, error) {
	if c.Sandbox != nil {
		sandboxer, err := s.sandbox()
		if err != nil {
			return nil, err
		}
		if b, ok := sandboxer.(bubblewrap); ok {
			return s.launchInBubblewrap(ctx, b, c)
		}
	}
	temp, err := s.folder(c.Sandbox != nil)
	if err != nil {
		return nil, err
	}
	var visible view
	if c.Sandbox != nil {
		var l layout
		c, l = underSeatbelt(c, temp)
		visible = func(paths []string) []string {
			return slices.DeleteFunc(paths, func(path string) bool { return !l.at(path).isVisible() })
		}
	} else {
		c.Env = append(c.Env, temporaryVariables(temp, nil)...)
	}
	sup, err := s.supervisorFor(recipe{}, startPlain)
	if err != nil {
		return nil, err
	}
	return sup.start(ctx, c, bounds{}, visible)
}

// startPlain starts a supervisor outside any sandbox.
func startPlain() (*supervised, error) {
	self := "/proc/self/exe" // unlike the program's own path, it outlasts an upgrade
	if runtime.GOOS != "linux" {
		var err error
		if self, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	return startSupervisor(&exec.Cmd{Path: self, Args: []string{supervisor.Name, supervisor.Name, supervisor.Plain}})
}

func (s *Session) launchInBubblewrap(ctx context.Context, b bubblewrap, c Command) (*Job, error) {
	if s.namespaces == nil {
		var err error
		onDisk := func() (string, error) { return s.folder(true) }
		if s.namespaces, err = newNamespaces(ctx, b, temporarySize(c.Sandbox.Memory), onDisk); err != nil {
			return nil, fmt.Errorf("set up the sandbox: %w", err)
		}
	}
	l := buildLayout(c.Sandbox, linuxRegions(c.Sandbox))
	how, err := s.namespaces.supervisorRecipe(l, c.Sandbox)
	if err != nil {
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}
	sup, err := s.supervisorFor(how, func() (*supervised, error) { return s.namespaces.startSupervisor(ctx, how, c.Sandbox) })
	if err != nil {
		return nil, fmt.Errorf("set up the sandbox: %w", err)
	}
	c.Env = append(c.Env, temporaryVariables("/tmp", c.Sandbox)...)
	limit := bounds{memory: commandMemory(c.Sandbox.Memory)}
	if s.namespaces.size > 0 { // else its files are on disk
		limit.files = s.host.filesInMemory()
	}
	return sup.start(ctx, c, limit, func(paths []string) []string {
		covers := sup.mounts.covers()
		return slices.DeleteFunc(paths, func(path string) bool {
			r := l.at(path)
			return !r.isVisible() && (r.access != hidden || covers(r.path))
		})
	})
}

// supervisorFor returns a supervisor that was started by a recipe, if its sandbox is still as it was made, or else a new one.
func (s *Session) supervisorFor(how recipe, start func() (*supervised, error)) (*supervised, error) {
	var sup *supervised
	if i := slices.IndexFunc(s.supervisors, func(sup *supervised) bool { return sup.recipe.equal(how) && sup.usable() }); i >= 0 {
		sup = s.supervisors[i]
		s.supervisors = slices.Delete(s.supervisors, i, i+1)
	} else {
		var err error
		if sup, err = start(); err != nil {
			return nil, err
		}
		sup.recipe = how
		s.closeIdle(maxIdleSupervisors - 1)
	}
	s.supervisors = slices.Insert(s.supervisors, 0, sup)
	return sup, nil
}

// closeIdle ends the supervisors that have no job, but for the keep that were used last.
func (s *Session) closeIdle(keep int) {
	s.supervisors = slices.DeleteFunc(s.supervisors, func(sup *supervised) bool {
		if sup.jobs.Load() > 0 {
			return false
		}
		if keep--; keep >= 0 {
			return false
		}
		sup.close()
		return true
	})
}

func (s *Session) rest() { s.closeIdle(0) }

// release frees all that the launcher holds. Every job must be gone.
func (s *Session) release() {
	s.rest()
	s.namespaces.close()
	s.namespaces = nil
}

// TemporaryLimit returns the size in bytes of the sandbox's temporary folder, or 0 if it has none.
func (s *Session) TemporaryLimit() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.namespaces == nil {
		return 0
	}
	return s.namespaces.size
}

func belongsToUser(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && int(stat.Uid) == os.Geteuid()
}
