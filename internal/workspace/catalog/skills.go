package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/instructions"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// A Skill is a SKILL.md: instructions that a worker loads when it needs them.
type Skill struct {
	templates.Skill
	// Name is its folder's name, or for a plugin's PLUGIN:NAME.
	Name string
	// Dir is the real folder of the files that it refers to, or "" for a built-in one.
	Dir string
	// Folders are the real folders that its worker may read: its own, or its plugin's.
	Folders []string
	// LinkTarget is the real path of its text, if a link leads to that.
	LinkTarget string
}

// HiddenBy reports whether the skill is a link to a file of the repository that the guard's worker must not read.
func (s Skill) HiddenBy(guard *policy.Guard) bool {
	return s.LinkTarget != "" && instructions.NewReader(guard, instructions.Trust{}).Hides(s.LinkTarget)
}

type skillSet struct {
	list     []Skill
	problems []Problem
}

// Skills returns the skills that a worker of template t may load.
func (c *Catalog) Skills(t templates.Template) []Skill {
	if t.Skills != nil && len(t.Skills) == 0 {
		return nil
	}
	listed := map[string]bool{}
	for _, name := range t.Skills {
		for _, skill := range c.skillsMeant(t.Type, name) {
			listed[skill.Name] = true
		}
	}
	noBuiltIns := containsFold(t.DisallowSystemSkills, "all")
	return slices.DeleteFunc(slices.Clone(c.skills().list), func(skill Skill) bool {
		disallowed := skill.Dir == "" && (noBuiltIns || containsFold(t.DisallowSystemSkills, skill.Name))
		return disallowed || (t.Skills != nil && !listed[skill.Name])
	})
}

// PreloadsSkills reports whether a worker of template t starts with its skills loaded. That is what a list of skills
// means in an agent file of Claude Code's.
func (c *Catalog) PreloadsSkills(t templates.Template) bool {
	if len(t.Skills) == 0 {
		return false
	}
	entry, _ := c.Find(t.Type) // A template that is gone has no source.
	return entry.Plugin != "" || strings.Contains(filepath.ToSlash(entry.Source), "/.claude/agents/") ||
		fsx.Within(filepath.Join(c.options.ClaudeDir, "agents"), entry.Source)
}

// SkillProblems returns the skill files that were skipped. Like Skills, it reads them on the first call.
func (c *Catalog) SkillProblems() []Problem { return c.skills().problems }

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(each string) bool { return strings.EqualFold(each, s) })
}

// loadSkills reads the skills at sources, and then the built-in ones. The first of each name wins, except that a plugin
// keeps its names from a folder that imitates them. One that only a person may invoke wins too, and is then left out.
func loadSkills(files *watch.Files, sources []file) (set skillSet) {
	byName := map[string]int{}
	add := func(read readFunc, source file) {
		skill, err := loadSkill(read, source)
		switch i, taken := byName[TypeKey(skill.Name)]; {
		case errors.Is(err, templates.ErrEmpty):
		case err != nil:
			set.problems = append(set.problems, Problem{Source: source.path, Message: err.Error()})
		case !taken:
			byName[TypeKey(skill.Name)] = len(set.list)
			set.list = append(set.list, skill)
		case source.plugin != nil:
			set.list[i] = skill
		}
	}
	for _, source := range sources {
		if real, _ := filepath.EvalSymlinks(source.path); real != source.real {
			message := source.path + ": it has moved, or is a link that leads nowhere"
			set.problems = append(set.problems, Problem{Source: source.path, Message: message})
			continue
		}
		add(files.Read, source)
	}
	for _, name := range []string{"debugging", "code-review"} {
		add(builtin.ReadFile, file{path: "builtin/skills/" + name + "/SKILL.md"})
	}
	set.list = slices.DeleteFunc(set.list, func(skill Skill) bool { return skill.DisableModelInvocation })
	return set
}

// loadSkill reads a skill, and fills in the placeholders that are the same for every worker.
func loadSkill(read readFunc, source file) (skill Skill, err error) {
	data, err := read(source.path)
	if err != nil {
		return Skill{}, fmt.Errorf("%s: %w", source.path, err)
	}
	if skill.Skill, err = templates.ParseSkill(source.path, data); err != nil {
		return Skill{}, err
	}
	folder := filepath.Dir(source.path)
	skill.Name = filepath.Base(folder)
	if source.real == "" {
		return skill, nil
	}
	if source.real != source.path {
		skill.LinkTarget = source.real
	}
	skill.Dir = filepath.Dir(source.real)
	if !isSkill(filepath.Base(source.real)) { // It is a link to a page among other things, which are not the skill's.
		skill.Dir = fsx.RealPath(folder)
	}
	skill.Folders = []string{skill.Dir}
	if plugin := source.plugin; plugin != nil {
		if folder == plugin.Root { // That folder is named after a version.
			skill.Name = plugin.Name
		}
		skill.Name = plugin.Name + ":" + strings.TrimPrefix(cmp.Or(skill.Title, skill.Name), plugin.Name+":")
		skill.Title = filepath.Base(folder)
		skill.Folders = plugin.Folders(skill.Body)
		skill.Body = plugin.Expand(skill.Body)
	}
	skill.Body = strings.ReplaceAll(skill.Body, "${CLAUDE_SKILL_DIR}", skill.Dir)
	return skill, nil
}
