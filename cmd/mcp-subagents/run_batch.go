package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpsubagents/mcp-subagents/internal/db"
	"github.com/mcpsubagents/mcp-subagents/internal/team"
)

// readBatchFlags checks the flags of a batch, before the settings are read. It takes a list of models out of --model and leaves
// the first, because that flag is also the setting for the default model.
func (j *job) readBatchFlags(cmd *cobra.Command, words []string) error {
	j.ItemsFrom = strings.TrimSpace(j.ItemsFrom)
	switch {
	case cmd.Flag("items-from").Changed && j.ItemsFrom == "": // An unset variable in a script must not change the job.
		return errors.New("--items-from is empty: give files:GLOB, rows:PATH, agent:NAME, or - for the lines of standard input")
	case cmd.Flag("attempts").Changed && j.Attempts == 0:
		return errors.New("--attempts must be from 2 to 8, not 0; leave it out for one")
	case j.ItemsFrom == "-" && isStdin(words):
		return errors.New("standard input cannot be both the items and the prompt: give the prompt as an argument")
	}
	model := cmd.Flag("model").Value
	if !strings.Contains(model.String(), ",") {
		return nil
	}
	j.Model = model.String()
	first, _, _ := strings.Cut(strings.Trim(j.Model, ", "), ",")
	return model.Set(strings.TrimSpace(first))
}

// readPipedItems makes an item of each line of standard input that is not blank, if --items-from asks for that.
func (j *job) readPipedItems(c *cli) error {
	if j.ItemsFrom != "-" {
		return nil
	}
	input, err := c.textOf([]string{"-"})
	if err != nil {
		return err
	}
	j.ItemsFrom = ""
	for line := range strings.Lines(input) {
		if strings.TrimSpace(line) != "" {
			j.Items = append(j.Items, strings.TrimRight(line, "\r\n"))
		}
	}
	if len(j.Items) == 0 {
		return errors.New("--items-from -: standard input has no items; give one on each line")
	}
	return nil
}

// quietProgress returns a callback that writes a batch's counts for a log: only when they have changed, and at most every 10 s.
func (tc *teamClient) quietProgress() func(*db.Agent) {
	const interval = 10 * time.Second
	var shown db.Batch
	last := time.Now()
	return func(a *db.Agent) {
		if a.Batch != shown && !a.Finished && time.Since(last) >= interval {
			tc.err.Printf("%s: %s", a.Name, team.CountsOf(a).Text())
			shown = a.Batch
			last = time.Now()
		}
	}
}
