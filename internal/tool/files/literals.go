package files

import (
	"bytes"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxNeedles is how many searches of a text are still quicker than one by the automaton.
	maxNeedles = 12
	// commonBytes are those of source code and prose, the most frequent first.
	commonBytes = " et\tarinoslcdu0pm,f.()h_g1\"b=x/2yv-:;TwSEAkRICN{}OLP3*D4'M856F[]97UB<>q#zG&jHV+W\\!|XKY"
)

// needle is a text that is found by one of its bytes, for which the processor has quick instructions.
type needle struct {
	text    []byte
	anyCase bool
	key     byte // the rarest byte of text, in one letter case
	at      int  // its offset
}

// needles lists texts of which every match of a pattern holds one. It is empty if none are known.
type needles []needle

func needlesOf(tree *syntax.Regexp) (best needles) {
	switch tree.Op {
	case syntax.OpLiteral:
		best = literalNeedles(tree.Rune, tree.Flags&syntax.FoldCase != 0)
	case syntax.OpCapture, syntax.OpPlus:
		best = needlesOf(tree.Sub[0])
	case syntax.OpConcat:
		for _, part := range tree.Sub {
			if other := needlesOf(part); other != nil && (best == nil || other.worth() > best.worth()) {
				best = other
			}
		}
	case syntax.OpAlternate:
		for _, choice := range tree.Sub {
			other := needlesOf(choice)
			if best = append(best, other...); other == nil || len(best) > maxNeedles {
				return nil
			}
		}
	}
	return best
}

func literalNeedles(literal []rune, anyCase bool) needles {
	text := string(literal)
	if strings.ContainsRune(text, utf8.RuneError) || (anyCase && len(text) > len(literal)) { // the former matches any invalid byte
		return nil
	}
	if !anyCase {
		return needles{newNeedle(text)}
	}
	lower := newNeedle(strings.ToLower(text))
	lower.anyCase = true
	upper := lower
	upper.key = byte(unicode.ToUpper(rune(lower.key)))
	found := needles{lower}
	if upper.key != lower.key {
		found = append(found, upper)
	}
	// Two letters of ASCII have a third form.
	for letter, third := range map[byte]string{'k': "\u212A", 's': "ſ"} {
		if slices.Contains(lower.text, letter) {
			found = append(found, newNeedle(third))
		}
	}
	return found
}

func newNeedle(text string) needle {
	n := needle{text: []byte(text), key: text[0]}
	for i, c := range n.text {
		if rarity(c) >= rarity(n.key) { // the last byte of a character tells more than its first
			n.key, n.at = c, i
		}
	}
	return n
}

func rarity(c byte) int {
	if rank := strings.IndexByte(commonBytes, c); rank >= 0 {
		return rank
	}
	return len(commonBytes)
}

// worth is the higher, the fewer lines the worst of the needles is likely to be in.
func (list needles) worth() int {
	var worths []int
	for _, n := range list {
		worths = append(worths, rarity(n.key)+10*len(n.text))
	}
	return slices.Min(worths)
}

// index returns an offset inside the first of the needles in text, or -1. It looks through ever larger parts, so that a needle
// which is absent costs no more than the way to one which is there.
func (list needles) index(text []byte) int {
	for from, size := 0, 512; from < len(text); from, size = from+size, 4*size {
		first := -1
		for i, to := 0, min(from+size, len(text)); i < len(list); i++ {
			if found := list[i].index(text, from, to); found >= 0 {
				first, to = found, found
			}
		}
		if first >= 0 {
			return first
		}
	}
	return -1
}

// index returns the first offset within a range at which text has the needle's key and the rest of it around that, or -1.
func (n *needle) index(text []byte, from, to int) int {
	for ; ; from++ {
		i := bytes.IndexByte(text[from:to], n.key)
		if i < 0 {
			return -1
		}
		from += i
		if start := from - n.at; start >= 0 && start+len(n.text) <= len(text) && n.starts(text[start:]) {
			return from
		}
	}
}

func (n *needle) starts(text []byte) bool {
	for i, want := range n.text {
		if c := text[i]; c != want && (!n.anyCase || c < 'A' || c > 'Z' || c+'a'-'A' != want) {
			return false
		}
	}
	return true
}
