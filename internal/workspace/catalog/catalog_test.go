package catalog

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func holds(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(s, part) {
			t.Errorf("%q is missing from %q", part, s)
		}
	}
}

func tree(t *testing.T, files map[string]string) string {
	root := fsx.RealPath(t.TempDir())
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func build(t *testing.T, o Options, list ...templates.Template) *Catalog {
	t.Helper()
	var given Found
	for _, template := range list {
		given.Entries = append(given.Entries, Entry{Template: template, Source: "test"})
	}
	o.Sources = append(o.Sources, given)
	o.Files = new(watch.Files)
	o.CheckModel = func(string) error { return nil }
	c, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func discover(t *testing.T, root string) *Catalog {
	found := Discover(new(watch.Files), FollowAll, []string{filepath.Join(root, "agents")}, nil)
	return build(t, Options{Sources: []Found{found}})
}

func TestTheBuiltInTemplates(t *testing.T) {
	c := build(t, Options{WebSearch: true})
	equal(t, c.Problems(), nil)
	var got []string
	for _, entry := range c.Entries() {
		template := entry.Template.WithDefaults()
		tools := c.Tools(Entry{Template: template}, Toolset{Names: []string{"Edit"}})
		permissions, err := Permissions(template, tools, policy.Context{Mode: policy.Bypass}, "/")
		if err != nil || len(entry.Warnings) > 0 || template.Prompt == "" {
			t.Errorf("%s: %v %v", template.Type, err, entry.Warnings)
		}
		got = append(got, fmt.Sprintf("%s %v %s %q %d", template.Type, tools.Names, permissions.Mode, template.Isolation, template.ReactConfig.MaxIters))
	}
	equal(t, got, []string{
		`explorer [Read Glob Grep Bash TeamSay] explore "" 50`,
		`reviewer [Read Glob Grep Bash TeamSay] bypass "" 50`,
		`researcher [WebFetch WebSearch TeamSay] bypass "" 50`,
		`coder [Edit TeamSay] bypass "worktree" 100`,
		`default [Edit TeamSay] bypass "" 50`,
	})
}

func TestABadFileIsSkippedAndTheRestLoad(t *testing.T) {
	c := discover(t, tree(t, map[string]string{
		"agents/bad.md": "---\nmemory: forever\n---\n", "agents/Default.md": "Mine.", "agents/a.yml": "name: readme-writer", "agents/b.JSON": `{"name": "readme-writer"}`,
		"agents/README.zh.md": "Text.", "agents/empty.md": "", "agents/empty.json": "\n", "agents/0-category.json": `{"agents": {"x": {}}}`,
		"agents/readme.md": "Text.", "agents/notes.txt": "Text.", "agents/.hidden/x.md": "Text.", "agents/node_modules/x.md": "Text.",
	}))
	equal(t, typesOf(c.Entries()), []string{"readme-writer", "explorer", "reviewer", "researcher", "coder", "Default"})
	equal(t, len(c.Problems()), 1)
	holds(t, strings.Join(c.Entries()[0].Warnings, "\n"), "b.JSON has the same type", "description is empty")
	if mine, err := c.Find(""); err != nil || mine.Template.Prompt != "Mine." {
		t.Errorf("the default template: %+v, %v", mine, err)
	}
	if coder, err := c.Find(" CODER "); err != nil || coder.Template.Type != "coder" {
		t.Errorf("coder: %+v, %v", coder, err)
	}
	_, err := c.Find("bad")
	holds(t, fmt.Sprint(err), "explorer, reviewer", "bad.md:2:")
	holds(t, discover(t, t.TempDir()).Problems()[0].Message, "no such file or folder")
}

func TestTools(t *testing.T) {
	c := build(t, Options{LeaderTools: []string{"read", "Bash(ls:*)", "Skill", "lookup"}, Toolbox: Toolbox{GoTools: []string{"Lookup"}, Servers: []string{"git", "github"}}})
	for yaml, want := range map[string]string{
		"{}":                                   "[Read Bash Skill TeamSay Lookup] [] [Bash(ls:*)] []",
		"tools: [Grep, read, Read]":            "[Read Grep TeamSay] [] [] []",
		"tools: [Nonsense, Memory, WebSearch]": "[TeamSay] [] [] []",
		"tools: ['Bash(git:*)', Bash, 'Edit(a/*)']":                                                "[Edit Bash TeamSay] [] [Edit(a/*)] []",
		"tools: [TeamCreate, ListTools]":                                                           "[TeamSay ListTools TeamCreate] [] [] []",
		"tools: [mcp__git, github__search]":                                                        "[TeamSay] [git github] [] []",
		"tools: [Read]\nmemory: user\nskills: [debugging]\ntasks_context: {tasks: [{subject: S}]}": "[Read TaskCreate TaskGet TaskList TaskUpdate Skill Memory TeamSay] [] [] []",
		"skills: []\ndisallowed_tools: [Bash, TeamSay, 'Read(a/*)']":                               "[Read TeamSay Lookup] [] [Bash(ls:*)] [Read(a/*)]",
		"tools: '*'\ndisallowed_tools: ['Task*', 'Agent*']":                                        "[Read Write Edit Glob Grep Bash WebFetch Skill TeamSay Lookup] [] [] []",
	} {
		template, _, err := templates.Parse("t.yaml", []byte(yaml))
		if err != nil {
			t.Fatal(err)
		}
		set := c.Tools(Entry{Template: template}, c.LeaderTools())
		if got := fmt.Sprint(set.Names, set.SharedServers(), set.Only, set.Deny); got != want {
			t.Errorf("%s: got %s, want %s", yaml, got, want)
		}
		var stored Toolset
		if data, _ := json.Marshal(set); json.Unmarshal(data, &stored) != nil || !reflect.DeepEqual(stored, set) {
			t.Errorf("%s comes back as %+v", data, stored)
		}
	}
	_, err := New(Options{LeaderTools: []string{"Raed"}})
	holds(t, fmt.Sprint(err), "Raed", "Read, Write")
}

func TestMCPToolsAreOfferedOnlyWhereNamed(t *testing.T) {
	c := build(t, Options{Toolbox: Toolbox{Servers: []string{"git", "github", "my.docs"}}})
	parent := c.Tools(Entry{Template: templates.Template{
		Tools: []string{"*", "mcp__git", "mcp__my.docs__find"}, DisallowedTools: []string{"git__push", "mcp__own__drop"},
	}}, c.LeaderTools())
	for _, set := range []Toolset{parent, c.Tools(Entry{}, parent)} {
		for name, want := range map[string]bool{"git__log": true, "git__push": false, "github__log": false, "my_docs__find": true, "my_docs__edit": false} {
			equal(t, fmt.Sprint(name, set.OffersMCP(name, "", false)), fmt.Sprint(name, want))
		}
	}
	equal(t, []bool{parent.OffersMCP("own__list", "", true), parent.OffersMCP("own__drop", "", true)}, []bool{true, false})
	hashed := []bool{parent.OffersMCP("own__d_0a1b2c3d", "own__drop", true), parent.OffersMCP("my_docs__f_0a1b2c3d", "my_docs__find", false)}
	equal(t, hashed, []bool{false, true})
	equal(t, c.LeaderTools().SharedServers(), nil)
}

func TestPermissions(t *testing.T) {
	root := fsx.RealPath(t.TempDir())
	c := build(t, Options{Home: filepath.Join(root, "home")}, templates.Template{
		Type: "t", Tools: []string{"Bash(ls:*)"}, DisallowedTools: []string{"Bash(ls -R:*)"}, ExtendLeaderWorkingDirectories: new(false),
		PermissionContext: templates.PermissionContext{
			Mode: "bypass", Allow: []string{"Edit"}, WorkingDirectories: []string{"docs", "~/notes"}, Patterns: []templates.Pattern{{Rule: "Read", Decision: "ask"}},
		},
	})
	template := c.Entries()[0].Template
	got, err := Permissions(template, c.Tools(Entry{Template: template}, Toolset{}), policy.Context{Mode: policy.Explore, Deny: []policy.Rule{{Tool: "Grep"}}, Directories: []string{root}}, root)
	equal(t, err, nil)
	equal(t, got, policy.Context{
		Mode: policy.Explore, Allow: []policy.Rule{{Tool: "Edit"}}, Deny: []policy.Rule{{Tool: "Bash", Content: "ls -R:*"}, {Tool: "Grep"}},
		Only: []policy.Rule{{Tool: "Bash", Content: "ls:*"}}, Patterns: []policy.Pattern{{Rule: policy.Rule{Tool: "Read"}, Verdict: policy.Ask}},
		Directories: []string{filepath.Join(root, "docs"), filepath.Join(root, "home", "notes")},
	})
}

func TestSkills(t *testing.T) {
	c := discover(t, tree(t, map[string]string{
		"agents/.keep": "", "skills/sea/knots/SKILL.md": "---\ndescription: Ties: knots.\nallowed-tools: Read\n---\nOver, under.",
		"skills/debugging/SKILL.md": "Mine.", "skills/broken/SKILL.md": "---\nname: x\n",
	}))
	names := func(template templates.Template) (names []string) {
		for _, skill := range c.Skills(template) {
			names = append(names, skill.Name)
		}
		return names
	}
	equal(t, names(templates.Template{}), []string{"debugging", "knots", "code-review"})
	equal(t, names(templates.Template{Skills: []string{}}), nil)
	equal(t, names(templates.Template{DisallowSystemSkills: []string{"all"}}), []string{"debugging", "knots"})
	equal(t, names(templates.Template{Skills: []string{"Knots", "code-review"}, DisallowSystemSkills: []string{"code-review"}}), []string{"knots"})
	knots := c.Skills(templates.Template{})[1]
	body := knots.Body
	equal(t, []string{knots.Description, body, filepath.Base(knots.Dir)}, []string{"Ties: knots.", "Over, under.", "knots"})
	equal(t, len(c.SkillProblems()), 1)
}

func TestTheMenuStaysWithinItsBudget(t *testing.T) {
	for _, size := range []struct{ templates, bytes int }{{0, 2_000}, {20, 10_000}, {200, 10_000}, {1000, 28_000}} {
		var list []templates.Template
		for n := range size.templates {
			list = append(list, templates.Template{Type: fmt.Sprint("specialist-number-", n), Description: strings.Repeat(`Knows <all> "日本語". `, 5)})
		}
		types, description := build(t, Options{}, list...).Menu()
		if encoded, _ := json.Marshal([]any{types, description}); len(encoded) > size.bytes {
			t.Errorf("%d templates take %d bytes", size.templates, len(encoded))
		}
		equal(t, types[size.templates:], []string{"explorer", "reviewer", "researcher", "coder", "default"})
		holds(t, description, "\n- explorer: ", "\n- default: ")
		equal(t, strings.Contains(description, "TemplateList"), size.templates >= 200)
	}
}

func TestASummaryEndsBeforeTheExamples(t *testing.T) {
	for description, want := range map[string]string{
		`Sorts bugs.\n\n<example>user: hi</example>`:       "Sorts bugs.",
		"Sorts bugs. Use it early. Examples:\n- one":       "Sorts bugs. Use it early.",
		"Sorts bugs. Specifically:\n<example>hi</example>": "Sorts bugs.",
		"Writes\n  examples for an API":                    "Writes examples for an API",
	} {
		equal(t, Entry{Template: templates.Template{Description: description}}.Summary(), want)
	}
}

func TestSearchPutsTheBestFirst(t *testing.T) {
	c := build(t, Options{},
		templates.Template{Type: "generalist", Description: "An expert for the code, the tests, the docs and sometimes Python."},
		templates.Template{Type: "python-data-pro", Description: "An expert for data."},
		templates.Template{Type: "python-pro", Description: "An expert for the code."},
		templates.Template{Type: "native", Description: "An expert for C++."},
		templates.Template{Type: "dotnet", Description: "An expert for C#."},
		templates.Template{Type: "dba", Description: "Plans database migrations in PostgreSQL. 数据库专家"})
	for query, want := range map[string]string{
		"Python": "python-pro", "python-data-pro": "python-data-pro", "c#": "dotnet", "an expert for the migration": "dba",
		"migrating": "dba", "postgres": "dba", "数据库": "dba", "review my change": "reviewer", "": "generalist",
	} {
		equal(t, query+": "+append(typesOf(c.Search(query)), "")[0], query+": "+want)
	}
	equal(t, len(c.Search("heraldry")), 0)
}
