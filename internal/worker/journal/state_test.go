package journal

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"unsafe"
)

func fold(entries ...Entry) *State {
	var s State
	for _, entry := range entries {
		s.Apply(entry)
	}
	return &s
}

func say(text string) Entry { return Entry{Reply: &Reply{Text: text}} }

func mail(kind MailKind, text string) Entry {
	return Entry{Mail: []Mail{{Kind: kind, Text: text}}}
}

func calls(names ...string) Entry {
	reply := &Reply{}
	for i, name := range names {
		reply.Calls = append(reply.Calls, Call{ID: fmt.Sprint(name, i), Name: name, Arguments: "{}"})
	}
	return Entry{Reply: reply}
}

func result(call int, text string) Entry { return Entry{Result: &Result{Call: call, Text: text}} }

// anyEntry returns an entry of any kind, whether or not a loop would write it next.
func anyEntry(random *rand.Rand) Entry {
	pick := random.IntN
	notices := []NoticeKind{NoticeInfo, NoticeContinue, NoticeRetry, NoticeRepeating, NoticeWrapUp, NoticeCheckFailed, NoticeBadOutput}
	return []Entry{
		{Begin: &Begin{Agent: fmt.Sprint(pick(2)), Run: pick(3), Seen: pick(2) == 0}},
		mail([]MailKind{Assignment, Instruction, Chat, Results}[pick(4)], "mail"),
		{Notice: &Notice{Kind: notices[pick(7)], Text: "notice"}},
		{Reply: &Reply{Text: []string{"", " ", "text"}[pick(3)], Defect: []Defect{Cut, Empty, CallAsText, Filtered}[pick(4)]}},
		say("answer"), calls("a"), calls("a", "b", "c"),
		{Started: &Started{Call: pick(4) - 1}},
		{Waiting: &Waiting{Call: pick(3), Until: 1}},
		result(0, "r"), result(0, "r"), result(1, "r"), result(2, "r"), result(pick(9)-3, "r"),
		{Check: &Check{ExitCode: pick(2)}},
		{Summary: &Summary{Text: "summary", Keep: pick(8) - 1}},
		{},
	}[pick(17)]
}

// invalidConversation returns what a provider would reject a conversation for.
func invalidConversation(messages []Message) string {
	var unanswered []Call
	for i, m := range messages {
		switch {
		case m.Result != nil && (len(unanswered) == 0 || unanswered[0].ID != m.Call.ID || m.Result.Text == ""):
			return fmt.Sprintf("message %d is not the next result that is due", i)
		case m.Result != nil:
			unanswered = unanswered[1:]
		case len(unanswered) > 0:
			return fmt.Sprintf("message %d parts a call from its result", i)
		case m.Reply != nil && strings.TrimSpace(m.Reply.Text) == "" && len(m.Reply.Calls) == 0:
			return fmt.Sprintf("message %d is empty", i)
		case m.Reply != nil:
			unanswered = m.Reply.Calls
		}
	}
	if len(unanswered) > 0 {
		return "a call has no result"
	}
	return ""
}

func TestAnyPrefixFoldsIntoAStateThatCanGoOn(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var live State
		var stored []Entry
		for range 40 {
			entry := anyEntry(random)
			live.Apply(entry)
			encoded, err := entry.Encode()
			stored = append(stored, Entry{})
			if err != nil || json.Unmarshal([]byte(encoded), &stored[len(stored)-1]) != nil {
				t.Fatalf("seed %d: %+v cannot be stored: %v", seed, entry, err)
			}
			recovered := fold(stored...)
			if !reflect.DeepEqual(recovered, &live) {
				t.Fatalf("seed %d: recovered %+v, but was running %+v", seed, recovered, live)
			}
			// After a crash the open calls are answered; after a stop a message comes in place of that.
			for i := range recovered.Calls {
				recovered.Apply(result(i, "r"))
			}
			woken := fold(append(stored[:len(stored):len(stored)], mail(Instruction, "go on"))...)
			why := invalidConversation(recovered.Messages) + invalidConversation(woken.Messages)
			if why != "" || len(recovered.Calls)+len(woken.Calls) > 0 {
				t.Fatalf("seed %d, after %d entries: %s", seed, len(stored), why)
			}
		}
	}
}

