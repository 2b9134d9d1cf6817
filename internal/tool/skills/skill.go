// Package skills holds the tool that loads a skill's instructions when a worker needs them.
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
	maxDescription = 1024
	minDescription = 40
)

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

type skillArgs struct {
	Skill string `json:"skill" jsonschema:"Its name"`
}

// Tool returns Skill, which loads the skills in list and no others.
func Tool(list []catalog.Skill) tool.Tool {
	const description = "Load the instructions of a skill from the list in your system prompt."
	return tool.New("Skill", description, tool.ReadOnly, func(call tool.Call, in skillArgs) (policy.Action, tool.Run, error) {
		name := strings.TrimPrefix(strings.TrimSpace(in.Skill), "/")
		i := slices.IndexFunc(list, func(skill catalog.Skill) bool { return strings.EqualFold(skill.Name, name) })
		if i < 0 {
			return policy.Action{}, nil, fmt.Errorf("there is no skill %q: the skills are %s", text.Shorten(name, 80), names(list))
		}
		return policy.Action{Kind: policy.Coordinate, Target: list[i].Name}, func(context.Context) (tool.Result, error) {
			return load(list[i], call.Limit), nil
		}, nil
	})
}

func names(list []catalog.Skill) string {
	var all []string
	for _, skill := range list {
		all = append(all, skill.Name)
	}
	return text.Shorten(cmp.Or(strings.Join(all, ", "), "none"), 2000)
}

func load(skill catalog.Skill, limit int) tool.Result {
	body := skill.Body
	header := fmt.Sprintf("Skill %s.\n\n", skill.Name)
	footer := "\n[The rest does not fit.]"
	if skill.Dir != "" {
		header = fmt.Sprintf("Skill %s. The files that it mentions are in %s\n\n", skill.Name, skill.Dir)
		footer = fmt.Sprintf("\n[For the rest, Read %s]", filepath.Join(skill.Dir, "SKILL.md"))
	}
	if len(header)+len(body) > limit {
		body = text.Head(body, limit-len(header)-len(footer)) + footer
	}
	return tool.Result{Text: header + body, Instructions: true}
}
