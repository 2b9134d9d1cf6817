package integration

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// demo runs the README's command, and returns its output with the lines joined.
func demo(t *testing.T, environ ...string) (string, error) {
	t.Parallel()
	must(t, dependOnSources())
	cmd := exec.CommandContext(t.Context(), "go", "run", "./integration/demo")
	cmd.Dir, cmd.Env = "..", append(os.Environ(), environ...)
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	return strings.Join(strings.Fields(string(out)), " "), err
}

func TestTheDemoRunsOnAScriptedModelAndSaysSo(t *testing.T) {
	out, err := demo(t, "MCP_SUBAGENTS_MODEL=")
	must(t, err)
	onceInOrder(t, out, "The model is scripted", "kill -9", "This repository has", "All 4 workers are done", "only the 3 calls",
		"as one batch", "CHANGELOG.md Its title is Changelog.", "README.md Its title is mcp-subagents.", "rows came back in one answer")

	goMod, err := os.ReadFile("../go.mod")
	must(t, err)
	direct := len(regexp.MustCompile(`(?m)^\t\S+ v\S+$`).FindAll(goMod, -1))
	want := fmt.Sprintf(`This repository has [1-9]\d+ Go files in [1-9]\d* packages, %d direct dependencies and [1-9]\d+ tests\.`, direct)
	if !regexp.MustCompile(want).MatchString(out) {
		t.Errorf("the summary does not match %s", want)
	}
}

// This test's model has no script for the demo's prompts, so it answers as a provider that rejects them.
func TestTheDemoUsesTheModelThatIsSetAndFailsWithIt(t *testing.T) {
	model := scripted.Start()
	defer model.Close()
	config := t.TempDir() + "/config.yaml" // the user's own might name real providers
	must(t, os.WriteFile(config, nil, 0o600))
	out, err := demo(t, append(model.Environ(), "MCP_SUBAGENTS_MODEL=openai/my-own", "MCP_SUBAGENTS_CONFIG="+config)...)
	if err == nil || len(model.Rejections()) == 0 {
		t.Fatalf("the demo ended with %v after %d requests", err, len(model.Rejections()))
	}
	contains(t, out, "run on openai/my-own", "provider_error", model.Rejections()[0].Error())
	omits(t, out, "The model is scripted", "kill -9")
}
