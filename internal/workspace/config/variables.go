package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/caarlos0/env/v11"

	"github.com/mcpsubagents/mcp-subagents/internal/db/dsn"
	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// variables are the settings that can be a variable, a flag or a key. unset describes a default that is no fixed value.
type variables struct {
	Model         model       `env:"MODEL" unset:"the first login" help:"The workers' model: PROVIDER/NAME, a provider alone, or an alias"`
	Workspace     string      `env:"WORKSPACE" unset:"the current directory" help:"The folder that workers work in; with several users it holds {user}"`
	Config        string      `env:"CONFIG" unset:"the user's config.yaml" help:"The configuration file to read in place of the user's"`
	StateDir      string      `env:"STATE_DIR" unset:"the user's state directory" help:"Where the store, stored keys and trust are kept"`
	DatabaseURL   databaseURL `env:"DATABASE_URL" unset:"none: SQLite" help:"A PostgreSQL URL, to share the store between machines"`
	Templates     string      `env:"TEMPLATES" unset:"none" help:"More folders of templates, as a path list or with commas"`
	Mode          policy.Mode `env:"MODE" envDefault:"default" help:"The leader's mode: default, accept_edits, explore, bypass or dont_ask"`
	Sandbox       sandbox     `env:"SANDBOX" unset:"auto; required with several users" help:"Whether commands run in a sandbox: auto, required or off"`
	Approvals     approvals   `env:"APPROVALS" envDefault:"leader" help:"Who answers approvals: leader, or only a person"`
	Detach        bool        `env:"DETACH" envDefault:"true" help:"Go on with unfinished agents in the background when the IDE closes"`
	Strict        bool        `env:"STRICT" envDefault:"false" help:"Refuse to start if a template has no description or an unknown tool"`
	LogLevel      logLevel    `env:"LOG_LEVEL" envDefault:"info" help:"debug, info, warn or error"`
	MaxRunning    positive    `env:"MAX_RUNNING" envDefault:"32" help:"Agents that run at once in a process"`
	MaxAgents     positive    `env:"MAX_AGENTS" envDefault:"1000" help:"Unfinished agents that a user may have"`
	MaxDepth      positive    `env:"MAX_DEPTH" envDefault:"2" help:"How deep workers may delegate; the leader's have depth 1"`
	BudgetUSD     float64     `env:"BUDGET_USD" envDefault:"10" help:"Dollars for a worker and its descendants; 0 is no limit"`
	BudgetTokens  int64       `env:"BUDGET_TOKENS" envDefault:"10000000" help:"Tokens for a worker and its descendants; 0 is no limit"`
	DailyUSD      float64     `env:"DAILY_USD" envDefault:"100" help:"Dollars for a user in a UTC day; 0 is no limit"`
	DailyTokens   int64       `env:"DAILY_TOKENS" envDefault:"200000000" help:"Tokens for a user in a UTC day; 0 is no limit"`
	Tokens        tokens      `env:"TOKENS" unset:"none" help:"Who may connect to serve: user:token,user:token"`
	OIDCIssuer    webURL      `env:"OIDC_ISSUER" unset:"none" help:"An OpenID Connect issuer whose tokens serve accepts"`
	OIDCAudience  string      `env:"OIDC_AUDIENCE" unset:"none" help:"The audience that those tokens must name"`
	OIDCUserClaim string      `env:"OIDC_USER_CLAIM" envDefault:"sub" help:"The claim that names the user"`
	OIDCScopes    string      `env:"OIDC_SCOPES" unset:"none" help:"The scopes that clients ask the issuer for: scope,scope"`
	PublicURL     webURL      `env:"PUBLIC_URL" unset:"none" help:"The address at which clients reach serve, behind a proxy"`
}

// A Variable is a setting that is an environment variable, a flag and a key.
type Variable struct {
	Name    string // without Prefix
	Default string
	Help    string
	Switch  bool // true or false
}

// Key is the variable's name in a configuration file and in Sources.Flags.
func (v Variable) Key() string { return strings.ToLower(v.Name) }

// Flag is the variable's name on the command line, without the dashes before it.
func (v Variable) Flag() string { return strings.ReplaceAll(v.Key(), "_", "-") }

