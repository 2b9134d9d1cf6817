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

func loadSkills(files *watch.Files, sources []file) (set skillSet) {
	for _, source := range sources {
		t, err := readSkill(files, source)
		set.add(source.path, filepath.Dir(source.real), t, err)
	}
	for _, name := range []string{"debugging", "code-review"} {
		path := "skills/" + name + "/SKILL.md"
		t, err := parseBuiltIn(path)
		set.add(path, "", t, err)
	}
	return set
}

// readSkill reads a skill as a template, whose header and body it shares.
func readSkill(files *watch.Files, source file) (templates.Template, error) {
	if real, _ := filepath.EvalSymlinks(source.path); real != source.real {
		return templates.Template{}, fmt.Errorf("%s: it has moved, or is a link that leads nowhere", source.path)
	}
	data, err := files.Read(source.path)
	if err != nil {
		return templates.Template{}, fmt.Errorf("%s: %w", source.path, err)
	}
	t, _, err := templates.Parse(source.path, data)
	return t, err
}

func (s *skillSet) add(path, dir string, t templates.Template, err error) {
	if err != nil {
		s.problems = append(s.problems, Problem{Source: path, Message: err.Error()})
		return
	}
	name := filepath.Base(filepath.Dir(path))
	if slices.ContainsFunc(s.list, func(earlier Skill) bool { return strings.EqualFold(earlier.Name, name) }) {
		return
	}
	s.list = append(s.list, Skill{Name: name, Description: t.Description, Dir: dir, Body: t.Prompt})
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
