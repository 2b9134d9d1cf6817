package teamtools

import (
	"context"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// templatePage is TemplateList's answer. Its JSON form is public.
type templatePage struct {
	Templates  []templateEntry `json:"templates"`
	NextOffset int             `json:"next_offset,omitempty"`
}

type templateEntry struct {
	Type        string   `json:"type"`
	Description string   `json:"description"`
	Source      string   `json:"source"`
	Warnings    []string `json:"warnings,omitempty"`
}

func (s *Set) addTemplateList() {
	type input struct {
		Query  string `json:"query,omitempty" jsonschema:"Words for the job. Without them, all"`
		Offset int    `json:"offset,omitempty" jsonschema:"The last next_offset"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "Find a template", ReadOnly: true, Idempotent: true}}
	t.Name = "TemplateList"
	t.Description = "Searches the templates that subagent_type can name, best match first."
	add(s, t, args.For[input](), nil, func(_ context.Context, _ team.Caller, in input) (Reply, error) {
		if in.Offset < 0 {
			return Reply{}, remedy.InvalidArgument("offset", "must be 0 or more")
		}
		const maxDescription, maxWarnings, maxWarning = 1000, 5, 300
		page := templatePage{Templates: []templateEntry{}}
		room := team.MaxAnswer - 200 // the rest is for the page's own JSON, or its last line
		matches := s.Workspace.Catalog.Search(in.Query)
		for i := in.Offset; i < len(matches); i++ {
			match := matches[i]
			description := text.Plain(text.Shorten(match.Summary(), maxDescription))
			entry := templateEntry{Type: match.Template.Type, Description: description, Source: match.Source}
			for _, warning := range match.Warnings[:min(len(match.Warnings), maxWarnings)] {
				entry.Warnings = append(entry.Warnings, text.Plain(text.Line(warning, maxWarning)))
			}
			room -= max(len(team.JSON(entry)), len(entry.text())) + 1
			if room < 0 && i > in.Offset {
				page.NextOffset = i
				break
			}
			page.Templates = append(page.Templates, entry)
		}
		return Reply{Structured: team.JSON(page), Text: page.text()}, nil
	})
}

func (p templatePage) text() string {
	if len(p.Templates) == 0 {
		return "No template matches. Try other words, or none."
	}
	var lines []string
	for _, entry := range p.Templates {
		lines = append(lines, entry.text())
	}
	if p.NextOffset > 0 {
		lines = append(lines, fmt.Sprintf("There are more: call again with offset %d.", p.NextOffset))
	}
	return strings.Join(lines, "\n")
}

func (e templateEntry) text() string {
	return strings.Join(append([]string{e.Type + " (" + e.Source + "): " + e.Description}, e.Warnings...), "\n  Warning: ")
}
