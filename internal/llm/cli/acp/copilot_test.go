package acp

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func event(kind, message, more string) string {
	return fmt.Sprintf(`{"method":%q,"params":{"type":"session.%s","data":{"message":%q%s}}}`, copilotEvent, kind, message, more)
}

func TestCopilotStartsWithOnlyOurTools(t *testing.T) {
	f := newFake(t, Copilot(), script{"--no-auto-update mcp list --json": {`{"mcpServers":{"personal":{},"worker":{}}}`}})
	for range 2 {
		must(t, f.run(cli.Setup{System: "Be brief."}))
	}
	want := `["--acp","--no-auto-update","--disable-builtin-mcps","--available-tools=worker","--allow-tool=worker",` +
		`"--disable-mcp-server=personal"]`
	equal(t, "the arguments", f.sent("start", "args"), want, want)
	equal(t, "the queries", f.sent("command", "method"), "command")
	instructions, err := os.ReadFile(f.variable("COPILOT_CUSTOM_INSTRUCTIONS_DIRS") + "/.github/instructions/worker.instructions.md")
	must(t, err)
	contains(t, string(instructions), "Be brief.")
}

func TestCopilotsRemarksAreNoAnswer(t *testing.T) {
	f := newFake(t, Copilot(), script{"session/prompt": {
		chunk("Ha"), event("info", "Retrying", `,"infoType":"model_retry"`), chunk("Info: Retrying"),
		chunk("Done."), event("warning", "90% used", ""), chunk("Warning: 90% used"), used(1, 1),
	}})
	must(t, f.run(cli.Setup{}))
	equal(t, "the answer", []string{f.answer}, "Done.")
}

func TestCopilotsErrorIsNoAnswerDespiteUsage(t *testing.T) {
	const message = "Please try again in 2 hours."
	f := newFake(t, Copilot(), script{"session/prompt": {
		event("error", message, `,"errorType":"rate_limit"`), chunk("Error: " + message), used(1, 1),
	}})
	failure := asFault(t, f.run(cli.Setup{}))
	equal[any](t, "the kind and the wait", []any{failure.Kind, failure.RetryAfter}, fault.Limit, 2*time.Hour)
}

func TestAnOldCopilotIsRefused(t *testing.T) {
	f := newFake(t, Copilot(), script{"initialize": {strings.Replace(hello(), "1.19.5", "1.0.9", 1)}})
	contains(t, f.run(cli.Setup{}), "too old", "1.0.81")
}