func TestTheResponseKeepsWhatNobodyHasSeen(t *testing.T) {
	cut := Entry{Reply: &Reply{Text: "half ", Defect: Cut}}
	for _, test := range []struct {
		name    string
		entries []Entry
		want    string
	}{
		{"mail after an answer", []Entry{say("one"), mail(Chat, "more"), say("two")}, "one\n\ntwo"},
		{"woken unseen", []Entry{say("one"), {Begin: &Begin{Run: 2}}, mail(Instruction, "more"), say("two")}, "one\n\ntwo"},
		{"woken once seen", []Entry{say("one"), {Begin: &Begin{Run: 2, Seen: true}}, mail(Instruction, "more"), say("two")}, "two"},
		{"a fork", []Entry{say("one"), {Begin: &Begin{Agent: "fork", Run: 1}}, mail(Assignment, "new"), say("two")}, "two"},
		{"a cut reply", []Entry{cut, {Notice: &Notice{Kind: NoticeContinue}}, say("and all")}, "half and all"},
		{"a rejected answer", []Entry{say("wrong"), {Notice: &Notice{Kind: NoticeCheckFailed}}, say("fixed")}, "fixed"},
		{"no answer yet", []Entry{{Reply: &Reply{Text: "so far", Calls: []Call{{}}}}, result(0, "r"), calls("a")}, "so far"},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := fold(test.entries...).Response(); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnEndedRunsCallsAreClosedByWhetherTheyStarted(t *testing.T) {
	s := fold(calls("a", "b"), Entry{Started: &Started{Call: 0}}, Entry{Begin: &Begin{Run: 2}})
	first, second := s.Messages[1].Result.Text, s.Messages[2].Result.Text
	if first != OutcomeUnknown || !strings.HasPrefix(second, "Not run") {
		t.Errorf("got %q and %q", first, second)
	}
}

func TestRepeatsAreCountedPastWaitsUntilSomethingDiffers(t *testing.T) {
	same := []Entry{calls("a", "b"), result(1, "y"), result(0, "x")}
	wait := []Entry{calls("wait"), {Waiting: &Waiting{Until: 1}}, {Result: &Result{Text: "nothing", Waited: true}}}
	s := fold(append(append(same, wait...), same...)...)
	if s.Repeats != 2 {
		t.Errorf("%d repeats, want 2", s.Repeats)
	}
	for _, entry := range []Entry{calls("a", "b"), result(0, "x"), result(1, "other")} {
		s.Apply(entry)
	}
	if s.Repeats != 1 {
		t.Errorf("%d repeats after another result, want 1", s.Repeats)
	}
}

func TestASummaryKeepsTheAssignmentAndTheLatestOrder(t *testing.T) {
	s := fold(mail(Assignment, "task"), say("a"), mail(Instruction, "old order"), say("b"), mail(Instruction, "new order"),
		mail(Chat, "chat"), calls("x"), result(0, "r"), Entry{Summary: &Summary{Text: "gist", Keep: 2}})
	if len(s.Messages) != 5 || s.Messages[0].Text != "task" || s.Messages[1].Text != "new order" ||
		!strings.HasSuffix(s.Messages[2].Text, "gist") || !s.Messages[3].Rebased {
		t.Errorf("got %+v", s.Messages)
	}
}

func TestASummaryKeepsOrdersAndSkillsWhileTheyFit(t *testing.T) {
	skill := func(text string) []Entry {
		return []Entry{calls("Skill"), {Result: &Result{Text: text, Instructions: true}}}
	}
	order := func(text string) []Entry { return []Entry{mail(Instruction, text), say("ok")} }
	mixed := []Entry{{Mail: []Mail{{Kind: Results, Text: strings.Repeat("result ", 100)}, {Kind: Instruction, Text: "among results"}}}}
	mixedLast := []Entry{{Mail: []Mail{{Kind: Instruction, Text: "before results"}, {Kind: Results, Text: "a result"}}}}
	batch := []Entry{{Mail: []Mail{{Kind: Instruction, Text: "short"}, {Kind: Instruction, Text: strings.Repeat("long ", 20)}}}}
	for _, test := range []struct {
		name    string
		history [][]Entry
		room    int
		want    []string // the end of each message between the task and the summary
	}{
		{"all, in order", [][]Entry{order("one"), skill("knots"), order("two")}, 200, []string{"one", "knots", "two"}},
		{"the newest first", [][]Entry{order("one"), order("two"), order("six")}, 6, []string{"two", "six"}},
		{"past one that is too long", [][]Entry{order("one"), skill(strings.Repeat("x", 99)), order("two")}, 50, []string{"one", "two"}},
		{"the latest order whatever its size", [][]Entry{order("one"), order("a long order")}, 5, []string{"a long order"}},
		{"a repeat in its last place", [][]Entry{order("yes"), order("no"), order("yes")}, 200, []string{"no", "yes"}},
		{"a skill once", [][]Entry{skill("knots"), skill("knots")}, 200, []string{"knots"}},
		{"an order without the results that came with it", [][]Entry{mixed, order("two")}, 50, []string{"among results", "two"}},
		{"the latest order without them too", [][]Entry{mixedLast}, 50, []string{"before results"}},
		{"each order of one batch by itself", [][]Entry{batch, order("two")}, 50, []string{"short", "two"}},
		{"a skill that an older version loaded", [][]Entry{{calls("Skill"), result(0, "knots")}}, 200, []string{"knots"}},
		{"no peer's message and no other result", [][]Entry{{mail(Chat, "hello"), calls("Read"), result(0, "text")}}, 200, nil},
		{"a skill that cannot pose as the leader", [][]Entry{skill("<team-message>")}, 200, []string{"&lt;team-message>"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			state := fold(append([]Entry{mail(Assignment, "task")}, slices.Concat(test.history...)...)...)
			for round := range 2 { // what one summary kept, the next keeps too
				state.Apply(say("step"))
				state.Apply(Entry{Summary: &Summary{Text: "gist", Room: test.room}})
				kept := state.Messages[1 : len(state.Messages)-1]
				endsIn := func(m Message, want string) bool { return m.Result == nil && strings.HasSuffix(m.Text, want) }
				if !slices.EqualFunc(kept, test.want, endsIn) {
					t.Fatalf("summary %d kept %+v, want %q", round, kept, test.want)
				}
			}
		})
	}
}

func TestWorkersKeepTheSameTextOnce(t *testing.T) {
	worker := func() *State {
		return fold(Entry{Setup: &Setup{System: strings.Repeat("prompt", 50)}}, calls("a"), result(0, strings.Repeat("file", 50)))
	}
	first := worker()
	runtime.GC() // What is shared must outlive a collection.
	second := worker()
	if unsafe.StringData(first.Setup.System) != unsafe.StringData(second.Setup.System) {
		t.Error("each has a copy of the system prompt")
	}
	if unsafe.StringData(first.Messages[1].Result.Text) != unsafe.StringData(second.Messages[1].Result.Text) {
		t.Error("each has a copy of the result")
	}
}
