package fault

// Quirks is a set of workarounds that one model needs in its requests. The same server software runs under many
// addresses and names, so most are learned from an error, after which the request is sent again at once.
type Quirks uint32

// The workarounds.
const (
	NoImages       Quirks = 1 << iota
	NoPatterns            // llama-server refuses a schema with an unanchored pattern
	StrictTurns           // Mistral: only an assistant message may precede a user message, and call ids have 9 characters
	NewTokenLimit         // OpenAI's reasoning models want max_completion_tokens; Ollama knows only max_tokens
	NeedsReasoning        // DeepSeek and Kimi want reasoning_content beside every call, even another model's
	NoEncryption          // a Responses model that does not reason refuses to include encrypted reasoning
	NoThinking            // the stored thinking was refused, as after a change of account
	NoStreamUsage         // the server refuses stream_options
	NoStream              // the server, or the account, may not stream
	LetterFirst           // Gemini and Moonshot refuse a tool whose name starts with a digit or a hyphen
)

// Has reports whether the set holds a quirk.
func (q Quirks) Has(quirk Quirks) bool { return q&quirk != 0 }

// OfModel returns the quirks that are true of a model, and not just of the conversation that failed.
func (q Quirks) OfModel() Quirks { return q &^ (NoThinking | NoImages) }

// Setting names a setting of a template that some models refuse.
type Setting string

// The settings, by their names in a template.
const (
	Temperature Setting = "temperature"
	Effort      Setting = "reasoning_effort"
)
