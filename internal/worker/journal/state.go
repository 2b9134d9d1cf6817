package journal

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// State is all that a worker's loop knows, built by applying its journal's entries. The zero value is an empty journal's.
type State struct {
	Entries    int // how many have been applied
	Setup      *Setup
	Begin      Begin      // of the current run
	Messages   []Message  // the conversation as the model next sees it
	Calls      []OpenCall // those of the last reply, until all of them have a result
	ReplyEntry int        // the position in the journal of the reply that made Calls

	Model           string            // the one that answered last
	Tokens          int64             // the conversation's size by the provider's last count
	CountedMessages int               // how many of Messages that count covers
	Files           map[string]string // the version of each file that the worker has read or written
	JustUsed        []string          // those of Files that the calls of the last reply read or wrote
	Instructed      []string          // the Sources of every notice of instructions
	Tasks           []tasklist.Task
	Shell           tool.ShellState // as the last command left it
	Evidence        Evidence
	Notes           []string // those of its replies and summaries

	Counters
	Answer      string // the final text, until the worker is made to go on
	Checked     bool   // the check has run on Answer
	Defect      Defect // of the last reply, until a notice has dealt with it
	AfterAnswer bool   // the last reply was a final text, so the next step is not held to the limit

	answers []string // earlier final texts that nobody has seen
	draft   string   // the last text that was not final
	partial string   // the parts of a cut reply

	introduction string // that of Setup, until a message has carried it

	system unique.Handle[string] // that of Setup, which the workers of a template have in memory once
}

// Counters track a worker's progress toward its limits. An Assignment or an Instruction resets them all, and a new run all but Steps.
type Counters struct {
	Steps            int
	WrappingUp       bool // it was told that it has no steps left
	WrappedUp        bool // it has replied since then
	UnusableReplies  int  // replies in a row that were empty, cut before any text, or a call written as text
	Repeats          int  // steps in a row with the same calls and results
	Warned           bool // it was told of those repeats
	FailedChecks     int
	SchemaMismatches int    // answers sent back for not fitting the schema
	Denial           string // the result of the last call whose approval was denied
	Stop             string // why a hook has ended the run, if one has

	lastStep uint64 // a hash of the last step's calls and results
}

// Message is one message of the conversation: a reply, a call's result, or else the user's Text.
type Message struct {
	Text string
	Kind MailKind // Assignment or Instruction, if the text holds one
	// Instructions are the parts of the message that a summary keeps if it has room: the leader's orders, a skill,
	// or the project's instructions.
	Instructions []string
	Reply        *Reply
	Rebased      bool // its thinking cannot be sent back: a summary has replaced earlier messages, or it was refused
	Call         *Call
	Result       *Output
}

// Output is the part of a Result that the model sees. The rest is folded into the State, and need not stay in memory.
type Output struct {
	Text   string
	Failed bool
	Images []tool.Image

	shared unique.Handle[string] // while it is held, workers that get the same Text have it in memory once
}

func outputOf(result *Result) *Output {
	shared := unique.Make(result.Text)
	return &Output{Text: shared.Value(), Failed: result.Failed, Images: result.Images, shared: shared}
}

// OpenCall is a call of the step under way, with what its Started, Waiting and Result entries have said.
type OpenCall struct {
	Call
	Started bool
	Until   int64
	Result  *Result
}

// CallKey returns the key of the call with this index in Calls. It is the same after a crash, and no other call has it.
func (s *State) CallKey(index int) string { return CallKey(s.Begin.Agent, s.ReplyEntry, index) }

// CallKey returns the key of a call of the reply that is an agent's entry with this number, from 1.
func CallKey(agent string, entry, index int) string {
	return fmt.Sprintf("%s:%d:%d", agent, entry, index)
}

// Apply folds in the next entry. It takes any sequence of entries, and ignores one about a call that is not open.
func (s *State) Apply(e Entry) {
	s.Entries++
	switch {
	case e.Setup != nil:
		s.Setup = e.Setup
		s.system = unique.Make(e.Setup.System)
		s.Setup.System = s.system.Value()
		s.introduction = e.Setup.Introduction
		s.Tasks = slices.Clone(e.Setup.Tasks)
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
	case len(e.Changed) > 0:
		s.Evidence.FilesChanged = appendUnique(s.Evidence.FilesChanged, e.Changed...)
	}
}

