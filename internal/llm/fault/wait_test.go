package fault

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimitsThatReset(t *testing.T) {
	const (
		inTwoHours = "1782900000"
		spend      = `{"error":{"type":"%s","message":"You have reached your API usage limits. You will regain access on %s."}}`
		gemini     = `{"error":{"status":"RESOURCE_EXHAUSTED","message":"You exceeded your current quota. limit: %d, model: g",` +
			`"details":[{"violations":[{"quotaId":"GenerateRequestsPerDayPerProjectPerModel"}]},{"retryDelay":"%s"}]}}`
		groq      = `{"error":{"code":"rate_limit_exceeded","message":"%s on tokens per day (TPD): Limit 9. Please try again in %s. Need more?"}}`
		rateLimit = `{"error":{"type":"rate_limit_error","message":"no"}}`
		unified   = "Anthropic-Ratelimit-Unified-"
	)
	now := time.Date(2026, time.July, 1, 8, 0, 0, 0, time.UTC) // 01:00 in California
	for name, test := range map[string]struct {
		status  int
		body    string
		headers []string
		kind    Kind
		wait    time.Duration
	}{
		"Anthropic's spend limit":  {400, fmt.Sprintf(spend, "invalid_request_error", "2026-07-02 at 09:00 UTC"), nil, Limit, 25 * time.Hour},
		"with only a date":         {429, fmt.Sprintf(spend, "rate_limit_error", "2026-07-02"), nil, Limit, 16 * time.Hour},
		"a reset that is overdue":  {400, fmt.Sprintf(spend, "invalid_request_error", "2026-07-01 at 00:00 UTC"), nil, Limit, time.Minute},
		"a date that is not known": {400, fmt.Sprintf(spend, "invalid_request_error", "Monday"), nil, Quota, 0},
		"unified, rejected":        {429, rateLimit, []string{unified + "Status", "rejected", unified + "Reset", inTwoHours}, Limit, 2 * time.Hour},
		"unified, allowed":         {429, rateLimit, []string{unified + "Status", "allowed", unified + "Reset", inTwoHours}, Unreachable, 0},
		"headers of a stream": {
			200, `{"error":{"type":"overloaded_error"}}`, []string{unified + "Status", "rejected", unified + "Reset", inTwoHours}, Unreachable, 0,
		},

		"OpenAI's time":     {429, `{"error":{"type":"usage_limit_reached","resets_at":` + inTwoHours + `}}`, nil, Limit, 2 * time.Hour},
		"OpenAI's seconds":  {429, `{"error":{"type":"usage_limit_reached","resets_at":1982900000,"resets_in_seconds":90}}`, nil, Limit, 90 * time.Second},
		"a plan's share":    {429, `{"error":{"code":"subscription_sharing_usage_limit_exceeded"}}`, nil, Limit, 0},
		"in a failed reply": {200, `{"type":"response.failed","response":{"error":{"code":"subscription_sharing_usage_limit_exceeded"}}}`, nil, Limit, 0},
		"in an error event": {200, `{"type":"error","error":{"type":"usage_limit_reached","resets_in_seconds":60}}`, nil, Limit, time.Minute},

		"Gemini's day":        {429, fmt.Sprintf(gemini, 20, "9s"), nil, Limit, 23 * time.Hour},
		"Gemini's own time":   {429, fmt.Sprintf(gemini, 20, "7200s"), nil, Limit, 2 * time.Hour},
		"Gemini has no share": {429, fmt.Sprintf(gemini, 0, "9s"), nil, Quota, 9 * time.Second},

		"Groq's day":         {429, fmt.Sprintf(groq, "Rate limit reached", "1h7m12s"), nil, Limit, time.Hour + 7*time.Minute + 12*time.Second},
		"with no seconds":    {429, fmt.Sprintf(groq, "Rate limit reached", "1h 7m"), nil, Limit, time.Hour + 7*time.Minute},
		"more than a day's":  {429, fmt.Sprintf(groq, "Request too large", "1s"), nil, Overflow, time.Second},
		"a day with no time": {429, `{"error":{"message":"Rate limit exceeded: free-models-per-day"}}`, nil, Unreachable, 0},

		"Azure's words":         {429, "Please retry after 86400 seconds.", nil, Unreachable, 24 * time.Hour},
		"a time in Retry-After": {429, "busy", []string{"Retry-After", inTwoHours}, Unreachable, 2 * time.Hour},

		"OpenRouter's body": {
			200, `{"error":{"code":429,"message":"free-models-per-day","metadata":{"headers":{"X-RateLimit-Reset":"` + inTwoHours + `000"}}}}`,
			nil, Limit, 2 * time.Hour,
		},
		"OpenRouter's header": {429, "free-models-per-day", []string{"X-RateLimit-Reset", inTwoHours + "000"}, Limit, 2 * time.Hour},
		"a limit with room":   {429, "busy", []string{"X-RateLimit-Reset", inTwoHours, "X-RateLimit-Remaining", "7"}, Unreachable, 0},
		"a count, not a time": {429, "busy", []string{"X-RateLimit-Reset", "12"}, Unreachable, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				time.Sleep(time.Until(now))
				if got := answer(test.status, test.body, test.headers...); got.Kind != test.kind || got.RetryAfter != test.wait {
					t.Errorf("got kind %d and %v, want kind %d and %v", got.Kind, got.RetryAfter, test.kind, test.wait)
				}
			})
		})
	}
}

func TestGeminiIsAskedAgainIfItIsLateAtMidnight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.January, 2, 8, 0, 5, 0, time.UTC)))
		if got := untilPacificMidnight(); got != time.Minute {
			t.Errorf("got %v", got)
		}
	})
}

func TestAWaitInWords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for words, want := range map[string]time.Duration{
			"Please try again in 20ms.":                               20 * time.Millisecond,
			"Please try again in 51 hours.":                           51 * time.Hour,
			"Try again in 2 days, 1 hour and 1 minute.":               49*time.Hour + time.Minute,
			"Please wait 587 hours 33 minutes before trying again":    587*time.Hour + 33*time.Minute,
			"Wait for your limit to reset in 1 minute or switch":      time.Minute,
			"Your limit will reset on April 20, 2000 at 2:00\u202fPM": time.Until(time.Date(2000, time.April, 20, 14, 0, 0, 0, time.Local)),
			"Add credit, and wait 5 minutes.":                         0,
			"Please try again in 2 months.":                           0,
		} {
			if got := answer(429, words).RetryAfter; got != want {
				t.Errorf("%s: got %v, want %v", words, got, want)
			}
		}
	})
}
