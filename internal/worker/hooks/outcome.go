package hooks

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	blockingExitCode = 2
	noReason         = "it gave no reason"
)

// Outcome is what hooks decide about a tool call. It can only narrow the call: the zero value leaves it as it is.
type Outcome struct {
	// Block is for the model. Before a call it says why that may not run, and after one what a hook objects to.
	Block string
	// Ask says why the call needs an approval.
	Ask string
}

// ending is how one hook's command ended.
type ending struct {
	code           int
	stdout, stderr string
	err            error // it did not run to its end
}

// outcome reads a hook's exit code and Claude Code's JSON output. The JSON counts with any exit code.
func (e ending) outcome(event string) Outcome {
	if event != PreToolUse && event != PostToolUse {
		return Outcome{}
	}
	field := fieldsOf(e.stdout)
	permission := strings.ToLower(field("hookSpecificOutput.permissionDecision"))
	reason := cmp.Or(field("hookSpecificOutput.permissionDecisionReason"), field("reason"), e.stderr, noReason)
	blocks := strings.EqualFold(field("decision"), "block")
	switch {
	case event == PreToolUse && e.err != nil:
		return Outcome{Block: joinLines(fmt.Sprintf("blocked by a PreToolUse hook that did not finish: %v", e.err), e.stderr)}
	case field("continue") == "false":
		const format = "a %s hook stops your work: %s\nMake no more calls, and say so in your final answer."
		return Outcome{Block: fmt.Sprintf(format, event, cmp.Or(field("stopReason"), reason))}
	case event == PostToolUse && blocks:
		return Outcome{Block: "a PostToolUse hook objects: " + reason}
	case event == PostToolUse:
		return Outcome{}
	case blocks || permission == "deny":
		return Outcome{Block: "blocked by a PreToolUse hook: " + reason}
	case e.code == blockingExitCode:
		return Outcome{Block: "blocked by a PreToolUse hook: " + cmp.Or(e.stderr, reason)}
	case permission == "ask" || permission == "defer": // a deferred call also waits for someone's answer
		return Outcome{Ask: "a PreToolUse hook asks: " + reason}
	}
	return Outcome{}
}

// fieldsOf returns a lookup in the JSON object that starts a line of a hook's output. It reads what it can of broken
// JSON, so that neither a greeting from a shell's profile nor a stray quote in a reason undoes a denial.
func fieldsOf(stdout string) func(path string) string {
	for stdout != "" && !strings.HasPrefix(strings.TrimLeft(stdout, " \t\uFEFF"), "{") {
		_, stdout, _ = strings.Cut(stdout, "\n")
	}
	return func(path string) string {
		return text.Shorten(text.Plain(strings.TrimSpace(gjson.Get(stdout, path).String())), maxStderr)
	}
}

func joinLines(first, second string) string { return strings.Trim(first+"\n"+second, "\n") }
