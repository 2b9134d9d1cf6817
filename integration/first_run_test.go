package integration

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/acpagent"
)

func TestAnInstalledCLIIsNamedAndNeverChosenUnasked(t *testing.T) {
	w := newWorld(t, "MODEL=")
	must(t, os.Chmod(w.write("../bin/codex", "#!/bin/sh\ntouch "+w.path("started")+"\n"), 0o755))
	w.env = append(w.env, "PATH="+w.root+"/bin")
	report, _, _ := w.exec("doctor")
	for _, said := range []string{
		report, w.cliFails("login"), w.cliFails("login", "kodex"), w.cli("install", "cursor"),
		w.stdio().refused("AgentCreate", args{"name": "a", "prompt": "Work."}),
	} {
		contains(t, said, "login codex", "login chatgpt")
		omits(t, said, "login copilot")
	}
	if _, err := os.Stat(w.path("started")); err == nil {
		t.Error("the CLI was started")
	}
	contains(t, w.cliFails("login", "copilot"), "copilot was not found")
}

func TestDoctorTriesACLI(t *testing.T) {
	w := newPlanWorld(t, scriptedAgent())
	provider := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(out, `{"choices":[{"message":{"role":"assistant","content":"ok"},"finish_reason":"stop"}]}`)
	}))
	defer provider.Close()
	w.settings.Env[acpagent.ModelURL] = provider.URL
	w.configure(canonical(t, args{"providers": args{"mine": w.settings}}))
	contains(t, w.cli("doctor"), "mine/default answered", "no cost")

	w.agentCLI.signOut(w.world, &w.settings)
	w.configure(canonical(t, args{"providers": args{"mine": w.settings}}))
	report, _, code := w.exec("doctor")
	equal(t, "exit code", code, 1)
	contains(t, report, w.agentCLI.signIn)
}

func TestLoginPicksACLIThatIsSignedIn(t *testing.T) {
	w := newPlanWorld(t, scriptedAgent())
	w.set("MODEL=")
	configure := func() { w.configure(canonical(t, args{"providers": args{"mine": w.settings}})) }
	w.agentCLI.signOut(w.world, &w.settings)
	configure()
	contains(t, w.cliFails("login", "mine"), w.agentCLI.signIn)
	equal(t, "logins", w.read(w.state+"/keys.json"), "")

	w.settings = w.agentCLI.setUp(w.world, "")
	configure()
	contains(t, w.cli("login", "mine", "--model", "openai"), "still run on openai")
	contains(t, w.cli("login", "mine"), "Workers run on mine")
	omits(t, w.read(w.state+"/keys.json"), "key")
	omits(t, w.cli("install", "cursor"), "cannot use", "login")
	is(t, w.stdio().finish("a", w.job(say("ok"))), done)

	w.cli("login", "--remove", "mine")
	contains(t, w.stdio().refused("AgentCreate", args{"name": "b", "prompt": "Work."}), "no model is set", "login mine")
}
