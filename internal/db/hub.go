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
	subscribers map[string][]chan struct{}
}

func newHub() *hub {
	return &hub{subscribers: map[string][]chan struct{}{}}
}

// Subscribe returns a channel that receives after a change of status, a message or an approval under one of the topics:
// the id of a team, the id of the agent at the root of a tree, or Anything. It may also receive for no reason.
func (h *hub) Subscribe(topics ...string) (changes <-chan struct{}, cancel func()) {
	ch := make(chan struct{}, 1)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, topic := range topics {
		h.subscribers[topic] = append(h.subscribers[topic], ch)
	}
	return ch, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, topic := range topics {
			h.subscribers[topic] = slices.DeleteFunc(h.subscribers[topic], func(other chan struct{}) bool { return other == ch })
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
		for _, ch := range h.subscribers[topic] {
			select {
			case ch <- struct{}{}:
			default: // it has a wake-up waiting
			}
		}
	}
}
