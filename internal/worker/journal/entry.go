// Package journal defines a worker's log and the state that it folds into. Running and recovering are the same fold.
//
// The JSON form of these types is the stored format: fields may be added, but never renamed or given a new meaning.
package journal

import (
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// Entry is one record of the log. Exactly one field is set.
type Entry struct {
	Setup   *Setup   `json:"setup,omitempty"`
	Begin   *Begin   `json:"begin,omitempty"`
	Mail    []Letter `json:"mail,omitempty"`
	Notice  *Notice  `json:"notice,omitempty"`
	Reply   *Reply   `json:"reply,omitempty"`
	Started *Started `json:"started,omitempty"`
	Waiting *Waiting `json:"waiting,omitempty"`
	Result  *Result  `json:"result,omitempty"`
	Check   *Check   `json:"check,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
}

// Encode returns the stored form, in which a provider's raw JSON keeps its own escapes.
func (e Entry) Encode() (string, error) {
	data, err := text.JSON(e)
	return string(data), err
}

// Setup is what every request of a conversation starts with.
type Setup struct {
	System string            `json:"system"`
	Tools  []tool.Definition `json:"tools,omitempty"`
	Tasks  []tasklist.Task   `json:"tasks,omitempty"`
}

// Begin opens a run, which lasts until the agent is finished. Waking a finished agent starts another.
type Begin struct {
	Agent string `json:"agent"` // differs from the one before where a fork starts
	Run   int    `json:"run"`
	Seen  bool   `json:"seen,omitempty"` // the last run's response was delivered, so this one's starts empty
}

// LetterKind says where a letter comes from.
type LetterKind string

// The kinds of letter.
const (
	Assignment LetterKind = "assignment" // the prompt that the agent was created with
	Order      LetterKind = "order"      // a message from the leader or the agent's creator
	Chat       LetterKind = "chat"       // a message from any other worker
	Results    LetterKind = "results"    // what dependencies or children answered
)

// Letter is a stored message as the model reads it. The letters of one entry make one user message.
type Letter struct {
	ID   int64      `json:"id"`
	Kind LetterKind `json:"kind"`
	From string     `json:"from"`
	Text string     `json:"text"`
}

// NoticeKind says why the server speaks to the model.
type NoticeKind string

// The kinds of notice.
const (
	Inform      NoticeKind = "inform"       // of its surroundings
	Continue    NoticeKind = "continue"     // its reply was cut
	Retry       NoticeKind = "retry"        // its reply was of no use
	Repeating   NoticeKind = "repeating"    // it seems to be in a loop
	WrapUp      NoticeKind = "wrap_up"      // it has no steps left
	CheckFailed NoticeKind = "check_failed" // its answer does not stand
	BadOutput   NoticeKind = "bad_output"   // likewise
)

// Notice is a user message from the server itself.
type Notice struct {
	Kind NoticeKind `json:"kind"`
	Text string     `json:"text"`
}

// Flaw says why a reply is neither an answer nor a step.
type Flaw string

// The flaws of a reply.
const (
	Cut        Flaw = "cut"
	Empty      Flaw = "empty"
	CallAsText Flaw = "call_as_text"
	Filtered   Flaw = "filtered"
)

// Reply is what the model said in one step.
type Reply struct {
	At    int64           `json:"at"` // epoch milliseconds
	Model string          `json:"model"`
	Text  string          `json:"text,omitempty"`
	Calls []Call          `json:"calls,omitempty"`
	Raw   json.RawMessage `json:"raw,omitempty"` // what the provider needs back
	Flaw  Flaw            `json:"flaw,omitempty"`
	Usage Usage           `json:"usage"`
}

// Call is a tool call, with its arguments exactly as the model wrote them.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Usage counts model calls, and their tokens as the provider counted them.
type Usage struct {
	Steps        int64    `json:"steps,omitempty"`
	InputTokens  int64    `json:"input_tokens,omitempty"`
	CachedTokens int64    `json:"cached_tokens,omitempty"`
	OutputTokens int64    `json:"output_tokens,omitempty"`
	CostUSD      *float64 `json:"cost_usd,omitempty"` // nil where no price is known
}

// Started is stored before a call with side effects runs, so that it never runs twice.
type Started struct {
	Call int `json:"call"` // the index in the last reply
}

// Waiting keeps the deadline of a call that waits.
type Waiting struct {
	Call  int   `json:"call"`
	Until int64 `json:"until"` // epoch milliseconds
}

// Result closes a call.
type Result struct {
	Call    int               `json:"call"`
	Text    string            `json:"text"`
	Failed  bool              `json:"failed,omitempty"`
	Images  []tool.Image      `json:"images,omitempty"`
	Files   map[string]string `json:"files,omitempty"` // the versions that the worker now knows
	Changed []string          `json:"changed,omitempty"`
	Tasks   []tasklist.Task   `json:"tasks,omitempty"` // those that are new or changed
	Waited  bool              `json:"waited,omitempty"`
	Refused string            `json:"refused,omitempty"` // the call's summary, if it was not allowed
	Denied  bool              `json:"denied,omitempty"`  // somebody answered its approval with no
}

// Check is the outcome of the command that the server ran on an answer.
type Check struct {
	Command  string `json:"command"`
	ExitCode int    `json:"exit_code"`
	Output   string `json:"output,omitempty"`
	Refused  bool   `json:"refused,omitempty"`
}

// Summary stands in for the older part of the conversation from here on.
type Summary struct {
	Text  string `json:"text"`
	Keep  int    `json:"keep"` // how many of the latest messages stay
	Model string `json:"model"`
	Usage Usage  `json:"usage"`
}
