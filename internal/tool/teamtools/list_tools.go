package teamtools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// maxListing is the size limit of ListTools' answer.
const maxListing = 64_000

// A Lister returns the tools of the named agent or, if agentName is "", of a new worker of the template.
type Lister func(ctx context.Context, c team.Caller, teamName, agentName, templateType string) (Listing, error)

// Listing is what a worker is offered.
type Listing struct {
	Tools []tool.Definition
	Guard *policy.Guard
	Notes []string
}

// toolPage is ListTools' answer. Its JSON form is public.
type toolPage struct {
	Registry    []function            `json:"registry"`
	MCP         map[string][]function `json:"mcp"`
	Permissions permissions           `json:"permissions"`
	Notes       []string              `json:"notes,omitempty"`
}

type function struct {
	Type     string     `json:"type"`
	Function definition `json:"function"`
}

type definition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

type permissions struct {
	policy.Context                   // the worker's own, without its Directories
	Forbid             []policy.Rule `json:"forbid,omitempty"`
	WorkingDirectories []string      `json:"working_directories,omitempty"`
}

func (s *Set) addListTools() {
	type input struct {
		Agent        string `json:"agent,omitempty" jsonschema:"A name or id"`
		SubagentType string `json:"subagent_type,omitempty" jsonschema:"A template, in place of agent. Default: default"`
		Team         string `json:"team,omitempty" jsonschema:"Default: default"`
	}
	t := tool.Tool{Annotations: tool.Annotations{Title: "Show a worker's tools", ReadOnly: true, Idempotent: true}}
	t.Name = "ListTools"
	t.Description = "Shows the tools and permissions of an agent or a template."
	add(s, t, args.For[input](), nil, func(ctx context.Context, c team.Caller, in input) (Reply, error) {
		if in.Agent != "" && in.SubagentType != "" {
			return Reply{}, errors.New(`arguments "agent" and "subagent_type" exclude each other: leave one out`)
		}
		listing, err := s.ListTools(ctx, c, in.Team, in.Agent, in.SubagentType)
		if err != nil {
			return Reply{}, err
		}
		page := team.JSON(listing.page())
		return Reply{Structured: page, Text: string(page)}, nil
	})
}

// page returns an answer that holds as many whole schemas as fit, and names the tools that do not.
func (l Listing) page() toolPage {
	const roomForNames = 4000
	own := l.Guard.Chain[0]
	own.Mode = cmp.Or(own.Mode, policy.Default)
	own.Directories = nil
	page := toolPage{Registry: []function{}, MCP: map[string][]function{}, Notes: l.Notes}
	page.Permissions = permissions{Context: own, Forbid: l.Guard.Forbid, WorkingDirectories: l.Guard.Directories()}
	if len(team.JSON(page)) > maxListing/2 {
		page.Permissions = permissions{Context: policy.Context{Mode: own.Mode}}
		page.Notes = append(page.Notes, "The permission rules are too many to show.")
	}
	room := maxListing - roomForNames - len(team.JSON(page))
	var left []string
	for _, t := range l.Tools {
		schema := function{"function", definition{t.Name, t.Description, t.Schema}}
		size := len(team.JSON(schema)) + len(t.Server) + len(`"":[],`)
		switch {
		case size > room:
			left = append(left, t.Name)
			continue
		case t.Server == "":
			page.Registry = append(page.Registry, schema)
		default:
			page.MCP[t.Server] = append(page.MCP[t.Server], schema)
		}
		room -= size
	}
	if len(left) > 0 {
		note := fmt.Sprintf("The worker also has %d tools whose schemas do not fit here: %.3000s", len(left), strings.Join(left, ", "))
		page.Notes = append(slices.Clip(page.Notes), note)
	}
	return page
}
