package anthropic

import (
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	highestMaxTokens = 64000
	claudeMaxTokens  = 32000
	otherMaxTokens   = 8192

	minThinkingBudget = 1024
)

// version is the version of a Claude, such as 406 for 4.6.
type version int

const (
	notClaude version = 0
	// withThinking is the first version that thinks. It is given a budget of tokens, as is a model that is no Claude.
	withThinking version = 307
	// withEffort is the first version that thinks adaptively, by an effort.
	withEffort version = 406
	// withoutSampling is the first version that takes no temperature. It also has the effort xhigh, and shows its
	// thinking only if it is asked to.
	withoutSampling version = 407
	// withoutDisabled is the first version in which Opus always thinks, and Sonnet at least between tool calls.
	withoutDisabled version = 505
	// newest stands for a Claude whose name has no version.
	newest version = 9999
)

// versionInName matches claude-3-7-sonnet, us.anthropic.claude-opus-4-20250514-v1:0, claude-haiku-4-5@20251001 and
// claude-sonnet-4.6. A date is no minor version.
var versionInName = text.Regexp(`claude-(?:[a-z]+-)?v?([1-9]\d?)(?:[-.](\d\d?))?(?:\D|$)`)

// versionOf reads the version in a model's name. A cloud serves only Claude by this API, even under an opaque name.
func (m *model) versionOf(name string) version {
	name = strings.ToLower(name)
	if match := versionInName().FindStringSubmatch(name); match != nil {
		major, _ := strconv.Atoi(match[1])
		minor, _ := strconv.Atoi(match[2]) // None means 0.
		return version(100*major + minor)
	}
	if m.cloud != nil || strings.Contains(name, "claude") {
		return newest
	}
	return notClaude
}

func inFamily(name, family string) bool {
	return strings.Contains(strings.ToLower(name), "claude-"+family)
}

// check refuses a setting that the model is known to refuse, as the provider would. The caller then clamps it or leaves
// it out, and tells the user, at the cost of no request.
func (m *model) check(settings wire.Settings) error {
	if settings.Effort == "" && !settings.HasTemperature {
		return nil
	}
	v := m.versionOf(settings.Model)
	if taken := effortsOf(settings.Model, v); settings.Effort != "" && !slices.Contains(taken, settings.Effort) {
		message := "the model takes these efforts: [" + strings.Join(taken, ", ") + "]"
		return &fault.Error{Kind: fault.Rejected, Setting: fault.Effort, Message: message}
	}
	thinking, _ := m.thinking(settings)
	if settings.HasTemperature && (v >= withoutSampling || (thinking != nil && thinking.Type != "disabled")) {
		return &fault.Error{Kind: fault.Rejected, Setting: fault.Temperature, Message: "the model takes no temperature here"}
	}
	return nil
}

func effortsOf(name string, v version) []string {
	if v != notClaude && v < withThinking {
		return []string{"none"}
	}
	efforts := []string{"low", "medium", "high", "max"}
	if v < withEffort {
		efforts = append(efforts, "minimal")
	}
	if v < withEffort || v >= withoutSampling {
		efforts = append(efforts, "xhigh")
	}
	alwaysThinks := inFamily(name, "fable") || inFamily(name, "mythos") || (inFamily(name, "opus") && v >= withoutDisabled)
	if !alwaysThinks {
		efforts = append(efforts, "none")
	}
	return efforts
}

// MaxTokens returns the max_tokens of a call. The API requires one.
func MaxTokens(call *wire.Call, options wire.Options) int {
	return (&model{options: options}).maxTokens(call.Settings)
}

func (m *model) maxTokens(settings wire.Settings) int {
	switch {
	case settings.MaxTokens > 0:
		return settings.MaxTokens
	case m.options.MaxOutput > 0:
		return min(m.options.MaxOutput, highestMaxTokens)
	case m.versionOf(settings.Model) == notClaude:
		return otherMaxTokens
	}
	return claudeMaxTokens
}

type thinkingConfig struct {
	Type         string `json:"type"`
	BudgetTokens int    `json:"budget_tokens,omitempty"`
	Display      string `json:"display,omitempty"`
}

type outputConfig struct {
	Effort string `json:"effort"`
}

// thinking returns the members of a request that ask for its effort. Either may be nil.
func (m *model) thinking(settings wire.Settings) (*thinkingConfig, *outputConfig) {
	v := m.versionOf(settings.Model)
	switch {
	case settings.Effort == "", v != notClaude && v < withThinking:
		return nil, nil
	case settings.Effort == "none" && inFamily(settings.Model, "sonnet") && v >= withoutDisabled:
		return &thinkingConfig{Type: "between_tools"}, nil
	case settings.Effort == "none": // From Claude 5 on, a request that says nothing gets thinking.
		return &thinkingConfig{Type: "disabled"}, nil
	case v >= withoutSampling:
		return &thinkingConfig{Type: "adaptive", Display: "summarized"}, &outputConfig{Effort: settings.Effort}
	case v >= withEffort:
		return &thinkingConfig{Type: "adaptive"}, &outputConfig{Effort: settings.Effort}
	}
	maxTokens := m.maxTokens(settings)
	if maxTokens <= minThinkingBudget { // The budget must be less than max_tokens.
		return nil, nil
	}
	percent := 80
	switch settings.Effort {
	case "minimal", "low":
		percent = 20
	case "medium":
		percent = 50
	}
	return &thinkingConfig{Type: "enabled", BudgetTokens: max(maxTokens*percent/100, minThinkingBudget)}, nil
}
