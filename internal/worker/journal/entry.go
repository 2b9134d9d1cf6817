// Package journal defines a worker's append-only log (entry.go), and the [State] that its entries fold into (state.go).
// A running worker and one that recovers from a crash apply the same entries, so they reach the same state. summary.go
// says what outlives a summary, outcome.go has what the loop and the store tell each other, live.go what shows of a reply
// before it is stored, and wrap.go the tags around what other agents wrote.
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
	Mail    []Mail   `json:"mail,omitempty"`
	Notice  *Notice  `json:"notice,omitempty"`
	Reply   *Reply   `json:"reply,omitempty"`
	Started *Started `json:"started,omitempty"`
	Waiting *Waiting `json:"waiting,omitempty"`
	Result  *Result  `json:"result,omitempty"`
	Check   *Check   `json:"check,omitempty"`
	Summary *Summary `json:"summary,omitempty"`
	// Changed lists files that the worker's commands changed, which is learnt some time after their results.
	Changed []string `json:"changed,omitempty"`
}

// Encode returns the stored form. It adds no escapes, so a provider's raw JSON can be sent back unchanged.
func (e Entry) Encode() (string, error) {
	data, err := text.JSON(e)
	return string(data), err
}

// Setup is the first entry: the system prompt and tools of every request, and the tasks that the worker starts with.
type Setup struct {
	System string            `json:"system"`
	Tools  []tool.Definition `json:"tools,omitempty"`
	Tasks  []tasklist.Task   `json:"tasks,omitempty"`
	// Introduction opens the first message. It holds what differs between workers, so that they can share System.
	Introduction string `json:"introduction,omitempty"`
}

// Begin opens a run, which lasts until the agent is finished. Waking a finished agent starts another.
type Begin struct {
	Agent string `json:"agent"` // where a fork starts, this differs from that of the Begin before
	Run   int    `json:"run"`
	Seen  bool   `json:"seen,omitempty"` // the last run's response was delivered, so this one's starts empty
}

// MailKind says who sent a message, and why.
type MailKind string

// The kinds of mail.
const (
	Assignment  MailKind = "assignment" // the prompt that the agent was created with
	Instruction MailKind = "order"      // a message from the leader or the agent's creator
	Chat        MailKind = "chat"       // a message from any other worker
	Results     MailKind = "results"    // what dependencies or children answered
)

// Mail is a message to a worker, as its model reads it. All the mail of one entry makes one user message.
type Mail struct {
	ID   int64    `json:"id"`
	Kind MailKind `json:"kind"`
	From string   `json:"from"`
	Text string   `json:"text"`
}

// NoticeKind says why the server sent the model a Notice.
type NoticeKind string

// The kinds of notice.
const (
	NoticeInfo        NoticeKind = "inform"       // a fact about its environment
	NoticeContinue    NoticeKind = "continue"     // its reply was cut by the output limit
	NoticeRetry       NoticeKind = "retry"        // its reply was empty, or a call written as text
	NoticeRepeating   NoticeKind = "repeating"    // it seems to be in a loop
	NoticeWrapUp      NoticeKind = "wrap_up"      // it has no steps left
	NoticeCheckFailed NoticeKind = "check_failed" // the check failed on its answer
	NoticeBadOutput   NoticeKind = "bad_output"   // its answer does not fit output_schema

	NoticeInstructions NoticeKind = "instructions" // the project's for files that it has used, or a hook's
)

// Notice is a user message from the server itself.
type Notice struct {
	Kind NoticeKind `json:"kind"`
	Text string     `json:"text"`
	// Sources names the files that a notice of instructions is from.
	Sources []string `json:"sources,omitempty"`
}

// Defect says what is wrong with a reply that is neither a final answer nor a set of calls to run.
type Defect string

// The defects of a reply.
const (
	Cut        Defect = "cut"          // the output limit ended it
	Empty      Defect = "empty"        // it has no text and no calls
	CallAsText Defect = "call_as_text" // it ends in a tool call, written out as text
	Filtered   Defect = "filtered"     // the provider withheld it, or the model refused
)

// Reply is what the model said in one step.
type Reply struct {
	At     int64           `json:"at"` // epoch milliseconds
	Model  string          `json:"model"`
	Text   string          `json:"text,omitempty"`
	Calls  []Call          `json:"calls,omitempty"`
	Raw    json.RawMessage `json:"raw,omitempty"` // what the provider needs back, such as signed thinking
	Defect Defect          `json:"flaw,omitempty"`
	Usage  Usage           `json:"usage"`
	// DroppedThinking says that the provider refused the thinking of the earlier replies, so it is never sent again.
	DroppedThinking bool `json:"dropped_thinking,omitempty"`
	// Notes tell a person what had to be changed in the request. One that is in State.Notes is not stored again.
	Notes []string `json:"notes,omitempty"`
}

// Call is a tool call, with its arguments exactly as the model wrote them.
type Call struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Usage counts model calls, and their tokens as the provider counted them, or else as estimated.
type Usage struct {
	Steps        int64    `json:"steps,omitempty"`
	InputTokens  int64    `json:"input_tokens,omitempty"`
	CachedTokens int64    `json:"cached_tokens,omitempty"`
	OutputTokens int64    `json:"output_tokens,omitempty"`
	CostUSD      *float64 `json:"cost_usd,omitempty"` // nil where no price is known
	// UnpricedSteps is, in a sum of calls, how many of them CostUSD leaves out.
	UnpricedSteps int64 `json:"unpriced_steps,omitempty"`
}

// Started is stored before a call with side effects runs, so that it never runs twice.
type Started struct {
	Call int `json:"call"` // its index among the last reply's calls, as in Waiting and Result
}

// Waiting stores the deadline of a call that waits, so that the call keeps it each time that it is woken.
type Waiting struct {
	Call  int   `json:"call"`
	Until int64 `json:"until"` // epoch milliseconds
}

// Result is the outcome of a call. Most of its fields are those of tool.Result.
type Result struct {
	Call    int               `json:"call"`
	Text    string            `json:"text"`
	Failed  bool              `json:"failed,omitempty"`
	Images  []tool.Image      `json:"images,omitempty"`
	Files   map[string]string `json:"files,omitempty"` // the version of each file that the call read or wrote
	Changed []string          `json:"changed,omitempty"`
	Tasks   []tasklist.Task   `json:"tasks,omitempty"` // those that are new or changed
	Waited  bool              `json:"waited,omitempty"`
	Refused string            `json:"refused,omitempty"` // the call's summary, if it was not allowed
	Denied  bool              `json:"denied,omitempty"`  // its approval was denied
	Stop    string            `json:"stop,omitempty"`    // why a hook ends the run

	MovedAside   []string         `json:"moved_aside,omitempty"`
	Instructions bool             `json:"instructions,omitempty"`
	Shell        *tool.ShellState `json:"shell,omitempty"`
}
