package llm

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/catalogue"
)

// A person copies the first model that a page or a message names, so each must exist today.
func TestEveryModelThatIsNamedIsCurrent(t *testing.T) {
	// The names on azure and ollama are the user's own. A name without a version is a placeholder, an alias or a path.
	hosted := slices.DeleteFunc(Providers(), func(provider string) bool { return provider == "azure" || provider == "ollama" })
	named := regexp.MustCompile(`(?:^|[^\w@/.-])(` + strings.Join(hosted, "|") + `)/([a-z][\w./:@-]*\w)`)
	isModel := regexp.MustCompile(`-(\d|latest|flash)|\d-`)
	retired := regexp.MustCompile(`gpt-5(-|$)|gemini-2\.|claude-(3|(opus|sonnet)-4([.-][015])?([-@]20|$))|qwen3-32b|kimi-k2`)
	models, root, found := catalogue.Load(), os.DirFS("../.."), 0

	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		isPage := name == "README.md" || (path.Dir(name) == "docs" && path.Ext(name) == ".md")
		isProgram := path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "integration/")
		if err != nil || entry.IsDir() || (!isPage && !isProgram) {
			return err
		}
		content, err := fs.ReadFile(root, name)
		for _, match := range named.FindAllStringSubmatch(string(content), -1) {
			provider, model := match[1], match[2]
			if !isModel.MatchString(model) || path.Dir(name) == "internal/llm/catalogue" {
				continue
			}
			found++
			if retired.MatchString(model) {
				t.Errorf("%s names %s/%s, which is retired", name, provider, model)
			} else if models.Find(provider, model).Price == nil {
				t.Errorf("%s names %s/%s, which the catalogue lacks", name, provider, model)
			}
		}
		return err
	})
	if err != nil || found == 0 {
		t.Fatalf("found %d names: %v", found, err)
	}
}
