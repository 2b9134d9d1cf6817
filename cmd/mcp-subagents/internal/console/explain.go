package console

import "github.com/mcpsubagents/mcp-subagents/internal/text/remedy"

// Explain returns an error or a note as a person at a terminal should read it.
func Explain(err error) string { return remedy.Explain(terminal{}, err) }

// terminal is the surface of a person who has the commands and their flags.
type terminal struct{}

// Argument implements remedy.Surface.
func (terminal) Argument(name string) string {
	switch name {
	case "agent", "agents", "to", "id", "view":
		return ""
	case "prompt":
		return "the prompt"
	case "content":
		return "the message"
	case "subagent_type":
		return "--type"
	case "output_schema":
		return "--output-schema"
	case "items", "items_from":
		return "--items-from"
	case "check", "isolation", "name", "team", "model", "ref", "branch", "message", "undo", "force", "attempts":
		return "--" + name
	}
	return remedy.Leader{}.Argument(name)
}

// Advice implements remedy.Surface.
func (terminal) Advice() map[remedy.Remedy]string {
	return map[remedy.Remedy]string{
		remedy.ChooseAnotherName: "choose another, or talk to that one with `mcp-subagents say`, or stop it with `mcp-subagents stop`",
		remedy.WaitOrStopSome:    "wait for some, or stop some with `mcp-subagents stop`",
		remedy.Fork:              "start another with `mcp-subagents run`",
		remedy.SearchTemplates:   "which `mcp-subagents validate` lists",
		remedy.SkipIsolation:     "To work on the workspace's own files, pass --isolation none",
		remedy.ResolveConflict:   "ask it with `mcp-subagents say` to resolve them, then merge again",
		remedy.WaitOrForceMerge:  "wait for it with `mcp-subagents logs -f`, or stop it and pass --force",
		remedy.ForceMerge:        "Read its diff; to merge it all the same, pass --force",
		remedy.UndoChange:        "ask it with `mcp-subagents say` to undo that change",
		remedy.UndoOrAskToChange: "ask it with `mcp-subagents say` to undo that change, or to make it with Write or Edit, which asks",
		remedy.ForceDelete:       "merge it with `mcp-subagents merge`, or pass --force to discard it",
		remedy.FixFailedCheck:    "Ask it with `mcp-subagents say` to fix that, then merge again; to merge it all the same, pass --force",
		remedy.AwaitChecks:       "Run the same command again to wait for them.",
		remedy.PersonApproves:    "Run `mcp-subagents approve %s`.",
		remedy.SetModel: "Set MCP_SUBAGENTS_MODEL to PROVIDER or PROVIDER/NAME (such as anthropic or ollama/qwen3), " +
			"or run `mcp-subagents login PROVIDER`.",
		remedy.SetWorkspace:     "Set MCP_SUBAGENTS_WORKSPACE to the project's folder.",
		remedy.TrustWorkspace:   "You can read those files and then run `mcp-subagents trust` in %s.",
		remedy.Resume:           "Nothing is lost: a message (`mcp-subagents say`) resumes it.",
		remedy.RenewBudget:      "Nothing is lost: a message (`mcp-subagents say`) grants it afresh.",
		remedy.RaiseDailyLimit:  "Nothing is lost: after that, or after midnight UTC, a message (`mcp-subagents say`) resumes it.",
		remedy.AddCredit:        "Nothing is lost: add credit, and a message (`mcp-subagents say`) resumes it.",
		remedy.AwaitReset:       "Nothing is lost: it goes on by itself at that time, or sooner on a message (`mcp-subagents say`).",
		remedy.ResumeAfterReset: "Nothing is lost: once the limit has reset, a message (`mcp-subagents say`) resumes it.",
		remedy.AwaitOutageEnd:   "Nothing is lost: it tries again every minute, or at once on a message (`mcp-subagents say`).",
		remedy.AwaitRetry:       "It tries again every minute, or at once on a message (`mcp-subagents say`).",
	}
}
