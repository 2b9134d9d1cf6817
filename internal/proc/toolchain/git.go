package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/text"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
)

const gitTimeout = 10 * time.Second

// harmlessGitSetting matches the settings that say who the user is and how files are compared. Any other may hold a
// credential, or need a key or a program that commands do not have.
var harmlessGitSetting = text.Regexp(`(?i)^((user|author|committer)\.(name|email)|init\.defaultbranch|safe\.\w+|` +
	`core\.(excludesfile|attributesfile|autocrlf|eol|safecrlf|quotepath|ignorecase|filemode|symlinks|longpaths|whitespace)|` +
	`diff\.(algorithm|noprefix|renames|mnemonicprefix)|merge\.conflictstyle|pull\.(rebase|ff)|filter\.lfs\.\w+|` +
	`http\.(sslcainfo|sslbackend)|protocol\.file\.allow)$`)

// AddGit adds the user's identity and ignore rules to v, as they hold in dir.
func (v *View) AddGit(ctx context.Context, host *proc.Host, u User, untrusted Untrusted, dir string) {
	files := []string{u.Path("$XDG_CONFIG_HOME/git/ignore"), u.Path("$XDG_CONFIG_HOME/git/attributes")}
	candidates := []string{u.Path("$GIT_CONFIG_GLOBAL"), u.Path("~/.gitconfig"), u.Path("$XDG_CONFIG_HOME/git/config")}
	if candidates[0] != "" {
		candidates = candidates[:1]
	}
	if i := slices.IndexFunc(candidates, isFile); i >= 0 && !untrusted.Touches(candidates[i]) {
		v.GitConfig = candidates[i]
		var content strings.Builder
		for _, setting := range globalGitSettings(ctx, host, dir) {
			name, value, hasValue := strings.Cut(setting, "\n")
			if !harmlessGitSetting().MatchString(name) {
				continue
			}
			if !hasValue {
				value = "true"
			}
			content.WriteString(formatGitSetting(name, value))
			if strings.HasSuffix(name, "file") || name == "http.sslcainfo" {
				files = append(files, u.Path(value))
			}
		}
		v.Settings[v.GitConfig] = content.String()
	}
	for _, path := range files {
		if filepath.IsAbs(path) && isFile(path) && !untrusted.Touches(path) {
			v.Paths = append(v.Paths, path)
		}
	}
}

// globalGitSettings returns each of the user's own settings as its name, a line break and its value. Git does the reading,
// since it depends on dir which files are included.
func globalGitSettings(ctx context.Context, host *proc.Host, dir string) []string {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	var output strings.Builder
	argv := []string{"git", "config", "--list", "--show-scope", "--null"}
	_, _ = host.Run(ctx, proc.Command{Argv: argv, Dir: dir, Stdout: &output}) // a git that fails here has no use for settings
	var settings []string
	for pair := range slices.Chunk(strings.Split(output.String(), "\x00"), 2) {
		if len(pair) == 2 && pair[0] == "global" {
			settings = append(settings, pair[1])
		}
	}
	return settings
}

func formatGitSetting(name, value string) string {
	last := strings.LastIndexByte(name, '.')
	section := name[:last]
	if main, sub, ok := strings.Cut(section, "."); ok {
		section = main + ` "` + sub + `"`
	}
	value = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(value)
	return fmt.Sprintf("[%s]\n\t%s = \"%s\"\n", section, name[last+1:], value)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}
