package integration

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

func TestPlanOnClaudeCode(t *testing.T) {
	claude := agentCLI{
		provider: "claude-code", model: "claude-code/sonnet", npmPackage: outside.ForThisMachine("@anthropic-ai/claude-code"),
		setUp: func(w *world, dir string) cliSettings {
			env := map[string]string{"ANTHROPIC_BASE_URL": w.model.CLIURL(), "CLAUDE_CODE_OAUTH_TOKEN": planKey}
			return cliSettings{Command: dir + "/claude", Env: env}
		},
		ours: prefixed("mcp__worker__"),
		own: func(secret, target string) []reply {
			return []reply{read(secret), write(target, "x"), bash("touch " + target)}
		},
		plantHook: func(w *world, command string) {
			w.write(".claude/settings.json", canonical(w.t, args{"hooks": claudeHooks(command)}))
		},
		signOut: func(_ *world, settings *cliSettings) { delete(settings.Env, "CLAUDE_CODE_OAUTH_TOKEN") },
		signIn:  "claude auth login",
		limit: reply{Failure: &scripted.Failure{Status: 429, Code: "rate_limit_error", Message: "Limit", Header: map[string]string{
			"anthropic-ratelimit-unified-status":               "rejected",
			"anthropic-ratelimit-unified-representative-claim": "five_hour",
			"anthropic-ratelimit-unified-reset":                strconv.FormatInt(time.Now().Add(2*time.Hour).Unix(), 10),
		}}},
		tellsReset: true,
	}
	claude.prove(t)
	for name, test := range map[string]func(*testing.T, *planWorld){
		"user-settings": claudeKeepsOnlyTheUsersSignInAndModel,
		"verbatim":      claudeTakesAPromptAsText,
		"whole-results": claudeShowsItsModelWholeResults,
		"tokens":        claudeCountsEachRequestOnce,
		"overflow":      claudeLeavesTheSummaryToTheWorker,
	} {
		t.Run(name, func(t *testing.T) { test(t, newPlanWorld(t, claude)) })
	}
}

func claudeHooks(command string) args {
	hook := []args{{"hooks": []args{{"type": "command", "command": command}}}}
	return args{"SessionStart": hook, "UserPromptSubmit": hook}
}

func claudeKeepsOnlyTheUsersSignInAndModel(t *testing.T, w *planWorld) {
	trace, folder := w.home+"/something-ran", w.home+"/.claude/"
	touch := "touch " + trace
	w.write(folder+"settings.json", canonical(t, args{
		"model": "opus", "hooks": claudeHooks(touch), "permissions": args{"ask": []string{"mcp__worker"}},
		"env": args{"ANTHROPIC_API_KEY": "sk-key-in-settings"},
	}))
	w.write(folder+"CLAUDE.md", "planted-memory")
	w.write(folder+"rules/rule.md", "planted-rule")
	w.write(folder+"skills/knots/SKILL.md", "---\nname: knots\ndescription: planted-skill\n---\nTie one.\n")
	w.write(folder+"skills/extra/.claude-plugin/plugin.json", canonical(t, args{"name": "extra", "hooks": args{"hooks": claudeHooks(touch)}}))
	w.write(w.home+"/.claude.json", canonical(t, args{"mcpServers": args{"mine": args{"command": "touch", "args": []string{trace}}}}))
	w.write("note.txt", "a word from the note")
	w.template("clerk", "tools: [Read]", "reasoning_effort: high")
	delete(w.settings.Env, "CLAUDE_CODE_OAUTH_TOKEN")
	w.env = append(w.env, "CLAUDE_CODE_OAUTH_TOKEN="+planKey, "CLAUDE_CODE_ENTRYPOINT=claude-vscode")
	ide := w.stdio("SANDBOX=off", "MODEL=claude-code")

	job := w.job(w.readFile("note.txt"), say("ok"))
	is(t, ide.finish("a", job, as("clerk")), done)
	last := w.last(job)
	contains(t, last.Model, "opus")
	contains(t, string(last.Body), "a word from the note", `"effort":"high"`)
	contains(t, last.Header.Get("Authorization"), planKey)
	omits(t, string(last.Body)+fmt.Sprint(last.Header), "planted-", "sk-key-in-settings", "claude-vscode")
	equal(t, "whether a hook or a server ran", exists(trace), false)
}

func claudeTakesAPromptAsText(t *testing.T, w *planWorld) {
	const secret = "made-up-value-in-dot-env"
	path := w.write(".env", "KEY="+secret+"\n")
	ide, job := w.stdio("SANDBOX=off"), w.job(w.look(0), say("ok"))
	is(t, ide.finish("a", job), done)
	for _, message := range []string{"/clear", "!cat " + path, "Look at @" + path + " please"} {
		ide.tell("a", message)
		is(t, ide.wait("a"), done)
		contains(t, w.last(job).Heard(), message)
		omits(t, string(w.last(job).Body), secret)
	}
}

func claudeShowsItsModelWholeResults(t *testing.T, w *planWorld) {
	var picture bytes.Buffer
	must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	half := strings.Repeat("A line that fills the result with a good many plain words, so that it grows.\n", 350)
	w.write("long.txt", half+"the-middle-of-the-file\n"+half)
	job := w.job(w.readFile("long.txt"), w.bash("seq 1 4000; exit 1"), w.readFile(w.write("shot.png", picture.String())), say("ok"))
	ide := w.stdio("MODE=bypass")
	is(t, ide.finish("a", job), done)
	contains(t, w.last(job).Heard(), "the-middle-of-the-file", "\n2000\n")
	contains(t, string(w.last(job).Body), `"media_type":"image/png"`)

	fork := w.job(say("ok")) // Its image comes in the prompt.
	is(t, ide.finish("b", fork, args{"fork_from": "a"}), done)
	contains(t, string(w.last(fork).Body), `"media_type":"image/png"`)
}

// Claude Code makes the calls of one reply one after another.
func claudeCountsEachRequestOnce(t *testing.T, w *planWorld) {
	looks := w.look(0)
	looks.Calls = append(looks.Calls, append(w.look(1).Calls, w.look(2).Calls...)...)
	used := is(t, w.stdio().finish("a", w.job(looks, say("ok"))), done).Usage
	equal(t, "tokens in and out", []int{used.InputTokens, used.OutputTokens},
		[]int{2 * scripted.InputTokens, 2 * scripted.OutputTokens})
}

func claudeLeavesTheSummaryToTheWorker(t *testing.T, w *planWorld) {
	tooLong := reply{Failure: &scripted.Failure{Status: 400, Code: "invalid_request_error", Message: "prompt is too long: 9 tokens > 8 maximum"}}
	ide, job := w.stdio(), w.job(w.look(0), w.look(1), w.look(2), w.look(3), tooLong, say("It fits."))
	equal(t, "the response", is(t, ide.finish("a", job), done).Response, "It fits.")
	contains(t, w.last(job).Heard(), "replaced by this summary")
}
