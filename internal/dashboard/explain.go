package dashboard

import (
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// explain returns an error or a note as a person in the dashboard should read it.
func explain(err error) string { return withoutJargon(remedy.Explain(browser{}, err)) }

// explainFault is explain for an error that was not stored, and so has not been redacted.
func (d *dashboard) explainFault(err error) string { return d.Team.Secrets.Redact(explain(err)) }

// errorSentence returns an error as a sentence.
func (d *dashboard) errorSentence(err error) string { return sentence(d.explainFault(err)) }

func sentence(s string) string { return capitalized(strings.TrimSuffix(s, ".")) + "." }

// withoutJargon puts plain words in place of the tools' names for reasons and limits. Causes are stored as the leader reads them.
func withoutJargon(s string) string {
	if !strings.Contains(s, "_") {
		return s
	}
	pairs := []string{"react_config.max_iters", "the limit on steps", "ttl_seconds run out", "time runs out", "ttl_seconds", "time"}
	for reason, words := range reasons() {
		if strings.Contains(string(reason), "_") {
			pairs = append(pairs, "("+string(reason)+")", "(it "+words+")")
		}
	}
	return strings.NewReplacer(pairs...).Replace(s)
}

// browser is the surface of a person who has the dashboard's buttons and forms.
type browser struct{}

// Argument implements remedy.Surface.
func (browser) Argument(name string) string {
	switch name {
	case "agent", "agents", "to", "id", "view":
		return ""
	case "content":
		return "a message"
	case "subagent_type":
		return "the template"
	case "output_schema":
		return "the output schema"
	case "prompt":
		return "the task"
	case "items_from":
		return "the source of the items"
	case "attempts":
		return "the number of attempts"
	case "isolation":
		return "the place to edit"
	case "check", "name", "team", "model", "items", "branch", "message":
		return "the " + name
	}
	return remedy.Leader{}.Argument(name)
}

// Advice implements remedy.Surface.
func (browser) Advice() map[remedy.Remedy]string {
	return map[remedy.Remedy]string{
		remedy.ChooseAnotherName: "choose another, or talk to that one in a message, or stop it",
		remedy.WaitOrStopSome:    "wait for some, or stop some",
		remedy.Fork:              "your assistant can fork it",
		remedy.SearchTemplates:   "which `mcp-subagents validate` lists",
		remedy.SkipIsolation:     "To work on the workspace's own files, have it edit in the workspace itself",
		remedy.ResolveConflict:   "ask it to resolve them, then merge again",
		remedy.WaitOrForceMerge:  "wait for it, or stop it and choose Merge anyway",
		remedy.ForceMerge:        "Read its diff; to merge it all the same, choose Merge anyway",
		remedy.UndoChange:        "ask it in a message to undo that change",
		remedy.UndoOrAskToChange: "ask it in a message to undo that change, or to make it with Write or Edit, which asks",
		remedy.ForceDelete:       "merge it first",
		remedy.FixFailedCheck:    "Ask it in a message to fix that, then merge again; to merge it all the same, choose Merge anyway",
		remedy.AwaitChecks:       "Choose Merge again to wait for them.",
		remedy.PersonApproves:    "Answer the request %s on this page.",
		remedy.SetModel: "Set MCP_SUBAGENTS_MODEL to PROVIDER or PROVIDER/NAME (such as anthropic or ollama/qwen3), " +
			"or run `mcp-subagents login PROVIDER`.",
		remedy.SetWorkspace:     "Set MCP_SUBAGENTS_WORKSPACE to the project's folder.",
		remedy.TrustWorkspace:   "You can read those files and then run `mcp-subagents trust` in %s.",
		remedy.Resume:           "Nothing is lost: a message to it resumes it.",
		remedy.RenewBudget:      "Nothing is lost: a message to it grants it afresh.",
		remedy.RaiseDailyLimit:  "Nothing is lost: after that, or after midnight UTC, a message to it resumes it.",
		remedy.AddCredit:        "Nothing is lost: add credit, and a message to it resumes it.",
		remedy.AwaitReset:       "Nothing is lost: it goes on by itself at that time, or sooner on a message to it.",
		remedy.ResumeAfterReset: "Nothing is lost: once the limit has reset, a message to it resumes it.",
		remedy.AwaitOutageEnd:   "Nothing is lost: it tries again every minute, or at once on a message to it.",
		remedy.AwaitRetry:       "It tries again every minute, or at once on a message to it.",
	}
}
