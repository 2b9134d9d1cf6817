package proc

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/landlock"
	"github.com/mcpsubagents/mcp-subagents/internal/proc/mounter"
)

const (
	// maxRegions keeps a command within the 9,000 arguments that bubblewrap takes.
	maxRegions = 2000
	// protectedRegions is the share of those that protected paths may take, and mountedRegions that share with the mounter, of
	// the 100,000 mounts that Linux allows.
	protectedRegions = maxRegions / 2
	mountedRegions   = 30_000
	// fewRegions is how many regions bubblewrap mounts in less time than it takes to start the mounter.
	fewRegions = 40
	// coversDir is where the mounter finds what is shown in the place of hidden paths. It is itself read-only.
	coversDir = "/dev/.covers"
)

// recipe is how a sandbox of Linux is made.
type recipe struct {
	argv []string
	plan string // the encoded plan for the mounter that argv starts, or "" if it starts none
}

func (r recipe) equal(other recipe) bool {
	return r.plan == other.plan && slices.Equal(r.argv, other.argv)
}

// recipeFor returns a recipe with the options that have bubblewrap build l, for the caller to complete.
// temporaryMount gives those for /tmp and /dev/shm.
func (b bubblewrap) recipeFor(l layout, s *Sandbox, temporaryMount func(path string) []string) (recipe, error) {
	outer, inner := l.split()
	if len(inner) <= fewRegions || !b.mounterWorks() {
		outer, inner = l, nil
	}
	if len(outer) > maxRegions {
		return recipe{}, fmt.Errorf("%d paths are hidden or protected, and a sandbox holds %d on this system: "+
			"let Read rules name folders (dir/**) in place of single files", len(outer), maxRegions)
	}
	empty := os.DevNull
	if s.Scratch != "" {
		empty = filepath.Join(s.Scratch, "empty")
	}
	plan, covers := planFor(outer, inner, empty, s.StandIns)
	argv := mountArguments(outer, s, empty, temporaryMount, covers)
	if slices.Contains(argv, empty) {
		if err := ensureEmptyFile(empty); err != nil {
			return recipe{}, err
		}
	}
	return recipe{argv: argv}.with(plan), nil
}

// RoomToProtect returns how many of so many regions a sandbox can give to protected paths and the folders above them.
func (h *Host) RoomToProtect(wanted int) int {
	found, _ := h.sandbox() // a command reports the error
	if b, ok := found.(bubblewrap); ok && wanted > protectedRegions && b.mounterWorks() {
		return min(wanted, mountedRegions)
	}
	return min(wanted, protectedRegions)
}

// with adds a plan, and what the mounter needs to follow it.
func (r recipe) with(plan mounter.Plan) recipe {
	if plan == nil {
		return r
	}
	return recipe{append(r.argv, "--cap-add", "CAP_SYS_ADMIN", "--cap-add", "CAP_SETPCAP"), plan.Encode()}
}

// run ends bubblewrap's options, and has it run a program with an absolute path. That must be the sandbox's first process if there
// is a plan, which it is then given as the descriptor planFD.
func (r recipe) run(planFD int, program ...string) recipe {
	r.argv = append(r.argv, "--")
	if r.plan != "" {
		r.argv = append(r.argv, landlock.Self, mounter.Name, strconv.Itoa(planFD))
	}
	r.argv = append(r.argv, program...)
	return r
}

// openPlan returns a pipe that holds the plan, or nil if there is none. The caller must close it.
func (r recipe) openPlan() (*os.File, error) {
	if r.plan == "" {
		return nil, nil
	}
	plan, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		defer ours.Close()
		_, _ = ours.WriteString(r.plan) // the mounter refuses a part
	}()
	return plan, nil
}

// split parts the regions that show the machine's files, with all that contain one, from those that only restrict them.
func (l layout) split() (outer, inner layout) {
	holdsOuter := map[string]bool{}
	for _, r := range l {
		if r.access < protected && !r.pinned {
			for dir := r.path; !holdsOuter[dir]; dir = filepath.Dir(dir) {
				holdsOuter[dir] = true
			}
		}
	}
	for i, r := range l {
		switch {
		case holdsOuter[r.path]:
			outer = append(outer, r)
		case i+1 == len(l) || l[i+1].path != r.path: // else the next mount would cover this one
			inner = append(inner, r)
		}
	}
	return outer, inner
}

// planFor returns the plan that mounts inner within outer, and the arguments that have bubblewrap provide its sources. empty is
// an empty file, and standIns is the Sandbox's.
func planFor(outer, inner layout, empty, standIns string) (plan mounter.Plan, covers []string) {
	staged := map[string]string{}
	stage := func(option ...string) string {
		key := option[len(option)-1]
		if staged[key] == "" {
			staged[key] = filepath.Join(coversDir, strconv.Itoa(len(staged)))
			covers = append(append(covers, option...), staged[key])
		}
		return staged[key]
	}
	within := map[string]mounter.Plan{}
	for _, r := range inner {
		m := mounter.Mount{Kind: mounter.Cover, Path: r.path}
		switch below, isStandIn := fsx.Rel(standIns, r.standIn); {
		case r.pinned:
			m.Kind = mounter.Pin
		case r.access == protected:
			m.Kind = mounter.Protect
		case r.folder:
			m.Source = stage("--dir")
		case isStandIn:
			m.Source = filepath.Join(stage("--ro-bind", standIns), below)
		default:
			m.Source = stage("--ro-bind", cmp.Or(r.standIn, empty))
		}
		folder := outer.at(r.path).path
		within[folder] = append(within[folder], m)
	}
	for _, folder := range slices.Sorted(maps.Keys(within)) {
		plan = append(append(plan, mounter.Mount{Kind: mounter.Enter, Path: folder}), within[folder]...)
	}
	if path := staged[standIns]; path != "" { // it has other workers' files too
		plan = append(plan, mounter.Mount{Kind: mounter.Cover, Path: path, Source: stage("--dir")})
	}
	return plan, covers
}
