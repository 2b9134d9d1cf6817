package loop

import (
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	warnRepeats        = 5
	maxRepeats         = 8
	maxUnusableReplies = 3
	maxFailedChecks    = 3
)

// failure returns the reason and the error with which the run must fail, or "" if it can go on.
func (t *turn) failure() (journal.Reason, string) {
	s := t.state
	switch {
	case s.WrappedUp:
		return journal.MaxIters, fmt.Sprintf("It used its %d steps before it finished; the response is what it has so far. "+
			"A message gives it as many again, or raise react_config.max_iters in its template.", t.Template.ReactConfig.MaxIters)
	case s.Repeats >= maxRepeats:
		return journal.LoopDetected, fmt.Sprintf("It made the same call with the same result %d times in a row. "+
			"Read its transcript, and send a message that tells it what to do instead.", maxRepeats)
	case s.Stop != "":
		return journal.Rejected, "Refused: " + s.Stop + " (A message lets it go on.)"
	case s.Denial != "" && t.Template.ReactConfig.StopOnReject:
		return journal.Rejected, s.Denial + " (Its template has stop_on_reject. A message lets it go on.)"
	case s.Defect == journal.Filtered:
		return journal.ProviderError, "The provider filtered the reply, or the model refused. " +
			"Reword the task, or fork it onto another model."
	case s.UnusableReplies >= maxUnusableReplies && s.Defect == journal.Empty:
		return journal.ProviderError, "The model's reply was empty three times in a row. " +
			"Send a message to try again, or fork it onto another model."
	case s.UnusableReplies >= maxUnusableReplies && s.Defect == journal.Cut:
		return journal.ProviderError, "The output limit cut the model's reply before any text, three times in a row. " +
			"Raise max_output_tokens or lower reasoning_effort in its template, send a message that asks for smaller steps, " +
			"or fork it onto another model."
	case s.UnusableReplies >= maxUnusableReplies:
		return journal.ProviderError, "The model wrote a tool call as text three times in a row. " +
			"Use a model, and a server, that support tool calls."
	case s.Checked && s.Evidence.Check.Refused:
		return journal.CheckFailed, "The check was not allowed to run: " + s.Evidence.Check.Output
	case s.FailedChecks >= maxFailedChecks:
		return journal.CheckFailed, fmt.Sprintf("The check failed %d times; evidence has its last output. "+
			"Send a message to let it try again.", maxFailedChecks)
	}
	return "", ""
}

// dueNotice returns what the model must be told before its next step, or "" if there is nothing.
func (t *turn) dueNotice() (journal.NoticeKind, string) {
	s := t.state
	switch {
	case s.Defect == journal.Cut:
		return journal.NoticeContinue, "Your reply was cut off by the output limit, and any tool call in it was not run. " +
			"Continue from exactly where it stopped, repeating nothing. If a call was too long, make it in smaller parts."
	case s.Defect == journal.Empty:
		return journal.NoticeRetry, "Your reply was empty. Call a tool, or give your final answer."
	case s.Defect == journal.CallAsText:
		return journal.NoticeRetry, "Your reply ends in a tool call as text, so it was not run. Make it as a real tool call. " +
			"If it is a quotation in your final answer, give the whole answer again, with a sentence after the quotation."
	case s.Steps >= t.Template.ReactConfig.MaxIters && !s.WrappingUp && !s.AfterAnswer:
		return journal.NoticeWrapUp, "You have used all of your steps, and no more tool calls will run. " +
			"Report what you have so far: what is done, what you found, and what remains."
	case s.Repeats >= warnRepeats && !s.Warned:
		return journal.NoticeRepeating, fmt.Sprintf("Warning: you have made the same call with the same result %d times in a row, "+
			"and seem to be in a loop. Try something else, or give your final answer. "+
			"At %d repeats your work is ended.", s.Repeats, maxRepeats)
	}
	for _, fact := range t.Notices {
		if !t.hasHeard(fact) {
			return journal.NoticeInfo, fact
		}
	}
	return "", ""
}

// hasHeard reports whether the conversation holds a notice with this text.
func (t *turn) hasHeard(notice string) bool {
	return slices.ContainsFunc(t.state.Messages, func(m journal.Message) bool { return m.Text == notice })
}
