package toolchain

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// defaults has the value that a tool assumes for a variable which is not set.
var defaults = map[string]string{
	"XDG_CACHE_HOME":           "~/.cache",
	"XDG_CONFIG_HOME":          "~/.config",
	"XDG_DATA_HOME":            "~/.local/share",
	"XDG_STATE_HOME":           "~/.local/state",
	"ASDF_DATA_DIR":            "~/.asdf",
	"CARGO_HOME":               "~/.cargo",
	"COREPACK_HOME":            "$XDG_CACHE_HOME/node/corepack",
	"CYPRESS_CACHE_FOLDER":     "$XDG_CACHE_HOME/Cypress",
	"FNM_DIR":                  "$XDG_DATA_HOME/fnm",
	"GOENV":                    "$XDG_CONFIG_HOME/go/env",
	"GRADLE_USER_HOME":         "~/.gradle",
	"MISE_CONFIG_DIR":          "$XDG_CONFIG_HOME/mise",
	"MISE_DATA_DIR":            "$XDG_DATA_HOME/mise",
	"NPM_CONFIG_USERCONFIG":    "~/.npmrc",
	"NVM_DIR":                  "~/.nvm",
	"PIP_CONFIG_FILE":          "$XDG_CONFIG_HOME/pip/pip.conf",
	"PLAYWRIGHT_BROWSERS_PATH": "$XDG_CACHE_HOME/ms-playwright",
	"PNPM_HOME":                "$XDG_DATA_HOME/pnpm",
	"POETRY_VIRTUALENVS_PATH":  "$XDG_CACHE_HOME/pypoetry/virtualenvs",
	"PUB_CACHE":                "~/.pub-cache",
	"PYENV_ROOT":               "~/.pyenv",
	"PYTHONUSERBASE":           "~/.local",
	"RUSTUP_HOME":              "~/.rustup",
	"SDKMAN_DIR":               "~/.sdkman",
	"UV_PYTHON_INSTALL_DIR":    "$XDG_DATA_HOME/uv/python",
	"VOLTA_HOME":               "~/.volta",
}

// managed lists where tools keep installations and downloaded dependencies that nothing on PATH leads to. The paths are
// shown if one of the programs is on PATH. A folder in which a tool also keeps credentials is never listed whole.
var managed = []struct {
	programs string
	paths    []string
}{
	{"go", []string{"$GOROOT"}},
	{"node", []string{
		"$NVM_DIR", "$FNM_DIR", "$COREPACK_HOME", "$PLAYWRIGHT_BROWSERS_PATH", "$CYPRESS_CACHE_FOLDER", "$PNPM_HOME",
		"~/.yarn/berry/cache", "~/Library/Caches/ms-playwright",
	}},
	{"volta volta-shim", []string{"$VOLTA_HOME"}},
	{"python python3", []string{"$PYTHONUSERBASE/lib", "$POETRY_VIRTUALENVS_PATH", "$XDG_DATA_HOME/virtualenvs"}},
	{"pyenv", []string{"$PYENV_ROOT"}},
	{"uv", []string{"$UV_PYTHON_INSTALL_DIR"}},
	{"conda mamba micromamba", []string{"~/.conda/envs", "$MAMBA_ROOT_PREFIX/envs"}},
	{"cargo rustc", []string{"$RUSTUP_HOME", "$CARGO_HOME/bin", "$CARGO_HOME/registry", "$CARGO_HOME/git/checkouts", "$CARGO_HOME/git/db"}},
	{"java", []string{
		"$JAVA_HOME", "$SDKMAN_DIR/candidates", "$ANDROID_HOME", "~/.jdks", "~/.m2/wrapper", "~/.m2/toolchains.xml",
		"$GRADLE_USER_HOME/caches/modules-2", "$GRADLE_USER_HOME/wrapper/dists", "$GRADLE_USER_HOME/jdks",
	}},
	{"mise", []string{
		"$MISE_DATA_DIR/installs", "$MISE_DATA_DIR/plugins", "$MISE_DATA_DIR/migrations", "$XDG_STATE_HOME/mise/trusted-configs",
		"~/.tool-versions",
	}},
	{"asdf", []string{"$ASDF_DATA_DIR", "$ASDF_DIR", "~/.tool-versions"}},
	{"ruby", []string{"$GEM_HOME", "~/.gem/ruby", "$XDG_DATA_HOME/gem/ruby"}},
	{"dotnet", []string{"$DOTNET_ROOT", "~/.nuget/packages"}},
	{"dart", []string{"$PUB_CACHE/hosted"}},
}

