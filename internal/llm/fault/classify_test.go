package fault

import (
	"net/http"
	"strings"
	"testing"
)

func TestProvidersErrors(t *testing.T) {
	const quotaWords = `"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota, please check your plan and billing details."`
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		kind   Kind
		words  string
	}{
		"408":                {status(408, ""), Unreachable, "HTTP 408: Request Timeout"},
		"gateway page":       {status(502, "<html>\n<h1>Bad\x1b[0m Gateway</h1>"), Unreachable, "<html> <h1>Bad\uFFFD[0m Gateway"},
		"overloaded":         {status(529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), Unreachable, "Overloaded"},
		"rate limit":         {status(429, `{"error":{"type":"invalid_request_error","code":"rate_limit_exceeded","message":"slow down"}}`), Unreachable, "slow down"},
		"llama-server loads": {status(503, `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`), Unreachable, "Loading model"},
		"Responses failed":   {ok(`{"status":"failed","output":[],"error":{"code":"server_error","message":"oops"}}`), Unreachable, "oops"},
		"OpenRouter in 200": {
			ok(`{"error":{"code":502,"message":"Provider returned error","metadata":{"raw":"upstream gone"}}}`), Unreachable, "HTTP 502: Provider returned error: upstream gone",
		},
		"OpenRouter in a choice": {ok(`{"choices":[{"message":{"content":"ha"},"error":{"code":502,"message":"lost"}}]}`), Unreachable, "lost"},
		"OpenRouter busy credit": {status(402, `{"error":{"message":"Insufficient credits"}}`, "Retry-After", "5"), Unreachable, "credits"},
		"DeepSeek gives up":      {ok(`{"choices":[{"message":{},"finish_reason":"insufficient_system_resource"}]}`), Unreachable, "insufficient"},
		"Gemini by the minute": {
			status(429, `{"error":{`+quotaWords+`,"details":[{"violations":[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel"}]}]}}`), Unreachable, "quota",
		},

		"Gemini by the day": {
			status(429, `[{"error":{`+quotaWords+`,"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]},{"retryDelay":"9s"}]}}]`), Quota, "quota",
		},
		"Anthropic credit 400": {status(400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`), Quota, "too low"},
		"Anthropic credit 402": {status(402, `{"error":{"type":"billing_error","message":"pay"}}`), Quota, "pay"},
		"Anthropic credit 429": {status(429, `{"error":{"type":"rate_limit_error","message":"You have reached your API usage limits"}}`), Quota, "limits"},
		"OpenAI quota":         {status(429, `{"error":{"code":"insufficient_quota","message":"none left"}}`), Quota, "none left"},
		"OpenAI balance":       {status(429, `{"error":{"code":"credit_balance_exhausted","message":"none left"}}`), Quota, "none left"},
		"OpenAI spend limit":   {status(429, `{"error":{"code":"project_spend_limit_exceeded","message":"none left"}}`), Quota, "none left"},
		"OpenRouter credit":    {ok(`{"error":{"code":402,"message":"top up"}}`), Quota, "top up"},

		"OpenAI window":       {status(400, `{"error":{"code":"context_length_exceeded","message":"too much"}}`), Overflow, "too much"},
		"Anthropic window":    {status(400, `{"error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`), Overflow, "9 tokens"},
		"Gemini window":       {status(400, `{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}`), Overflow, "(9)"},
		"llama-server window": {status(400, `{"error":{"type":"exceed_context_size_error","message":"too much"}}`), Overflow, "too much"},
		"llama-server slots":  {status(500, `{"error":{"message":"Context size has been exceeded."}}`), Overflow, "Context size"},
		"over a minute's all": {status(429, `{"error":{"message":"Request too large for m on tokens per min"}}`), Overflow, "too large"},

		"Gemini key":       {status(400, `{"error":{"message":"API key not valid.","details":[{"reason":"API_KEY_INVALID"}]}}`), Rejected, "not valid"},
		"key in 200":       {ok(`{"error":{"code":401,"message":"No auth"}}`), Rejected, "HTTP 401: No auth"},
		"request in 500":   {status(500, `{"error":{"type":"invalid_request_error","message":"bad field"}}`), Rejected, "bad field"},
		"history in 500":   {status(500, `{"error":{"message":"Failed to parse tool call arguments as JSON"}}`), Rejected, "arguments"},
		"Ollama model":     {status(404, `{"error":"model 'x' not found"}`), Rejected, "model 'x' not found"},
		"Mistral field":    {status(422, `{"object":"error","message":{"detail":[{"msg":"Extra inputs"}]}}`), Rejected, "Extra inputs"},
		"redirect":         {status(307, "", "Location", "https://elsewhere.test/"), Rejected, "elsewhere.test"},
		"tools need other": {status(400, `{"error":{"message":"Tools with reasoning_effort are not supported. Use /v1/responses."}}`), Rejected, "api: responses"},
	} {
		t.Run(name, func(t *testing.T) {
			config, provider := labAt(chatAPI), scripted(test.answer)
			config.RetrySeconds = 0.001
			contains(t, fails(t, inProcess(provider, config, Options{}), test.kind, task(), "lab/m").Message, test.words)
			equal(t, "requests", provider.count(), 1)
		})
	}
}

func TestALongErrorIsCutAfterTheKeyIsHidden(t *testing.T) {
	body := strings.Repeat("x", maxErrorBytes-24) + testKey + strings.Repeat("y", 100000)
	message := fails(t, onLoopback(t, scripted(status(400, body)), Provider{}), Rejected, task(), "lab/m").Message
	lacks(t, message, testKey[:7])
	equal(t, "length", len(message), maxErrorBytes)
}

func TestACallThatTheProviderCannotReadIsAnEmptyReply(t *testing.T) {
	for a, answers := range map[api][]http.HandlerFunc{
		chatAPI: {
			status(400, `{"error":{"type":"invalid_request_error","code":"tool_use_failed","message":"Failed to call a function."}}`),
			status(500, `{"error":{"message":"error parsing tool call: raw='{'"}}`),
		},
		geminiAPI: {ok(`{"candidates":[{"content":{"parts":[{"text":"I will read it."}]},"finishReason":"MALFORMED_FUNCTION_CALL"}]}`)},
	} {
		for _, answer := range answers {
			equal(t, "reply", step(t, inProcess(scripted(answer), labAt(a), Options{}), "lab/m", new(task())), Reply{Model: "lab/m", Usage: uncounted(0)})
		}
	}
}
