package llm

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

func refusal(message string) http.HandlerFunc {
	return status(http.StatusBadRequest, `{"error":{"message":`+quote(message)+`}}`)
}

func TestARefusedSettingIsChangedOnce(t *testing.T) {
	const supported = "Unsupported value: 'reasoning_effort' does not support '%s' with this model. Supported values are: %s."
	unsupported := refusal("Unsupported parameter: 'reasoning_effort' is not supported with this model.")
	for name, test := range map[string]struct {
		effort   string
		refusals []http.HandlerFunc
		sent     string // the last request's temperature and effort
		note     string
	}{
		"a temperature": {
			"low", []http.HandlerFunc{refusal("Unsupported parameter: 'temperature' is not supported with this model.")},
			`["low"]`, "does not take temperature 0.5, so it is left out",
		},
		"the nearest level that is named": {
			"minimal", []http.HandlerFunc{refusal(fmt.Sprintf(supported, "minimal", "'none', 'low', 'medium', and 'high'"))},
			`[0.5,"low"]`, "reasoning_effort minimal, so it gets low",
		},
		"some reasoning does not become none": {
			"low", []http.HandlerFunc{refusal(fmt.Sprintf(supported, "low", "'none' and 'high'"))}, `[0.5,"high"]`, "so it gets high",
		},
		"an extreme level":    {"max", []http.HandlerFunc{unsupported}, `[0.5,"high"]`, "so it gets high"},
		"every level":         {"xhigh", []http.HandlerFunc{unsupported, unsupported}, `[0.5]`, "xhigh, so it is left out"},
		"a level of no model": {"utmost", []http.HandlerFunc{unsupported}, `[0.5]`, "utmost, so it is left out"},
	} {
		t.Run(name, func(t *testing.T) {
			provider := scripted(append(test.refusals, fine())...)
			r := inProcess(provider, labAt(chatAPI), Options{})
			for worker := range 2 {
				reply := step(t, r, "lab/m", &Request{Messages: task().Messages, Temperature: new(0.5), ReasoningEffort: test.effort})
				equal(t, "sent", provider.last().body.Get("[temperature,reasoning_effort]").Raw, test.sent)
				contains(t, strings.Join(reply.Notes, "\n"), test.note)
				equal(t, "requests", provider.count(), len(test.refusals)+worker+1)
			}
			reply := step(t, r, "lab/m", &Request{Messages: task().Messages, Temperature: new(1.0), ReasoningEffort: "medium"})
			equal(t, "other values", provider.last().body.Get("[temperature,reasoning_effort]").Raw, `[1,"medium"]`)
			equal(t, "their notes", reply.Notes, nil)
		})
	}
}

func TestARefusalOfASettingThatWasNotSentIsFinal(t *testing.T) {
	provider := scripted(refusal("Unsupported parameter: 'temperature' is not supported with this model."))
	_ = fails(t, inProcess(provider, labAt(chatAPI), Options{}), fault.Rejected, task(), "lab/m")
	equal(t, "requests", provider.count(), 1)
}

func TestAChangeThatDoesNotHelpIsForgotten(t *testing.T) {
	refused := refusal("Unsupported parameter: 'temperature' is not supported with this model.")
	provider, request := scripted(refused, refused, fine()), task()
	r := inProcess(provider, labAt(chatAPI), Options{})
	request.Temperature = new(0.5)
	_ = fails(t, r, fault.Rejected, request, "lab/m")
	step(t, r, "lab/m", &request)
	holds(t, provider.last().body, "temperature", "0.5")
}

func TestTheCatalogueSavesARefusal(t *testing.T) {
	wanted := sampling{temperature: 0.5, hasTemperature: true, effort: "xhigh"}
	for name, test := range map[string]struct {
		listed catalogue.Model
		want   string
	}{
		"nothing is known": {catalogue.Model{}, "true xhigh"},
		"no temperature":   {catalogue.Model{NoTemperature: true}, "false xhigh"},
		"no reasoning":     {catalogue.Model{NoReasoning: true}, "true "},
		"other levels":     {catalogue.Model{Efforts: []string{"low", "high", "max"}}, "true high"},
	} {
		t.Run(name, func(t *testing.T) {
			sent := (&model{Model: test.listed}).samplingFor(wanted)
			equal(t, "sent", fmt.Sprint(sent.hasTemperature, " ", sent.effort), test.want)
		})
	}
}

func TestRefusedThinkingIsReportedAndLaterThinkingIsSent(t *testing.T) {
	answer := ok(streamAnthropic(twoCalls()))
	provider := scripted(answer, refusal("messages.1.content.0: Invalid `signature` in `thinking` block"), answer)
	r, request := inProcess(provider, labAt(anthropicAPI), Options{}), task()
	equal(t, "at first", step(t, r, "lab/m", &request).DroppedThinking, false)
	reply := step(t, r, "lab/m", &request)
	equal(t, "after the refusal", []any{reply.DroppedThinking, len(reply.Notes)}, []any{true, 1})
	request.Messages[1].HistoryChanged = true
	equal(t, "afterwards", step(t, r, "lab/m", &request).DroppedThinking, false)
	holds(t, provider.last().body, `messages.#(role=="assistant")#.content.0.type`, `["text","thinking"]`)
}
