// Package catalog finds templates and skills, puts them in order of precedence, and says which tools each offers.
//
// [Discover] reads the templates in some folders, [DiscoverPlugins] those of Claude Code plugins, and [New] registers
// several such sources as one [Catalog]. Its methods say what a name means (names.go), give the leader a menu and a search
// of the templates, and give a worker its tools and skills. A [Ceiling] holds a list of tools to those that the user's own
// list offers.
package catalog

import (
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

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

	Plugin  string   // the id of the plugin that it comes from, or ""
	folders []string // the plugin's folders that its worker may read
}

// A Problem is a file that cannot be used.
type Problem struct {
	Source  string `json:"source"`
	Message string `json:"message"` // complete by itself: file, line and cause
}

// Options is what a catalog is made from.
type Options struct {
	Sources   []Found // in order of precedence; the built-in templates follow
	Home      string
	ClaudeDir string       // the user's ~/.claude
	Files     *watch.Files // reads the skills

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
	var skills []file
	byType := map[string]int{}
	for _, source := range append(slices.Clone(o.Sources), builtInTemplates()) {
		c.register(source, byType)
		skills = append(skills, source.skills...)
	}
	i := byType[DefaultType]
	c.entries = slices.Concat(c.entries[:i], c.entries[i+1:], c.entries[i:i+1]) // The default template goes last.
	c.skills = sync.OnceValue(func() skillSet { return loadSkills(o.Files, skills) })
	for i := range c.entries {
		t := &c.entries[i].Template
		t.Tools = c.spellOut(t.Type, t.Tools)
	}
	c.leader = o.LeaderCeiling.Limit(o.selectTools(c.spellOut("", o.LeaderTools)))
	c.options.Sources = nil // The overridden templates need not stay in memory.
	return c, nil
}

// BuiltInTypes returns the types of the templates that come with the program.
func BuiltInTypes() []string {
	return []string{"explorer", "reviewer", "researcher", "coder", DefaultType}
}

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
		if entry.Plugin == "" && pluginPrefix(entry.Template.Type) != "" { // It could pass for the plugin's agent.
			message := fmt.Sprintf(`%s: template %q: only a plugin's agent has ":" in its type`, entry.Source, entry.Template.Type)
			c.problems = append(c.problems, Problem{Source: entry.Source, Message: message})
			continue
		}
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
