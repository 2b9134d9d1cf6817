package config

import "testing"

func TestACLIsPathsStartAtItsFile(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "providers: {a: {api: acp, command: ~/bin/a, args: [./a.js, a/b, .]}, "+
		"b: {api: acp, command: bin/b}, codex: {command: c}}")
	providers := w.load().Models.Providers
	equal(t, providers["a"].Command, w.path("home/bin/a"))
	equal(t, providers["a"].Args, []string{w.path("home/.config/mcp-subagents/a.js"), "a/b", "."})
	equal(t, providers["b"].Command, w.path("home/.config/mcp-subagents/bin/b"))
	equal(t, providers["codex"].Command, "c")
}

func TestAWorkspaceNeedsTrustToChooseOrChangeACLI(t *testing.T) {
	w := newWorld(t)
	w.write(userFile, "model: openai")
	w.write(localFile, "model: codex\nfallback_models: [claude-code/opus]\nmodel_aliases: {fast: copilot}\n"+
		"providers: {codex: {command: ./tools/codex, args: [x], env: {A: b}}}")
	c := w.load()
	equal(t, c.Model, "openai")
	equal(t, len(c.FallbackModels)+len(c.Models.Aliases)+len(c.Models.Providers), 0)
	w.trust()
	c = w.load()
	equal(t, c.Model, "codex")
	equal(t, c.Models.Providers["codex"].Command, w.path("work/tools/codex"))
}
