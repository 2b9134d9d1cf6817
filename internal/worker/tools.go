package worker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/files"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/memory"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/shell"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/skills"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/tasks"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/teamtools"
	"github.com/mcpsubagents/mcp-subagents/internal/tool/web"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// listingPrefix starts the id in which a ListTools call holds MCP servers.
const listingPrefix = "list"

// toolset is the tools that this process can give one worker, with the permissions that they run under.
type toolset struct {
	byName      map[string]tool.Tool
	definitions []tool.Definition // in the order that the model gets them
	guard       *policy.Guard
	unreachable []string // a note for each MCP server that the worker has to do without
}

func (ts *toolset) has(name string) bool {
	_, ok := ts.byName[name]
	return ok
}

func (ts *toolset) add(t tool.Tool) {
	if !ts.has(t.Name) {
		ts.byName[t.Name] = t
		ts.definitions = append(ts.definitions, t.Definition)
	}
}

// offeredIn returns the tools that a conversation began with. One that has appeared since cannot be called.
func (ts *toolset) offeredIn(setup *journal.Setup) map[string]tool.Tool {
	offered := make(map[string]tool.Tool, len(setup.Tools))
	for _, definition := range setup.Tools {
		if t, ok := ts.byName[definition.Name]; ok {
			offered[t.Name] = t
		}
	}
	return offered
}

// selectTools returns the tools that an agent's spec names, and connects its MCP servers. worktree is "", or the
// folder that takes the workspace's place.
func (b *Builder) selectTools(ctx context.Context, ws *workspace.Workspace, a *db.Agent, s spec.Spec, worktree string) *toolset {
	ts := &toolset{byName: make(map[string]tool.Tool, len(s.Tools.Names)), guard: b.guardFor(ws, s, worktree)}
	for _, name := range s.Tools.Names {
		switch t, ok := b.findTool(ws, a, s, name); {
		case ok && name == "Bash":
			for _, t := range shell.Offer(ts.guard, t) {
				ts.add(t)
			}
		case ok:
			ts.add(t)
		}
	}
	servers := mcpServers(ws, s)
	if len(servers) == 0 {
		return ts
	}
	var connected map[string][]tool.Tool
	connected, ts.unreachable = b.MCPServers.Connect(ctx, a.ID, ts.guard.Dir(), servers, ws.Config.IDEServers...)
	for _, alias := range slices.Sorted(maps.Keys(connected)) {
		_, own := s.Template.MCPServers[alias]
		for _, t := range connected[alias] {
			if s.Tools.OffersMCP(t.Name, t.FullName, own) {
				t.Server = alias
				ts.add(t)
			}
		}
	}
	return ts
}

// guardFor returns an agent's permissions. worktree is "", or the folder that takes the workspace's place.
func (b *Builder) guardFor(ws *workspace.Workspace, s spec.Spec, worktree string) *policy.Guard {
	guard := b.Team.GuardOf(ws, s, worktree)
	guard.Skills = skillFolders(ws, s)
	return guard
}

// findTool returns the built-in or Go tool of this name, made for one agent, if this process has it.
func (b *Builder) findTool(ws *workspace.Workspace, a *db.Agent, s spec.Spec, name string) (tool.Tool, bool) {
	switch name {
	case "Bash":
		return b.shellFor(ws, s), true
	case "Skill":
		return skills.Tool(ws.Catalog.Skills(s.Template), a.Session), true
	case "Memory":
		return b.memoryTool(ws, a, s), true
	}
	if t, ok := b.sharedToolsOf(ws)[name]; ok {
		return t, true
	}
	return b.teamToolsOf(ws).Bind(name, a, s)
}

