package cli

import (
	"encoding/json"
	"fmt"
	"hash/fnv"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

// bookmark is the wire.Reply.Native of a CLI's reply: where to resume from.
type bookmark struct {
	Session string `json:"session"`
	Owner   string `json:"owner"`
	// Place is the digest of what came before the reply. It is wrong once a summary has replaced some of that.
	Place string `json:"place"`
}

// history is the conversation of one call.
type history struct {
	exchanges []wire.Exchange
	last      int // the index of the model's last reply, or -1
}

func historyOf(call *wire.Call) history {
	h := history{exchanges: call.Exchanges(), last: -1}
	for i, exchange := range h.exchanges {
		if exchange.User == nil {
			h.last = i
		}
	}
	return h
}

func (h history) lastReply() wire.Exchange { return h.exchanges[h.last] }

func (h history) afterLastReply() []wire.Exchange { return h.exchanges[h.last+1:] }

// place returns the digest of what came before the last reply, or "" if there is no reply.
func (h history) place() string {
	if h.last < 0 {
		return ""
	}
	return digest(h.exchanges[:h.last])
}

// session returns the CLI's session that has this conversation up to its last reply, or "".
func (h history) session(owner string) string {
	var mark bookmark
	if h.last < 0 || json.Unmarshal(h.lastReply().Native.JSON, &mark) != nil || mark.Owner != owner || mark.Place != h.place() {
		return ""
	}
	return mark.Session
}

// digest tells conversations apart by their messages. It leaves out those with images, which are dropped as they get old.
func digest(exchanges []wire.Exchange) string {
	sum := fnv.New64a()
	for _, exchange := range exchanges {
		if len(images(exchange.User)) == 0 {
			_, _ = fmt.Fprintln(sum, len(exchange.Calls), exchange.Text) // A hash takes every write.
		}
	}
	return fmt.Sprintf("%x", sum.Sum64())
}
