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

// amounts matches a duration in words, such as "1h7m12.5s" or "2 hours and 5 minutes".
const amounts = `((?:[0-9.]+ ?(?:(?:day|hour|minute|second)s?|ms|[hms]),? ?(?:and )?)+)\b`

var (
	waitInWords  = text.Regexp(`(?i)(?:try again in|resets? in|retry (?:in|after)) ` + amounts + `|wait ` + amounts + ` ?before`)
	amount       = text.Regexp(`([0-9.]+) ?(ms|[dhms])`)
	regainAccess = text.Regexp(`regain access on (\d{4}-\d\d-\d\d)(?: at (\d\d:\d\d) UTC)?`)
	resetOn      = text.Regexp(`reset on (\w+ \d+, \d{4} at \d+:\d\d)\W([AP]M)`)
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
	if instant := parseInstant(value); !instant.IsZero() { // As seconds to wait, it would be decades.
		return untilReset(instant)
	}
	forms := []string{
		detail.Get("resets_in_seconds").String() + "s", header.Get("Retry-After-Ms") + "ms", value + "s",
		detail.Get("details.#(retryDelay).retryDelay").Str,
	}
	for _, form := range forms {
		if wait, err := time.ParseDuration(form); err == nil {
			return max(wait, 0)
		}
	}
	return readWaitInWords(message) // An error in a stream, or from an agent CLI, has no headers of its own.
}

func readWaitInWords(message string) (wait time.Duration) {
	units := map[string]time.Duration{"ms": time.Millisecond, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour}
	for _, part := range amount().FindAllStringSubmatch(strings.ToLower(waitInWords().FindString(message)), -1) {
		count, _ := strconv.ParseFloat(part[1], 64)
		wait += time.Duration(count * float64(units[part[2]]))
	}
	return max(wait, 0)
}

// readReset returns the time at which the limit that refused a call resets, or the zero time.
func readReset(status int, header http.Header, detail gjson.Result, message string) time.Time {
	if date := regainAccess().FindStringSubmatch(message); date != nil {
		reset, _ := time.Parse("2006-01-02 15:04", date[1]+" "+cmp.Or(date[2], "00:00"))
		return reset
	}
	if date := resetOn().FindStringSubmatch(message); date != nil { // Copilot's CLI writes it, in this machine's zone.
		reset, _ := time.ParseInLocation("January 2, 2006 at 3:04PM", date[1]+date[2], time.Local)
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
