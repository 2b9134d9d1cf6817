package hooks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	blockingExitCode = 2
	noReason         = "it gave no reason"

	permission       = "hookSpecificOutput.permissionDecision"
	permissionReason = "hookSpecificOutput.permissionDecisionReason"
	addedContext     = "hookSpecificOutput.additionalContext"
)

// Outcome is what hooks decide about a tool call. It can only narrow the call: the zero value leaves it as it is.
type Outcome struct {
	// Block is for the model. Before a call it says why that may not run, and after one what a hook objects to.
	Block string
	// Ask says why the call needs an approval.
	Ask string
	// Stop says that the worker is to end, for the reason in Block.
	Stop bool
	// Context is what hooks tell the model, with a call's result or at the worker's start.
	Context string
}

// ending is how one hook's command ended.
type ending struct {
	code           int
	stdout, stderr string
	err            error // it did not run to its end
}

// outcome reads a hook's exit code and Claude Code's JSON output. The JSON counts with any exit code.
func (e ending) outcome(event string) (outcome Outcome) {
	output := objectsIn(e.stdout)
	if event == PreToolUse || event == PostToolUse {
		outcome = e.decision(event, output)
	}
	if added := output.text(addedContext); added != "" {
		outcome.Context = fmt.Sprintf("A %s hook adds: %s", event, added)
	}
	return outcome
}

// decision returns what a hook decides about a tool call.
func (e ending) decision(event string, output objects) Outcome {
	reason := cmp.Or(output.text(permissionReason), output.text("reason"), e.stderr, noReason)
	blocks := output.says("decision", "block")
	switch {
	case event == PreToolUse && e.err != nil:
		return Outcome{Block: joinLines(fmt.Sprintf("blocked by a PreToolUse hook that did not finish: %v", e.err), e.stderr)}
	case output.says("continue", "false"):
		return Outcome{Block: fmt.Sprintf("a %s hook ends the work: %s", event, cmp.Or(output.text("stopReason"), reason)), Stop: true}
	case event == PostToolUse && blocks:
		return Outcome{Block: "a PostToolUse hook objects: " + reason}
	case event == PostToolUse:
		return Outcome{}
	case blocks || output.says(permission, "deny"):
		return Outcome{Block: "blocked by a PreToolUse hook: " + reason}
	case e.code == blockingExitCode:
		return Outcome{Block: "blocked by a PreToolUse hook: " + cmp.Or(e.stderr, reason)}
	case output.says(permission, "ask"), output.says(permission, "defer"): // a deferred call also waits for someone's answer
		return Outcome{Ask: "a PreToolUse hook asks: " + reason}
	}
	return Outcome{}
}

// objects is the JSON that a hook printed: one object, or several if its command runs several programs.
type objects []gjson.Result

// objectsIn reads a hook's output from the first line that starts an object. It reads what it can of broken JSON, so
// that neither a greeting from a shell's profile nor a stray quote in a reason undoes a denial.
func objectsIn(stdout string) (found objects) {
	for stdout != "" && !strings.HasPrefix(strings.TrimLeft(stdout, " \t\uFEFF"), "{") {
		_, stdout, _ = strings.Cut(stdout, "\n")
	}
	gjson.ForEachLine(stdout, func(object gjson.Result) bool {
		found = append(found, object)
		return true
	})
	return found
}

// says reports whether a field has this value in any of the objects.
func (o objects) says(path, value string) bool {
	return slices.ContainsFunc(o, func(object gjson.Result) bool {
		return strings.EqualFold(strings.TrimSpace(object.Get(path).String()), value)
	})
}

// text returns a field from the last object that has it, made safe to show.
func (o objects) text(path string) string {
	for _, object := range slices.Backward(o) {
		if value := strings.TrimSpace(object.Get(path).String()); value != "" {
			return text.Shorten(text.Plain(value), maxStderr)
		}
	}
	return ""
}

func joinLines(first, second string) string { return strings.Trim(first+"\n"+second, "\n") }
