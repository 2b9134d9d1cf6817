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

	MaxIters         Reason = "max_iters" // failed
	LoopDetected     Reason = "loop_detected"
	ProviderError    Reason = "provider_error"
	Rejected         Reason = "rejected"
	FailedCheck      Reason = "check_failed"
	InvalidOutput    Reason = "invalid_output"
	DependencyFailed Reason = "dependency_failed"
	CrashLoop        Reason = "crash_loop"

	Stopped Reason = "stopped" // stopped
	Expired Reason = "expired"
)

// Evidence is what the server saw a worker do.
type Evidence struct {
	FilesChanged []string `json:"files_changed,omitempty"`
	Refused      []string `json:"refused,omitempty"`
	Check        *Check   `json:"check,omitempty"`
}

// Product is what a worker has to show. It is stored beside the journal, so that a report needs no fold.
type Product struct {
	Response string
	Output   json.RawMessage
	Evidence Evidence
}

// Progress is what a commit tells onlookers.
type Progress struct {
	Activity string
	Product  *Product // nil if it is as before
}

// News is what a commit tells the worker.
type News struct {
	Mail    []Letter       // unread, oldest first
	Spent   remedy.Problem // which limit on spending is reached, if one is
	Signals int64          // counts the events that could end a wait
}

// Ending is how a run ends.
type Ending struct {
	Reason  Reason
	Problem remedy.Problem
	Product Product
}
