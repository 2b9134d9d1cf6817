package install

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/llm"
	"github.com/mcpsubagents/mcp-subagents/internal/workspace/config"
)

// A Server is what an entry leads to: a URL, or else a program to start.
type Server struct {
	url       string
	cleartext bool // the token would cross a network unencrypted

	program string
	flags   []flag
	env     map[string]string
	pass    []string // variables that the server needs, and whose values stay out of the file
}

// A flag is one of the program's settings.
type flag struct {
	name, value string
	isSwitch    bool // its value must follow an =
}

// Remote returns the server at an address, which may lack its path. Errors do not repeat the address: it may hold a token.
func Remote(address string) (Server, error) {
	u, err := url.Parse(strings.TrimSpace(address))
	if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
		return Server{}, errors.New("--url must start with http:// or https://, as in https://agents.example.com/mcp")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return Server{}, fmt.Errorf("--url takes no password, ? or #: the client reads the token from the variable %s", tokenVariable)
	}
	u.Path = strings.TrimRight(u.Path, "/")
	if root, older := strings.CutSuffix(u.Path, "/sse"); older || root == "" {
		u.Path = root + "/mcp"
	}
	loopback := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	return Server{url: u.String(), cleartext: u.Scheme == "http" && !loopback}, nil
}

// Local returns a Server that starts the program self with this terminal's settings, keys and teams, whatever directory and
// environment the client starts it in. cfg is the configuration that was loaded from sources.
func Local(self string, sources config.Sources, cfg *config.Config) (Server, error) {
	program, err := stablePath(self, cfg.Getenv("PATH"))
	if err != nil {
		return Server{}, err
	}
	s := Server{program: program, env: map[string]string{}, pass: providerVariables(cfg)}
	for _, name := range []string{
		"PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME",
		"CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME", // where agent CLIs keep their sign-in
	} {
		if value := cfg.Getenv(name); value != "" {
			s.env[name] = value
		}
	}
	for _, v := range config.Variables() {
		given := strings.TrimSpace(sources.Flags[v.Key()])
		variable := config.Prefix + v.Name
		switch {
		case given != "" && (v.Name == "TOKENS" || v.Name == "DATABASE_URL"):
			return Server{}, fmt.Errorf("--%s may hold a secret, and install writes none: set %s in your config.yaml", v.Flag(), v.Key())
		case given != "":
			s.flags = append(s.flags, flag{v.Flag(), absolutePaths(v, given, sources.Dir), v.Switch})
		case cfg.Getenv(variable) != "" && (v.Name == "STATE_DIR" || v.Name == "CONFIG"):
			s.env[variable] = absolutePaths(v, cfg.Getenv(variable), sources.Dir)
		case v.Name != "TOKENS":
			s.pass = append(s.pass, variable)
		}
	}
	s.pass = append(s.pass, "BRAVE_API_KEY", "SSL_CERT_FILE", "SSL_CERT_DIR",
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy")
	s.pass = slices.DeleteFunc(s.pass, func(name string) bool { return cfg.Getenv(name) == "" || s.env[name] != "" })
	return s, nil
}

// absolutePaths returns a setting's value with paths resolved from dir. It leaves ~ to the server, and ${…} to the client.
func absolutePaths(v config.Variable, value, dir string) string {
	paths := []string{value}
	switch v.Name {
	case "TEMPLATES":
		paths = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == os.PathListSeparator })
	case "WORKSPACE", "STATE_DIR", "CONFIG":
	default:
		return value
	}
	dir, _ = filepath.Abs(dir) // The settings were read from it.
	for i, path := range paths {
		if path = strings.TrimSpace(path); !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") && !strings.HasPrefix(path, "${") {
			paths[i] = filepath.Join(dir, path)
		}
	}
	return strings.Join(paths, ",")
}

// providerVariables returns the variables that the providers read: keys, addresses and headers, and the sign-in of each
// agent CLI that the user has chosen.
func providerVariables(cfg *config.Config) (names []string) {
	registry := llm.New(cfg.Models, llm.Options{Getenv: func(name string) string {
		names = append(names, name)
		return cfg.Getenv(name)
	}})
	defer registry.Close()
	names = append(names, registry.KeysFound()...)
	for _, model := range append([]string{cfg.Model}, cfg.FallbackModels...) {
		names = append(names, registry.SignInVariables(cfg.Models.ProviderFor(model))...)
	}
	for _, login := range cfg.Logins {
		names = append(names, registry.SignInVariables(login.Provider)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// stablePath returns the name of self on searchPath if it has one, since a package manager's link outlives the versions
// that it points to.
func stablePath(self, searchPath string) (string, error) {
	if fromGoRun(self) {
		return "", errors.New("this binary is a temporary one from `go run`, so a client would soon lose it: " +
			"run `go install ./cmd/mcp-subagents` in the checkout, then `mcp-subagents install` with that binary")
	}
	own, err := os.Stat(self)
	if err != nil {
		return "", err
	}
	for _, folder := range filepath.SplitList(searchPath) {
		path := filepath.Join(folder, filepath.Base(self))
		if info, err := os.Stat(path); err == nil && filepath.IsAbs(path) && os.SameFile(info, own) {
			return path, nil
		}
	}
	return self, nil
}

// fromGoRun knows the two places where `go run` keeps a binary: go-build123/b001/exe, and HASH-d in the build cache.
func fromGoRun(program string) bool {
	folder := filepath.Dir(program)
	hash, cached := strings.CutSuffix(filepath.Base(folder), "-d")
	return (cached && len(hash) == 64) ||
		(filepath.Base(folder) == "exe" && strings.HasPrefix(filepath.Base(filepath.Dir(filepath.Dir(folder))), "go-build"))
}
