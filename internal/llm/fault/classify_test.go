package fault

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tmc/langchaingo/llms"
)

// answer classifies a response. The headers are names and values in turn.
func answer(status int, body string, headers ...string) *Error {
	header := http.Header{}
	for i := 0; i < len(headers); i += 2 {
		header.Set(headers[i], headers[i+1])
	}
	return FromResponse(status, header, body)
}

func bedrock(status int, exception, message string) *Error {
	return answer(status, fmt.Sprintf(`{"message":%q}`, message), "X-Amzn-Errortype", exception+":http://example.com/")
}

func TestProvidersErrors(t *testing.T) {
	const quotaWords = `"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota, please check your plan and billing details."`
	for name, test := range map[string]struct {
		got   *Error
		kind  Kind
		words string
	}{
		"499":                {answer(499, "The operation was cancelled."), Unreachable, "cancelled"},
		"408":                {answer(408, ""), Unreachable, "HTTP 408: Request Timeout"},
		"gateway page":       {answer(502, "<html>\n<h1>Bad\x1b[0m Gateway</h1>"), Unreachable, "HTTP 502: <html>"},
		"overloaded":         {answer(529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), Unreachable, "Overloaded"},
		"rate limit":         {answer(429, `{"error":{"type":"invalid_request_error","code":"rate_limit_exceeded","message":"slow down"}}`), Unreachable, "slow down"},
		"llama-server loads": {answer(503, `{"error":{"code":503,"message":"Loading model","type":"unavailable_error"}}`), Unreachable, "Loading model"},
		"Responses failed":   {answer(200, `{"status":"failed","output":[],"error":{"code":"server_error","message":"oops"}}`), Unreachable, "oops"},
		"OpenRouter in 200": {
			answer(200, `{"error":{"code":502,"message":"Provider returned error","metadata":{"raw":"upstream gone"}}}`), Unreachable, "HTTP 502: Provider returned error: upstream gone",
		},
		"OpenRouter in a choice": {answer(200, `{"choices":[{"message":{"content":"ha"},"error":{"code":502,"message":"lost"}}]}`), Unreachable, "lost"},
		"OpenRouter busy credit": {answer(402, `{"error":{"message":"Insufficient credits"}}`, "Retry-After", "5"), Unreachable, "credits"},
		"Gemini by the minute": {
			answer(429, `{"error":{`+quotaWords+`,"details":[{"violations":[{"quotaId":"GenerateRequestsPerMinutePerProjectPerModel"}]}]}}`), Unreachable, "quota",
		},

		"Gemini by the day": {
			answer(429, `[{"error":{`+quotaWords+`,"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]},{"retryDelay":"9s"}]}}]`), Limit, "quota",
		},
		"Anthropic credit 400": {answer(400, `{"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}`), Quota, "too low"},
		"Anthropic credit 402": {answer(402, `{"error":{"type":"billing_error","message":"pay"}}`), Quota, "pay"},
		"Anthropic credit 429": {answer(429, `{"error":{"type":"rate_limit_error","message":"You have reached your API usage limits"}}`), Quota, "limits"},
		"OpenAI quota":         {answer(429, `{"error":{"code":"insufficient_quota","message":"none left"}}`), Quota, "none left"},
		"OpenAI balance":       {answer(429, `{"error":{"code":"credit_balance_exhausted","message":"none left"}}`), Quota, "none left"},
		"OpenAI spend limit":   {answer(429, `{"error":{"code":"project_spend_limit_exceeded","message":"none left"}}`), Quota, "none left"},
		"OpenRouter credit":    {answer(200, `{"error":{"code":402,"message":"top up"}}`), Quota, "top up"},

		"OpenAI window":       {answer(400, `{"error":{"code":"context_length_exceeded","message":"too much"}}`), Overflow, "too much"},
		"Anthropic window":    {answer(400, `{"error":{"type":"invalid_request_error","message":"prompt is too long: 9 tokens > 8 maximum"}}`), Overflow, "9 tokens"},
		"Gemini window":       {answer(400, `{"error":{"message":"The input token count (9) exceeds the maximum number of tokens allowed (8)."}}`), Overflow, "(9)"},
		"llama-server window": {answer(400, `{"error":{"type":"exceed_context_size_error","message":"too much"}}`), Overflow, "too much"},
		"llama-server slots":  {answer(500, `{"error":{"message":"Context size has been exceeded."}}`), Overflow, "Context size"},
		"over a minute's all": {answer(429, `{"error":{"message":"Request too large for m on tokens per min"}}`), Overflow, "too large"},

		"Gemini key":       {answer(400, `{"error":{"message":"API key not valid.","details":[{"reason":"API_KEY_INVALID"}]}}`), Rejected, "not valid"},
		"key in 200":       {answer(200, `{"error":{"code":401,"message":"No auth"}}`), Rejected, "HTTP 401: No auth"},
		"request in 500":   {answer(500, `{"error":{"type":"invalid_request_error","message":"bad field"}}`), Rejected, "bad field"},
		"history in 500":   {answer(500, `{"error":{"message":"Failed to parse tool call arguments as JSON"}}`), Rejected, "arguments"},
		"Ollama model":     {answer(404, `{"error":"model 'x' not found"}`), Rejected, "model 'x' not found"},
		"Mistral field":    {answer(422, `{"object":"error","message":{"detail":[{"msg":"Extra inputs"}]}}`), Rejected, "Extra inputs"},
		"tools need other": {answer(400, `{"error":{"message":"Tools with reasoning_effort are not supported. Use /v1/responses."}}`), Rejected, "api: responses"},

		"stream: overloaded":     {answer(200, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`), Unreachable, "Overloaded"},
		"stream: rate limit":     {answer(200, `{"error":{"type":"invalid_request_error","code":"rate_limit_exceeded","message":"slow"}}`), Unreachable, "slow"},
		"stream: server error":   {answer(200, `{"error":{"type":"invalid_request_error","code":"server_error","message":"oops"}}`), Unreachable, "oops"},
		"stream: flat error":     {answer(200, `{"type":"error","code":"context_length_exceeded","message":"too much"}`), Overflow, "too much"},
		"stream: failed event":   {answer(200, `{"type":"response.failed","response":{"error":{"code":"invalid_prompt","message":"no"}}}`), Rejected, "no"},
		"stream: own status":     {answer(200, `{"error":{"message":"no","status_code":403}}`), Rejected, "HTTP 403: no"},
		"stream: cut upstream":   {answer(502, `{"error":{"message":"unexpected end of stream"}}`), Unreachable, "end of stream"},
		"a path in an outage":    {answer(502, `connection refused for /v1/responses`), Unreachable, "refused"},
		"a request in an outage": {answer(503, `no upstream for {"stream_options":{}}`), Unreachable, "upstream"},
		"template in 500":        {answer(500, `{"error":{"type":"server_error","message":"Jinja Exception: no"}}`), Rejected, "Jinja"},
		"tokens by the minute":   {answer(429, `{"error":{"message":"This exceeds the maximum number of tokens per minute"}}`), Unreachable, "minute"},
		"echoed overflow":        {answer(422, `{"detail":[{"msg":"Field required","input":"my prompt is too long"}]}`), Rejected, "Field required"},

		"Bedrock throttles":      {bedrock(429, "ThrottlingException", "Too many tokens, please wait before trying again."), Unreachable, "Too many"},
		"Bedrock by the day":     {bedrock(429, "ThrottlingException", "Too many tokens per day, please wait before trying again."), Limit, "per day"},
		"Bedrock service quota":  {bedrock(400, "ServiceQuotaExceededException", "Resubmit later."), Unreachable, "later"},
		"Bedrock model error":    {bedrock(424, "ModelErrorException", "Try again."), Unreachable, "again"},
		"Bedrock window":         {bedrock(400, "ValidationException", "Input is too long for requested model."), Overflow, "too long"},
		"Bedrock request in 200": {answer(200, `{"type":"validationException","message":"bad field"}`), Rejected, "bad field"},
		"Bedrock access":         {answer(403, `{"Message":"not authorized"}`), Rejected, "HTTP 403: not authorized"},
		"Vertex by the minute": {
			answer(429, `[{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"Quota exceeded for requests_per_minute_per_project"}}]`), Unreachable, "Quota",
		},

		"ChatGPT signed out":     {answer(401, `{"error":{"code":"subscription_sharing_invalid_user","message":"no"}}`), Rejected, "login chatgpt"},
		"ChatGPT without a plan": {answer(200, `{"error":{"code":"subscription_sharing_user_not_eligible","message":"no"}}`), Rejected, "eligible"},
		"ChatGPT cannot tell": {
			answer(200, `{"error":{"type":"invalid_request_error","code":"subscription_sharing_usage_unavailable","message":"later"}}`), Unreachable, "later",
		},

		"no workspace":      {answer(400, `{"error":{"message":"anthropic-workspace-id is required with this key"}}`), Rejected, "key. Set ANTHROPIC_WORKSPACE_ID"},
		"Groq retired":      {answer(400, `{"error":{"code":"model_decommissioned","message":"gone"}}`), Rejected, "name another"},
		"OpenAI retired":    {answer(404, `{"error":{"code":"model_not_found","message":"gone"}}`), Rejected, "name another"},
		"Anthropic retired": {answer(404, `{"error":{"type":"not_found_error","message":"model: claude-2"}}`), Rejected, "name another"},
		"Gemini retired":    {answer(404, `{"error":{"message":"This model models/g-2.5 is no longer available to new users."}}`), Rejected, "name another"},
		"retired in 500":    {answer(500, `{"message":"This model version has reached the end of its life."}`), Rejected, "name another"},
		"only on Responses": {answer(404, `{"error":{"message":"This model is only supported in v1/responses."}}`), Rejected, "api: responses"},
		"no tools":          {answer(400, `{"error":{"message":"library/m:latest does not support tools"}}`), Rejected, "can call tools"},
		"vague on streams":  {answer(501, `stream: no handler`), Rejected, "stream: false"},
	} {
		t.Run(name, func(t *testing.T) {
			if test.got.Kind != test.kind || !strings.Contains(test.got.Message, test.words) {
				t.Errorf("got kind %d and %q, want kind %d and %q", test.got.Kind, test.got.Message, test.kind, test.words)
			}
			if test.got.Quirk != 0 || test.got.Setting != "" || test.got.MalformedCall {
				t.Errorf("it is taken for a refusal that another request avoids: %+v", *test.got)
			}
		})
	}
}

func TestACallThatTheProviderCannotReadIsTheModelsMistake(t *testing.T) {
	for name, got := range map[string]*Error{
		"Groq":   answer(400, `{"error":{"type":"invalid_request_error","code":"tool_use_failed","message":"Failed to call a function."}}`),
		"Ollama": answer(500, `{"error":{"message":"error parsing tool call: raw='{'"}}`),
	} {
		t.Run(name, func(t *testing.T) {
			if !got.MalformedCall {
				t.Errorf("got %+v", *got)
			}
		})
	}
}

func TestTheWaitThatAProviderAsksFor(t *testing.T) {
	for name, test := range map[string]struct {
		got  *Error
		want time.Duration
	}{
		"seconds":            {answer(429, "", "Retry-After", "7"), 7 * time.Second},
		"milliseconds first": {answer(429, "", "Retry-After", "1", "Retry-After-Ms", "250"), 250 * time.Millisecond},
		"a date that passed": {answer(429, "", "Retry-After", "Mon, 02 Jan 2006 15:04:05 GMT"), 0},
		"nonsense":           {answer(429, "", "Retry-After", "soon"), 0},
		"Gemini":             {answer(429, `{"error":{"details":[{},{"retryDelay":"9s"}]}}`), 9 * time.Second},
		"in a stream":        {answer(200, `{"type":"error","message":"Please try again in 1.5s. Visit us."}`), 1500 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			if test.got.RetryAfter != test.want {
				t.Errorf("got %v, want %v", test.got.RetryAfter, test.want)
			}
		})
	}
}

func TestErrorsInABodyThatCameWith200(t *testing.T) {
	for name, test := range map[string]struct {
		body string
		want bool
	}{
		"object":         {`{"error":{"message":"no"}}`, true},
		"string":         {`{"error":"no"}`, true},
		"in a choice":    {`{"choices":[{"error":{"code":502}}]}`, true},
		"Responses":      {`{"type":"error","code":"server_error","message":"no"}`, true},
		"vLLM":           {`{"object":"error","message":"no"}`, true},
		"null":           {`{"error":null,"output":[]}`, false},
		"empty":          {`{"error":{},"choices":[]}`, false},
		"a reply's text": {`{"type":"response.output_text.delta","delta":"error"}`, false},
		"an argument":    {`{"content":[{"type":"tool_use","input":{"type":"error","error":"x"}}]}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := InBody(test.body); got != test.want {
				t.Errorf("got %v", got)
			}
		})
	}
}

