package journal

import "slices"

// Summary replaces the older messages of the conversation in all later requests. Their entries stay in the journal.
type Summary struct {
	Text  string   `json:"text"`
	Keep  int      `json:"keep"`           // how many of the latest messages stay
	Room  int      `json:"room,omitempty"` // the bytes that earlier orders and skills may take, word for word
	Model string   `json:"model"`
	Usage Usage    `json:"usage"`
	Notes []string `json:"notes,omitempty"` // as in Reply
}

// summary replaces the older messages with those of them that it keeps and their summary. It never keeps a result
// without its call.
func (s *State) summary(summary Summary) {
	s.closeCalls()
	start := len(s.Messages) - min(max(summary.Keep, 0), len(s.Messages))
	for start < len(s.Messages) && s.Messages[start].Result != nil {
		start++
	}
	kept := keptBefore(s.Messages, start, summary.Room)
	kept = append(kept, Message{Text: "Your earlier steps were replaced by this summary of them. Go on from there.\n\n" + summary.Text})
	for _, message := range s.Messages[start:] {
		message.Rebased = true
		kept = append(kept, message)
	}
	s.Messages = kept
	s.Model = summary.Model
	s.Notes = append(s.Notes, summary.Notes...)
	s.Tokens, s.CountedMessages = 0, 0
}

// keptBefore returns what outlives a summary of messages[:end], in order. The assignments and the latest order are the
// task, and always do. Other instructions are taken newest first, each once, if they fit in what is left of room bytes.
func keptBefore(messages []Message, end, room int) []Message {
	var kept []Message
	// A summary without Room was made with all the mail that came with the latest order, and must replay as it was.
	keepsBatch := room == 0
	// The same order can be given twice with another in between, so the later one is the one that must stay.
	seen := map[string]bool{}
	sawOrder := false
	for i, message := range slices.Backward(messages) {
		hasLatestOrder := message.Kind == Instruction && !sawOrder
		sawOrder = sawOrder || hasLatestOrder
		whole := message.Kind == Assignment || (hasLatestOrder && keepsBatch)
		if whole && i < end {
			kept = append(kept, message)
		}
		for j, text := range slices.Backward(message.Instructions) {
			switch {
			case i >= end:
			case whole:
				room -= len(text)
			case hasLatestOrder && j == len(message.Instructions)-1:
				kept = append(kept, Message{Text: text, Kind: Instruction, Instructions: []string{text}})
				room -= len(text)
			case !seen[text] && len(text) <= room:
				kept = append(kept, Message{Text: text, Instructions: []string{text}})
				room -= len(text)
			}
			seen[text] = true
		}
	}
	slices.Reverse(kept)
	return kept
}
