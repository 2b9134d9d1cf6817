package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/db/dsn"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// A Variable is a setting that is an environment variable, a flag and a key.
type Variable struct {
	Name    string // without Prefix
	Default string
	Help    string
	Switch  bool // true or false

	initial string                   // the value if no layer sets one
	set     func(value string) error // parses the value into a field of a Config
}

// Key is the variable's name in a configuration file and in Sources.Flags.
func (v Variable) Key() string { return strings.ToLower(v.Name) }

// Flag is the variable's name on the command line, without the dashes before it.
func (v Variable) Flag() string { return strings.ReplaceAll(v.Key(), "_", "-") }

// Variables lists the variables, in the order of the manual.
func Variables() []Variable { return new(Config).variables() }

// variables lists the variables, each bound to the field of c that it sets. WORKSPACE, CONFIG and TEMPLATES set none:
// they say what to read, so process.read takes them from the layers.
func (c *Config) variables() []Variable {
	return []Variable{
		optional("MODEL", &c.Model, parseModel, "the first login",
			"The workers' model: PROVIDER/NAME, a provider alone, or an alias"),
		optional("WORKSPACE", new(string), asIs, "the current directory",
			"The folder that workers work in; with several users it holds {user}"),
		optional("CONFIG", new(string), asIs, "the user's config.yaml", "The configuration file to read in place of the user's"),
		optional("STATE_DIR", &c.StateDir, asIs, "the user's state directory", "Where the store, stored keys and trust are kept"),
		optional("DATABASE_URL", &c.DatabaseURL, parseDatabaseURL, "none: SQLite",
			"A PostgreSQL URL, to share the store between machines"),
		optional("TEMPLATES", new(string), asIs, "none", "More folders of templates, as a path list or with commas"),
		preset("MODE", &c.Permissions.Mode, policy.ParseMode, "default",
			"The leader's mode: default, accept_edits, explore, bypass or dont_ask"),
		optional("SANDBOX", &c.Sandbox, oneOf("auto", "required", "off"), "auto; required with several users",
			"Whether commands run in a sandbox: auto, required or off"),
		preset("APPROVALS", &c.Approvals, oneOf("leader", "person"), "leader", "Who answers approvals: leader, or only a person"),
		preset("DETACH", &c.Detach, parseBool, "true", "Go on with unfinished agents in the background when the IDE closes"),
		preset("STRICT", &c.Strict, parseBool, "false", "Refuse to start if a template has no description or an unknown tool"),
		preset("LOG_LEVEL", &c.LogLevel, parseLogLevel, "info", "debug, info, warn or error"),
		preset("MAX_RUNNING", &c.MaxRunning, parsePositive, "32", "Agents that run at once in a process"),
		preset("MAX_AGENTS", &c.MaxAgents, parsePositive, "1000", "Unfinished agents that a user may have"),
		preset("MAX_DEPTH", &c.MaxDepth, parsePositive, "2", "How deep workers may delegate; the leader's have depth 1"),
		preset("BUDGET_USD", &c.BudgetUSD, parseNumber, "10", "Dollars for a worker and its descendants; 0 is no limit"),
		preset("BUDGET_TOKENS", &c.BudgetTokens, parseCount, "10000000", "Tokens for a worker and its descendants; 0 is no limit"),
		preset("DAILY_USD", &c.DailyUSD, parseNumber, "100", "Dollars for a user in a UTC day; 0 is no limit"),
		preset("DAILY_TOKENS", &c.DailyTokens, parseCount, "200000000", "Tokens for a user in a UTC day; 0 is no limit"),
		optional("TOKENS", &c.Tokens, parseTokens, "none", "Who may connect to serve: user:token,user:token"),
		optional("OIDC_ISSUER", &c.OIDC.Issuer, parseWebURL, "none", "An OpenID Connect issuer whose tokens serve accepts"),
		optional("OIDC_AUDIENCE", &c.OIDC.Audience, asIs, "none", "The audience that those tokens must name"),
		preset("OIDC_USER_CLAIM", &c.OIDC.UserClaim, asIs, "sub", "The claim that names the user"),
		optional("PUBLIC_URL", &c.PublicURL, parseWebURL, "none", "The address at which clients reach serve, behind a proxy"),
	}
}

// optional defines a variable that leaves field alone when it is unset. unset tells a person what then holds.
func optional[T any](name string, field *T, parse func(string) (T, error), unset, help string) Variable {
	set := func(value string) (err error) {
		*field, err = parse(value)
		return err
	}
	return Variable{Name: name, Default: unset, Help: help, Switch: reflect.TypeFor[T]().Kind() == reflect.Bool, set: set}
}

// preset defines a variable whose default is a fixed value.
func preset[T any](name string, field *T, parse func(string) (T, error), value, help string) Variable {
	v := optional(name, field, parse, value, help)
	v.initial = value
	return v
}

