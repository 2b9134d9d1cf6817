// Package spec defines the settings that an agent was created with. Any process can rebuild it from these and its journal.
package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/worker/tasklist"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/catalog"
	"github.com/mcpsubagents/mcp-subagents/templates"
)

// Spec is fixed when its agent is created. Its JSON form is the stored format.
type Spec struct {
	// Template is the snapshot, with the isolation, check and output schema that the agent was asked for.
	Template           templates.Template `json:"template"`
	Defaults           Defaults           `json:"defaults,omitzero"`
	Placeholders       Placeholders       `json:"placeholders"`
	Tools              catalog.Toolset    `json:"tools"`
	Permissions        []policy.Context   `json:"permissions,omitempty"` // its own permissions, then those of each worker above it
	Forbid             []policy.Rule      `json:"forbid,omitempty"`
	IgnoresLeaderRules bool               `json:"apart,omitempty"` // none of Permissions takes the leader's rules
	Sandbox            string             `json:"sandbox"`         // auto, required or off
	SandboxAccess      SandboxAccess      `json:"openings,omitzero"`
	Confined           bool               `json:"confined,omitempty"` // its server has several users
	Models             []string           `json:"models,omitempty"`   // its own, then the fallbacks
	DependsOn          []string           `json:"depends_on,omitempty"`
	ForkOf             string             `json:"fork_of,omitempty"`
	ParentSession      string             `json:"parent_session,omitempty"`
	Imported           bool               `json:"imported,omitempty"`
	// Untrusted says that its template, or that of a worker above it, came from a workspace without trust.
	Untrusted bool `json:"untrusted,omitempty"`
	// CheckApproved says that a person gave Template.Check, which approves it.
	CheckApproved bool `json:"check_approved,omitempty"`
	// Batch is set for a batch, whose members each get the rest of its spec.
	Batch Batch `json:"batch,omitzero"`
	// BatchCheck is, for a member, its batch's check. Template.Check is that with the member's item filled in.
	BatchCheck string `json:"batch_check,omitempty"`
}

// Batch is what a batch needs to make its members.
type Batch struct {
	ItemsFrom string `json:"items_from,omitempty"` // as it was asked for
	Source    string `json:"source,omitempty"`     // the id of the agent that ItemsFrom names, if it names one
	// OnlySource says that the batch depends on Source only for its items, so its members are not sent that result.
	OnlySource bool `json:"only_source,omitempty"`
	// Models are dealt to attempts in turn. Each is a model followed by its fallbacks.
	Models [][]string `json:"models,omitempty"`
}

// SandboxAccess is what the settings let a command have besides its working directories and the usual variables.
type SandboxAccess struct {
	Network  bool     `json:"network,omitempty"`
	Writable []string `json:"writable,omitempty"`
	Readable []string `json:"readable,omitempty"`
	EnvPass  []string `json:"env_pass,omitempty"`
}

// Within returns the part of a that other gives too, and reports whether that is all of a.
func (a SandboxAccess) Within(other SandboxAccess) (both SandboxAccess, whole bool) {
	whole = other.Network || !a.Network
	common := func(list, others []string) []string {
		kept := slices.DeleteFunc(slices.Clone(list), func(item string) bool { return !slices.Contains(others, item) })
		whole = whole && len(kept) == len(list)
		return kept
	}
	both = SandboxAccess{
		Network: a.Network && other.Network, Writable: common(a.Writable, other.Writable),
		Readable: common(a.Readable, other.Readable), EnvPass: common(a.EnvPass, other.EnvPass),
	}
	return both, whole
}

// Defaults are the template's own check and output schema, before AgentCreate overrode them. A fork starts from these.
type Defaults struct {
	Check        string          `json:"check,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
}

// Placeholders are the values for the system prompt template.
type Placeholders struct {
	TeamName          string `json:"team_name,omitempty"`
	TeamDescription   string `json:"team_description,omitempty"`
	MemberName        string `json:"member_name,omitempty"`
	MemberDescription string `json:"member_description,omitempty"`
	LeaderName        string `json:"leader_name,omitempty"`
}

// WebOnly reports whether the worker is offered no file, shell or MCP tool.
func (s Spec) WebOnly() bool {
	reachesFiles := func(name string) bool {
		return slices.Contains([]string{"Read", "Write", "Edit", "Glob", "Grep", "Bash"}, name)
	}
	return !slices.ContainsFunc(s.Tools.Names, reachesFiles) && len(s.Template.MCPServers) == 0 && len(s.Tools.SharedServers()) == 0
}

// Tasks returns the task list that the worker starts with.
func (s Spec) Tasks() []tasklist.Task {
	var tasks []tasklist.Task
	for _, seed := range s.Template.TasksContext.Tasks {
		tasks = append(tasks, tasklist.Task(seed))
	}
	for i := range tasks {
		if tasks[i].ID == "" {
			tasks[i].ID = tasklist.NextID(tasks)
		}
		tasks[i].State = cmp.Or(tasks[i].State, tasklist.Pending)
	}
	return tasks
}

// Decode reads the stored form.
func Decode(data []byte) (Spec, error) {
	var s Spec
	if err := json.Unmarshal(data, &s); err != nil {
		return s, fmt.Errorf("an agent's recipe is damaged: %w", err)
	}
	return s, nil
}
