package fault

import (
	"net/http"
	"regexp"
	"slices"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// wording matches what a provider says, in lower case.
type wording = func() *regexp.Regexp

// rule gives the meaning of one thing that providers say. Every condition that it sets must hold.
type rule struct {
	statuses           []int
	asksToWait         bool
	says, also, unless wording

	kind          Kind
	quirk         Quirks
	setting       Setting
	malformedCall bool
	advice        string

	resetsAtPacificMidnight bool
}

func (r rule) fits(to response, words string) bool {
	return (r.statuses == nil || slices.Contains(r.statuses, to.status)) &&
		(!r.asksToWait || to.retryAfter > 0) &&
		(r.says == nil || r.says().MatchString(words)) &&
		(r.also == nil || r.also().MatchString(words)) &&
		(r.unless == nil || !r.unless().MatchString(words))
}

// rules are tried in order, and the kind is Rejected unless one says otherwise. Words come before statuses, which
// mislead: exhausted credit comes as 400, 402 or 429, and a wrong request as 200 or 500.
var rules = []rule{
	{malformedCall: true, says: text.Regexp(`tool_use_failed|error parsing tool call`)},

	// Credit, and limits that reset. OpenRouter asks for a wait while calls in flight hold its credit. Google speaks of quota
	// and billing for a limit by the minute too, and a limit of 0 means that the account's tier lacks the model.
	{kind: Unreachable, statuses: []int{http.StatusPaymentRequired}, asksToWait: true},
	{kind: Quota, statuses: []int{http.StatusPaymentRequired}},
	{kind: Quota, says: resourceExhausted, also: text.Regexp(`limit: 0,|credits are depleted|spending cap`)},
	{kind: Limit, says: resourceExhausted, also: text.Regexp(`per_?day`), resetsAtPacificMidnight: true},
	{kind: Limit, says: text.Regexp(`subscription_sharing_usage_limit_exceeded`), advice: "See https://chatgpt.com/settings/usage."},
	{kind: Limit, says: text.Regexp(`usage_limit_reached|too many tokens per day`)},
	{kind: Limit, asksToWait: true, says: text.Regexp(`regain access on`)},
	{kind: Quota, unless: resourceExhausted, says: text.Regexp(`insufficient[_ ](quota|balance|credits)|credit[_ ]balance|` +
		`spend(ing)?[_ ]limit|usage_limit|api usage limits|billing_(error|hard_limit|not_active)|key limit exceeded|` +
		`exceeded your current quota`)},
	{
		kind: Limit, statuses: []int{http.StatusOK, http.StatusTooManyRequests}, asksToWait: true,
		says: text.Regexp(`per[ -]day`), unless: text.Regexp(`request too large`),
	},

	// Size. No wait helps a request that is larger than a whole minute's allowance.
	{kind: Overflow, statuses: []int{http.StatusRequestEntityTooLarge}},
	{kind: Overflow, statuses: []int{http.StatusTooManyRequests}, says: text.Regexp(`request too large`)},
	{kind: Overflow, unless: text.Regexp(`per.?min|rate.?limit`), says: text.Regexp(`context_(length|window)_exceeded|` +
		`exceed_context_size|maximum (context|prompt) length|context size has been exceeded|exceeds the context|` +
		`exceed context limit|(prompt|input) is too long|exceeds the maximum number of tokens|exceeded model token limit|` +
		`reduce the length of the messages|(greater|longer) than the (model's )?context length|exceed the configured limit`)},

	// The account.
	{says: text.Regexp(`anthropic-workspace-id`), advice: "Set ANTHROPIC_WORKSPACE_ID to the id of the key's workspace."},
	{says: text.Regexp(`subscription_sharing_invalid_user|chatpass_v2_`), advice: "Run `mcp-subagents login chatgpt`."},
	{says: text.Regexp(`subscription_sharing_(user_not_eligible|route_not_supported)`), advice: "It needs an eligible ChatGPT Plus or Pro plan."},
	{kind: Unreachable, says: text.Regexp(`subscription_sharing_(usage|user)_unavailable`)},
	{statuses: []int{http.StatusUnauthorized}},
	{says: text.Regexp(`invalid[_ ](x-)?api[_ -]key|api_key_invalid|incorrect api key|(authentication|permission)_error`)},

	// The API, and tools.
	{
		says: text.Regexp(`\b(use|only)\b[^.]{0,40}(v1/responses|responses api)|` +
			`function tools.{0,80}not supported.{0,80}chat/completions`),
		advice: "To use the Responses API, set api: responses for this provider under providers.",
	},
	{
		says:   text.Regexp(`not support (tools|tool (use|call)|function call)|no endpoints found that support tool use`),
		unless: text.Regexp(`stream`),
		advice: "A worker needs a model that can call tools: name another.",
	},

	// Requests that get accepted when they are written another way.
	{quirk: LetterFirst, says: text.Regexp(`function name.{0,40}must start with a letter`)},
	{quirk: NoImages, says: text.Regexp(`image|multimodal`), also: text.Regexp(`not support|only supported|unsupported|` +
		`no endpoints found|unknown variant|not a multimodal|could not process|image exceeds|` +
		`(invalid|base64|empty)_image|image_(file_)?too_|image_parse`)},
	{quirk: NoPatterns, says: text.Regexp(`pattern must start with`)},
	{quirk: StrictTurns, says: text.Regexp(`after role 'tool'|roles must alternate|with a length of 9`)},
	{quirk: NewTokenLimit, says: text.Regexp(`max_completion_tokens`), also: text.Regexp(`instead`)},
	{quirk: NeedsReasoning, says: text.Regexp(`reasoning_content`), also: text.Regexp(`missing|must be passed`)},
	{quirk: NoEncryption, says: text.Regexp(`encrypted content is not supported`)},
	{quirk: NoThinking, says: text.Regexp(`signature`), also: text.Regexp(`thinking|thought`)},
	{quirk: NoThinking, says: text.Regexp(`invalid_encrypted_content|not decrypt|encrypted content.{0,80}could not be verified|` +
		`thinking\W* blocks.{0,60}cannot be modified|invalid.{0,30}thinking\W* block|thinking block must contain|` +
		`item (with id )?'rs_`)},
	{quirk: NoThinking, says: refusalOf(`reasoning_(content|details)`)},
	{quirk: NoStreamUsage, says: refusalOf(`stream_options|include_usage`)},
	{quirk: NoStreamUsage, says: text.Regexp(`stream_options`), statuses: []int{http.StatusBadRequest, http.StatusUnprocessableEntity}},
	{quirk: NoStream, advice: turnOffStreaming, unless: needsStream, says: text.Regexp(`verified to stream|param=stream$|` +
		`(not|n't) support (tool use in )?stream(ing)?\b|(unsupported|unknown|unrecognized)[a-z ]{0,30}: \W?stream\b|` +
		`\bstream(ing|ed)?\b[^.]{0,20}(not (yet |currently )?(supported?|allowed|implemented)|unsupported|is disabled|must be false)`)},

	// Settings. OpenAI names only the value of an effort, and Gemini only that of a budget.
	{setting: Temperature, says: refusalOf(`temperature`), unless: aboutContent},
	{setting: Effort, unless: aboutContent, says: refusalOf(`effort|output_config|think|` +
		`reasoning(_?effort)?|thinking(_?(level|budget|config))?`)},
	{setting: Effort, unless: aboutContent, says: text.Regexp(`(unsupported|invalid) value: '(none|minimal|low|medium|x?high|max)'|` +
		`only works in thinking mode|include_thoughts|to turn thinking off|greater than \W?thinking\.budget_tokens`)},

	// The model.
	{
		says: text.Regexp(`model_(not_found|decommissioned|deprecated)|deploymentnotfound|invalid_model|^model: \S+ .*not_found_error|` +
			`\bmodel.{0,80}(no longer (available|supported)|end of its life|(is|was|been) (deprecated|retired|shut down))|` +
			`publisher model.{0,200}not found|model identifier is invalid|not a valid model id`),
		advice: "If the model is retired, misspelt or closed to this account, name another.",
	},

	// Faults that pass. Some come with the type of a wrong request, and Bedrock's with a 400 or a 424.
	{says: text.Regexp(`failed to parse tool call arguments|jinja`)}, // llama-server's "server_error", which never passes
	{kind: Unreachable, statuses: []int{http.StatusRequestTimeout, http.StatusFailedDependency, http.StatusTooManyRequests, statusCancelled}},
	{kind: Unreachable, says: text.Regexp(`rate_limit_(error|exceeded)|overloaded_error|server_is_overloaded|capacity_exceeded|` +
		`(throttling|servicequotaexceeded)exception`)},
	{kind: Unreachable, statuses: []int{http.StatusOK}, says: text.Regexp(`server_error`)},

	// Any other wrong request.
	{
		statuses: []int{http.StatusBadRequest, http.StatusNotAcceptable, http.StatusUnprocessableEntity, http.StatusNotImplemented},
		says:     text.Regexp(`\bstream(ing)?\b`), unless: needsStream, advice: turnOffStreaming,
	},
	{says: text.Regexp(`invalid_(request_error|argument|prompt)|not_found_error|bio_policy|policy_violation|data_residency|` +
		`permission_denied|(validation|accessdenied|resourcenotfound)exception`)},
}

// statusCancelled is Google's answer to a call that its own servers have given up.
const statusCancelled = 499

const turnOffStreaming = "If this provider cannot stream, set stream: false for it under providers."

var (
	resourceExhausted = text.Regexp(`resource_exhausted`)
	needsStream       = text.Regexp(`non-?stream|stream\w*\W+(is required|must be (set to )?true)|only supports? stream`)
	// aboutContent matches an error about a tool or a message, in which any word may occur.
	aboutContent = text.Regexp(`\b(tools|functions|messages|input|contents)\W{1,3}\d|param=(tools|messages|input|prompt)|` +
		`function_declarations|input_schema|schema for|properties|invalid.prompt|content.(filter|policy)|flagged`)
)

// refusalOf matches the ways in which providers refuse a parameter that has one of the names. A name alone is no refusal,
// and neither is a part of another name, such as a model's.
func refusalOf(names string) wording {
	const (
		before = `(unsupported|invalid|unknown|unrecognized|unexpected|extraneous|(not|n't) support|\bparam|\bbody)` +
			`(\W+(the|a|at|for|custom|setting|request|supplied|keyword|key|name|field|property|value|argument|parameters?))*` +
			`\W+(\w+\.)*`
		after = `([^.]|\.\S){0,40}(not (supported|allowed|permitted|enabled|available|valid)|(not|n't) support|unsupported|` +
			`deprecated|invalid|mandatory|must be|should be|(may|can) only|cannot be|range|unknown variant)`
	)
	return text.Regexp(before + `(` + names + `)\b|(^|[^\w-])(` + names + `)\b` + after)
}
