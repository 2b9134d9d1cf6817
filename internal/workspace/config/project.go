package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// A site is one reading of a workspace's own files.
type site struct {
	dir       string
	fence     *trust.Fence
	trusted   bool
	withdrawn bool // it was trusted, and has changed since
	file      *layer
	templates func() catalog.Found // reads them on first need
	deny      []policy.Rule        // the IDEs' own
	notes     []string
}

func grantPath(stateDir, workspace string) string {
	return filepath.Join(stateDir, "trust", trust.FileName(workspace))
}

// openSite reads a workspace as trusted if it is still what a person approved, and otherwise as untrusted.
func (p *process) openSite(files *watch.Files, stateDir, dir string) (*site, error) {
	data, _ := files.Read(grantPath(stateDir, dir)) // What cannot be read approves nothing.
	grant, granted := trust.ParseGrant(data, dir)
	if granted {
		if s, err := p.readSite(files, dir, grant.Fence(dir), true); err != nil || grant.Covers(s.parts()) {
			return s, err
		}
	}
	s, err := p.readSite(files, dir, trust.Grant{}.Fence(dir), false)
	if err != nil {
		return nil, err
	}
	s.withdrawn = granted
	return s, nil
}

func (p *process) readSite(files *watch.Files, dir string, fence *trust.Fence, trusted bool) (*site, error) {
	path := filepath.Join(dir, ".mcp-subagents", "config.yaml")
	s := &site{dir: dir, fence: fence, trusted: trusted, file: newLayer(path)}
	if s.follows(files, path) {
		var err error
		if s.file, err = p.readFile(files, path, dir); err != nil {
			return nil, err
		}
	}
	if origin, set := s.file.origins["WORKSPACE"]; set {
		delete(s.file.values, "WORKSPACE")
		s.notes = append(s.notes, origin+" is ignored: a workspace's own file cannot name another.")
	}
	for _, instructions := range catalog.InstructionFiles(dir) {
		s.follows(files, instructions)
	}
	s.readIDERules(files, p.home)

	var folders []catalog.Folder
	if trusted && stack(p.fromEnv, p.flagged).values["TEMPLATES"] == "" {
		folders = s.file.templateFolders()
	}
	if dir != p.home { // There they are the user's own.
		folders = append(folders, catalog.WorkspaceFolders(dir)...)
	}
	s.templates = sync.OnceValue(func() catalog.Found {
		found := catalog.Discover(files, fence, folders)
		found.Untrusted = !trusted
		return found
	})
	return s, nil
}

// follows reports whether path may be read, and watches it either way.
func (s *site) follows(files *watch.Files, path string) bool {
	if _, err := files.Stat(path); watch.Missing(err) {
		return false
	}
	_, ok := s.fence.Follow(path)
	return ok
}

// parts returns all that the workspace's files say beyond narrowing: what one decision of trust is about.
func (s *site) parts() []trust.Part {
	_, parts := s.file.narrowed()
	for _, agent := range s.file.agents {
		_, lost := trust.Narrow(agent.Template, agent.Source)
		for _, part := range lost {
			part.Key = "agents." + agent.Template.Type + "." + part.Key
			parts = append(parts, part)
		}
	}
	for _, entry := range s.templates().Entries {
		_, lost := trust.Narrow(entry.Template, entry.Source)
		parts = append(parts, lost...)
	}
	for i := range parts {
		parts[i].File = s.relative(parts[i].File)
	}
	return parts
}

func (s *site) relative(path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, s.dir+string(filepath.Separator)))
}

// trustNotes says what is ignored for lack of trust.
func (s *site) trustNotes(withheld []trust.Part) []remedy.Problem {
	var ignored []string
	for i, part := range withheld {
		if i > 0 && part.File == withheld[i-1].File {
			ignored[len(ignored)-1] += ", " + part.Key
		} else {
			ignored = append(ignored, s.relative(part.File)+": "+part.Key)
		}
	}
	for _, link := range s.fence.Stopped() {
		ignored = append(ignored, s.relative(link)+": a link to outside the workspace, or to another kind of file")
	}
	if len(ignored) == 0 {
		return nil
	}
	why := "Ignored for lack of trust"
	if s.withdrawn {
		why = "Ignored because the workspace's settings have changed since they were trusted"
	}
	cause := fmt.Sprintf("%s (%s).", why, text.Line(strings.Join(ignored, "; "), 500))
	return []remedy.Problem{{Cause: cause, Remedy: remedy.TrustWorkspace, Subject: s.dir}}
}

// narrowed returns what a file in an untrusted workspace may say, and the parts that it loses. Its agents are narrowed
// as templates. It names what stays, so a key that is added later needs trust until it is named here.
func (l *layer) narrowed() (kept *layer, lost []trust.Part) {
	kept = newLayer(l.path)
	rest := l.keys
	kept.keys.FallbackModels, rest.FallbackModels = slices.Clone(rest.FallbackModels), nil
	kept.keys.Aliases, rest.Aliases = maps.Clone(rest.Aliases), nil
	kept.keys.Tools, rest.Tools = rest.Tools, nil
	kept.keys.Forbid, rest.Forbid = rest.Forbid, nil
	kept.keys.Permissions.Ask, rest.Permissions.Ask = rest.Permissions.Ask, nil
	kept.keys.Permissions.Deny, rest.Permissions.Deny = rest.Permissions.Deny, nil
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		value := l.values[name]
		if mode, _ := policy.ParseMode(value); name == "MODEL" || name == "MODE" && mode == policy.Explore {
			kept.values[name] = value
		} else {
			lost = append(lost, trust.Part{File: l.path, Key: strings.ToLower(name), Value: value})
		}
	}
	others, _ := json.Marshal(struct { // It is plain data.
		fileKeys
		Servers map[string]templates.MCPServer `json:"mcp_servers,omitempty"`
	}{rest, l.servers})
	return kept, append(lost, trust.Lost(l.path, others, nil)...)
}

// dropModelsNotSetUp keeps an untrusted file from naming a provider that only it would have set up.
func (l *layer) dropModelsNotSetUp(own llm.Config, c *Config) (lost []trust.Part) {
	if l.values["MODEL"] == "" && len(l.keys.FallbackModels) == 0 && len(l.keys.Aliases) == 0 {
		return nil
	}
	usable, aliases := llm.New(own, llm.Options{Getenv: c.Getenv, StoredKey: c.StoredKey}).Usable()
	unusable := func(model string) bool {
		return !slices.Contains(usable, llm.ProviderOf(model)) &&
			!slices.ContainsFunc(aliases, func(alias string) bool { return strings.EqualFold(alias, model) })
	}
	for _, alias := range slices.Sorted(maps.Keys(l.keys.Aliases)) {
		if unusable(l.keys.Aliases[alias]) {
			delete(l.keys.Aliases, alias)
			lost = append(lost, trust.Part{File: l.path, Key: "model_aliases." + alias})
		} else {
			aliases = append(aliases, alias)
		}
	}
	if model := l.values["MODEL"]; model != "" && unusable(model) {
		delete(l.values, "MODEL")
		lost = append(lost, trust.Part{File: l.path, Key: "model"})
	}
	if slices.ContainsFunc(l.keys.FallbackModels, unusable) {
		l.keys.FallbackModels = slices.DeleteFunc(l.keys.FallbackModels, unusable)
		lost = append(lost, trust.Part{File: l.path, Key: "fallback_models"})
	}
	return lost
}
