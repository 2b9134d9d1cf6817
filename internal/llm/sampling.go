package llm

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/tmc/langchaingo/llms"
)

// sampling holds the settings of a request that some models refuse. They go together, because a model may take a
// temperature only while it does not reason.
type sampling struct {
	temperature    float64
	hasTemperature bool
	effort         string
}

func samplingOf(request Request) sampling {
	s := sampling{effort: normalizeName(request.ReasoningEffort)}
	if request.Temperature != nil {
		s.temperature = *request.Temperature
		s.hasTemperature = true
	}
	return s
}

func (s sampling) options() (options []llms.CallOption) {
	if s.hasTemperature {
		options = append(options, llms.WithTemperature(s.temperature))
	}
	if s.effort != "" {
		options = append(options, llms.WithThinkingEffort(llms.ThinkingEffort(s.effort)))
	}
	return options
}

// samplingFor returns what to send in place of the wanted settings: what the model took the last time, or else what the
// catalogue says that it takes.
func (m *model) samplingFor(wanted sampling) sampling {
	m.mu.Lock()
	defer m.mu.Unlock()
	if accepted, known := m.accepted[wanted]; known {
		return accepted
	}
	sent := wanted
	sent.hasTemperature = wanted.hasTemperature && !m.NoTemperature
	switch {
	case m.NoReasoning:
		sent.effort = ""
	case wanted.effort != "" && len(m.Efforts) > 0:
		sent.effort = nearestEffort(wanted.effort, m.Efforts)
	}
	return sent
}

// rememberSampling has all workers send sent in place of wanted from now on.
func (m *model) rememberSampling(wanted, sent sampling) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.accepted[wanted] = sent
}

// efforts returns the levels of reasoning, from the lowest.
func efforts() []string { return []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"} }

// effortsToTry returns the levels that a refusal names as the supported ones, or else, if an extreme one was refused,
// those that nearly every model takes.
func effortsToTry(message string, refused []string) []string {
	words := strings.FieldsFunc(strings.ToLower(message), func(r rune) bool { return !unicode.IsLetter(r) && r != '_' })
	named := slices.DeleteFunc(efforts(), func(level string) bool {
		return !slices.Contains(words, level) || slices.Contains(refused, level)
	})
	usual := []string{"low", "medium", "high"}
	if len(named) > 0 || slices.ContainsFunc(refused, func(level string) bool { return slices.Contains(usual, level) }) {
		return named
	}
	return usual
}

// nearestEffort returns the level among taken that is nearest to wanted, and the lower of two as near. It is "" if there
// is none. Some reasoning is never turned into none, unless the model has no other level.
func nearestEffort(wanted string, taken []string) (nearest string) {
	if slices.Contains(taken, wanted) {
		return wanted
	}
	levels := efforts()
	at := slices.Index(levels, wanted)
	if at < 0 {
		return ""
	}
	least := len(levels)
	for i, level := range levels {
		distance := max(i-at, at-i)
		if slices.Contains(taken, level) && (distance < least || nearest == "none") {
			nearest = level
			least = distance
		}
	}
	return nearest
}

// notes tells a person how the settings that were sent differ from the wanted ones.
func (s sampling) notes(model string, wanted sampling) (notes []string) {
	if wanted.hasTemperature && !s.hasTemperature {
		notes = append(notes, fmt.Sprintf("%s does not take temperature %v, so it is left out.", model, wanted.temperature))
	}
	switch s.effort {
	case wanted.effort:
	case "":
		notes = append(notes, fmt.Sprintf("%s does not take reasoning_effort %s, so it is left out.", model, wanted.effort))
	default:
		notes = append(notes, fmt.Sprintf("%s does not take reasoning_effort %s, so it gets %s.", model, wanted.effort, s.effort))
	}
	return notes
}
