// Package workspace holds a project folder together with its settings, templates and trust.
//
// A [Workspace] is a snapshot that never changes. The [Registry] hands out the current one for each folder, and reads
// a new one when a file changes. The packages below do the reading: config the settings, catalog the templates and
// skills, trust what an untrusted folder may say, and watch whether any of those files has changed. Package githooks finds
// what git's own configuration makes it run.
package workspace

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/hooks"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/spec"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/githooks"
)

// A Workspace is a folder with what it offers workers, as that was at one moment. It must not be modified.
type Workspace struct {
	Dir     string
	Config  *config.Config
	Catalog *catalog.Catalog
	Models  *llm.Registry
	Hooks   *hooks.Runner
	// GoTools names the tools that a Go program has added.
	GoTools []string
	// Ignored lists what the settings and templates say in vain: parts that need trust, and rules that cannot be read.
	Ignored []remedy.Problem
	// Err is set while an edit has left the settings unreadable. The other fields then hold the last good reading,
	// which running agents go on with, and no new agent may be created.
	Err error

	registry *Registry
	// toolLists counts the changes to the leader's tool list since the folder was opened.
	toolLists int
}

// Guard returns the permissions of a worker, whose worktree is "" if it has none. They are those that the worker was
// created with. The settings can only narrow them: by their forbid rules and containment, and by their deny rules if
// the worker takes the leader's.
func (w *Workspace) Guard(s spec.Spec, worktree string) *policy.Guard {
	chain := slices.Clone(s.Permissions)
	if !s.IgnoresLeaderRules {
		chain[0].Deny = union(chain[0].Deny, w.Config.Permissions.Deny)
	}
	required := s.Sandbox == "required" || w.Config.Sandbox == "required"
	wanted := required || s.Sandbox != "off"
	return &policy.Guard{
		Chain: chain, Forbid: union(s.Forbid, w.Config.Forbid),
		Workspace: w.Dir, Worktree: worktree, Home: w.Config.Home,
		Private: slices.Concat(w.Config.Private, w.Models.SignInFiles()), Protect: w.Config.Protect,
		Confined:        s.Confined || w.Config.MultiUser(),
		Sandboxed:       func() bool { return wanted && w.registry.Host.SandboxError() == nil },
		SandboxRequired: required,
		SandboxWanted:   wanted,
		GitPaths:        w.gitPaths, State: w.Config.StateDir,
	}
}

// gitPaths returns what git runs or obeys in the repositories that hold dirs. With several users, git reads only the workspace.
func (w *Workspace) gitPaths(dirs ...string) []string {
	git := githooks.Git{Host: w.registry.Host}
	if w.Config.MultiUser() {
		git.Sandbox = &proc.Sandbox{Confined: true, Readable: []string{w.Dir}, Scratch: filepath.Join(w.Config.CacheDir, "sandbox")}
	}
	// The answer is shared by all workers, so no single worker's stop may cut it short.
	return w.registry.gitHooks.Paths(context.Background(), git, dirs...)
}

// SandboxAccess returns what the settings let commands have.
func (w *Workspace) SandboxAccess() spec.SandboxAccess {
	c := w.Config
	return spec.SandboxAccess{Network: c.SandboxNetwork, Writable: c.SandboxWritable, Readable: c.SandboxReadable, EnvPass: c.EnvPass}
}

func union(rules, more []policy.Rule) []policy.Rule {
	rules = slices.Clip(rules)
	for _, rule := range more {
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	return rules
}
