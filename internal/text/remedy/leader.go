package remedy

import "fmt"

// Leader is the surface of a model that calls the MCP tools: the leader, or a worker that delegates.
type Leader struct{}

// Argument implements Surface.
func (Leader) Argument(name string) string { return fmt.Sprintf("argument %q", name) }

// Advice implements Surface.
func (Leader) Advice() map[Remedy]string {
	return map[Remedy]string{
		ChooseAnotherName: "choose another, or talk to that one with TeamSay, or stop it with AgentStop",
		WaitOrStopSome:    "wait for some, or stop some with AgentStop",
		Fork:              "go on from it with AgentCreate's fork_from",
		SearchTemplates:   "which TemplateList finds",
		SkipIsolation:     "To work on the workspace's own files, pass isolation: none",
		ResolveConflict:   "ask it with TeamSay to resolve them, then merge again",
		WaitOrForceMerge:  "wait for it with AgentWait, or stop it and pass force",
		ForceMerge:        "Read its diff; to merge it all the same, pass force",
		UndoChange:        "ask it with TeamSay to undo that change",
		UndoOrAskToChange: "ask it with TeamSay to undo that change, or to make it with Write or Edit, which asks",
		ForceDelete:       "merge it with AgentMerge, or pass force to discard it",
		FixFailedCheck:    "Ask it with TeamSay to fix that, then merge again; to merge it all the same, pass force",
		AwaitChecks:       "Call AgentMerge again with the same arguments to wait for them.",
		PersonApproves:    "Ask the user to run `mcp-subagents approve %s`, or to answer in the dashboard (`mcp-subagents ui`).",
		SetModel: "Ask the user to set MCP_SUBAGENTS_MODEL to PROVIDER or PROVIDER/NAME (such as anthropic or ollama/qwen3) " +
			"in this server's settings, or to run `mcp-subagents login PROVIDER`.",
		SetWorkspace:     "Ask the user to set MCP_SUBAGENTS_WORKSPACE to the project's folder in this server's settings.",
		TrustWorkspace:   "The user can read those files and then run `mcp-subagents trust` in %s.",
		Resume:           "Nothing is lost: a direct message from the leader resumes it.",
		RenewBudget:      "Nothing is lost: a direct message from the leader grants it afresh.",
		RaiseDailyLimit:  "Nothing is lost: after that, or after midnight UTC, a direct message from the leader resumes it.",
		AddCredit:        "Nothing is lost: add credit, and a direct message from the leader resumes it.",
		AwaitReset:       "Nothing is lost: it goes on by itself at that time, or sooner on a direct message from the leader.",
		ResumeAfterReset: "Nothing is lost: once the limit has reset, a direct message from the leader resumes it.",
		AwaitOutageEnd:   "Nothing is lost: it tries again every minute, or at once on a direct message from the leader.",
		AwaitRetry:       "It tries again every minute, or at once on a direct message from the leader.",
	}
}
