package leader

import (
	"encoding/json"
	"slices"
)

// Report is the answer of most tools, written here from the documented format and not from the server's types.
type Report struct {
	Answer `json:"-"`

	Team        string     `json:"team"`
	TeamCostUSD *float64   `json:"team_cost_usd"`
	Agents      []Agent    `json:"agents"`
	Messages    []Message  `json:"messages"`
	Approvals   []Approval `json:"approvals"`
	NextOffset  int        `json:"next_offset"`
	Notes       []string   `json:"notes"`
}

// Agent is one worker's entry in a report.
type Agent struct {
	ID         string          `json:"id"`
	Name       string          `json:"name"`
	Type       string          `json:"type"`
	Model      string          `json:"model"`
	Status     string          `json:"status"`
	StopReason string          `json:"stop_reason"`
	ResumesAt  string          `json:"resumes_at"`
	Activity   string          `json:"activity"`
	Task       string          `json:"task"`
	UpdatedAt  string          `json:"updated_at"`
	Changes    string          `json:"changes"`
	Response   string          `json:"response"`
	NextOffset int             `json:"next_offset"`
	Output     json.RawMessage `json:"output"`
	Error      string          `json:"error"`
	Usage      Usage           `json:"usage"`
	Evidence   Evidence        `json:"evidence"`
}

// Usage is what a worker has spent.
type Usage struct {
	Steps        int      `json:"steps"`
	InputTokens  int      `json:"input_tokens"`
	CachedTokens int      `json:"cached_tokens"`
	OutputTokens int      `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd"`
}

// Evidence is what the server saw a worker do.
type Evidence struct {
	FilesChanged []string `json:"files_changed"`
	Refused      []string `json:"refused"`
	MovedAside   []string `json:"moved_aside"`
	Check        *Check   `json:"check"`
}

// Check is the outcome of a worker's check command.
type Check struct {
	Tampered []string `json:"tampered"`
	Command  string   `json:"command"`
	ExitCode *int     `json:"exit_code"`
	Output   string   `json:"output"`
}

// Message is a worker's message to the leader.
type Message struct {
	From    string `json:"from"`
	Content string `json:"content"`
}

// Approval is a call that waits for an answer.
type Approval struct {
	ID          string `json:"id"`
	Agent       string `json:"agent"`
	Tool        string `json:"tool"`
	Summary     string `json:"summary"`
	Reason      string `json:"reason"`
	Preview     string `json:"preview"`
	NeedsPerson bool   `json:"needs_person"`
}

// Page is AgentRead's answer.
type Page struct {
	Agent      string `json:"agent"`
	View       string `json:"view"`
	Text       string `json:"text"`
	NextOffset int    `json:"next_offset"`
}

// Report reads the answer as a report.
func (a Answer) Report() (Report, error) {
	report := Report{Answer: a}
	err := json.Unmarshal(a.Structured, &report)
	return report, err
}

// Agent returns the first entry with that name or id.
func (r Report) Agent(name string) (Agent, bool) {
	i := slices.IndexFunc(r.Agents, func(a Agent) bool { return a.Name == name || a.ID == name })
	if i < 0 {
		return Agent{}, false
	}
	return r.Agents[i], true
}

// Finished reports whether the agent has ended, well or not.
func (a Agent) Finished() bool {
	return a.Status == "done" || a.Status == "failed" || a.Status == "stopped"
}

// State is the status with its stop reason, such as "running" or "failed/max_iters".
func (a Agent) State() string {
	if a.StopReason == "" {
		return a.Status
	}
	return a.Status + "/" + a.StopReason
}
