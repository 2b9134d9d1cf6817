package main

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
)

// validation is the result of validate. Its JSON form is the output of --json.
type validation struct {
	Templates []validTemplate   `json:"templates"`
	Errors    []catalog.Problem `json:"errors"`
	Notes     []string          `json:"notes,omitempty"`
}

type validTemplate struct {
	Type        string        `json:"type"`
	Description string        `json:"description"`
	Source      string        `json:"source"`
	Tools       []string      `json:"tools"`
	Only        []policy.Rule `json:"only,omitempty"`  // the uses to which some of Tools are limited
	Never       []policy.Rule `json:"never,omitempty"` // the uses that are taken from them
	Mode        policy.Mode   `json:"mode,omitempty"`
	MaxIters    int           `json:"max_iters"`
	Prompt      string        `json:"prompt"`
	Warnings    []string      `json:"warnings"`
}

func (c *cli) validateCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "validate [PATH...]",
		Short: "Check templates, and show how each is read",
		Long: `Reads the template files and folders given, as they are written. With none, it reads every source as a server
in this workspace would. It exits with 1 if a file cannot be used, and with --strict also for an empty description or
an unknown tool.`,
		Example: `  mcp-subagents validate
  mcp-subagents validate --strict .claude/agents
  mcp-subagents validate --json reviewer.md`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			result := validation{Templates: []validTemplate{}, Errors: []catalog.Problem{}}
			if err := c.validate(cmd, paths, &result); err != nil {
				result.Errors = append(result.Errors, catalog.Problem{Source: "settings", Message: err.Error()})
			}
			if asJSON {
				if err := c.console(cmd, c.stdout).JSON(result); err != nil {
					return err
				}
			} else {
				c.printValidation(result)
			}
			if len(result.Errors) > 0 {
				return exitError{code: 1}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "Print the result as JSON")
	return cmd
}

func (c *cli) validate(cmd *cobra.Command, paths []string, result *validation) error {
	cfg, err := c.config(cmd)
	if err != nil {
		return err
	}
	ws, err := workspace.NewRegistry(workspace.Options{Config: cfg}).Read(here(cfg))
	if err != nil {
		return err
	}
	all := ws.Catalog
	entries, problems, faults := all.Entries(), all.Problems(), all.Faults()
	if len(paths) > 0 {
		for i, path := range paths {
			if !filepath.IsAbs(path) {
				paths[i] = filepath.Join(c.dir, path)
			}
		}
		entries, problems, faults = all.Inspect(paths)
	} else {
		problems = slices.Concat(problems, all.SkillProblems())
		for _, note := range ws.Ignored {
			result.Notes = append(result.Notes, note.Error())
		}
	}
	for _, entry := range entries {
		result.Templates = append(result.Templates, describeTemplate(all, entry))
	}
	result.Errors = append(result.Errors, problems...)
	if ws.Config.Strict {
		result.Errors = append(result.Errors, faults...)
	}
	return nil
}

func describeTemplate(all *catalog.Catalog, entry catalog.Entry) validTemplate {
	t := entry.Template.WithDefaults()
	tools := all.Tools(entry, all.LeaderTools())
	described := validTemplate{
		Type: t.Type, Description: t.Description, Source: entry.Source, Prompt: t.Prompt,
		Tools: slices.Concat(tools.Names, tools.Shared), Only: tools.Only, Never: tools.Deny, MaxIters: t.ReactConfig.MaxIters,
		Warnings: append([]string{}, entry.Warnings...),
	}
	for _, alias := range slices.Sorted(maps.Keys(t.MCPServers)) {
		listed := t.MCPServers[alias].Tools
		if listed == nil {
			listed = []string{"*"}
		}
		for _, tool := range listed {
			described.Tools = append(described.Tools, policy.ToolPattern(alias+"__"+tool))
		}
	}
	if t.OverrideLeaderMode {
		described.Mode = policy.Default
		if mode, err := policy.ParseMode(t.PermissionContext.Mode); err == nil {
			described.Mode = mode
		}
	}
	return described
}

func (c *cli) printValidation(result validation) {
	warnings := 0
	for _, t := range result.Templates {
		c.printf("%s (%s)\n  tools: %s\n", t.Type, t.Source, strings.Join(t.Tools, ", "))
		for _, rule := range t.Only {
			c.printf("  limited to: %s\n", rule)
		}
		for _, rule := range t.Never {
			c.printf("  never: %s\n", rule)
		}
		if t.Mode != "" {
			c.printf("  mode: %s\n", t.Mode)
		}
		for _, warning := range t.Warnings {
			c.printf("  warning: %s\n", warning)
			warnings++
		}
	}
	for _, note := range result.Notes {
		c.printf("note: %s\n", note)
	}
	for _, problem := range result.Errors {
		c.printf("error: %s\n", problem.Message)
	}
	c.printf("\nTemplates: %d. Warnings: %d. Errors: %d.\n", len(result.Templates), warnings, len(result.Errors))
}
