package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Outcome is what a command, or the commands of a turn, did to the files. Its JSON form is stored until its agent's evidence has it.
type Outcome struct {
	// Key is that of the tool call, and empty for a turn.
	Key string `json:"key"`
	// Changed lists the files that it changed, made or deleted, as its worker would write them.
	Changed []string `json:"changed,omitempty"`
	// MovedAside has a line for each protected path that was moved aside or put back.
	MovedAside []string `json:"moved_aside,omitempty"`
}

func (l Ledger) outcomesFile(agent string) string {
	return filepath.Join(l.dir, "finished", agent+".jsonl")
}

func (l Ledger) addOutcome(agent string, outcome Outcome) error {
	if len(outcome.Changed) == 0 && len(outcome.MovedAside) == 0 {
		return nil
	}
	line, err := json.Marshal(outcome)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(l.outcomesFile(agent)), 0o700); err != nil {
		return err
	}
	return appendTo(l.outcomesFile(agent), append(line, '\n'))
}

// HasOpen reports whether an agent has an open entry.
func (l Ledger) HasOpen(agent string) bool {
	return slices.ContainsFunc(l.entryNames(), func(name string) bool { return agentOf(name) == agent })
}

// Await returns once an agent has no open entry, or ctx is done.
func (l Ledger) Await(ctx context.Context, agent string) {
	awaitNot(ctx, func() bool { return l.HasOpen(agent) })
}

// AwaitTurn is Await, but does not wait for lasting entries.
func (l Ledger) AwaitTurn(ctx context.Context, agent string) {
	awaitNot(ctx, func() bool {
		return slices.ContainsFunc(l.entryNames(), func(name string) bool {
			if agentOf(name) != agent {
				return false
			}
			_, err := os.Stat(filepath.Join(l.dir, "running", name, lastingFile))
			return err != nil
		})
	})
}

func awaitNot(ctx context.Context, holds func() bool) {
	for holds() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(5 * retryDelay):
		}
	}
}

// Outcomes returns the outcomes of an agent's commands that changed something, the oldest first.
func (l Ledger) Outcomes(agent string) (outcomes []Outcome) {
	data, _ := os.ReadFile(l.outcomesFile(agent)) // most agents have none
	for line := range bytes.Lines(data) {
		var outcome Outcome
		if json.Unmarshal(line, &outcome) == nil { // a kill may have cut a line short
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes
}

// Forget drops an agent's outcomes.
func (l Ledger) Forget(agent string) { _ = os.Remove(l.outcomesFile(agent)) }
