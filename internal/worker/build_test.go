package worker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/lifecycle"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/telemetry"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/mcpclient"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/loop"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/worktree"
	"github.com/mcpsubagents/mcp-subagents/templates"
	"github.com/mcpsubagents/mcp-subagents/tools"
)

const providerKey = "sk-a-key-that-must-not-leak"

// process is a Builder on a real store and workspace. No model is ever called.
type process struct {
	*Builder
	t   *testing.T
	dir string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// newProcess returns a process that has the given template as "t", the Go tool Lookup, and an AGENTS.md.
func newProcess(t *testing.T, template templates.Template, variables ...string) process {
	home := t.TempDir()
	dir := fsx.RealPath(t.TempDir())
	if err := os.WriteFile(filepath.Join(dir, "AGENTS.md"), []byte("Use tabs. "+providerKey), 0o600); err != nil {
		t.Fatal(err)
	}
	cfg := must(config.Load(config.Sources{
		Dir: dir, Flags: map[string]string{"model": "openai/m", "sandbox": "off"},
		Environ: append([]string{"HOME=" + home, "USERPROFILE=" + home, "OPENAI_API_KEY=" + providerKey}, variables...),
	}))
	goTools, names, err := ConvertGoTools([]tools.Tool{goTool("Lookup")})
	if err != nil {
		t.Fatal(err)
	}
	template.Type = "t"
	secrets := &secret.Set{}
	s := Services{Log: slog.New(slog.DiscardHandler)}
	s.Host = proc.NewHost(cfg.Environ(), secrets)
	workspaces := workspace.NewRegistry(workspace.Options{
		Config: cfg, Secrets: secrets, Host: s.Host, Templates: []templates.Template{template}, GoTools: names,
	})
	worktrees := worktree.New(s.Host, t.TempDir())
	s.MCPServers = mcpclient.NewPool(s.Host, cfg.Getenv, secrets, s.Log)
	s.Telemetry = must(telemetry.New(t.Context(), cfg.Getenv, "test", s.Log))
	store := must(db.Open(t.Context(), cfg.StoreLocation()))
	t.Cleanup(func() { _ = store.Close() })
	s.Team = &team.Service{DB: store, Lifecycle: &lifecycle.Machine{}, Workspaces: workspaces, Worktrees: worktrees, Secrets: secrets}
	s.Holdings = NewHoldings(s.Team, s.Host)
	return process{Builder: NewBuilder(s, goTools), t: t, dir: dir}
}

func TestBackgroundToolsComeWithBash(t *testing.T) {
	for _, test := range []struct {
		name     string
		template templates.Template
		setup    *journal.Setup
		want     bool
	}{
		{name: "with Bash", template: templates.Template{Tools: []string{"Bash"}}, want: true},
		{name: "without Bash", template: templates.Template{Tools: []string{"Read"}}},
		{name: "in mode explore", template: templates.Template{
			Tools: []string{"Bash"}, OverrideLeaderMode: true, PermissionContext: templates.PermissionContext{Mode: "explore"},
		}},
		{name: "begun without them", template: templates.Template{Tools: []string{"Bash"}},
			setup: &journal.Setup{Tools: []tool.Definition{{Name: "Bash"}}}},
	} {
		t.Run(test.name, func(t *testing.T) {
			offered := newProcess(t, test.template).build(test.setup).Gate.Tools
			for _, name := range []string{"BashOutput", "KillShell"} {
				if _, got := offered[name]; got != test.want {
					t.Errorf("%s is offered: %v", name, got)
				}
			}
		})
	}
}

func goTool(name string) tools.Tool {
	return tools.New(name, "Looks up.", func(context.Context, struct{}) (tools.Result, error) { return tools.Result{}, nil })
}

// build creates an agent of the template, and builds its worker for a conversation with the given setup.
func (p process) build(setup *journal.Setup) *loop.Worker {
	ctx := p.t.Context()
	leader := p.Team.Leader(team.LocalUser)
	must(p.Team.Create(ctx, leader, team.CreateRequest{Name: "ada", Prompt: "Work.", Type: "t"}))
	a, s, _, err := p.Team.Inspect(ctx, leader, "", "ada")
	if err != nil {
		p.t.Fatal(err)
	}
	return must(p.Build(ctx, a, s, setup, nil))
}

func namesOf(definitions []tool.Definition) (names []string) {
	for _, definition := range definitions {
		names = append(names, definition.Name)
	}
	return names
}

func TestANewWorkerHasWhatItsTemplateNames(t *testing.T) {
	for _, test := range []struct {
		name            string
		template        templates.Template
		tools           string
		prompt, omitted string
	}{
		{name: "its tools and TeamSay", template: templates.Template{Tools: []string{"Bash", "Read"}}, tools: "Read Bash BashOutput KillShell TeamSay", prompt: "Use tabs."},
		{name: "a Go tool", template: templates.Template{Tools: []string{"Grep", "Lookup"}}, tools: "Grep TeamSay Lookup"},
		{name: "no search without an engine", template: templates.Template{Tools: []string{"WebFetch", "WebSearch"}}, tools: "WebFetch TeamSay"},
		{name: "skills", template: templates.Template{Tools: []string{"Read", "Skill"}}, tools: "Read Skill TeamSay", prompt: "debugging"},
		{name: "memory", template: templates.Template{Tools: []string{"Read"}, Memory: "project"}, tools: "Read Memory TeamSay", prompt: "emory"},
		{
			name: "a role without the project's instructions", tools: "Read TeamSay", prompt: "You are ada.\n\n# Environment", omitted: "Use tabs.",
			template: templates.Template{Tools: []string{"Read"}, SystemPromptTemplate: "You are {member_name}.", ProjectInstructions: new(false)},
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			p := newProcess(t, test.template)
			w := p.build(nil)
			want := strings.Fields(test.tools)
			listed := must(p.ListTools(t.Context(), p.Team.Leader(team.LocalUser), "", "", "t"))
			if !slices.Equal(namesOf(w.Setup.Tools), want) || !slices.Equal(namesOf(listed.Tools), want) || len(w.Gate.Tools) != len(want) {
				t.Errorf("offered %v, listed %v, with %d to run; want %v", namesOf(w.Setup.Tools), namesOf(listed.Tools), len(w.Gate.Tools), want)
			}
			system := w.Setup.System
			if !strings.Contains(system, test.prompt) || (test.omitted != "" && strings.Contains(system, test.omitted)) || strings.Contains(system, providerKey) {
				t.Errorf("the system prompt is %q", system)
			}
			if w.Shell.Name != "Bash" || len(w.Notices) > 0 {
				t.Errorf("its check would run on %q, and its notices are %q", w.Shell.Name, w.Notices)
			}
		})
	}
}

