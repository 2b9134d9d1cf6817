package instructions

import (
	"strings"
	"testing"
)

func FuzzNoMentionNamesAnotherMachine(f *testing.F) {
	f.Add("See @docs/a\\ b.md, (@~/c) and @//host/share.\n```\n@d\n```\n- x\n\n    @e <!-- @f -->")
	f.Add("---\npaths: ['src/**']\n---\n@\\\\host\\share")
	f.Fuzz(func(t *testing.T, content string) {
		_, body := splitRule(content)
		for _, path := range mentions(body) {
			if path == "" || strings.HasPrefix(path, "//") || strings.Contains(path, `\`) {
				t.Errorf("%q mentions %q", content, path)
			}
		}
	})
}
