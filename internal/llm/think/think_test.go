package think

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestThinkingThatOpensAReplyIsNotItsAnswer(t *testing.T) {
	for _, test := range []struct{ name, reply, want string }{
		{"a block", "<think>\nOdd?\n</think>\n\nEven.", "Even."},
		{"after space", "\n <think>Odd?</think>Even.", "Even."},
		{"empty", "<think></think>Even.", "Even."},
		{"repeated", "<think>a</think>\n[THINK]b[/THINK] <think>c</think>Even.", "Even."},
		{"opened twice", "<think><think>a</think>Even.", "Even."},
		{"closed twice", "<think>a</think>\n</think>\nEven.", "Even."},
		{"unclosed", "<think>Odd? </thi", ""},
		{"the second is unclosed", "<think>a</think><think>b", ""},
		{"nothing else", "<think>a</think>\n", ""},
		{"closed by its own tag alone", "[THINK]a</think>b[/THINK]Even.", "Even."},
		{"before an answer about the tag", "<think>a</think>Use <think>b</think>.", "Use <think>b</think>."},
		{"Mistral", "[THINK]a[/THINK]Even.", "Even."},
		{"Kimi", "◁think▷a◁/think▷Even.", "Even."},
		{"Gemma", "<|channel>thought\na<channel|>Even.", "Even."},
		{"gpt-oss", "<|channel|>analysis<|message|>a<|end|><|start|>assistant<|channel|>final<|message|>Even.", "Even."},
		{"opened by the template", "Is `n` odd?\n</think>\n\nEven.", "Even."},
		{"opened by the template, with no space", "It is not odd.</think>Even.", "Even."},
		{"opened by the template, and empty", "</think>\n\nEven.", "Even."},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := Answer(test.reply); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestAnAnswerThatSpeaksOfTheTagStaysWhole(t *testing.T) {
	for name, reply := range map[string]string{
		"in a sentence":             "It strips <think>x</think> first.",
		"as code at the start":      "`<think>` opens it.",
		"a block after prose":       "It sent:\n<think>\nx\n</think>\n\nThat is all.",
		"the closing tag":           "It ends at </think> or never.",
		"the closing tag first":     "</think> ends it.",
		"the closing tag last":      "The stray line is:\n</think>",
		"the closing tag in code":   "It sent:\n```\nx\n</think>\n\ny\n```",
		"the closing tag in quotes": `{"sent": "Odd.</think>Even."}`,
		"another tag":               "<thinker>Plato</thinker>",
		"a format of the task's":    "<reasoning>Two divides it.</reasoning><answer>Even.</answer>",
		"another such format":       "<thinking>Two divides it.</thinking>Even.",
		"half a tag":                " <thi",
		"indented":                  "\n    x := 1\n",
	} {
		t.Run(name, func(t *testing.T) {
			if got := Answer(reply); got != reply {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestASplitterHoldsBackOnlyWhatMayBeATag(t *testing.T) {
	var splitter Splitter
	for _, step := range []struct{ piece, thinking, answer string }{
		{"<th", "", ""}, {"ink>a <", "a ", ""}, {"b</", "<b", ""}, {"think>\n", "", ""}, {"c <", "", "c <"}, {"think>", "", "think>"},
	} {
		if thinking, answer := splitter.Add(step.piece); thinking != step.thinking || answer != step.answer {
			t.Errorf("%q gave %q and %q", step.piece, thinking, answer)
		}
	}
}

func TestASplitterAgreesWithAnswerHoweverTheTextIsCut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var picked []string
		for range random.IntN(8) {
			b := blocks[random.IntN(1+random.IntN(len(blocks)))]
			parts := []string{b.opening, b.opening, b.closing, b.closing, b.opening[:3], " ", "\n", "é."}
			picked = append(picked, parts[random.IntN(len(parts))])
		}
		reply := strings.Join(picked, "") + "!" // No tag starts this way, so nothing is held back at the end.
		var splitter Splitter
		var thinking, answer string
		for rest := reply; rest != ""; {
			size := random.IntN(min(len(rest), 12) + 1)
			thought, said := splitter.Add(rest[:size])
			thinking += thought
			answer += said
			rest = rest[size:]
		}
		wantThinking, wantAnswer := new(Splitter).Add(reply)
		if withoutTemplateBlock(reply) == reply {
			wantAnswer = Answer(reply)
		}
		if thinking != wantThinking || answer != wantAnswer {
			t.Fatalf("%q gave %q and %q, want %q and %q", reply, thinking, answer, wantThinking, wantAnswer)
		}
	}
}

func BenchmarkSplitter(b *testing.B) {
	reply := strings.Repeat(" ", 1<<16) + "<think>" + strings.Repeat("</thin", 1<<14)
	b.SetBytes(int64(len(reply)))
	for b.Loop() {
		var splitter Splitter
		for i := range len(reply) {
			splitter.Add(reply[i : i+1])
		}
	}
}

func FuzzAnAnswerIsTheEndOfItsReply(f *testing.F) {
	f.Add("<think>a</think>\n[THINK]b[/THINK] Even.", 9)
	f.Add("Odd?\n</think>\n\nEven.", 7)
	f.Fuzz(func(t *testing.T, reply string, cut int) {
		if answer := Answer(reply); !strings.HasSuffix(reply, answer) {
			t.Errorf("the answer %q is not the end of %q", answer, reply)
		}
		cut = min(max(cut, 0), len(reply))
		var pieces Splitter
		_, first := pieces.Add(reply[:cut])
		_, second := pieces.Add(reply[cut:])
		if _, whole := new(Splitter).Add(reply); first+second != whole {
			t.Errorf("in two pieces the answer is %q, and in one %q", first+second, whole)
		}
	})
}
