package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/document"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/trust"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/watch"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// readIDERules sets l.ideRules to what the user has told Claude Code and Cursor never to do, and
// l.disabledServers. claudeDirs hold the user's own settings. What cannot be read becomes a note.
func (l *layer) readIDERules(files *watch.Files, fence *trust.Fence, claudeDirs ...string) {
	read := func(path string, parse func(string) ([]policy.Rule, error)) {
		var rules []policy.Rule
		content, err := readText(files, path)
		if err == nil {
			rules, err = parse(content)
		}
		l.ideRules = append(l.ideRules, rules...)
		if err != nil {
			cause := text.Line(err.Error(), 400)
			l.notes = append(l.notes, fmt.Sprintf("Not all of %s could be applied to workers: %s", fence.Relative(path), cause))
		}
	}
	parseSettings := func(content string) ([]policy.Rule, error) {
		l.disabledServers = append(l.disabledServers, disabledServers(content)...)
		return claudeRules(content)
	}
	inWorkspace := filepath.Join(fence.Root, ".claude")
	for _, path := range claudeSettings(files, inWorkspace) {
		if fence.Readable(files, path) {
			read(path, parseSettings)
		}
	}
	for _, dir := range slices.Compact(claudeDirs) {
		if dir == inWorkspace {
			continue
		}
		for _, path := range claudeSettings(files, dir) {
			read(path, parseSettings)
		}
	}
	if path := filepath.Join(fence.Root, ".cursorignore"); fence.Readable(files, path) {
		read(path, ignoreRules)
	}
}

// claudeSettings returns the settings*.json in dir. Claude Code keeps writing other files in that folder, so the
// usual two are watched instead of it.
func claudeSettings(files *watch.Files, dir string) (paths []string) {
	_, _ = files.Stat(filepath.Join(dir, "settings.json"))
	_, _ = files.Stat(filepath.Join(dir, "settings.local.json"))
	names, _ := fs.Glob(os.DirFS(dir), "settings*.json") // It fails only on a bad pattern.
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// claudeRules returns the deny rules of a Claude Code settings file, and an error for those that cannot be read.
func claudeRules(content string) (rules []policy.Rule, err error) {
	if strings.TrimSpace(content) == "" {
		return nil, nil
	}
	var settings struct {
		Permissions struct{ Deny []json.RawMessage }
	}
	root, err := document.ParseJSON(content, document.Large())
	if err != nil || json.Unmarshal(root.JSON(), &settings) != nil {
		return nil, errors.New("it is not JSON with a list of rules under permissions.deny")
	}
	var errs []error
	for _, rule := range settings.Permissions.Deny {
		// A template's rules may use Claude Code's names for tools, so reading a rule as a template's translates it.
		t, _, err := templates.Parse("rule.json", fmt.Appendf(nil, `{"permission_context": {"deny": [%s]}}`, rule))
		translated, malformed := policy.ParseRules(t.PermissionContext.Deny)
		if err != nil || malformed != nil {
			shown := string(rule)
			if spelled, err := strconv.Unquote(shown); err == nil {
				shown = strconv.Quote(spelled) // JSON escapes the & of a command.
			}
			errs = append(errs, fmt.Errorf("%s is not a rule such as Bash(git push:*)", shown))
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
