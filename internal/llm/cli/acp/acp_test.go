package acp

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

func TestOnlyOurToolsArePermitted(t *testing.T) {
	const allow, reject, cancel = "3", "2", ""
	const wrapped = `"rawInput":{"server":"worker","tool":"Read"}`
	codexCall, idOnly := toolCall(`"_meta":{"is_mcp_tool_call":true},`+wrapped), ask(`"kind":"execute"`)
	for name, test := range map[string]struct{ lines, want []string }{
		"by name":                {[]string{ask(`"name":"mcp__worker__Read"`)}, []string{allow}},
		"by an earlier name":     {[]string{toolCall(`"name":"worker_Read"`), idOnly}, []string{allow}},
		"by Gemini's mark":       {[]string{ask(`"_meta":{"gemini-cli":{"mcp":{"server_name":"worker"}}}`)}, []string{allow}},
		"by Codex's mark, once":  {[]string{codexCall, idOnly, idOnly}, []string{allow, reject}},
		"its own under that id":  {[]string{codexCall, ask(`"name":"Bash"`)}, []string{reject}},
		"its own of that name":   {[]string{ask(`"name":"Read"`)}, []string{reject}},
		"a title":                {[]string{ask(`"title":"mcp__worker__Read","kind":"other"`)}, []string{reject}},
		"an input":               {[]string{ask(wrapped)}, []string{reject}},
		"a similar server":       {[]string{ask(`"name":"worker_two_Read"`)}, []string{reject}},
		"another server's input": {[]string{ask(`"_meta":{"is_mcp_tool_call":true,"mcp":{"server":"x"}},` + wrapped)}, []string{reject}},
		"only lasting options":   {[]string{ask(`"name":"worker_Read"`, "allow_always", "reject_always")}, []string{cancel}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Driver{}, script{"session/prompt": append(test.lines, chunk("Done."), used(1, 1))})
			must(t, f.run(cli.Setup{}))
			equal(t, "the options", f.sent("", "result.outcome.optionId"), test.want...)
			if refused := test.want[len(test.want)-1] != allow; refused != (len(f.refusals) == 1) {
				t.Errorf("the refusals were %q", f.refusals)
			}
		})
	}
}

func TestNoFilesOrTerminalsAreServed(t *testing.T) {
	read := `{"id":"ask","method":"fs/read_text_file","params":{"sessionId":"s1","path":"/a"}}`
	f := newFake(t, Driver{}, script{"session/prompt": {read, used(1, 1)}})
	must(t, f.run(cli.Setup{}))
	equal(t, "the error", f.sent("", "error.code"), "-32601")
	const offered = "params.clientCapabilities.[terminal,fs.readTextFile,fs.writeTextFile].#(==true)#"
	equal(t, "what is offered", f.sent("initialize", offered), "[]")
}

func TestTheAnswerIsTheModelsLastMessage(t *testing.T) {
	refusal, goOn := ask(`"name":"Bash"`), []string{chunk("Done."), used(1, 1)}
	inMessage := func(id, text string) string {
		return update(`"sessionUpdate":"agent_message_chunk","messageId":"` + id + `","content":{"type":"text","text":"` + text + `"}`)
	}
	for name, test := range map[string]struct {
		lines   []string
		want    string
		prompts int
	}{
		"after a call":             {[]string{chunk("I look."), toolCall(`"kind":"read"`), chunk("Do"), chunk("ne."), used(1, 1)}, "Done.", 1},
		"after another message":    {[]string{inMessage("a", "A summary."), inMessage("b", "Done."), used(1, 1)}, "Done.", 1},
		"after a banner":           {append([]string{"Welcome!"}, goOn...), "Done.", 1},
		"after a flood":            {append(slices.Repeat([]string{chunk("")}, 5000), goOn...), "Done.", 1},
		"about an error":           {[]string{chunk("Error: the file is gone."), used(1, 1)}, "Error: the file is gone.", 1},
		"about an error, in parts": {[]string{chunk("Error: the"), chunk(" file"), stopped("end_turn")}, "Error: the file", 1},
		"a refusal ends the turn":  {append([]string{chunk("I try."), refusal, used(1, 1)}, goOn...), "Done.", 2},
		"a refusal cancels it":     {append([]string{refusal, stopped("cancelled")}, goOn...), "Done.", 2},
		"a refusal is remarked on": {append([]string{refusal, chunk("Info: Cancelled"), used(1, 1)}, goOn...), "Done.", 2},
		"its own limit on steps":   {append([]string{toolCall(`"kind":"read"`), stopped("max_turn_requests")}, goOn...), "Done.", 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Driver{}, script{"session/prompt": test.lines})
			must(t, f.run(cli.Setup{}))
			equal[any](t, "the answer and the prompts", []any{f.answer, len(f.sent("session/prompt", "id"))}, test.want, test.prompts)
		})
	}
}

