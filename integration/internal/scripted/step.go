package scripted

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"
	"time"
)

// The usage that every reply reports.
const (
	InputTokens  = 120
	OutputTokens = 15
)

// A Step answers one request. ctx ends if the client hangs up.
type Step interface {
	Reply(ctx context.Context, request *Request) Reply
}

// A Reply is what the model answers, and the step that always answers so.
type Reply struct {
	Thinking string // sent only in a stream
	Text     string
	Calls    []ToolCall
	Cut      bool     // ended by the output limit
	Filtered bool     // ended by the provider's content filter
	Failure  *Failure // an HTTP error in place of all the rest

	midway    Step
	brokenOff bool
}

// A ToolCall is one call in a reply. The model assigns the ID.
type ToolCall struct{ ID, Name, Arguments string }

// A Failure is a provider's error.
type Failure struct {
	Status        int
	Code, Message string
	Header        map[string]string
	Details       map[string]any // more fields of the error object
}

func (f *Failure) body() object {
	fields := object{"type": f.Code, "code": f.Code, "message": f.Message}
	maps.Copy(fields, f.Details)
	return object{"type": "error", "error": fields}
}

// Reply returns r.
func (r Reply) Reply(context.Context, *Request) Reply { return r }

// Say is a final answer.
func Say(text string) Reply { return Reply{Text: text} }

// Call is a reply that calls one tool.
func Call(tool string, arguments map[string]any) Reply { return Reply{}.And(tool, arguments) }

// And returns r with one more call. It panics if the arguments have no JSON form.
func (r Reply) And(tool string, arguments map[string]any) Reply {
	if arguments == nil {
		arguments = object{}
	}
	data, err := json.Marshal(arguments)
	if err != nil {
		panic(err)
	}
	return r.AndRaw(tool, string(data))
}

// AndRaw returns r with one more call, whose arguments go out as they are. Only Chat Completions carries broken JSON.
func (r Reply) AndRaw(tool, arguments string) Reply {
	r.Calls = append(r.Calls[:len(r.Calls):len(r.Calls)], ToolCall{Name: tool, Arguments: arguments})
	return r
}

// Fail is an HTTP error in the provider's words.
func Fail(status int, code, message string) Reply {
	return Reply{Failure: &Failure{Status: status, Code: code, Message: message}}
}

// Func is a step that works out its reply from the request.
type Func func(*Request) Reply

// Reply calls f.
func (f Func) Reply(_ context.Context, request *Request) Reply { return f(request) }

// Tries is a step that answers each try with the next of steps, and all further tries with the last.
func Tries(steps ...Step) Step { return &tries{steps: steps} }

type tries struct {
	steps []Step
	count atomic.Int64
}

func (t *tries) Reply(ctx context.Context, request *Request) Reply {
	return t.steps[min(int(t.count.Add(1)), len(t.steps))-1].Reply(ctx, request)
}

// Slow is a step that takes its time, as a real model does.
type Slow struct {
	Delay time.Duration
	Step  Step
}

// Reply answers after the delay.
func (s Slow) Reply(ctx context.Context, request *Request) Reply {
	select {
	case <-time.After(s.Delay):
		return s.Step.Reply(ctx, request)
	case <-ctx.Done():
		return Reply{}
	}
}

// Held is a step that keeps its requests waiting until it is released.
type Held struct {
	step              Step
	reached, released chan struct{}
	reach, release    sync.Once
}

// Hold returns step, held.
func Hold(step Step) *Held {
	return &Held{step: step, reached: make(chan struct{}), released: make(chan struct{})}
}

// Reached is closed when the first request for this step arrives.
func (h *Held) Reached() <-chan struct{} { return h.reached }

// Release lets the waiting requests, and all later ones, be answered.
func (h *Held) Release() { h.release.Do(func() { close(h.released) }) }

// Reply answers once the step is released.
func (h *Held) Reply(ctx context.Context, request *Request) Reply {
	h.reach.Do(func() { close(h.reached) })
	select {
	case <-h.released:
		return h.step.Reply(ctx, request)
	case <-ctx.Done():
		return Reply{}
	}
}
