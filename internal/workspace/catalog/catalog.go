// Package catalog finds templates and skills, puts them in order of precedence, and says which tools each offers.
//
// [Discover] reads the templates in some folders, and [New] registers several such sources as one [Catalog]. Its
// methods give the leader a menu and a search of the templates, and give a worker its tools and skills. A [Ceiling] holds
// a list of tools to those that the user's own list offers.
package catalog

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

const (
	// DefaultType is the template of a worker for which none is named.
	DefaultType = "default"
	// BuiltIn is the Source of the templates that come with the program.
	BuiltIn = "built-in"
)

//go:embed builtin
var builtin embed.FS

// An Entry is a registered template.
type Entry struct {
	Template templates.Template
	Source   string
	Warnings []string

	Untrusted bool     // it comes from a workspace without trust
	Ceiling   *Ceiling // what its tools are held to, or nil
}

// A Problem is a file that cannot be used.
type Problem struct {
	Source  string `json:"source"`
	Message string `json:"message"` // complete by itself: file, line and cause
}

// Options is what a catalog is made from.
type Options struct {
	Sources         []Found // in order of precedence; the built-in templates follow
	Workspace, Home string
	Files           *watch.Files // reads the skills
	Follow          FollowFunc   // for the workspace's instruction files

	Toolbox
	LeaderTools   []string                // the configuration's; empty is all
	LeaderCeiling *Ceiling                // what LeaderTools is held to, or nil
	UsersCeiling  *Ceiling                // what the user's own tools list sets
	WebSearch     bool                    // whether a search engine is configured
	CheckModel    func(name string) error // says why a model cannot be used
}

// A Catalog is an immutable snapshot of the templates and skills that one workspace sees.
type Catalog struct {
	options  Options
	entries  []Entry
	problems []Problem
	faults   []Problem
	leader   Toolset
	skills   func() skillSet
}

// New registers the templates of o.Sources and the built-in ones. The first of each type wins.
func New(o Options) (*Catalog, error) {
	c := &Catalog{options: o}
	if err := c.checkTools(o.LeaderTools, nil); err != nil {
		return nil, fmt.Errorf("the configuration's tools: %w", err)
	}
	c.leader = o.LeaderCeiling.Limit(o.selectTools(o.LeaderTools))
	var skills []file
	byType := map[string]int{}
	for _, source := range append(slices.Clone(o.Sources), builtInTemplates()) {
		c.register(source, byType)
		skills = append(skills, source.skills...)
	}
	i := byType[DefaultType]
	c.entries = slices.Concat(c.entries[:i], c.entries[i+1:], c.entries[i:i+1]) // The default template goes last.
	c.skills = sync.OnceValue(func() skillSet { return loadSkills(o.Files, skills) })
	c.options.Sources = nil // The overridden templates need not stay in memory.
	return c, nil
}

// BuiltInTypes returns the types of the templates that come with the program.
func BuiltInTypes() []string {
	return []string{"explorer", "reviewer", "researcher", "coder", DefaultType}
}

// TypeKey returns the form in which types are compared, which ignores their letter case.
func TypeKey(typ string) string { return strings.ToLower(strings.ToUpper(typ)) }

func builtInTemplates() Found {
	var sources []file
	for _, typ := range BuiltInTypes() {
		sources = append(sources, file{path: "builtin/agents/" + typ + ".md"})
	}
	entries, problems := loadAll(builtin.ReadFile, sources)
	for i := range entries {
		entries[i].Source = BuiltIn
	}
	return Found{Entries: entries, Problems: problems}
}

// register adds the templates of source whose type is not taken. byType is the index of each entry by its TypeKey.
func (c *Catalog) register(source Found, byType map[string]int) {
	c.problems = append(c.problems, source.Problems...)
	first := len(c.entries)
	for _, entry := range source.Entries {
		key := TypeKey(entry.Template.Type)
		if i, taken := byType[key]; taken {
			// Overriding another source is what precedence is for. Within one folder it is likely a mistake.
			if winner := &c.entries[i]; i >= first && filepath.Dir(winner.Source) == filepath.Dir(entry.Source) {
				winner.Warnings = append(winner.Warnings, entry.Source+" has the same type, and is not used")
			}
			continue
		}
		faults := c.check(&entry)
		if source.Restrict != nil && !source.Restrict(&entry) {
			continue
		}
		c.faults = append(c.faults, faults...)
		entry.Template.PermissionContext.WorkingDirectories = c.expandHome(entry.Template.PermissionContext.WorkingDirectories)
		byType[key] = len(c.entries)
		c.entries = append(c.entries, entry)
	}
}

func (c *Catalog) expandHome(dirs []string) []string {
	dirs = slices.Clone(dirs)
	for i, dir := range dirs {
		if dir == "~" || strings.HasPrefix(dir, "~/") {
			dirs[i] = filepath.Join(c.options.Home, dir[1:])
		}
	}
	return dirs
}

// Entries returns the templates in order of registration, with default last. The caller must not change them.
func (c *Catalog) Entries() []Entry { return c.entries }

// Problems returns the template files that were skipped.
func (c *Catalog) Problems() []Problem { return c.problems }

// Faults returns the registered templates that STRICT refuses.
func (c *Catalog) Faults() []Problem { return c.faults }

// Find returns the template of a type, in any case. An empty type is the default one.
func (c *Catalog) Find(typ string) (Entry, error) {
	key := TypeKey(cmp.Or(strings.TrimSpace(typ), DefaultType))
	if i := slices.IndexFunc(c.entries, func(entry Entry) bool { return TypeKey(entry.Template.Type) == key }); i >= 0 {
		return c.entries[i], nil
	}
	unknown := fmt.Errorf("there is no template %q: %w", text.Shorten(typ, 64), c.choices(typ))
	for _, problem := range c.problems {
		if stem, _, _ := strings.Cut(filepath.Base(problem.Source), "."); strings.EqualFold(stem, key) {
			return Entry{}, fmt.Errorf("%w. A file of that name was skipped: %s", unknown, problem.Message)
		}
	}
	return Entry{}, unknown
}

// choices lists the types, or of very many those closest to typ and the built-in ones.
func (c *Catalog) choices(typ string) error {
	const most = 30
	if len(c.entries) <= most {
		return errors.New("the types are " + strings.Join(typesOf(c.entries), ", "))
	}
	near := typesOf(c.Search(typ))
	near = near[:min(len(near), most/3)]
	for _, entry := range c.entries {
		if entry.Source == BuiltIn && !slices.Contains(near, entry.Template.Type) {
			near = append(near, entry.Template.Type)
		}
	}
	return remedy.Errorf(remedy.SearchTemplates, "the types are %s and %d more,", strings.Join(near, ", "), len(c.entries)-len(near))
}

func typesOf(entries []Entry) []string {
	types := make([]string, len(entries))
	for i, entry := range entries {
		types[i] = entry.Template.Type
	}
	return types
}