func TestStopReasons(t *testing.T) {
	for reason, want := range map[string]wire.Stop{"max_tokens": wire.Truncated, "refusal": wire.Filtered} {
		t.Run(reason, func(t *testing.T) {
			conversation, err := newFake(t, Driver{}, script{"session/prompt": {stopped(reason)}}).open(cli.Setup{})
			must(t, err)
			stop, err := conversation.Prompt(t.Context(), nil)
			must(t, err)
			equal(t, "the stop", []wire.Stop{stop}, want)
		})
	}
}

func TestEachFailureHasItsError(t *testing.T) {
	prompt := func(lines ...string) script { return script{"session/prompt": lines} }
	notice := update(`"sessionUpdate":"notice","severity":"error","title":"The model is gone"`)
	for name, test := range map[string]struct {
		lines script
		kind  fault.Kind
		says  string
	}{
		"no HTTP":              {script{"initialize": {result(`{"protocolVersion":1}`)}}, fault.Rejected, "MCP servers over HTTP"},
		"another protocol":     {script{"initialize": {result(`{"protocolVersion":2}`)}}, fault.Rejected, "speaks version 2"},
		"something else":       {script{"initialize": {"Usage: fake FILE", crash}}, fault.Unreachable, `printed "Usage: fake FILE"`},
		"no session":           {script{"session/new": {result(`{"sessionId":""}`)}}, fault.Rejected, "without an id"},
		"signed out":           {script{"session/new": {failed(-32000, "Who?")}}, fault.Rejected, "Run fake login"},
		"an expired sign-in":   {prompt(failed(-32603, "Token refresh failed")), fault.Rejected, "Run fake login"},
		"a crash":              {prompt(chunk("Half"), crash), fault.Unreachable, "exit code 3: out of memory"},
		"a limit by code":      {prompt(failed(-32003, "Later")), fault.Limit, "usage limit"},
		"a limit by status":    {prompt(failed(429, "Later")), fault.Limit, "usage limit"},
		"a limit in words":     {prompt(failed(-32603, "You've hit your weekly limit")), fault.Limit, "weekly"},
		"a limit as text":      {prompt(chunk("I look."), chunk("Error: 402 Pay"), stopped("end_turn")), fault.Limit, "402 Pay"},
		"a limit in pieces":    {prompt(chunk("Error"), chunk(": 429 "), chunk("Later"), stopped("end_turn")), fault.Limit, "429 Later"},
		"a warning as text":    {prompt(chunk("Warning: no model"), stopped("end_turn")), fault.Rejected, "no model"},
		"an error as notice":   {prompt(chunk("I look."), notice, used(1, 1)), fault.Rejected, "The model is gone"},
		"too long":             {prompt(failed(-32603, "prompt is too long")), fault.Overflow, "too long"},
		"trouble":              {prompt(chunk("Error: 503 Busy"), stopped("end_turn")), fault.Unreachable, "503"},
		"no network":           {prompt(failed(-32603, "Cannot connect to API")), fault.Unreachable, "Cannot connect"},
		"no network, as text":  {prompt(chunk("API Error"), chunk(": Connection error."), stopped("end_turn")), fault.Unreachable, "Connection error"},
		"trouble after text":   {prompt(chunk("I look."), chunk("API Error: 529 Overloaded"), stopped("end_turn")), fault.Unreachable, "529"},
		"signed out, as text":  {prompt(chunk("Not logged in · Please run /login"), stopped("end_turn")), fault.Rejected, "Run fake login"},
		"a busy provider":      {prompt(failed(429, "Too Many Requests")), fault.Unreachable, "Too Many"},
		"busy for a long time": {prompt(failed(-32603, "Too many requests, try again in 2 hours")), fault.Limit, "2 hours"},
		"a turn is cancelled":  {prompt(chunk("Half"), stopped("cancelled")), fault.Unreachable, "without an answer"},
	} {
		t.Run(name, func(t *testing.T) {
			failure := asFault(t, newFake(t, Driver{}, test.lines).run(cli.Setup{}))
			equal(t, "the kind", []fault.Kind{failure.Kind}, test.kind)
			contains(t, failure, test.says)
		})
	}
}