func TestAConversationKeepsItsSetupAndIsToldOfANewFolder(t *testing.T) {
	p := newProcess(t, templates.Template{Tools: []string{"Read", "Bash"}})
	begun := &journal.Setup{System: "Working directory: /elsewhere\n", Tools: []tool.Definition{{Name: "Read"}, {Name: "Gone"}}}
	w := p.build(begun)
	if w.Setup.System != begun.System || !slices.Equal(namesOf(w.Setup.Tools), []string{"Read", "Gone"}) {
		t.Errorf("the setup changed to %+v", w.Setup)
	}
	if runnable := slices.Collect(maps.Keys(w.Gate.Tools)); !slices.Equal(runnable, []string{"Read"}) {
		t.Errorf("it can run %v", runnable)
	}
	if len(w.Notices) != 1 || !strings.Contains(w.Notices[0], "Working directory: "+p.dir+"\n") {
		t.Errorf("its notices are %q", w.Notices)
	}
}

func TestAProcessRunsOnlyAgentsWhoseProviderAndToolsItHas(t *testing.T) {
	p := newProcess(t, templates.Template{})
	for _, test := range []struct{ name, model, goTools, obstacle string }{
		{name: "both", model: "openai/other", goTools: "Lookup"},
		{name: "no model of its own"},
		{name: "another provider", model: "anthropic/m", obstacle: "ANTHROPIC_API_KEY"},
		{name: "another program's tool", model: "openai/m", goTools: "Lookup,Deploy", obstacle: "needs the tool Deploy"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, err := p.Limits(&db.Turn{Workspace: p.dir, Model: test.model, GoTools: test.goTools})
			if (err == nil) != (test.obstacle == "") || !strings.Contains(fmt.Sprint(err), test.obstacle) {
				t.Errorf("got %v, want %q", err, test.obstacle)
			}
		})
	}
}

func TestAGoToolThatCannotWorkIsRefused(t *testing.T) {
	listSchema := goTool("A")
	listSchema.Schema = []byte("[]")
	for _, test := range []struct {
		name  string
		given []tools.Tool
		want  string
	}{
		{"a built-in name", []tools.Tool{goTool("bash")}, "another tool has that name"},
		{"a name twice", []tools.Tool{goTool("A"), goTool("a")}, "another tool has that name"},
		{"a space", []tools.Tool{goTool("a b")}, "a name has 1 to 64"},
		{"an MCP tool's name", []tools.Tool{goTool("a__b")}, "only for MCP servers"},
		{"no function", []tools.Tool{{Name: "A"}}, "no Run function"},
		{"a schema that is no object", []tools.Tool{listSchema}, "must be a JSON object"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if _, _, err := ConvertGoTools(test.given); !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
