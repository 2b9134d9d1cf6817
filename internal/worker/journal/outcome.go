package journal

import (
	"encoding/json"

	"github.com/mcpsubagents/mcp-subagents/internal/text/remedy"
)

// Reason says why an agent is paused or finished.
type Reason string

// The reasons, by the status that they go with.
const (
	Completed Reason = "completed" // done

	Budget      Reason = "budget" // paused
	Quota       Reason = "quota"
	Unreachable Reason = "unreachable"
	Stale       Reason = "stale"
	Failing     Reason = "failing"

	MaxIters         Reason = "max_iters" // failed
	LoopDetected     Reason = "loop_detected"
	ProviderError    Reason = "provider_error"
	Rejected         Reason = "rejected"
	CheckFailed      Reason = "check_failed"
	InvalidOutput    Reason = "invalid_output"
	DependencyFailed Reason = "dependency_failed"
	CrashLoop        Reason = "crash_loop"
	ItemsFailed      Reason = "items_failed"

	Stopped Reason = "stopped" // stopped
	Expired Reason = "expired"
)

// Evidence is what the server saw a worker do, whatever its model claims.
type Evidence struct {
	FilesChanged []string `json:"files_changed,omitempty"`
	Refused      []string `json:"refused,omitempty"`
	// MovedAside has a line for each protected path that a command made: the path, and where it was moved to.
	MovedAside []string `json:"moved_aside,omitempty"`
	Check      *Check   `json:"check,omitempty"`
}

// Work is a worker's result so far. It is stored beside the journal, so that a report need not replay the entries.
type Work struct {
	Response string
	Output   json.RawMessage // the final answer, if it was validated against an output schema
	Evidence Evidence
}

// Progress says where a worker stands after a commit. Activity and Work are stored, for reports to show.
type Progress struct {
	Activity string // the call under way, such as "Grep TODO"
	Work     *Work  // nil if it has not changed
	// CallsOpen says that tool calls still lack their results. Mail and limits wait for those, so the Inbox has only Signals.
	CallsOpen bool
}

// Inbox is what the store answers a commit with: what has happened outside the worker that it must act on.
type Inbox struct {
	Mail    []Mail         // unread, oldest first
	Spent   remedy.Problem // which limit on spending is reached, if one is
	Signals int64          // counts the events that could end a wait
}

// Ending says how a run ends, or why it pauses.
type Ending struct {
	Reason  Reason
	Problem remedy.Problem
	Work    Work
	// ResetsAt is when the limit that pauses it resets, in epoch milliseconds. It is 0 if there is none, or that is not known.
	ResetsAt int64
}