// parseVariables stores l's variables in c, and the fixed defaults of those that l does not set.
func (c *Config) parseVariables(l *layer) error {
	for _, v := range c.variables() {
		if value := cmp.Or(l.values[v.Name], v.initial); value != "" {
			if err := v.set(value); err != nil {
				return fmt.Errorf("%s: %w", cmp.Or(l.origins[v.Name], v.Name), err)
			}
		}
	}
	return nil
}

func asIs(s string) (string, error) { return s, nil }

func notValid(s, valid string) error {
	return fmt.Errorf("%q is not valid: use %s", text.Shorten(s, 60), valid)
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		if choice := strings.ToLower(s); slices.Contains(choices, choice) {
			return choice, nil
		}
		last := len(choices) - 1
		return "", notValid(s, strings.Join(choices[:last], ", ")+" or "+choices[last])
	}
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, notValid(s, "true or false")
}

// parseNumber also takes $10 and 10,000,000. It refuses 1,5: that is not fifteen.
func parseNumber(s string) (float64, error) {
	whole, _, _ := strings.Cut(s, ".")
	grouped := !slices.ContainsFunc(strings.Split(whole, ",")[1:], func(group string) bool { return len(group) != 3 })
	digits := strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(s, "$"), ",", ""), "_", "")
	n, err := strconv.ParseFloat(digits, 64)
	if err != nil || !grouped || !(n >= 0 && n < 1<<53) {
		return 0, notValid(s, "a number, 0 or more")
	}
	return n, nil
}

func parseCount(s string) (int64, error) {
	n, err := parseNumber(s)
	if err != nil || n != math.Trunc(n) {
		return 0, notValid(s, "a whole number, 0 or more")
	}
	return int64(n), nil
}

func parsePositive(s string) (int, error) {
	n, err := parseCount(s)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return 0, notValid(s, "a whole number, 1 or more")
	}
	return int(n), nil
}

func parseLogLevel(s string) (level slog.Level, err error) {
	name, err := oneOf("debug", "info", "warn", "error")(strings.Replace(strings.ToLower(s), "warning", "warn", 1))
	if err == nil {
		err = level.UnmarshalText([]byte(name))
	}
	return level, err
}

// parseModel tidies a model's name. Which providers there are is known only later: Go code can add some.
func parseModel(s string) (string, error) {
	provider, name, _ := strings.Cut(s, "/")
	if provider = strings.ToLower(strings.TrimSpace(provider)); provider == "" {
		return "", notValid(s, "PROVIDER/NAME, such as anthropic/claude-sonnet-4-5")
	}
	return strings.TrimRight(provider+"/"+strings.TrimSpace(name), "/"), nil
}

// parseWebURL and the parsers below it never quote their input, which may hold a secret.
func parseWebURL(s string) (string, error) {
	address, err := url.Parse(s)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return "", errors.New("it must be a URL that starts with http:// or https://")
	}
	return s, nil
}

func parseDatabaseURL(s string) (string, error) {
	address, err := url.Parse(s)
	switch {
	case err == nil && dsn.Is(address.Scheme+"://"):
		s = address.Scheme + s[len(address.Scheme):]
	case strings.HasPrefix(s, "postgres"): // a URL that cannot be parsed
		s = ""
	}
	if !dsn.Is(s) {
		return "", errors.New("it must be a URL such as postgres://user:password@host/database, with any special character " +
			"of the password percent-encoded, or pairs such as host=db user=me; leave it out for SQLite")
	}
	return s, nil
}

func parseTokens(s string) (map[string]string, error) {
	users := map[string]string{}
	for i, pair := range splitAny(s, ",\n") {
		user, token, _ := strings.Cut(pair, ":")
		user, token = strings.TrimSpace(user), strings.TrimSpace(token)
		if user == "" || token == "" || strings.ContainsAny(token, " \t") {
			return nil, fmt.Errorf("entry %d is not user:token; write ada:TOKEN,bob:TOKEN", i+1)
		}
		if other, taken := users[token]; taken && other != user {
			return nil, fmt.Errorf("entry %d repeats another user's token; give each user their own", i+1)
		}
		users[token] = user
	}
	return users, nil
}

// splitAny splits a list at any of the separators, and drops stray space and empty items.
func splitAny(s, separators string) (items []string) {
	for item := range strings.FieldsFuncSeq(s, func(r rune) bool { return strings.ContainsRune(separators, r) }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// cleanValue returns a value without stray space or quotes, or "" if it is a placeholder that nothing filled in.
func cleanValue(s string) string {
	s = strings.TrimSpace(s)
	if last := len(s) - 1; last > 0 && (s[0] == '"' || s[0] == '\'') && strings.IndexByte(s[1:], s[0]) == last-1 {
		s = strings.TrimSpace(s[1:last])
	}
	if strings.HasPrefix(s, "${") && strings.Contains(s, "}") {
		return ""
	}
	return s
}
