package server

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/team"
	"github.com/mcpsubagents/mcp-subagents/internal/team/direct"
)

// Task is one job for one worker or batch. Its fields are AgentCreate's arguments, and only Prompt is required.
type Task struct {
	Prompt string
	// Name makes the task safe to run again: while a worker of this name with the same task is unfinished, or nobody
	// has had its result, Run joins that worker. So a program that died goes on where it was.
	Name string
	// Type is the template's.
	Type string
	// Model can be a list with commas if there are Attempts.
	Model string
	// Check is a command that must pass before the worker is done. Giving it approves it, so never take it from
	// untrusted input. It still runs in the sandbox.
	Check string
	// OutputSchema is a JSON Schema that the answer must fit.
	OutputSchema json.RawMessage
	// Items makes it a batch, which runs the task once for each. In Prompt and Check, {item} stands for the item.
	// A list that is empty but not nil is an error.
	Items []string
	// ItemsFrom makes it a batch over "files:GLOB", "rows:PATH" or "agent:NAME", in place of Items.
	ItemsFrom string
	// Attempts, from 2 to 8, runs the task in that many worktrees, and Check picks the winner. Its changes stay in its worktree
	// until they are merged.
	Attempts int
}

// Result is how a task ended.
type Result struct {
	// ID is the worker's.
	ID string
	// Status is "done" for success. Otherwise it is "failed", "stopped" or "paused", or "running" if a worker that it
	// created is paused.
	Status string
	// StopReason is "completed", or what else ended it, such as "max_iters".
	StopReason string
	// ResumesAt is when the limit resets, if that is known of one that has paused it. Unless auto_resume is off, the worker
	// then goes on in the Server, or in the next one on its store.
	ResumesAt time.Time
	// Error says why it is not done, and what to do.
	Error string
	// Response is the answer. Of a batch it is JSON Lines with a row for each item, or the answer of the attempt that won.
	Response string
	// Batch is nil unless the task had items or attempts.
	Batch *BatchCounts
	// Output is the answer that fits the task's OutputSchema.
	Output json.RawMessage
	// FilesChanged and Refused are what the server saw: files that it changed, and calls that were not allowed.
	FilesChanged, Refused []string
	Usage                 Usage
}

// BatchCounts counts a batch's items or attempts. One that was stopped counts as failed, and one that never started as unfinished.
type BatchCounts struct {
	Total, Done, Failed, Unfinished int
}

// Usage is the provider's own count of a worker's model calls.
type Usage struct {
	// InputTokens includes CachedTokens.
	Steps, InputTokens, CachedTokens, OutputTokens int64
	// CostUSD is nil if the model's price is not known.
	CostUSD *float64
	// UnpricedSteps is how many steps CostUSD leaves out, because they ran on a model of unknown price.
	UnpricedSteps int64
}

// Run gives a task to a worker, without MCP, and waits until it ends. A worker that fails is no error: see
// [Result.Status]. Nobody is there to approve, so a call that would ask is refused.
//
// If ctx ends first, the worker is stopped, and Run returns what it had with ctx's error.
// If the Server is closed first, the worker stays in the store to go on.
func (s *Server) Run(ctx context.Context, task Task) (Result, error) {
	if s.working.Err() != nil {
		return Result{}, errClosed
	}
	ctx, cancel := s.bound(ctx)
	defer cancel()
	outcome, err := direct.Run(ctx, s.app.Team, team.LocalUser, team.CreateRequest{
		Name: task.Name, Prompt: task.Prompt, Type: task.Type, Model: task.Model, Check: task.Check, OutputSchema: string(task.OutputSchema),
		Items: task.Items, ItemsFrom: task.ItemsFrom, Attempts: task.Attempts,
	}, direct.Callbacks{})
	if len(outcome.Report.Agents) == 0 {
		return Result{}, err
	}
	_ = s.app.Team.Confirm(ctx, outcome.Delivery) // or else a later Run of the same task is given this result too
	e := outcome.Report.Agents[0]
	return Result{
		ID: e.ID, Status: string(e.Status), StopReason: string(e.StopReason), Error: e.Error, Response: e.Response, Output: e.Output,
		FilesChanged: e.Evidence.FilesChanged, Refused: e.Evidence.Refused, Usage: Usage(e.Usage), ResumesAt: e.ResumesAt,
		Batch: (*BatchCounts)(e.Batch),
	}, err
}