// pathVariables name certificates and libraries, which any program may need.
var pathVariables = strings.Fields("SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT " +
	"NIX_SSL_CERT_FILE CARGO_HTTP_CAINFO LD_LIBRARY_PATH LIBRARY_PATH PKG_CONFIG_PATH CPATH LOCALE_ARCHIVE")

func (f *finder) addManagers() {
	for _, tool := range managed {
		if !slices.ContainsFunc(strings.Fields(tool.programs), func(name string) bool { return f.programs[name] }) {
			continue
		}
		for _, name := range tool.paths {
			if path := f.Path(name); path != "" {
				f.show(path)
				f.addSettingsIn(path)
			}
		}
	}
	if f.programs["go"] {
		f.show(f.GoModules())
	}
	if f.programs["java"] {
		f.show(f.MavenRepository())
	}
	for _, name := range pathVariables {
		for _, path := range filepath.SplitList(f.Getenv(name)) {
			f.show(path)
		}
	}
}

var (
	repositoryOption  = text.Regexp(`-Dmaven\.repo\.local=(\S+)`)
	repositorySetting = text.Regexp(`<localRepository>\s*([^<]*?)\s*</`)
)

var urlHost = text.Regexp(`https?://([^/,|]+)`)

// MavenRepository returns the user's local Maven repository.
func (u User) MavenRepository() string {
	match := repositoryOption().FindStringSubmatch(u.Getenv("MAVEN_OPTS"))
	if match == nil {
		settings := ReadStart(u.Path("~/.m2/settings.xml"), maxSettingsSize)
		match = repositorySetting().FindStringSubmatch(mavenPrivate().ReplaceAllString(settings, ""))
	}
	if match == nil {
		return u.Path("~/.m2/repository")
	}
	return u.Path(strings.NewReplacer("${user.home}", "~", "${env.HOME}", "~").Replace(match[1]))
}

// GoModules returns the user's Go module cache.
func (u User) GoModules() string {
	gopath, _, _ := strings.Cut(u.GoSetting("GOPATH"), string(filepath.ListSeparator))
	return cmp.Or(u.GoSetting("GOMODCACHE"), filepath.Join(cmp.Or(gopath, u.Path("~/go")), "pkg", "mod"))
}

// GoSetting returns what the environment or `go env -w` has set, without credentials and without the cost of running go.
func (u User) GoSetting(name string) string {
	if value := u.Getenv(name); value != "" {
		return value
	}
	for _, file := range []string{"$GOENV", "~/Library/Application Support/go/env"} {
		for line := range strings.Lines(ReadStart(u.Path(file), maxSettingsSize)) {
			if value, ok := strings.CutPrefix(line, name+"="); ok {
				return withoutCredentials(strings.TrimSpace(value))
			}
		}
	}
	return ""
}

// GoHosts returns the hosts from which the user's go downloads modules and their checksums.
func (u User) GoHosts() (hosts []string) {
	for _, match := range urlHost().FindAllStringSubmatch(cmp.Or(u.GoSetting("GOPROXY"), "https://proxy.golang.org"), -1) {
		hosts = append(hosts, match[1])
	}
	if u.GoSetting("GOSUMDB") == "" {
		hosts = append(hosts, "sum.golang.org")
	}
	return hosts
}