func TestTheErrorsOfAModelFromGoCode(t *testing.T) {
	for name, test := range map[string]struct {
		err    error
		kind   Kind
		status int
	}{
		"a status in the text": {errors.New("API returned unexpected status code: 503: down"), Unreachable, 503},
		"a wrong request":      {errors.New("API returned unexpected status code: 400: timeout is no field"), Rejected, 400},
		"typed quota":          {llms.NewError(llms.ErrCodeQuotaExceeded, "lab", "none left"), Quota, 0},
		"typed window":         {llms.NewError(llms.ErrCodeTokenLimit, "lab", "too much"), Overflow, 0},
		"a cut reply":          {fmt.Errorf("reading: %w", io.ErrUnexpectedEOF), Unreachable, 0},
		"a deadline":           {context.DeadlineExceeded, Unreachable, 0},
		"a reset in words":     {errors.New("read: Connection reset by peer"), Unreachable, 0},
		"anything else":        {errors.New("no"), Rejected, 0},
	} {
		t.Run(name, func(t *testing.T) {
			if got := FromModel(test.err); got.Kind != test.kind || got.Status != test.status {
				t.Errorf("got %+v", *got)
			}
		})
	}
}

func FuzzNoResponseAsksForAWaitInThePast(f *testing.F) {
	f.Add(429, `{"error":{"message":"Rate limit. Try again in 1m2.5s.","resets_at":1790000000}}`, "1e3")
	f.Add(503, `[{"error":{"details":[{"retryDelay":"7s"}]}}]`, "Wed, 21 Oct 2015 07:28:00 GMT")
	f.Add(429, `{"error":{"type":"usage_limit_reached","resets_in_seconds":1e30}}`, "1e30")
	f.Fuzz(func(t *testing.T, status int, body, retryAfter string) {
		if got := answer(status, body, "Retry-After", retryAfter); got.RetryAfter < 0 || got.Error() == "" {
			t.Errorf("got %+v", got)
		}
	})
}
