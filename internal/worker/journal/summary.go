package journal

import "slices"

// Summary replaces the older messages of the conversation in all later requests. Their entries stay in the journal.
type Summary struct {
	Text  string `json:"text"`
	Keep  int    `json:"keep"`           // how many of the latest messages stay
	Room  int    `json:"room,omitempty"` // the bytes that earlier orders and skills may take, word for word
	Model string `json:"model"`
	Usage Usage  `json:"usage"`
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
	s.Tokens, s.CountedMessages = 0, 0
}

// keptBefore returns what outlives a summary of messages[:end], in order. The assignments and the latest order are the
// task, and always do. Other instructions are taken newest first, each once, if they fit in what is left of room bytes.
func keptBefore(messages []Message, end, room int) []Message {
	var kept []Message
	present := map[string]bool{}
	sawOrder := false
	for i, message := range slices.Backward(messages) {
		isTask := message.Kind == Assignment || (message.Kind == Instruction && !sawOrder)
		sawOrder = sawOrder || message.Kind == Instruction
		// The same order can be given twice with another in between, so the later one is the one that must stay.
		repeated := present[message.Instructions]
		present[message.Instructions] = true
		switch {
		case i >= end:
		case isTask:
			kept = append(kept, message)
			room -= len(message.Instructions)
		case message.Instructions != "" && !repeated && len(message.Instructions) <= room:
			kept = append(kept, Message{Text: message.Instructions, Instructions: message.Instructions})
			room -= len(message.Instructions)
		}
	}
	slices.Reverse(kept)
	return kept
}