func asFault(t *testing.T, err error) *fault.Error {
	t.Helper()
	failure, ok := errors.AsType[*fault.Error](err)
	if !ok {
		t.Fatalf("got %v, want a fault", err)
	}
	return failure
}

func TestAProgramThatOnlyPrintsSomethingElseIsGivenUp(t *testing.T) {
	f := newFake(t, Driver{}, script{"initialize": {"Press any key"}})
	f.environment.Program.Timeout = time.Millisecond
	contains(t, f.run(cli.Setup{}), "does not follow the Agent Client Protocol", "Press any key")
}

func TestAnAgentThatLacksAnOptionIsTooOld(t *testing.T) {
	f := newFake(t, Driver{oldest: "1.0.81"}, script{"initialize": {"error: unknown option '--acp'", crash}})
	contains(t, f.run(cli.Setup{}), "--acp", "1.0.81", "Update it")
}

func TestTheSystemPromptGoesWhereTheAgentTakesIt(t *testing.T) {
	for name, test := range map[string]struct{ capabilities, mode, prompt string }{
		"nowhere":  {`{}`, "", `["\u003cinstructions\u003e\nBe brief.\n\u003c/instructions\u003e\n\n","Do it."]`},
		"append":   {`{"systemPrompt":{}}`, "append", `["Do it."]`},
		"override": {`{"systemPrompt":{"mode":{"override":{}}}}`, "override", `["Do it."]`},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Driver{}, script{"initialize": {hello(`"sessionCapabilities":` + test.capabilities)}})
			must(t, f.run(cli.Setup{System: "Be brief."}))
			equal(t, "the mode", f.sent("session/new", "params.systemPrompt.mode"), test.mode)
			equal(t, "the prompt", f.sent("session/prompt", "params.prompt.#.text"), test.prompt)
		})
	}
}

func TestImagesGoOnlyToAnAgentThatTakesThem(t *testing.T) {
	for capability, types := range map[string]string{"true": `["text","image"]`, "false": `["text","text"]`} {
		t.Run("images "+capability, func(t *testing.T) {
			f := newFake(t, Driver{}, script{"initialize": {hello(`"promptCapabilities":{"image":` + capability + `}`)}})
			conversation, err := f.open(cli.Setup{})
			must(t, err)
			_, err = conversation.Prompt(t.Context(), []llms.ContentPart{llms.TextPart("See."), llms.BinaryPart("image/png", []byte{1})})
			must(t, err)
			equal(t, "the types", f.sent("session/prompt", "params.prompt.#.type"), types)
		})
	}
}

func TestASessionIsResumedOrLoaded(t *testing.T) {
	for method, capabilities := range map[string]string{
		"session/resume": `"loadSession":true,"sessionCapabilities":{"resume":{}}`, "session/load": `"loadSession":true`,
	} {
		t.Run(method, func(t *testing.T) {
			f := newFake(t, Driver{}, script{"initialize": {hello(capabilities)}, method: {chunk("An old answer."), result(`{}`)}})
			must(t, f.run(cli.Setup{Resume: "old"}))
			equal(t, "the token", f.sent(method, "params.mcpServers.0.headers.0.value"), "Bearer made-up-token")
			equal(t, "the session and the answer", append(f.sent("session/prompt", "params.sessionId"), f.answer), "old", "Done.")
		})
	}
	t.Run("or else a new one is tried", func(t *testing.T) {
		f := newFake(t, Driver{}, script{"initialize": {hello(`"loadSession":true`)}, "session/load": {failed(-32603, "timed out")}})
		equal(t, "the kind", []fault.Kind{asFault(t, f.run(cli.Setup{Resume: "old"})).Kind}, fault.Rejected)
	})
}