// Response joins the final texts that nobody has seen. If the worker has not finished, its latest other text follows them.
func (s *State) Response() string {
	parts := s.answers
	if last := s.Answer + s.draft; last != "" {
		parts = append(slices.Clip(parts), last)
	}
	return strings.Join(parts, "\n\n")
}

// OutcomeUnknown is the result of a call with side effects that started, and whose own result was never stored.
const OutcomeUnknown = "Outcome unknown: this call was interrupted, and may or may not have taken effect. " +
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
				text = OutcomeUnknown
			}
			s.result(&Result{Call: i, Text: text, Failed: true})
		}
	}
}

func (s *State) begin(begin Begin) {
	s.closeCalls()
	s.keepAnswer()
	forked := begin.Agent != s.Begin.Agent
	if begin.Seen || forked {
		s.answers = nil
	}
	if forked {
		s.Evidence = Evidence{}
		s.Model = ""
		s.Notes = nil
	}
	s.Begin = begin
	s.Counters = Counters{Steps: s.Steps}
	s.Evidence.Check = nil
	s.Defect = ""
	s.AfterAnswer = false
	s.draft, s.partial = "", ""
}

// keepAnswer moves the final text to the earlier ones, because the worker goes on after it.
func (s *State) keepAnswer() {
	if s.Answer != "" {
		s.answers = append(s.answers, s.Answer)
	}
	s.Answer = ""
	s.Checked = false
}

func (s *State) mail(batch []Mail) {
	s.closeCalls()
	s.keepAnswer()
	var message Message
	var texts []string
	for _, mail := range batch {
		texts = append(texts, mail.Text)
		if mail.Kind == Instruction {
			message.Instructions = append(message.Instructions, mail.Text)
		}
		if mail.Kind == Assignment || mail.Kind == Instruction {
			s.Counters = Counters{}
			s.Defect = ""
			if message.Kind != Assignment {
				message.Kind = mail.Kind
			}
		}
	}
	message.Text = strings.Join(texts, "\n\n")
	if s.introduction != "" {
		message.Text = s.introduction + "\n\n" + message.Text
		message.Kind = Assignment // so that it outlives a summary
		s.introduction = ""
	}
	s.Messages = append(s.Messages, message)
}

func (s *State) notice(notice Notice) {
	s.closeCalls()
	message := Message{Text: notice.Text}
	switch notice.Kind {
	case NoticeInstructions:
		message.Instructions = []string{notice.Text}
		s.Instructed = append(s.Instructed, notice.Sources...)
	case NoticeContinue, NoticeRetry:
		s.Defect = ""
	case NoticeRepeating:
		s.Warned = true
	case NoticeWrapUp:
		s.WrappingUp = true
	case NoticeBadOutput:
		s.SchemaMismatches++
		fallthrough
	case NoticeCheckFailed: // the answer is rejected, so the next one replaces it
		s.draft = s.Answer
		s.Answer = ""
		s.Checked = false
	}
	s.Messages = append(s.Messages, message)
}

