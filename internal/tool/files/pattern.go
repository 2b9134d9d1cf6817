package files

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// brackets are the characters of a glob's syntax that are also common in names, as in app/[id] and {{project}}.
const brackets = "[]{}"

var (
	bracketGroup   = text.Regexp(`\[+[^/\[\]]*\]+|\{+[^/{}]*\}+`)
	escapeBrackets = strings.NewReplacer("[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)
)

// matchGlob reports whether a path with slashes matches a glob. Brackets and braces have their usual meaning, and also match
// themselves where the glob spells them as the path does.
func matchGlob(glob, path string) bool {
	if matched, _ := doublestar.Match(glob, path); matched { // an invalid glob may still spell a name
		return true
	}
	if !strings.ContainsAny(glob, brackets) || !strings.ContainsAny(path, brackets) {
		return false
	}
	var replacements []string
	for _, spelled := range slices.Concat(strings.Split(path, "/"), bracketGroup().FindAllString(path, -1)) {
		if strings.ContainsAny(spelled, brackets) {
			replacements = append(replacements, spelled, escapeBrackets.Replace(spelled))
		}
	}
	matched, _ := doublestar.Match(strings.NewReplacer(replacements...).Replace(glob), path)
	return matched
}

// checkGlobSize refuses a glob that is empty or too large, as the time to match one can double with each choice in braces.
func checkGlobSize(argument, glob string) error {
	if glob == "" || len(glob) > 1024 || min(strings.Count(glob, "{"), strings.Count(glob, ",")) > 6 {
		return badGlob(argument, glob)
	}
	return nil
}

// checkGlobSyntax refuses an invalid glob. Since that may spell a name, it is checked only once nothing has matched it.
func checkGlobSyntax(argument, glob string) error {
	if !doublestar.ValidatePattern(filepath.ToSlash(glob)) {
		return badGlob(argument, glob)
	}
	return nil
}

func badGlob(argument, glob string) error {
	return fmt.Errorf(`argument %q must be a short glob such as "**/*.go", with every [ and { closed, not %q`,
		argument, text.Shorten(glob, 80))
}
