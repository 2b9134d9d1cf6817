package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// readIDERules gathers what the user has told their IDE never to do. What cannot be read becomes a note.
func (s *site) readIDERules(files *watch.Files, home string) {
	read := func(path string, parse func(string) ([]policy.Rule, error)) {
		var rules []policy.Rule
		content, err := readText(files, path)
		if err == nil {
			rules, err = parse(content)
		}
		if s.deny = append(s.deny, rules...); err != nil {
			s.notes = append(s.notes, fmt.Sprintf("Not all of %s could be applied to workers: %s", s.relative(path), text.Line(err.Error(), 400)))
		}
	}
	for _, path := range claudeSettings(files, s.dir) {
		if s.follows(files, path) {
			read(path, claudeRules)
		}
	}
	if home != s.dir {
		for _, path := range claudeSettings(files, home) {
			read(path, claudeRules)
		}
	}
	if path := filepath.Join(s.dir, ".cursorignore"); s.follows(files, path) {
		read(path, ignoreRules)
	}
}

// claudeSettings returns root's .claude/settings*.json. Claude Code keeps writing other files in that folder, so the
// usual two are watched instead of it.
func claudeSettings(files *watch.Files, root string) (paths []string) {
	dir := filepath.Join(root, ".claude")
	_, _ = files.Stat(filepath.Join(dir, "settings.json"))
	_, _ = files.Stat(filepath.Join(dir, "settings.local.json"))
	entries, _ := new(watch.Files).List(dir)
	for _, entry := range entries {
		if match, _ := filepath.Match("settings*.json", entry.Name()); match {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// claudeRules returns the deny rules of a settings file that can be read, and an error for the others.
func claudeRules(content string) (rules []policy.Rule, err error) {
	if strings.TrimSpace(content) == "" {
		return nil, nil
	}
	var settings struct {
		Permissions struct{ Deny []json.RawMessage }
	}
	unreadable := errors.New("it is not JSON with a list of rules under permissions.deny")
	if args.TooDeep([]byte(content)) {
		return nil, unreadable
	}
	if plain, err := hujson.Standardize([]byte(content + "\n")); err != nil || json.Unmarshal(plain, &settings) != nil {
		return nil, unreadable
	}
	var errs []error
	for _, rule := range settings.Permissions.Deny {
		// A template's rules may use Claude Code's names for tools, so reading one translates them.
		t, _, err := templates.Parse("rule.json", fmt.Appendf(nil, `{"permission_context": {"deny": [%s]}}`, rule))
		translated, malformed := policy.ParseRules(t.PermissionContext.Deny)
		if err != nil || malformed != nil {
			errs = append(errs, fmt.Errorf("%s is not a rule such as Bash(git push:*)", rule))
		}
		rules = append(rules, translated...)
	}
	return rules, errors.Join(errs...)
}

// ignoreRules turns the patterns of a file in .gitignore's form into rules against reading and editing.
func ignoreRules(content string) (rules []policy.Rule, err error) {
	var errs []error
	for n, line := range strings.Split(content, "\n") {
		pattern := strings.TrimSpace(line)
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		if pattern[0] == '!' {
			errs = append(errs, fmt.Errorf("line %d is an exception, which deny rules do not have: what it names stays hidden", n+1))
			continue
		}
		glob := strings.NewReplacer("{", `\{`, "}", `\}`).Replace(strings.TrimSuffix(pattern, "/"))
		if !strings.Contains(glob, "/") {
			glob = "**/" + glob
		}
		rule, err := policy.ParseRule("Read(./" + strings.TrimPrefix(glob, "/") + ")")
		if err != nil {
			errs = append(errs, fmt.Errorf("line %d is not a pattern", n+1))
			continue
		}
		rules = append(rules, rule, policy.Rule{Tool: "Edit", Content: rule.Content})
	}
	return rules, errors.Join(errs...)
}
