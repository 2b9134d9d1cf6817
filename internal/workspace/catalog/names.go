package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// TypeKey returns the form in which types are compared, which ignores their letter case.
func TypeKey(typ string) string { return strings.ToLower(strings.ToUpper(typ)) }

// Alias returns Claude Code's name for a built-in type, which finds it too. It is "" if there is none, or if a template
// has that name.
func (c *Catalog) Alias(typ string) string {
	var alias string
	switch TypeKey(typ) {
	case DefaultType:
		alias = "general-purpose"
	case "explorer":
		alias = "Explore"
	}
	if alias == "" || slices.ContainsFunc(c.entries, hasType(alias)) {
		return ""
	}
	return alias
}

func hasType(typ string) func(Entry) bool {
	key := TypeKey(typ)
	return func(entry Entry) bool { return TypeKey(entry.Template.Type) == key }
}

// Find returns the template of a type, in any case. An empty type is the default one. A plugin's agent is also found
// by its bare name, if no other template has that.
func (c *Catalog) Find(typ string) (Entry, error) {
	name := cmp.Or(strings.TrimSpace(typ), DefaultType)
	switch found := c.named(name); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		types := text.Shorten(strings.Join(typesOf(found), ", "), 1000)
		return Entry{}, fmt.Errorf("several templates have the name %q: give one of %s", name, types)
	}
	unknown := fmt.Errorf("there is no template %q: %w", text.Shorten(typ, 64), c.choices(typ))
	for _, problem := range c.problems {
		if stem, _, _ := strings.Cut(filepath.Base(problem.Source), "."); strings.EqualFold(stem, bareName(name)) {
			return Entry{}, fmt.Errorf("%w. A file of that name was skipped: %s", unknown, problem.Message)
		}
	}
	return Entry{}, unknown
}

// named returns the templates that a name can mean: the one of that type, else of that alias, else of that bare name.
func (c *Catalog) named(name string) []Entry {
	return firstMatches(c.entries,
		hasType(name),
		func(entry Entry) bool { return strings.EqualFold(c.Alias(entry.Template.Type), name) },
		func(entry Entry) bool { return strings.EqualFold(bareName(entry.Template.Type), name) },
	)
}

// SkillsNamed returns the skills in list that a name can mean: the one of that name, else those of that bare name or title.
func SkillsNamed(list []Skill, name string) []Skill {
	return firstMatches(list,
		func(skill Skill) bool { return strings.EqualFold(skill.Name, name) },
		func(skill Skill) bool {
			return name != "" && (strings.EqualFold(bareName(skill.Name), name) || strings.EqualFold(skill.Title, name))
		},
	)
}

// skillsMeant is [SkillsNamed] for a name in the template of type typ. To a plugin's agent, that plugin's skills come first.
func (c *Catalog) skillsMeant(typ, name string) []Skill {
	if own := SkillsNamed(c.skills().list, pluginPrefix(typ)+name); len(own) > 0 {
		return own
	}
	return SkillsNamed(c.skills().list, name)
}

// firstMatches returns the items that pass the first of the tests that any item passes.
func firstMatches[T any](items []T, tests ...func(T) bool) (matches []T) {
	for _, test := range tests {
		for _, item := range items {
			if test(item) {
				matches = append(matches, item)
			}
		}
		if len(matches) > 0 {
			break
		}
	}
	return matches
}

// bareName returns the NAME of PLUGIN:NAME, and any other name as it is.
func bareName(name string) string { return name[strings.LastIndex(name, ":")+1:] }

// pluginPrefix returns the "PLUGIN:" of PLUGIN:NAME, or "" for any other name.
func pluginPrefix(name string) string { return name[:strings.Index(name, ":")+1] }

// spellOut returns the tools list of the template of type typ with full names in entries such as AgentCreate(scout) and
// Skill(knots), because a call is judged by the full name.
func (c *Catalog) spellOut(typ string, list []string) []string {
	list = slices.Clone(list)
	for i, entry := range list {
		if !matches("AgentCreate(*", entry) && !matches("Skill(*", entry) {
			continue
		}
		rule, err := policy.ParseRule(entry)
		if err != nil {
			continue
		}
		if full := c.fullName(typ, rule); full != "" {
			list[i] = rule.Tool + "(" + full + ")"
		}
	}
	return list
}

// fullName returns the name of the one skill or template that a rule in the template of type typ means, or "".
func (c *Catalog) fullName(typ string, rule policy.Rule) string {
	if strings.EqualFold(rule.Tool, "Skill") {
		if found := c.skillsMeant(typ, rule.Content); len(found) == 1 {
			return found[0].Name
		}
		return ""
	}
	for _, name := range []string{pluginPrefix(typ) + rule.Content, rule.Content} {
		if found := c.named(name); len(found) == 1 {
			return found[0].Template.Type
		}
	}
	return ""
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
