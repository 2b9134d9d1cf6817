package files

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode/utf8"
)

// automaton tells whether a text holds a match, at one look into a table for each byte. Package regexp, which has no such
// thing, takes fifty times as long. It is a deterministic automaton whose states are made when a text first reaches them.
type automaton struct {
	program *syntax.Prog
	// class has one number for the ASCII characters that the program treats alike, and 0 for all other bytes.
	class   [256]uint8
	classes int

	// The rest is a cache. A state's number is the offset of its row in table.
	table   []state // the next state for each class
	wide    map[wideStep]state
	threads []threads // one for each row
	numbers map[threads]state
	size    int // about its bytes

	// These are buffers for step.
	seen           []bool
	stack, reached []uint32
}

type state int32

const (
	matched state = -1
	unknown state = 0 // its row is unused
	// endOfText is the character before and after a text, as package syntax has it.
	endOfText rune = -1
	// maxAutomatonSize is the size at which the cache is emptied, since a pattern can have any number of states.
	maxAutomatonSize = 2 << 20
)

// threads is what a state stands for.
type threads struct {
	waiting string // the instructions that wait for the next character, four bytes each
	before  rune   // a character that ^, $ and \b take for the last one
}

// wideStep is a step by something that has no class.
type wideStep struct {
	from state
	by   rune
}

func newAutomaton(tree *syntax.Regexp) (*automaton, error) {
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	a := &automaton{program: program, seen: make([]bool, len(program.Inst))}
	known := map[string]uint8{}
	for c := range rune(utf8.RuneSelf) {
		behaviour := []byte{byte(kindOf(c))}
		for pc := range program.Inst {
			if program.Inst[pc].MatchRune(c) {
				behaviour = binary.AppendUvarint(behaviour, uint64(pc))
			}
		}
		if known[string(behaviour)] == 0 {
			known[string(behaviour)] = uint8(len(known) + 1)
		}
		a.class[c] = known[string(behaviour)]
	}
	a.classes = len(known) + 2 // with class 0, and a last column for the end of the text
	a.forget()
	return a, nil
}

// kindOf returns one character for all those that ^, $ and \b treat as they do c.
func kindOf(c rune) rune {
	switch {
	case c == '\n' || c == endOfText:
		return c
	case syntax.IsWordChar(c):
		return 'a'
	}
	return ' '
}

// forget empties the cache, after which only start is a valid state.
func (a *automaton) forget() {
	a.table = append(a.table[:0], make([]state, a.classes)...)
	a.threads = append(a.threads[:0], threads{})
	a.wide, a.numbers, a.size = map[wideStep]state{}, map[threads]state{}, 0
	a.stateOf(threads{before: endOfText})
}

// start returns the state before a text's first character.
func (a *automaton) start() state { return state(a.classes) }

func (a *automaton) stateOf(t threads) state {
	number, ok := a.numbers[t]
	if !ok {
		number = state(len(a.table))
		a.numbers[t] = number
		a.threads = append(a.threads, t)
		a.table = append(a.table, make([]state, a.classes)...)
		a.size += 4*a.classes + len(t.waiting) + 64
	}
	return number
}

// matches reports whether text holds a match.
func (a *automaton) matches(text []byte) bool {
	s, _ := a.feed(a.start(), text)
	return a.accepts(s)
}

// feed goes through a part of a text, which must not end inside a character. If it returns matched, the first match to end
// does so at the offset.
func (a *automaton) feed(s state, text []byte) (_ state, offset int) {
	for offset < len(text) {
		for table := a.table; offset < len(text); offset++ {
			next := table[s+state(a.class[text[offset]])]
			if next <= unknown {
				break
			}
			s = next
		}
		if offset == len(text) {
			break
		}
		c, size := utf8.DecodeRune(text[offset:])
		if s = a.next(s, c); s == matched {
			break
		}
		offset += size
	}
	return s, offset
}

// accepts reports whether a text that has led to s, and ends there, holds a match.
func (a *automaton) accepts(s state) bool { return s == matched || a.next(s, endOfText) == matched }

// next returns the state after a character. It may make all other states invalid.
func (a *automaton) next(s state, c rune) state {
	var next state
	column := a.classes - 1
	if c >= utf8.RuneSelf {
		next = a.wide[wideStep{s, c}]
	} else {
		if c != endOfText {
			column = int(a.class[c])
		}
		next = a.table[int(s)+column]
	}
	if next != unknown {
		return next
	}
	from := a.threads[int(s)/a.classes]
	if a.size > maxAutomatonSize {
		a.forget()
		s = a.stateOf(from)
	}
	if next = a.step(from, c); c >= utf8.RuneSelf {
		a.wide[wideStep{s, c}] = next
		a.size += 32
	} else {
		a.table[int(s)+column] = next
	}
	return next
}

// step runs the program for one character. A match may start anywhere, so a new thread joins those that wait.
func (a *automaton) step(from threads, c rune) state {
	clear(a.seen)
	a.stack, a.reached = append(a.stack[:0], uint32(a.program.Start)), a.reached[:0]
	for rest := []byte(from.waiting); len(rest) > 0; rest = rest[4:] {
		a.stack = append(a.stack, binary.LittleEndian.Uint32(rest))
	}
	for len(a.stack) > 0 {
		pc := a.stack[len(a.stack)-1]
		a.stack = a.stack[:len(a.stack)-1]
		if a.seen[pc] {
			continue
		}
		a.seen[pc] = true
		switch inst := &a.program.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return matched
		case syntax.InstAlt, syntax.InstAltMatch:
			a.stack = append(a.stack, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			a.stack = append(a.stack, inst.Out)
		case syntax.InstEmptyWidth:
			if inst.MatchEmptyWidth(from.before, c) {
				a.stack = append(a.stack, inst.Out)
			}
		default:
			if inst.MatchRune(c) {
				a.reached = append(a.reached, inst.Out)
			}
		}
	}
	slices.Sort(a.reached)
	waiting := make([]byte, 0, 4*len(a.reached))
	for _, pc := range slices.Compact(a.reached) {
		waiting = binary.LittleEndian.AppendUint32(waiting, pc)
	}
	return a.stateOf(threads{string(waiting), kindOf(c)})
}
