package loop

import (
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/journal"
)

const (
	warnRepeats = 5
	maxRepeats  = 8
	maxUnusable = 3
	maxChecks   = 3
)

// failure returns why the run cannot go on, if it cannot.
func (t *turn) failure() (journal.Reason, string) {
	s, limits := t.state, t.Template.ReactConfig
	switch {
	case s.WrappedUp:
		return journal.MaxIters, fmt.Sprintf("It used its %d steps before it finished; the response is what it has so far. "+
			"A message gives it as many again, or raise react_config.max_iters in its template.", limits.MaxIters)
	case s.Repeats >= maxRepeats:
		return journal.LoopDetected, fmt.Sprintf("It made the same call with the same result %d times in a row. "+
			"Read its transcript, and send a message that tells it what to do instead.", maxRepeats)
	case s.Denial != "" && limits.StopOnReject:
		return journal.Rejected, s.Denial + " (Its template has stop_on_reject. A message lets it go on.)"
	case s.Flaw == journal.Filtered:
		return journal.ProviderError, "The provider filtered the reply, or the model refused. Reword the task, or fork it onto another model."
	case s.Unusable >= maxUnusable && s.Flaw == journal.Empty:
		return journal.ProviderError, "The model's reply was empty three times in a row. Send a message to try again, or fork it onto another model."
	case s.Unusable >= maxUnusable:
		return journal.ProviderError, "The model wrote a tool call as text three times in a row. Use a model, and a server, that support tool calls."
	case s.Checked && s.Evidence.Check.Refused:
		return journal.FailedCheck, "The check was not allowed to run: " + s.Evidence.Check.Output
	case s.Checks >= maxChecks:
		return journal.FailedCheck, fmt.Sprintf("The check failed %d times; evidence has its last output. Send a message to let it try again.", maxChecks)
	}
	return "", ""
}

// notice returns what the model must be told before its next step, if anything.
func (t *turn) notice() *journal.Notice {
	s := t.state
	say := func(kind journal.NoticeKind, text string) *journal.Notice {
		return &journal.Notice{Kind: kind, Text: text}
	}
	switch {
	case s.Flaw == journal.Cut:
		return say(journal.Continue, "Your reply was cut off by the output limit, and any tool call in it was not run. "+
			"Continue from exactly where it stopped, repeating nothing. If a call was too long, make it in smaller parts.")
	case s.Flaw == journal.Empty:
		return say(journal.Retry, "Your reply was empty. Call a tool, or give your final answer.")
	case s.Flaw == journal.CallAsText:
		return say(journal.Retry, "You wrote a tool call as text, so it was not run. Make it as a real tool call, or give your final answer.")
	case s.Steps >= t.Template.ReactConfig.MaxIters && !s.WrappingUp && !s.Extra:
		return say(journal.WrapUp, "You have used all of your steps, and no more tool calls will run. "+
			"Report what you have so far: what is done, what you found, and what remains.")
	case s.Repeats >= warnRepeats && !s.Warned:
		return say(journal.Repeating, fmt.Sprintf("Warning: you have made the same call with the same result %d times in a row, and seem to be in a loop. "+
			"Try something else, or give your final answer. At %d repeats your work is ended.", s.Repeats, maxRepeats))
	}
	for _, fact := range t.Notices {
		if !slices.ContainsFunc(s.Messages, func(m journal.Message) bool { return m.Text == fact }) {
			return say(journal.Inform, fact)
		}
	}
	return nil
}
