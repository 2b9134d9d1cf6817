// Package trust limits a workspace's files to what narrows a worker, until a person has approved the rest.
//
// Trust is one decision about a workspace's settings and templates together. [Store.Decide] makes it by comparing
// what the files ask for with a stored [Grant]. [Narrow] says what an untrusted template keeps, and a [Fence] which
// symbolic links are followed. What it keeps can still choose a model, tools, a memory or another template's name
// (choice.go), and [Limits] holds those choices to the user's own settings (bounds.go, and reserved.go for names).
// ide.go and instructions.go apply the decision to .mcp.json, and to what instruction files link to or import.
package trust

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
)

// A Request is what a workspace's configuration file asks to be trusted with, and where its templates are.
type Request struct {
	Parts    []Part   // the settings that always need trust
	IDE      []Part   // what needs trust in the IDE's own files, such as each ServerPart
	Settings Settings // the settings that need it beyond Bounds
	Bounds   Bounds
	Inline   []catalog.Entry // the templates under agents
	Named    []string        // the folders under templates, which are read only with trust
	Usual    []string        // the folders that every workspace has
	Home     string          // the user's home directory
}

// A ReadFunc reads the settings of the workspace inside a fence, following only the links that the fence allows.
type ReadFunc func(*watch.Files, *Fence) (Request, error)

// A Decision says whether a workspace's files were trusted when they were read.
type Decision struct {
	Trusted bool
	// IDEApproved says that the trust covers Request.IDE too.
	IDEApproved bool
	Fence       *Fence
	// Templates returns what the workspace's template folders hold, not yet narrowed. The folders are read only once,
	// so that a trusted template is the very one that was compared with the grant.
	Templates func() catalog.Found

	// Settings is what the workspace's configuration file chooses, less what LimitModels has taken out.
	Settings Settings

	request   Request
	approved  map[string]string // the choices of the grant, if that holds
	withdrawn bool              // there is a grant, but the files have changed since
}

// Decide reads the workspace dir, and trusts it if it is still what a person approved. It may call read twice, and the
// last call is the one that the decision is about.
func (s Store) Decide(files *watch.Files, dir string, read ReadFunc) (*Decision, error) {
	grant, granted := s.load(files, dir)
	if granted {
		d, err := readAs(true, files, s.newFence(dir, grant.Links), read)
		if err != nil {
			return nil, err
		}
		if grant.IDE == digest(d.ideParts()) {
			d.approveIDE()
		}
		ideHolds := d.IDEApproved || grant.IDE == ""
		if ideHolds && grant.Digest == digest(d.parts()) && !slices.ContainsFunc(d.choices(), grant.isOutgrownBy) {
			d.approved = grant.Choices
			return d, nil
		}
	}
	d, err := readAs(false, files, s.newFence(dir, nil), read)
	if err != nil {
		return nil, err
	}
	d.withdrawn = granted
	return d, nil
}

// Review returns all that needs trust in the workspace dir, following every link, and the grant that approves its files as they are.
func (s Store) Review(dir string, read ReadFunc) ([]Part, Grant, error) {
	fence := s.newFence(dir, nil)
	fence.open = true
	d, err := readAs(true, new(watch.Files), fence, read)
	if err != nil {
		return nil, Grant{}, err
	}
	d.approveIDE()
	parts, ide := d.parts(), d.ideParts()
	grant := Grant{Workspace: dir, Digest: digest(parts), IDE: digest(ide), Links: fence.links, Choices: map[string]string{}}
	parts = append(parts, ide...)
	for _, c := range d.choices() {
		grant.Choices[c.id()] = c.digest()
		if c.beyond {
			parts = append(parts, c.part())
		}
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return strings.Compare(a.File, b.File) })
	return parts, grant, nil
}

func readAs(trusted bool, files *watch.Files, fence *Fence, read ReadFunc) (*Decision, error) {
	request, err := read(files, fence)
	if err != nil {
		return nil, err
	}
	fence.meetInstructions(files, request.Home)
	if !trusted {
		request.Named = nil
	}
	discover := func() catalog.Found { return catalog.Discover(files, fence.Follow, request.Named, request.Usual) }
	settings := request.Settings
	settings.File = fence.Relative(settings.File)
	settings.Aliases = maps.Clone(settings.Aliases)
	return &Decision{Trusted: trusted, Fence: fence, Templates: sync.OnceValue(discover), Settings: settings, request: request}, nil
}

// parts returns all that always needs trust in the workspace's settings and templates.
func (d *Decision) parts() []Part {
	parts := slices.Clone(d.request.Parts)
	for _, entry := range d.request.Inline {
		_, lost := Narrow(entry.Template, entry.Source)
		for _, part := range lost {
			part.Key = "agents." + entry.Template.Type + "." + part.Key
			parts = append(parts, part)
		}
	}
	for _, entry := range d.Templates().Entries {
		_, lost := Narrow(entry.Template, entry.Source)
		parts = append(parts, lost...)
	}
	for i := range parts {
		parts[i].File = d.Fence.Relative(parts[i].File)
	}
	return parts
}

// Notes returns one note that names the withheld parts and the links that were not followed, or none if there are none.
func (d *Decision) Notes(withheld []Part) []remedy.Problem {
	withheld = slices.Concat(d.missedServers(), withheld)
	var ignored []string
	for i, part := range withheld {
		if i > 0 && d.Fence.Relative(part.File) == d.Fence.Relative(withheld[i-1].File) {
			ignored[len(ignored)-1] += ", " + part.Key
		} else {
			ignored = append(ignored, d.Fence.Relative(part.File)+": "+part.Key)
		}
	}
	for _, link := range d.Fence.linksStopped() {
		ignored = append(ignored, d.Fence.Relative(link)+": a link to outside the workspace, or to another kind of file")
	}
	if len(ignored) == 0 {
		return nil
	}
	why := "Ignored for lack of trust"
	if d.withdrawn {
		why = "Ignored because the workspace's settings have changed since they were trusted"
	}
	const maxFiles = 5
	cause := fmt.Sprintf("%s (%s).", why, text.Line(strings.Join(ignored[:min(len(ignored), maxFiles)], "; "), 500))
	if more := len(ignored) - maxFiles; more > 0 {
		cause += fmt.Sprintf(" `mcp-subagents trust --dry-run` lists these and %d more.", more)
	}
	return []remedy.Problem{{Cause: cause, Remedy: remedy.TrustWorkspace, Subject: d.Fence.Root}}
}
