package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/leader"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

const (
	batchItems  = "files:{CHANGELOG,CONTRIBUTING,README}.md"
	batchPrompt = "Read the first line of {item}. Say what its title is, in one short sentence of plain text."
)

// batch runs one task over several files, and shows its table.
func (d *demo) batch(ctx context.Context) error {
	d.heading("Run one task over many files, as one batch")
	d.aside("items_from: "+batchItems, "It is the same two calls for 10,000 files.")
	prompt := batchPrompt
	if d.model != nil {
		prompt += " " + d.model.Script(scripted.Func(readFirstLine), scripted.Func(tellTitle)).String()
	}
	args := leader.Args{"name": "titles", "prompt": prompt, "subagent_type": "explorer", "items_from": batchItems}
	if _, err := d.client.Call(ctx, "AgentCreate", args); err != nil {
		return err
	}
	agent, err := d.await(ctx, "titles")
	if err != nil {
		return err
	}
	if agent.Status != "done" {
		return trouble(agent)
	}
	rows := 0
	for line := range strings.Lines(agent.Response) {
		var row struct{ Item, Agent, Response string }
		if err := json.Unmarshal([]byte(line), &row); err != nil {
			return err
		}
		d.row(row.Agent, fmt.Sprintf("%-17s%s", row.Item, strings.Join(wrap(row.Response), " ")))
		rows++
	}
	d.title(fmt.Sprintf("All %d rows came back in one answer.", rows))
	return nil
}

func readFirstLine(r *scripted.Request) scripted.Reply {
	_, rest, _ := strings.Cut(r.Heard(), "the first line of ")
	file, _, _ := strings.Cut(rest, ". ")
	return scripted.Call("Read", map[string]any{"file_path": file, "limit": 1})
}

func tellTitle(r *scripted.Request) scripted.Reply {
	_, rest, _ := strings.Cut(r.Last().Text, "# ")
	title, _, _ := strings.Cut(rest, "\n")
	return scripted.Say("Its title is " + title + ".")
}