// sharedTools returns the tools that are the same for every worker of a workspace, by name.
func (b *Builder) sharedTools(ws *workspace.Workspace, goTools []tool.Tool) map[string]tool.Tool {
	bash := b.newShell(ws, ws.SandboxAccess())
	fileTools := files.Tools()
	for i, t := range fileTools {
		fileTools[i] = shell.Announcing(t)
	}
	all := slices.Concat(fileTools, tasks.Tools(), goTools, []tool.Tool{bash, web.Fetch()})
	if search := ws.Config.WebSearch; search.Engine != "" {
		all = append(all, web.Search(web.Engine{Name: search.Engine, URL: search.URL, Key: search.Key}))
	}
	byName := map[string]tool.Tool{}
	for _, t := range all {
		byName[t.Name] = t
	}
	return byName
}

// shellFor returns Bash with the sandbox access that both the settings and the worker's spec allow.
func (b *Builder) shellFor(ws *workspace.Workspace, s spec.Spec) tool.Tool {
	access, whole := ws.SandboxAccess().Within(s.SandboxAccess)
	if whole {
		return b.sharedToolsOf(ws)["Bash"] // shared, because it remembers where the workspace's secret files lie
	}
	return b.newShell(ws, access)
}

func (b *Builder) newShell(ws *workspace.Workspace, access spec.SandboxAccess) tool.Tool {
	return shell.Tool(shell.Options{
		Host: b.Host, CacheDir: cacheDirOf(ws), MemoryMB: ws.Config.SandboxMemoryMB,
		Writable: access.Writable, Readable: access.Readable, EnvPass: access.EnvPass, Network: access.Network,
	})
}

// cacheDirOf returns the folder in which a workspace's commands keep their caches.
func cacheDirOf(ws *workspace.Workspace) string {
	return filepath.Join(ws.Config.CacheDir, folderName(ws.Dir))
}

func memoryOf(ws *workspace.Workspace, a *db.Agent, s spec.Spec) memory.File {
	userDir := ws.Config.StateDir
	if a.User != team.LocalUser {
		userDir = filepath.Join(userDir, "users", folderName(a.User))
	}
	return memory.Open(s.Template.Memory, s.Template.Type, a.Workspace, userDir)
}

// folderName returns a short digest of s. Folders on disk are named by it, so it must not change.
func folderName(s string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s)))
}

// mcpServers returns the template's own MCP servers, and those of the configuration's that its tools name.
func mcpServers(ws *workspace.Workspace, s spec.Spec) map[string]templates.MCPServer {
	servers := map[string]templates.MCPServer{}
	for _, wanted := range s.Tools.SharedServers() {
		for alias, server := range ws.Config.MCPServers {
			if strings.EqualFold(alias, wanted) {
				servers[alias] = server
			}
		}
	}
	maps.Copy(servers, s.Template.MCPServers)
	return servers
}

// ListTools returns the tools of the named agent or, if agentName is "", of a new worker of the template. An agent
// that has started has the tools that its conversation began with.
func (b *Builder) ListTools(ctx context.Context, c team.Caller, teamName, agentName, templateType string) (teamtools.Listing, error) {
	a := &db.Agent{User: c.User, Workspace: c.Workspace}
	var s spec.Spec
	var setup *journal.Setup
	var err error
	if agentName != "" {
		if a, s, setup, err = b.Team.Inspect(ctx, c, teamName, agentName); err != nil {
			return teamtools.Listing{}, err
		}
	}
	ws, err := b.Team.Workspaces.Get(a.Workspace)
	if err != nil {
		return teamtools.Listing{}, err
	}
	var notes []string
	if a.IsBatch() {
		notes = []string{a.Name + " is a batch, and calls no tool itself. These are the tools of each of its members."}
	}
	if setup != nil {
		return teamtools.Listing{Tools: setup.Tools, Guard: ws.Guard(s, ""), Notes: notes}, nil
	}
	if agentName == "" {
		if s, err = team.TemplateSpec(c, ws, templateType); err != nil {
			return teamtools.Listing{}, err
		}
	}
	a.ID = db.NewID(listingPrefix)
	defer b.MCPServers.Release(a.ID)
	tools := b.selectTools(ctx, ws, a, s, "")
	return teamtools.Listing{Tools: tools.definitions, Guard: tools.guard, Notes: append(notes, tools.unreachable...)}, nil
}
