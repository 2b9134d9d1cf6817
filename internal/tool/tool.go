// Package tool defines Tool, the one type for everything that a model can call. The packages below it hold the
// built-in tools. The public package tools has the simpler form that Go programs give, which is converted to this one.
package tool

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/args"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
)

// A Tool is a function that a worker's model, or the leader, can call.
type Tool struct {
	Definition
	// FullName is the name of an MCP tool before it was shortened to fit, if it was. Rules match either name.
	FullName string
	// Annotations are shown to MCP clients. Only the leader's tools have them.
	Annotations Annotations
	Effect      Effect
	// Prepare decodes the arguments and describes what the call would touch, so that the gate can decide on it.
	// It must change nothing: the Run that it returns does the work, and is called only if the call is allowed.
	Prepare func(context.Context, Call) (policy.Action, Run, error)
	// Preview, if set, describes the change that a prepared call would make, for whoever is asked to approve it.
	// It must change nothing, and show nothing that Read may not read.
	Preview func(Call) string
	// Recover, if set, returns what is known of a Once call that was interrupted, and clears up after it.
	Recover func(context.Context, Call) Result
}

// Definition is the part of a Tool that a model is sent. Its JSON form is stored in the journal.
type Definition struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"schema"`
	Server      string          `json:"server,omitempty"` // the alias of its MCP server, if it is from one
}

// Annotations are MCP's hints about a tool, by which a client decides what to confirm with its user.
type Annotations struct {
	Title                                        string
	ReadOnly, Destructive, Idempotent, OpenWorld bool
}

// Effect says what running a tool twice would do, which decides how its calls are ordered and recovered.
type Effect int

const (
	// Once calls run in order. Their start is stored first, so that none is made again after a crash.
	Once Effect = iota
	// Repeatable calls run in order, and again after a crash. Their effect is stored under the call's key, so it
	// happens only once.
	Repeatable
	// ReadOnly calls run at the same time as neighbouring read-only calls, and again after a crash.
	ReadOnly
)

// Run makes a call that the gate has allowed. An error is the tool's failure, which the model sees.
type Run func(context.Context) (Result, error)

// Call is one call of a tool, with what the tool may know of the worker that makes it.
type Call struct {
	// Key identifies the call: it is the same after a crash, and no other call has it.
	Key       string
	Arguments json.RawMessage
	// Guard holds the worker's directory and permissions.
	Guard *policy.Guard
	// Grants returns what approvals allow at this moment: the team's grants, and the hosts that were approved for this call.
	// It may be called once the call is allowed, and for as long as anything that it started runs. Nil means none.
	Grants func(context.Context) ([]policy.Grant, error)
	// Files maps each file that the worker has read or written to its version at that time. Tools must not change it.
	Files map[string]string
	// Tasks is the worker's task list. Tools must not change it, but return changes in the Result.
	Tasks []tasklist.Task
	// Shell is what the worker's last command left for the next.
	Shell ShellState
	// Limit is the number of bytes of a result's text that will reach the model.
	Limit int
	// Deadline is the WaitUntil that this call returned when it last ran, if it did.
	Deadline time.Time
	// Approved says that a person gave this very call, as with a check that they typed. It then asks nobody, but
	// whatever refuses a call still does.
	Approved bool
}

// Result is the outcome of a call.
type Result struct {
	Text   string
	Failed bool
	Images []Image
	// Files gives the version of each file that the call read or wrote, by its real path.
	Files map[string]string
	// Changed lists the real paths of the files that the call changed.
	Changed []string
	// MovedAside has a line for each protected path that a command made: the path, and where it was moved to.
	MovedAside []string
	// Tasks holds the tasks that the call added or changed.
	Tasks []tasklist.Task
	// Shell, if set, replaces the state that later calls are given.
	Shell *ShellState
	// ExitCode is a command's exit status.
	ExitCode int
	// Instructions says that the text tells the worker how to work, as a skill does, so that a summary must keep it.
	Instructions bool
	// Waited says that the call was a wait, so that repeating it does not count as a loop.
	Waited bool
	// WaitUntil, if set, means that there is no result yet. The worker gives up its slot, and the call runs again when
	// something happens in its team or that time comes.
	WaitUntil time.Time
}

// ShellState is what a worker's commands carry over, also to another process. Its JSON form is stored in the journal.
type ShellState struct {
	// Dir is where the next command starts, as the worker would write it. It is empty at the top.
	Dir string `json:"dir,omitempty"`
	// Session identifies the session that has the worker's background commands and temporary files.
	Session string `json:"session,omitempty"`
	// Running lists the ids of the commands that were running in that session after the last call.
	Running string `json:"running,omitempty"`
	// UsesTemporary says that a command line in that session has named the temporary folder.
	UsesTemporary bool `json:"uses_temporary,omitempty"`
	// Background and Left count the ids that were given to background commands, and to what other commands left running.
	Background int `json:"background,omitempty"`
	Left       int `json:"left,omitempty"`
}

// Image is a picture for the model to see. Its JSON form is stored in the journal.
type Image struct {
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// New returns a tool whose schema comes from the struct In, and whose arguments are decoded into it by package args.
func New[In any](name, description string, effect Effect, prepare func(Call, In) (policy.Action, Run, error)) Tool {
	arguments := args.For[In]()
	return Tool{
		Definition: Definition{Name: name, Description: description, Schema: arguments.Schema()},
		Effect:     effect,
		Prepare: func(_ context.Context, call Call) (policy.Action, Run, error) {
			in, err := arguments.Decode(call.Arguments)
			if err != nil {
				return policy.Action{}, nil, err
			}
			return prepare(call, in)
		},
	}
}
