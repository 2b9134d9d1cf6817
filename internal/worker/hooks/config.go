// Package hooks runs the user's commands at set points of a worker's life. config.go checks a [Config] and finds the
// programs that it names, runner.go runs its hooks, and outcome.go reads what they decide.
package hooks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// The events.
const (
	PreToolUse    = "PreToolUse"
	PostToolUse   = "PostToolUse"
	SubagentStart = "SubagentStart"
	SubagentStop  = "SubagentStop"
	Notification  = "Notification"
)

const (
	defaultTimeoutSeconds = 60
	maxTimeoutSeconds     = 24 * 60 * 60
)

// Hook is one command.
type Hook struct {
	// Matcher is a regular expression over the whole tool name, or over the whole agent type for an event without a
	// tool, in any letter case. Empty or "*" matches all.
	Matcher string `json:"matcher,omitempty"`
	Command string `json:"command"`
	// TimeoutSeconds is 60 if unset.
	TimeoutSeconds float64 `json:"timeout_seconds,omitempty"`
}

// Config lists hooks by the name of their event, in any letter case.
type Config map[string][]Hook

func eventNames() []string {
	return []string{PreToolUse, PostToolUse, SubagentStart, SubagentStop, Notification}
}

// eventNamed returns the event that a key of Config stands for, or "".
func eventNamed(key string) string {
	for _, name := range eventNames() {
		if strings.EqualFold(name, strings.TrimSpace(key)) {
			return name
		}
	}
	return ""
}

// Validate names the first mistake in c.
func (c Config) Validate() error {
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if eventNamed(key) == "" {
			return fmt.Errorf("hooks: unknown event %q; the events are %s", key, strings.Join(eventNames(), ", "))
		}
		for i, hook := range c[key] {
			if err := hook.validate(); err != nil {
				return fmt.Errorf("hooks.%s[%d]: %w", key, i, err)
			}
		}
	}
	return nil
}

func (h Hook) validate() error {
	if strings.TrimSpace(h.Command) == "" {
		return errors.New("command is missing: give the command line to run")
	}
	if _, err := parseCommand(h.Command); err != nil {
		return fmt.Errorf("command is not a shell command line: %w", err)
	}
	if inRange := h.TimeoutSeconds >= 0 && h.TimeoutSeconds <= maxTimeoutSeconds; !inRange {
		return fmt.Errorf("timeout_seconds is %v: give up to %d, or leave it out", h.TimeoutSeconds, maxTimeoutSeconds)
	}
	if _, err := h.pattern(); err != nil {
		return fmt.Errorf(`matcher %q is not a regular expression such as "Write|Edit": %w`, h.Matcher, err)
	}
	return nil
}

func (h Hook) pattern() (*regexp.Regexp, error) {
	matcher := strings.TrimSpace(h.Matcher)
	if matcher == "" || matcher == "*" {
		matcher = ".*"
	}
	if _, err := regexp.Compile(matcher); err != nil { // by itself, so that the error quotes only what the user wrote
		return nil, err
	}
	return regexp.Compile("(?is)^(?:" + matcher + ")$")
}

func parseCommand(line string) (*syntax.File, error) {
	return syntax.NewParser().Parse(strings.NewReader(line), "")
}

func (h Hook) timeout() time.Duration {
	return time.Duration(cmp.Or(h.TimeoutSeconds, defaultTimeoutSeconds) * float64(time.Second))
}

// workspaceVariables tells a hook where the workspace is. The second name lets hooks written for Claude Code run.
func workspaceVariables(dir string) []string {
	return []string{"WORKSPACE_DIR=" + dir, "CLAUDE_PROJECT_DIR=" + dir}
}

// Programs returns the paths of what the hooks of the workspace dir run, which workers must not change: each program
// given by a path, whether or not it exists, and each argument that is a script. What those load in turn
// is not found, and neither is the Makefile or package.json of a hook that runs make or npm.
func (c Config) Programs(dir string) []string {
	home, _ := os.UserHomeDir() // without one, ~ stays as it is
	env := expand.ListEnviron(append(workspaceVariables(dir), "PWD="+dir, "HOME="+home)...)
	var paths []string
	for _, hooks := range c {
		for _, hook := range hooks {
			paths = append(paths, programsOf(hook.Command, dir, env)...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func programsOf(line, dir string, env expand.Environ) []string {
	file, err := parseCommand(line)
	if err != nil {
		return nil // Validate refuses it
	}
	var paths []string
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		previous := ""
		for i, word := range call.Args {
			value := valueOf(word, env)
			path := filepath.Clean(value)
			if !filepath.IsAbs(path) {
				path = filepath.Join(dir, path)
			}
			switch {
			case value == "" || strings.HasPrefix(value, "-"):
			case previous == "-c":
				paths = append(paths, programsOf(value, dir, env)...)
			case previous == "cd":
				dir = path
			case i == 0 && strings.Contains(value, "/"), i > 0 && isScript(path, previous):
				paths = append(paths, path)
			}
			previous = value
		}
	}
	return paths
}

// valueOf returns what word stands for, or "" if only running the hook would tell.
func valueOf(word *syntax.Word, env expand.Environ) string {
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Word, *syntax.Lit, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.ParamExp:
			if node.Param == nil || node.Index != nil || node.Slice != nil || node.Repl != nil {
				return ""
			}
		default:
			return ""
		}
	}
	fields, err := expand.Fields(&expand.Config{Env: env, NoUnset: true}, word)
	if err != nil || len(fields) != 1 {
		return ""
	}
	return fields[0]
}

// isScript tells a script from the files that a hook only checks or writes, which workers may go on editing.
func isScript(path, previousWord string) bool {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Mode()&0o111 != 0) {
		return info.Mode().IsRegular()
	}
	interpreters := []string{".", "source", "sh", "bash", "zsh", "python", "python3", "node", "ruby", "perl"}
	extensions := []string{".sh", ".bash", ".zsh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php", ".ps1"}
	return slices.Contains(extensions, filepath.Ext(path)) ||
		(previousWord != "" && slices.Contains(interpreters, filepath.Base(previousWord)))
}
