package journal

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// State is all that a worker's loop knows. The zero value is the state of an empty journal.
type State struct {
	Entries  int
	Setup    *Setup
	Begin    Begin
	Messages []Message // the conversation as the model next sees it
	Calls    []OpenCall
	ReplyAt  int // the position in the journal of the reply that made Calls

	Model      string // the one that answered last
	Tokens     int64  // the conversation's size by the provider's last count
	TokensUpTo int    // how many of Messages that count covers
	Files      map[string]string
	Tasks      []tasklist.Task
	Evidence   Evidence

	Effort
	Answer  string // the final text, while nothing has followed it
	Checked bool   // the check has run on Answer
	Flaw    Flaw   // of the last reply, while no notice has followed it
	Extra   bool   // the last reply was a final text, so the next step is not held to the limit

	answers []string // earlier final texts that nobody has seen
	draft   string   // the last text that was not final
	partial string   // the parts of a cut reply
}

// Effort counts toward a worker's limits. An order starts it afresh.
type Effort struct {
	Steps      int
	WrappingUp bool // it was told that it has no steps left
	WrappedUp  bool // and has replied
	Unusable   int  // replies in a row that were empty, or a call written as text
	Repeats    int  // steps in a row with the same calls and results
	Warned     bool
	Checks     int    // failed ones
	Mismatches int    // answers sent back for not fitting the schema
	Denial     string // the last denied approval

	signature uint64
}

// Message is one message of the conversation: a reply, a call's result, or else the user's Text.
type Message struct {
	Text    string
	Kind    LetterKind // Assignment or Order, if the text holds one
	Reply   *Reply
	Rebased bool // what precedes the reply has changed since
	Call    *Call
	Result  *Result
}

// OpenCall is a call of the last reply, while any of them has no result.
type OpenCall struct {
	Call
	Started bool
	Until   int64
	Result  *Result
}

// Apply folds in the next entry. It takes any sequence of entries: one that does not fit is passed over.
func (s *State) Apply(e Entry) {
	s.Entries++
	switch {
	case e.Setup != nil:
		s.Setup, s.Tasks = e.Setup, slices.Clone(e.Setup.Tasks)
	case e.Begin != nil:
		s.begin(*e.Begin)
	case e.Mail != nil:
		s.mail(e.Mail)
	case e.Notice != nil:
		s.notice(*e.Notice)
	case e.Reply != nil:
		s.reply(e.Reply)
	case e.Started != nil && s.isOpen(e.Started.Call):
		s.Calls[e.Started.Call].Started = true
	case e.Waiting != nil && s.isOpen(e.Waiting.Call):
		s.Calls[e.Waiting.Call].Until = e.Waiting.Until
	case e.Result != nil && s.isOpen(e.Result.Call):
		s.result(e.Result)
	case e.Check != nil:
		s.check(e.Check)
	case e.Summary != nil:
		s.summary(*e.Summary)
	}
}

// Response returns the final texts that nobody has seen. Unless the last reply was one, it ends with the last other text.
func (s *State) Response() string {
	parts := s.answers
	if last := s.Answer + s.draft; last != "" {
		parts = append(slices.Clip(parts), last)
	}
	return strings.Join(parts, "\n\n")
}

// Unknown is the result of a call with side effects that was cut short.
const Unknown = "Outcome unknown: this call was interrupted, and may or may not have taken effect. " +
	"It was not repeated. Find out what happened before you try it again."

func (s *State) isOpen(call int) bool {
	return call >= 0 && call < len(s.Calls) && s.Calls[call].Result == nil
}

// closeCalls gives each call that a finished run left open a result, so that the conversation can go on.
func (s *State) closeCalls() {
	for i, call := range s.Calls {
		if call.Result == nil {
			text := "Not run: your work was ended before this call."
			if call.Started {
				text = Unknown
			}
			s.result(&Result{Call: i, Text: text, Failed: true})
		}
	}
}

func (s *State) begin(begin Begin) {
	s.closeCalls()
	s.setAside()
	forked := begin.Agent != s.Begin.Agent
	if begin.Seen || forked {
		s.answers = nil
	}
	if forked {
		s.Evidence, s.Model = Evidence{}, ""
	}
	s.Begin, s.Effort = begin, Effort{Steps: s.Steps}
	s.Flaw, s.Extra, s.draft, s.partial, s.Evidence.Check = "", false, "", "", nil
}

// setAside keeps the final text for the response, as the worker goes on.
func (s *State) setAside() {
	if s.Answer != "" {
		s.answers = append(s.answers, s.Answer)
	}
	s.Answer, s.Checked = "", false
}

func (s *State) mail(letters []Letter) {
	s.closeCalls()
	s.setAside()
	var message Message
	var texts []string
	for _, letter := range letters {
		texts = append(texts, letter.Text)
		if letter.Kind == Assignment || letter.Kind == Order {
			s.Effort, s.Flaw = Effort{}, ""
			if message.Kind != Assignment {
				message.Kind = letter.Kind
			}
		}
	}
	message.Text = strings.Join(texts, "\n\n")
	s.Messages = append(s.Messages, message)
}

