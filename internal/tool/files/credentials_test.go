package files

import (
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
)

const npmrc = "fund=false\r\n//npm.invalid/:_authToken=made-up-token\r\n"

func TestSettingsAreShownWithoutCredentials(t *testing.T) {
	w := newWorker(t)
	w.put(".npmrc", npmrc)
	w.gives("Read", with{"file_path": ".npmrc"}, "1\tfund=false\n2\t//npm.invalid/:_authToken=[redacted]\n"+maskNote)
	w.gives("Grep", with{"pattern": "Token"}, ".npmrc:2://npm.invalid/:_authToken=[redacted]\n")
	for _, guess := range []string{"Token=m", "Token=x"} {
		w.gives("Grep", with{"pattern": guess, "output_mode": "count"},
			"No matches.\n[Not searched, or only in part: .npmrc (their credentials).]")
	}
	w.call.Guard = &policy.Guard{Workspace: w.dir, Chain: []policy.Context{{Directories: []string{w.dir}, Allow: w.rules("Read(.npmrc)")}}}
	w.gives("Grep", with{"pattern": "Token"}, ".npmrc:2://npm.invalid/:_authToken=made-up-token\n")
}

func TestAChangeKeepsCredentials(t *testing.T) {
	w := newWorker(t)
	w.put(".npmrc", npmrc)
	w.do("Read", with{"file_path": ".npmrc"})
	w.fails("Edit", with{"file_path": ".npmrc", "old_string": "made-up", "new_string": "x"}, "not found")
	w.fails("Edit", with{"file_path": ".npmrc", "old_string": "_authToken", "new_string": "shown"}, "keep the line")
	w.fails("Write", with{"file_path": ".npmrc", "content": "fund=true\n"}, "keep the line")
	w.holds(".npmrc", npmrc)

	w.do("Edit", with{"file_path": ".npmrc", "old_string": "[redacted]\n", "new_string": "[redacted]\naudit=false\n"})
	w.holds(".npmrc", npmrc+"audit=false\r\n")
	w.do("Write", with{"file_path": ".npmrc", "content": "//npm.invalid/:_authToken=[redacted]\n"})
	w.holds(".npmrc", "//npm.invalid/:_authToken=made-up-token\n")
}
