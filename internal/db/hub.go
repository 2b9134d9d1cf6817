package db

import (
	"maps"
	"slices"
	"sync"
)

// Anything subscribes to every topic.
const Anything = "*"

// topicAll is published to wake every subscriber, when it is not known whom a change concerns.
const topicAll = "**"

// hub wakes those who wait for changes.
type hub struct {
	mu          sync.Mutex
	subscribers map[string]map[chan struct{}]bool
}

func newHub() *hub {
	return &hub{subscribers: map[string]map[chan struct{}]bool{}}
}

// Subscribe returns a channel that receives after a change of status, a message or an approval under one of the topics:
// the id of a team, the id of the agent at the root of a tree, or Anything. It may also receive for no reason.
func (h *hub) Subscribe(topics ...string) (changes <-chan struct{}, cancel func()) {
	ch := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		if h.subscribers[topic] == nil {
			h.subscribers[topic] = map[chan struct{}]bool{}
		}
		h.subscribers[topic][ch] = true
	}
	return ch, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, topic := range topics {
			delete(h.subscribers[topic], ch)
			if len(h.subscribers[topic]) == 0 {
				delete(h.subscribers, topic)
			}
		}
	}
}

func (h *hub) publish(topics []string) {
	if len(topics) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if slices.Contains(topics, topicAll) {
		topics = slices.Collect(maps.Keys(h.subscribers))
	}
	for _, topic := range append(topics, Anything) {
		for ch := range h.subscribers[topic] {
			select {
			case ch <- struct{}{}:
			default: // it has a wake-up waiting
			}
		}
	}
}