func (s *State) reply(reply *Reply) {
	s.closeCalls()
	s.keepAnswer()
	if reply.DroppedThinking {
		for i := range s.Messages {
			s.Messages[i].Rebased = true
		}
	}
	s.Notes = append(s.Notes, reply.Notes...)
	hasText := strings.TrimSpace(reply.Text) != ""
	if hasText || len(reply.Calls) > 0 {
		s.Messages = append(s.Messages, Message{Reply: reply})
	}
	s.JustUsed = nil
	s.Model = reply.Model
	s.Defect = reply.Defect
	s.AfterAnswer = reply.Defect == "" && len(reply.Calls) == 0
	s.Tokens = reply.Usage.InputTokens + reply.Usage.OutputTokens
	s.CountedMessages = len(s.Messages)
	s.Steps++
	s.WrappedUp = s.WrappingUp
	if reply.Defect == Empty || reply.Defect == CallAsText || (reply.Defect == Cut && !hasText) {
		s.UnusableReplies++
		return
	}
	text := s.partial + reply.Text
	s.partial = ""
	s.UnusableReplies = 0
	switch {
	case reply.Defect == Cut:
		s.partial = text
	case len(reply.Calls) > 0:
		s.ReplyEntry = s.Entries
		for _, call := range reply.Calls {
			s.Calls = append(s.Calls, OpenCall{Call: call})
		}
	case s.AfterAnswer:
		s.Answer = text
		s.draft = ""
		s.Repeats = 0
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
	s.JustUsed = slices.AppendSeq(s.JustUsed, maps.Keys(result.Files))
	s.Evidence.FilesChanged = appendUnique(s.Evidence.FilesChanged, result.Changed...)
	s.Evidence.MovedAside = appendUnique(s.Evidence.MovedAside, result.MovedAside...)
	if result.Refused != "" {
		s.Evidence.Refused = appendUnique(s.Evidence.Refused, result.Refused)
	}
	if result.Shell != nil {
		s.Shell = *result.Shell
	}
	if result.Denied {
		s.Denial = result.Text
	}
	if result.Stop != "" {
		s.Stop = result.Stop
	}
	s.Tasks = result.UpdateTasks(s.Tasks)
	if !slices.ContainsFunc(s.Calls, func(call OpenCall) bool { return call.Result == nil }) {
		s.endStep()
	}
}

// UpdateTasks applies the result's changes to a task list, in place, and returns the list.
func (r *Result) UpdateTasks(tasks []tasklist.Task) []tasklist.Task {
	for _, task := range r.Tasks {
		if i := slices.IndexFunc(tasks, func(t tasklist.Task) bool { return t.ID == task.ID }); i >= 0 {
			tasks[i] = task
		} else {
			tasks = append(tasks, task)
		}
	}
	return tasks
}

// stepSeed serves the hashes of steps, which never leave the process.
var stepSeed = maphash.MakeSeed()

// endStep adds the results to the conversation in the order of their calls, and counts a repeat. Waits do not count.
func (s *State) endStep() {
	var hash maphash.Hash
	hash.SetSeed(stepSeed)
	counted := false
	for _, call := range s.Calls {
		message := Message{Call: new(call.Call), Result: outputOf(call.Result)}
		// Older journals do not mark the result of Skill.
		if call.Result.Instructions || (call.Name == "Skill" && !call.Result.Failed) {
			message.Instructions = []string{"You loaded this earlier, and it still applies:\n\n" + EscapeTags(call.Result.Text)}
		}
		s.Messages = append(s.Messages, message)
		if !call.Result.Waited {
			counted = true
			maphash.WriteComparable(&hash, [...]string{call.Name, call.Arguments, call.Result.Text})
		}
	}
	s.Calls = nil
	if !counted {
		return
	}
	if hash.Sum64() != s.lastStep || s.Repeats == 0 {
		s.lastStep = hash.Sum64()
		s.Repeats = 0
		s.Warned = false
	}
	s.Repeats++
}

func (s *State) check(check *Check) {
	s.Checked = true
	s.Evidence.Check = check
	s.Evidence.MovedAside = appendUnique(s.Evidence.MovedAside, check.MovedAside...)
	if check.Refused {
		s.Evidence.Refused = appendUnique(s.Evidence.Refused, "Bash: "+check.Command)
	}
	if check.ExitCode != 0 {
		s.FailedChecks++
	}
}

func appendUnique(list []string, items ...string) []string {
	if len(items) == 0 {
		return list
	}
	fresh := make(map[string]bool, len(items)) // One command can change a hundred thousand files.
	for _, item := range items {
		fresh[item] = true
	}
	for _, item := range list {
		delete(fresh, item)
	}
	for _, item := range items {
		if fresh[item] {
			delete(fresh, item)
			list = append(list, item)
		}
	}
	return list
}