func TestModelAndEffort(t *testing.T) {
	const set = "session/set_config_option"
	models := withOptions(option("brain", "model", "small", "large"))
	efforts := withOptions(option("effort", "thought_level", "low", "high"))
	for name, test := range map[string]struct {
		setup cli.Setup
		want  []string
	}{
		"its default":        {cli.Setup{}, nil},
		"both":               {cli.Setup{Model: "large", Effort: "high"}, []string{`["brain","large"]`, `["effort","high"]`}},
		"an effort it lacks": {cli.Setup{Model: "large", Effort: "max"}, []string{`["brain","large"]`}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Driver{}, script{"session/new": {models}, set: {efforts, efforts}})
			must(t, f.run(test.setup))
			equal(t, "the options", f.sent(set, "params.[configId,value]"), test.want...)
		})
	}
	t.Run("a model it lacks", func(t *testing.T) {
		contains(t, newFake(t, Driver{}, script{"session/new": {models}}).run(cli.Setup{Model: "huge"}), "no model huge", "small, large")
	})
	t.Run("no choice", func(t *testing.T) {
		contains(t, newFake(t, Driver{}, nil).run(cli.Setup{Model: "huge"}), "no choice of model", "providers.mine")
	})
}

func TestAnAgentIsPutInAModeThatAsks(t *testing.T) {
	modes := `{"currentModeId":"auto","availableModes":[{"id":"auto","name":"Auto"},{"id":"default","name":"Ask"}]}`
	f := newFake(t, Driver{}, script{"session/new": {result(`{"sessionId":"s1","modes":` + modes + `}`)}})
	must(t, f.run(cli.Setup{}))
	equal(t, "the mode", f.sent("session/set_mode", "params.modeId"), "default")
}

func TestUsage(t *testing.T) {
	detailed := func(total string) string {
		return result(`{"stopReason":"end_turn","usage":{"inputTokens":100,"cachedReadTokens":40,"outputTokens":10,"thoughtTokens":5,` +
			`"totalTokens":` + total + `}}`)
	}
	for name, test := range map[string]struct {
		scope usageScope
		lines []string
		want  []wire.Tokens
	}{
		"with and without its parts": {wholeTurn, []string{detailed("110"), detailed("155")},
			[]wire.Tokens{{Input: 100, Cached: 40, Output: 10}, {Input: 140, Cached: 40, Output: 15}}},
		"a running total": {wholeProcess, []string{used(10, 1), used(30, 4)}, []wire.Tokens{{Input: 10, Output: 1}, {Input: 20, Output: 3}}},
		"the last call": {lastModelCall, []string{toolCall(`"kind":"read"`), used(10, 1), used(30, 4)},
			[]wire.Tokens{{Input: 30, Output: 4}}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Driver{usage: test.scope}, script{"session/prompt": test.lines})
			conversation, err := f.open(cli.Setup{})
			must(t, err)
			for range 2 {
				_, err = conversation.Prompt(t.Context(), nil)
				must(t, err)
			}
			equal(t, "the tokens", f.tokens, test.want...)
		})
	}
}

func TestCheckSignIn(t *testing.T) {
	for name, test := range map[string]struct {
		lines script
		want  string
	}{
		"signed in":  {nil, "<nil>"},
		"no session": {script{"session/new": {failed(-32000, "Who?")}}, "Run fake login"},
		"it says so": {
			script{"initialize": {hello(`"auth":{"status":{}}`)}, "auth/status": {result(`{"state":"unauthenticated"}`)}}, "Run fake login",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, Driver{}, test.lines)
			contains(t, f.driver.CheckSignIn(t.Context(), f.environment), test.want)
			equal(t, "the prompts", f.sent("session/prompt", "id"))
		})
	}
}

func TestARefusalForWantOfANameIsNoted(t *testing.T) {
	f := &fake{}
	c := &client{tools: cli.ToolServer{Name: "worker", Tools: []string{"Read"}}, events: f}
	c.beginTurn()
	c.choose(gjson.Parse(`{"title":"worker__Read"}`), nil)
	contains(t, errors.New(f.notes), "Allow the MCP server worker")
}
