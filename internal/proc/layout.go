package proc

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
)

// access is what a command may do in a region. If one path is given two, the later constant wins.
type access int

const (
	absent    access = iota // not there or empty, except for deeper regions
	temporary               // an empty folder that is writable, and gone afterwards
	readable
	writable
	protected // read-only inside a writable region
	hidden    // unreadable inside a visible region
)

// region gives one access to a real path and everything below it, except for deeper regions.
type region struct {
	path    string
	access  access
	folder  bool
	pinned  bool   // it is writable inside a writable region, and there only so that it cannot be renamed
	standIn string // of a hidden file: the file that is shown in its place, or "" for an empty one
}

// isVisible reports whether a command can read the machine's files in r.
func (r region) isVisible() bool { return r.access > temporary && r.access != hidden }

// layout lists regions in the order of their paths, and so each after those that contain it.
type layout []region

// at returns the deepest region that holds path.
func (l layout) at(path string) region {
	for {
		if after := sort.Search(len(l), func(i int) bool { return l[i].path > path }); after > 0 && l[after-1].path == path {
			return l[after-1]
		}
		parent := filepath.Dir(path)
		if parent == path {
			return region{access: absent}
		}
		path = parent
	}
}

// buildLayout turns s into regions, on top of the platform's own.
func buildLayout(s *Sandbox, base []region) layout {
	// A link that a command leaves in one writable folder must not make its target writable too.
	outermost := slices.DeleteFunc(slices.Clone(s.Writable), func(path string) bool {
		return slices.ContainsFunc(s.Writable, func(other string) bool { return other != path && fsx.Within(other, path) })
	})
	wanted := slices.Concat(base, regions(absent, s.Absent...), regions(readable, s.Readable...), regions(writable, outermost...),
		regions(protected, s.Protected...), regions(hidden, s.Hidden...))
	for path, standIn := range s.Replaced {
		for _, r := range regions(hidden, path) {
			r.standIn = standIn
			wanted = append(wanted, r)
		}
	}
	l := arrange(wanted)
	if sockets := l.socketsInUse(s.Sockets); len(sockets) > 0 {
		return arrange(append(wanted, regions(hidden, sockets...)...))
	}
	return l
}

// openLayout turns an Open sandbox into regions. The system's paths stay, even where they are named as absent.
func openLayout(s *Sandbox, system []string) layout {
	wanted := slices.Concat(regions(absent, s.Absent...), regions(readable, system...), regions(readable, s.Readable...),
		regions(writable, s.Writable...))
	sortRegions(wanted)
	l := layout{{path: "/", access: writable, folder: true}}
	for i, r := range wanted {
		overridden := r.path == "/" || (i+1 < len(wanted) && wanted[i+1].path == r.path)
		if outer := l.at(r.path); !overridden && r.access != outer.access && r.takesEffectIn(outer) {
			l = append(l, r)
		}
	}
	return l
}

// arrange sorts wanted, and returns the regions that change what a command may do.
func arrange(wanted []region) layout {
	sortRegions(wanted)
	var l layout
	var unseen []string // hidden paths that are absent anyway, and need no region as long as nothing in them is shown
	pinned := map[string]region{}
	for i, r := range wanted {
		outer := l.at(r.path)
		switch {
		case r.access == absent && i+1 < len(wanted) && wanted[i+1].path == r.path && wanted[i+1].access <= writable:
			continue
		case r.access == hidden && outer.access <= temporary:
			unseen = append(unseen, r.path)
			continue
		case r.access != writable && outer.access <= temporary && fsx.WithinAny(unseen, r.path), !r.takesEffectIn(outer):
			continue
		}
		l = append(l, r)
		// The folders above a protected or hidden path become regions, which cannot be renamed to move it out of its rule.
		for dir := filepath.Dir(r.path); outer.access == writable && len(dir) > len(outer.path); dir = filepath.Dir(dir) {
			pinned[dir] = region{path: dir, access: writable, folder: true, pinned: true}
		}
	}
	l = slices.AppendSeq(l, maps.Values(pinned))
	sortRegions(l)
	return l
}

// takesEffectIn reports whether r takes effect inside outer.
func (r region) takesEffectIn(outer region) bool {
	switch r.access {
	case readable:
		return outer.access <= temporary
	case writable:
		return outer.access != writable
	case protected:
		return outer.access == writable
	case hidden, absent:
		return outer.access != hidden
	default:
		return true
	}
}

func sortRegions(list []region) {
	slices.SortFunc(list, func(a, b region) int {
		return cmp.Or(strings.Compare(a.path, b.path), cmp.Compare(a.access, b.access), strings.Compare(a.standIn, b.standIn))
	})
}

// regions returns a region for each of paths that exists.
func regions(a access, paths ...string) []region {
	var list []region
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			list = append(list, region{path: resolved, access: a, folder: info.IsDir()})
		}
	}
	return list
}

// systemRegions returns the regions of the system's folders.
func systemRegions(s *Sandbox, folders ...string) []region {
	own := slices.Concat(s.Writable, s.Readable)
	return slices.DeleteFunc(regions(readable, folders...), func(r region) bool {
		return s.Confined && slices.ContainsFunc(own, func(path string) bool { return fsx.Within(r.path, path) })
	})
}

// missingLinks returns the links on the way to paths that lie in no visible folder, and so must be provided one by one.
func (l layout) missingLinks(paths []string) []string {
	var missing []string
	for _, path := range paths {
		if _, err := os.Stat(path); err != nil || l.at(path).path == path { // a region's path has no links
			continue
		}
		if resolved, links := fsx.Follow(path); len(links) > 0 && l.at(resolved).access > temporary {
			missing = append(missing, slices.DeleteFunc(links, func(link string) bool { return l.at(link).access > temporary })...)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}
