package catalog

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// A Skill is a SKILL.md: instructions that a worker loads when it needs them.
type Skill struct {
	Name, Description string
	Dir               string // the folder of the files that it refers to; "" for a built-in one
	Body              string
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
	noBuiltIns := containsFold(t.DisallowSystemSkills, "all")
	return slices.DeleteFunc(slices.Clone(c.skills().list), func(skill Skill) bool {
		disallowed := skill.Dir == "" && (noBuiltIns || containsFold(t.DisallowSystemSkills, skill.Name))
		return disallowed || (t.Skills != nil && !containsFold(t.Skills, skill.Name))
	})
}

// SkillProblems returns the skill files that were skipped. Like Skills, it reads them on the first call.
func (c *Catalog) SkillProblems() []Problem { return c.skills().problems }

func containsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(each string) bool { return strings.EqualFold(each, s) })
}

// loadSkills reads the skills at sources, and then the built-in ones. The first of each name wins.
func loadSkills(files *watch.Files, sources []file) (set skillSet) {
	for _, source := range sources {
		if real, _ := filepath.EvalSymlinks(source.path); real != source.real {
			message := source.path + ": it has moved, or is a link that leads nowhere"
			set.problems = append(set.problems, Problem{Source: source.path, Message: message})
			continue
		}
		set.add(files.Read, source.path, filepath.Dir(source.real))
	}
	for _, name := range []string{"debugging", "code-review"} {
		set.add(builtin.ReadFile, "builtin/skills/"+name+"/SKILL.md", "")
	}
	return set
}

func (s *skillSet) add(read readFunc, path, dir string) {
	name := filepath.Base(filepath.Dir(path))
	if entry, err := load(read, path); err != nil {
		s.problems = append(s.problems, Problem{Source: path, Message: err.Error()})
	} else if !slices.ContainsFunc(s.list, func(earlier Skill) bool { return strings.EqualFold(earlier.Name, name) }) {
		s.list = append(s.list, Skill{Name: name, Description: entry.Template.Description, Dir: dir, Body: entry.Template.Prompt})
	}
}

// InstructionFiles returns where a workspace states its conventions, in order of precedence.
func InstructionFiles(workspace string) []string {
	return []string{filepath.Join(workspace, "AGENTS.md"), filepath.Join(workspace, "CLAUDE.md")}
}

// ProjectInstructions returns the workspace's AGENTS.md, else its CLAUDE.md, as it is now.
func (c *Catalog) ProjectInstructions() string {
	for _, path := range InstructionFiles(c.options.Workspace) {
		real, ok := c.options.Follow(path)
		if !ok {
			continue
		}
		data, err := new(watch.Files).Read(real)
		if watch.Missing(err) {
			continue
		}
		if err != nil {
			return fmt.Sprintf("%s could not be included here: %v.", filepath.Base(path), err)
		}
		if content, _ := text.Decode(data); strings.TrimSpace(content) != "" {
			return content
		}
	}
	return ""
}
