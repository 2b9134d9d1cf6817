// Package skills holds the tool that loads a skill's instructions when a worker needs them, and the parts of a
// system prompt that list skills or preload them. arguments.go fills in a skill's arguments.
package skills

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

// These sizes in bytes bound the prompt, which is sent on every step: a long list gets shorter descriptions.
const (
	promptSize     = 12_000
	maxDescription = 1536
	minDescription = 40
	preloadSize    = 48_000
)

// injectedCommand matches a command whose output Claude Code would put in its place.
var injectedCommand = text.Regexp("(?m)(^|\\s)!`[^`]+`|^\\s*```!")

// Readable returns list without the skills that are links to files of the repository which the worker must not read.
func Readable(list []catalog.Skill, guard *policy.Guard) []catalog.Skill {
	return slices.DeleteFunc(slices.Clone(list), func(skill catalog.Skill) bool { return skill.HiddenBy(guard) })
}

// Prompt returns the part of a system prompt that lists the skills, or "" if there are none.
func Prompt(list []catalog.Skill) string {
	if len(list) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("# Skills\nWhen one of these fits your task, load it with the Skill tool before you start.")
	share := min(max(promptSize/len(list), minDescription), maxDescription)
	for i, skill := range list {
		if out.Len() > 2*promptSize {
			fmt.Fprintf(&out, "\nThere are %d more, which load by name too.", len(list)-i)
			break
		}
		fmt.Fprintf(&out, "\n- %s: %s", text.Line(skill.Name, 200), text.Line(skill.Description, share))
	}
	return out.String()
}

// Preload returns the part of a system prompt that holds the skills in list. rest are those that do not fit, and those
// that the worker's rules do not let it load unasked. session is the id of the worker's conversation.
func Preload(list []catalog.Skill, guard *policy.Guard, session string) (prompt string, rest []catalog.Skill) {
	var out strings.Builder
	for _, skill := range list {
		if out.Len()+len(skill.Body) > preloadSize || guard.Decide(loading(skill)).Verdict != policy.Allow {
			rest = append(rest, skill)
			continue
		}
		fmt.Fprintf(&out, "\n\n%s%s", header(skill), instructions(skill, guard.Dir(), session, ""))
	}
	if out.Len() == 0 {
		return "", rest
	}
	return "# Loaded skills\nFollow these. They need no loading." + out.String(), rest
}

// InProject fills in ${CLAUDE_PROJECT_DIR} with a worker's directory.
func InProject(content, dir string) string {
	return strings.ReplaceAll(content, "${CLAUDE_PROJECT_DIR}", dir)
}

type skillArgs struct {
	Skill string `json:"skill" jsonschema:"Its name"`
	Args  string `json:"args,omitempty" jsonschema:"Its arguments, if it takes any"`
}

// Tool returns Skill, which loads the skills in list and no others. session is the id of the worker's conversation.
func Tool(list []catalog.Skill, session string) tool.Tool {
	const description = "Load the instructions of a skill from the list in your system prompt."
	return tool.New("Skill", description, tool.ReadOnly, func(call tool.Call, in skillArgs) (policy.Action, tool.Run, error) {
		skill, err := find(Readable(list, call.Guard), strings.TrimPrefix(strings.TrimSpace(in.Skill), "/"))
		if err != nil {
			return policy.Action{}, nil, err
		}
		return loading(skill), func(context.Context) (tool.Result, error) {
			return load(skill, instructions(skill, call.Guard.Dir(), session, strings.TrimSpace(in.Args)), call.Limit), nil
		}, nil
	})
}

func loading(skill catalog.Skill) policy.Action {
	return policy.Action{Tool: "Skill", Kind: policy.Coordinate, Target: skill.Name}
}

func find(list []catalog.Skill, name string) (catalog.Skill, error) {
	switch found := catalog.SkillsNamed(list, name); len(found) {
	case 0:
		return catalog.Skill{}, fmt.Errorf("there is no skill %q: the skills are %s", text.Shorten(name, 80), names(list))
	case 1:
		return found[0], nil
	default:
		return catalog.Skill{}, fmt.Errorf("several skills have the name %q: give one of %s", text.Shorten(name, 80), names(found))
	}
}

func names(list []catalog.Skill) string {
	var all []string
	for _, skill := range list {
		all = append(all, skill.Name)
	}
	return text.Shorten(cmp.Or(strings.Join(all, ", "), "none"), 2000)
}

// instructions returns a skill's body with its placeholders filled in. The arguments come last, so that they stay text.
func instructions(skill catalog.Skill, dir, session, arguments string) string {
	body := strings.ReplaceAll(skill.Body, "${CLAUDE_SESSION_ID}", session)
	return withArguments(InProject(body, dir), skill.Arguments, arguments)
}

// header returns what the model has to know before it reads a skill's body.
func header(skill catalog.Skill) string {
	lines := []string{"Skill " + skill.Name + "."}
	if skill.Dir != "" {
		lines[0] += " The files that it mentions are in " + skill.Dir
	}
	if injectedCommand().MatchString(skill.Body) {
		lines = append(lines, "Its commands that are marked with ! have not been run. Run those whose output you need.")
	}
	if len(skill.DisallowedTools) > 0 {
		lines = append(lines, "While you follow it, do not use "+text.Line(strings.Join(skill.DisallowedTools, ", "), 200)+".")
	}
	return strings.Join(lines, "\n") + "\n\n"
}

// load returns a skill's header and body as a result of at most limit bytes.
func load(skill catalog.Skill, body string, limit int) tool.Result {
	content := header(skill) + body
	footer := "\n[The rest does not fit.]"
	if skill.Dir != "" {
		footer = fmt.Sprintf("\n[For the rest, Read %s]", filepath.Join(skill.Dir, "SKILL.md"))
	}
	if len(content) > limit {
		content = text.Head(content, limit-len(footer)) + footer
	}
	return tool.Result{Text: content, Instructions: true}
}
