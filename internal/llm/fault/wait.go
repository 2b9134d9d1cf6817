package fault

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const unifiedStatus = "Anthropic-Ratelimit-Unified-Status"

var (
	tryAgain     = text.Regexp(`try again in ((?:[0-9.]+(?:ms|[hms]) ?)+)\b`)
	regainAccess = text.Regexp(`regain access on (\d{4}-\d\d-\d\d)(?: at (\d\d:\d\d) UTC)?`)
)

// readWait returns how long a provider asks its client to wait, or 0. If it names both a wait and the time at which a limit
// resets, the later holds.
func readWait(status int, header http.Header, detail gjson.Result, message string) time.Duration {
	return max(readRetryAfter(header, detail, message), untilReset(readReset(status, header, detail, message)))
}

// readRetryAfter reads a wait in any of its forms.
func readRetryAfter(header http.Header, detail gjson.Result, message string) time.Duration {
	value := header.Get("Retry-After")
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0)
	}
	forms := []string{
		detail.Get("resets_in_seconds").String() + "s", header.Get("Retry-After-Ms") + "ms", value + "s",
		detail.Get("details.#(retryDelay).retryDelay").Str,
	}
	if inWords := tryAgain().FindStringSubmatch(message); inWords != nil { // An error in a stream has no headers of its own.
		forms = append(forms, strings.ReplaceAll(inWords[1], " ", ""))
	}
	for _, form := range forms {
		if wait, err := time.ParseDuration(form); err == nil {
			return max(wait, 0)
		}
	}
	return 0
}

// readReset returns the time at which the limit that refused a call resets, or the zero time.
func readReset(status int, header http.Header, detail gjson.Result, message string) time.Time {
	if date := regainAccess().FindStringSubmatch(message); date != nil {
		reset, _ := time.Parse("2006-01-02 15:04", date[1]+" "+cmp.Or(date[2], "00:00"))
		return reset
	}
	switch {
	case detail.Get("resets_in_seconds").Float() > 0: // That says the same, and is right even if this machine's clock is not.
		return time.Time{}
	case detail.Get("resets_at").Exists():
		return parseInstant(detail.Get("resets_at").String())
	case status != http.StatusTooManyRequests: // The headers below also come with replies that no limit has refused.
		return time.Time{}
	case header.Get(unifiedStatus) == "rejected":
		return parseInstant(header.Get("Anthropic-Ratelimit-Unified-Reset"))
	}
	headerOrCopy := func(name string) string { // OpenRouter repeats its headers in the body.
		return cmp.Or(detail.Get("metadata.headers."+name).String(), header.Get(name))
	}
	if cmp.Or(headerOrCopy("X-RateLimit-Remaining"), "0") != "0" {
		return time.Time{}
	}
	return parseInstant(headerOrCopy("X-RateLimit-Reset"))
}

// parseInstant reads RFC 3339, or seconds or milliseconds since 1970. Anything else, such as a small count, is the zero time.
func parseInstant(value string) time.Time {
	number, _ := strconv.ParseFloat(value, 64)
	switch {
	case number >= 1e9 && number < 1e10:
		return time.UnixMilli(int64(number * 1000))
	case number >= 1e12 && number < 1e13:
		return time.UnixMilli(int64(number))
	}
	instant, _ := time.Parse(time.RFC3339, value)
	return instant
}

// untilReset returns the time until a reset, or 0 for the zero time. One that should have happened by now gets a minute more,
// since providers are late and clocks differ.
func untilReset(reset time.Time) time.Duration {
	if reset.IsZero() {
		return 0
	}
	if left := time.Until(reset); left > 0 {
		return left
	}
	return time.Minute
}

// untilPacificMidnight returns the time until Google's daily quotas reset.
func untilPacificMidnight() time.Duration {
	const lateness = 10 * time.Minute // For so long after midnight, a refusal is taken to be for the day before.
	pacific, err := time.LoadLocation("America/Los_Angeles")
	if err != nil { // Without a database of zones, winter time is an hour late at worst.
		pacific = time.FixedZone("PST", -8*60*60)
	}
	year, month, day := time.Now().Add(-lateness).In(pacific).Date()
	return untilReset(time.Date(year, month, day+1, 0, 0, 0, 0, pacific))
}
