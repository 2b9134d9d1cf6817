package wire

import "github.com/tmc/langchaingo/llms"

// Exchange is the unit in which a conversation is encoded: a user's message, or an assistant's with the results of its
// calls. How it is encoded never depends on the rest of the conversation.
type Exchange struct {
	// User has the llms.TextContent and llms.BinaryContent parts of a user's message, and is nil for an assistant's.
	User []llms.ContentPart
	// Text joins the message's text parts.
	Text string

	// Calls have a FunctionCall, whose arguments are a JSON object.
	Calls []llms.ToolCall
	// Native has no JSON unless this model wrote the message, and Text and Calls cannot rebuild it.
	Native  Native
	Results []Result

	// CacheMark asks for a mark for the provider's prompt cache at the end of the exchange.
	CacheMark bool
}

// Result is the outcome of a tool call.
type Result struct {
	llms.ToolCallResponse
	Failed bool
}

// Replay reports whether Native.JSON is to be sent in place of Text and Calls.
func (e Exchange) Replay() bool { return e.Native.JSON != nil && !e.Native.Stale }

// texts returns the strings that may be long, in the order in which the APIs write them.
func (e Exchange) texts() []string {
	texts := append(make([]string, 0, 1+len(e.Calls)+len(e.Results)), e.Text)
	for _, call := range e.Calls {
		texts = append(texts, call.FunctionCall.Arguments)
	}
	for _, result := range e.Results {
		texts = append(texts, result.Content)
	}
	return texts
}

// exchangeEnd returns the index after the exchange that starts at messages[start].
func exchangeEnd(messages []llms.MessageContent, start int) int {
	end := start + 1
	for end < len(messages) && messages[end].Role == llms.ChatMessageTypeTool {
		end++
	}
	return end
}

func readExchange(messages []llms.MessageContent) Exchange {
	var exchange Exchange
	if messages[0].Role == llms.ChatMessageTypeHuman {
		exchange.User = messages[0].Parts
	}
	for _, message := range messages {
		for _, part := range message.Parts {
			switch part := part.(type) {
			case llms.TextContent:
				exchange.Text += part.Text
			case Native:
				exchange.Native = part
			case llms.ToolCall:
				exchange.Calls = append(exchange.Calls, part)
			case llms.ToolCallResponse:
				exchange.Results = append(exchange.Results, Result{ToolCallResponse: part})
			case Failed:
				exchange.Results[len(exchange.Results)-1].Failed = true
			}
		}
	}
	return exchange
}
