package toolchain

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/internal/text"

	"github.com/pelletier/go-toml/v2"

	"github.com/mcpsubagents/mcp-subagents/internal/fsx"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

const maxSettingsSize = 1 << 20

// userSettings are the files that say which registry, mirror or version a build uses.
var userSettings = []string{
	"$GOENV", "~/Library/Application Support/go/env", "$NPM_CONFIG_USERCONFIG", "$PIP_CONFIG_FILE", "~/.pip/pip.conf",
	"$XDG_CONFIG_HOME/uv/uv.toml", "$CARGO_HOME/config.toml", "$MISE_CONFIG_DIR/config.toml", "~/.m2/settings.xml",
}

// installedSettings are patterns for such files in an installation, in a version manager's folder, or in /etc.
var installedSettings = strings.Fields("npmrc etc/npmrc */*/*/etc/npmrc .condarc pip.conf gradle.properties " +
	"conf/settings.xml maven/settings.xml maven/*/conf/settings.xml")

var (
	credentialName = text.Regexp(`(?i)token|passw|passphrase|secret|cred|auth([^o]|oriz|$)|key($|[^a-z])`)
	urlUser        = text.Regexp(`(^[^/\s:]+:[^/\s]*|://[^/\s]*)@`) // a proxy may be given without a scheme
	option         = text.Regexp(`[\w.-]+=("[^"]*"|'[^']*'|[^\s&,"']*)`)
	reference      = text.Regexp(`\$\{(\w+)\}`)
	// What Maven's settings may hold under any name: servers' logins and headers, and the user's own properties.
	mavenPrivate = text.Regexp(`(?s)<!--.*?-->|<servers\s*>.*?</servers\s*>|<properties\s*>.*?</properties\s*>`)
)

// withoutCredentials takes the user and password out of each URL in the value of a variable, and drops options such as
// -Dproxy.password=x.
func withoutCredentials(value string) string {
	value = urlUser().ReplaceAllStringFunc(string(secret.URLs.Strip([]byte(value))), func(user string) string {
		if strings.HasPrefix(user, "://") {
			return "://"
		}
		return ""
	})
	return option().ReplaceAllStringFunc(value, func(option string) string {
		if name, _, _ := strings.Cut(option, "="); credentialName().MatchString(name) {
			return ""
		}
		return option
	})
}

func (f *finder) addSettings() {
	for _, name := range userSettings {
		path := f.Path(name)
		if content := ReadStart(path, maxSettingsSize); content != "" && !f.untrusted.Touches(path) {
			f.Settings[path] = f.cleanSettings(path, content)
		}
	}
	f.addSettingsIn("/etc")
}

// addSettingsIn replaces the files of settings in a visible folder that have anything to take out.
func (f *finder) addSettingsIn(dir string) {
	for _, name := range installedSettings {
		if strings.HasPrefix(name, "*") && !has(dir, []string{"versions/node", "node-versions"}) {
			continue // only Node's version managers are worth so wide a search
		}
		for _, path := range glob(dir, name) {
			content := ReadStart(path, maxSettingsSize)
			if clean := f.cleanSettings(path, content); clean != content && f.isShown(fsx.RealPath(path)) {
				f.Settings[path] = clean
			}
		}
	}
}

// cleanSettings returns the content of a file of settings without its credentials.
func (f *finder) cleanSettings(path, content string) string {
	switch filepath.Ext(path) {
	case ".xml":
		content = mavenPrivate().ReplaceAllString(content, "")
	case ".toml":
		content = withoutVariables(content)
	default:
		// Yarn fails on a line that takes a variable which is not set.
		isUnset := func(match []string) bool { return f.Getenv(match[1]) == "" }
		content = strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(content)), func(line string) bool {
			return slices.ContainsFunc(reference().FindAllStringSubmatch(line, -1), isUnset)
		}), "")
	}
	return string(cmp.Or(secret.FormatOf(path), secret.Properties).Strip([]byte(content)))
}

// withoutVariables drops the tables in which mise and Cargo set environment variables or run scripts. It returns "" for a
// file that is not TOML.
func withoutVariables(content string) string {
	var settings map[string]any
	if toml.Unmarshal([]byte(content), &settings) != nil {
		return ""
	}
	for _, table := range []string{"env", "vars", "tasks", "hooks"} {
		delete(settings, table)
	}
	clean, _ := toml.Marshal(settings) // it has just been read
	return string(clean)
}
