package worktree

import (
	"path"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

var manifestName = text.Regexp(`^(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|bun\.lockb|deno\.jsonc?` +
	`|go\.(mod|sum|work)|Cargo\.toml|pyproject\.toml|setup\.(py|cfg)|Pipfile|(.*[-_.])?(requirements|constraints).*\.(txt|in)` +
	`|pylock.*\.toml|environment\.ya?ml|pixi\.toml|Gemfile|.+\.gemspec|composer\.json|pom\.xml|build\.(gradle(\.kts)?|sbt)` +
	`|libs\.versions\.toml|gradle\.lockfile|.+\.[cf]sproj|packages\.(config|lock\.json)|Directory\.Packages\.props|mix\.exs` +
	`|pubspec\.yaml|Package\.(swift|resolved)|Podfile|vcpkg\.json|conanfile\.(txt|py)|.+\.cabal|deps\.edn|.+\.lock)$`)

// IsManifest reports whether a file, given with slashes, is a package manager's manifest or lock file.
func IsManifest(file string) bool {
	inRequirements := path.Base(path.Dir(file)) == "requirements" && path.Ext(file) == ".txt"
	return inRequirements || manifestName().MatchString(path.Base(file))
}