func (s *State) notice(notice Notice) {
	s.closeCalls()
	switch notice.Kind {
	case Continue, Retry:
		s.Flaw = ""
	case Repeating:
		s.Warned = true
	case WrapUp:
		s.WrappingUp = true
	case BadOutput:
		s.Mismatches++
		fallthrough
	case CheckFailed:
		s.draft, s.Answer, s.Checked = s.Answer, "", false
	case Inform:
	}
	s.Messages = append(s.Messages, Message{Text: notice.Text})
}

func (s *State) reply(reply *Reply) {
	s.closeCalls()
	s.setAside()
	if strings.TrimSpace(reply.Text) != "" || len(reply.Calls) > 0 {
		s.Messages = append(s.Messages, Message{Reply: reply})
	}
	s.Model, s.Flaw, s.Extra = reply.Model, reply.Flaw, false
	s.Tokens, s.TokensUpTo = reply.Usage.InputTokens+reply.Usage.OutputTokens, len(s.Messages)
	s.Steps++
	s.WrappedUp = s.WrappingUp
	if reply.Flaw == Empty || reply.Flaw == CallAsText {
		s.Unusable++
		return
	}
	text := s.partial + reply.Text
	s.Unusable, s.partial = 0, ""
	switch {
	case reply.Flaw == Cut:
		s.partial = text
	case len(reply.Calls) > 0:
		s.ReplyAt = s.Entries
		for _, call := range reply.Calls {
			s.Calls = append(s.Calls, OpenCall{Call: call})
		}
	case reply.Flaw == "":
		s.Answer, s.draft, s.Extra, s.Repeats = text, "", true, 0
		return
	}
	if strings.TrimSpace(text) != "" {
		s.draft = text
	}
}

func (s *State) result(result *Result) {
	s.Calls[result.Call].Result = result
	if s.Files == nil {
		s.Files = map[string]string{}
	}
	maps.Copy(s.Files, result.Files)
	s.Evidence.FilesChanged = include(s.Evidence.FilesChanged, result.Changed...)
	if result.Refused != "" {
		s.Evidence.Refused = include(s.Evidence.Refused, result.Refused)
	}
	if result.Denied {
		s.Denial = result.Text
	}
	for _, task := range result.Tasks {
		if i := slices.IndexFunc(s.Tasks, func(t tasklist.Task) bool { return t.ID == task.ID }); i >= 0 {
			s.Tasks[i] = task
		} else {
			s.Tasks = append(s.Tasks, task)
		}
	}
	if !slices.ContainsFunc(s.Calls, func(call OpenCall) bool { return call.Result == nil }) {
		s.endStep()
	}
}

// endStep adds the results to the conversation in the order of their calls, and counts a repeat. Waits do not count.
func (s *State) endStep() {
	hash, counted := fnv.New64a(), false
	for _, call := range s.Calls {
		s.Messages = append(s.Messages, Message{Call: &call.Call, Result: call.Result})
		if !call.Result.Waited {
			counted = true
			for _, part := range []string{call.Name, call.Arguments, call.Result.Text} {
				_, _ = hash.Write([]byte(part))
			}
		}
	}
	s.Calls = nil
	if !counted {
		return
	}
	if hash.Sum64() != s.signature || s.Repeats == 0 {
		s.signature, s.Repeats, s.Warned = hash.Sum64(), 0, false
	}
	s.Repeats++
}

func (s *State) check(check *Check) {
	s.Checked, s.Evidence.Check = true, check
	if check.Refused {
		s.Evidence.Refused = include(s.Evidence.Refused, "Bash: "+check.Command)
	}
	if check.ExitCode != 0 {
		s.Checks++
	}
}

// summary replaces the older messages, but for the assignments and the latest order, with their summary.
func (s *State) summary(summary Summary) {
	s.closeCalls()
	start := len(s.Messages) - min(max(summary.Keep, 0), len(s.Messages))
	for start < len(s.Messages) && s.Messages[start].Result != nil {
		start++
	}
	lastOrder := -1
	for i, message := range s.Messages {
		if message.Kind == Order {
			lastOrder = i
		}
	}
	var kept []Message
	for i, message := range s.Messages[:start] {
		if message.Kind == Assignment || i == lastOrder {
			kept = append(kept, message)
		}
	}
	kept = append(kept, Message{Text: "Your earlier steps were replaced by this summary of them. Go on from there.\n\n" + summary.Text})
	for _, message := range s.Messages[start:] {
		message.Rebased = true
		kept = append(kept, message)
	}
	s.Messages, s.Model, s.Tokens, s.TokensUpTo = kept, summary.Model, 0, 0
}

func include(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