// Variables lists the variables, in the order of the manual.
func Variables() (list []Variable) {
	for field := range reflect.TypeFor[variables]().Fields() {
		tag := field.Tag
		list = append(list, Variable{Name: tag.Get("env"), Default: tag.Get("envDefault") + tag.Get("unset"),
			Help: tag.Get("help"), Switch: field.Type.Kind() == reflect.Bool})
	}
	return list
}

// parseVariables parses l's variables, and gives the others their defaults. An error says where the value was written.
func (l *layer) parseVariables() (variables, error) {
	parsed, err := env.ParseAsWithOptions[variables](env.Options{
		Environment: l.values,
		FuncMap: map[reflect.Type]env.ParserFunc{
			reflect.TypeFor[bool]():        parser(parseBool),
			reflect.TypeFor[float64]():     parser(parseNumber),
			reflect.TypeFor[int64]():       parser(parseCount),
			reflect.TypeFor[positive]():    parser(parsePositive),
			reflect.TypeFor[policy.Mode](): parser(policy.ParseMode),
			reflect.TypeFor[model]():       parser(parseModel),
			reflect.TypeFor[tokens]():      parser(parseTokens),
			reflect.TypeFor[webURL]():      parser(parseWebURL),
			reflect.TypeFor[databaseURL](): parser(parseDatabaseURL),
			reflect.TypeFor[logLevel]():    parser(parseLogLevel),
			reflect.TypeFor[sandbox]():     parser(oneOf[sandbox]("auto", "required", "off")),
			reflect.TypeFor[approvals]():   parser(oneOf[approvals]("leader", "person")),
		},
	})
	if wrong, ok := errors.AsType[env.ParseError](err); ok {
		field, _ := reflect.TypeFor[variables]().FieldByName(wrong.Name)
		err = fmt.Errorf("%s: %w", l.origins[field.Tag.Get("env")], wrong.Err)
	}
	return parsed, err
}

// These types select the parser of a variable in parseVariables.
type (
	model       string
	sandbox     string
	approvals   string
	webURL      string
	databaseURL string
	logLevel    slog.Level
	positive    int
	tokens      map[string]string
)

func parser[T any](parse func(string) (T, error)) env.ParserFunc {
	return func(s string) (any, error) { return parse(s) }
}

func notValid(s, valid string) error {
	return fmt.Errorf("%q is not valid: use %s", text.Shorten(s, 60), valid)
}

func oneOf[T ~string](choices ...string) func(string) (T, error) {
	return func(s string) (T, error) {
		if choice := strings.ToLower(s); slices.Contains(choices, choice) {
			return T(choice), nil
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

func parsePositive(s string) (positive, error) {
	n, err := parseCount(s)
	if err != nil || n < 1 || n > math.MaxInt32 {
		return 0, notValid(s, "a whole number, 1 or more")
	}
	return positive(n), nil
}

func parseLogLevel(s string) (logLevel, error) {
	name, err := oneOf[string]("debug", "info", "warn", "error")(strings.Replace(strings.ToLower(s), "warning", "warn", 1))
	if err != nil {
		return 0, err
	}
	var level slog.Level
	err = level.UnmarshalText([]byte(name))
	return logLevel(level), err
}

// parseModel tidies a model's name. Which providers there are is known only later: Go code can add some.
func parseModel(s string) (model, error) {
	provider, name, _ := strings.Cut(s, "/")
	if provider = strings.ToLower(strings.TrimSpace(provider)); provider == "" {
		return "", notValid(s, "PROVIDER/NAME, such as anthropic/claude-sonnet-5-5")
	}
	return model(strings.TrimRight(provider+"/"+strings.TrimSpace(name), "/")), nil
}

// parseWebURL and the parsers below it never quote their input, which may hold a secret.
func parseWebURL(s string) (webURL, error) {
	address, err := url.Parse(s)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return "", errors.New("it must be a URL that starts with http:// or https://")
	}
	return webURL(s), nil
}

func parseDatabaseURL(s string) (databaseURL, error) {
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
	return databaseURL(s), nil
}

func parseTokens(s string) (tokens, error) {
	users := tokens{}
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
