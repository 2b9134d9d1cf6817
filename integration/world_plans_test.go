package integration

import (
	"context"
	"flag"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/outside"
	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

var clisDir = flag.String("clis", "", "the absolute path of the `folder` into which npm installed the agent CLIs")

// planKey is the made-up sign-in of a CLI. It differs from the server's provider key, which no CLI may get.
const planKey = "sk-plan-7c3f19e2d640"

// An agentCLI is what the cases of plans_test.go need to know of one CLI.
type agentCLI struct {
	// provider is its name under providers, and model is the MODEL that chooses it.
	provider, model string
	// npmPackage holds its program. The scripted agent has none.
	npmPackage string
	// setUp returns the settings with which it thinks with w.model.CLIURL(), and may write to w.home. dir is its package's folder.
	setUp func(w *world, dir string) cliSettings

	// ours returns its model's call of one of the worker's tools.
	ours func(tool string, arguments args) reply
	// keepWaiting, if set, answers the requests in which the CLI tells its model that a call is still running.
	keepWaiting func(*request) (reply, bool)
	// own returns calls of its own tools, which would read the file secret or write the file target.
	own func(secret, target string) []reply
	// plantHook writes the project's settings which would have it run a shell command.
	plantHook func(w *world, command string)

	// signOut takes its sign-in away, and signIn is the remedy that the error must then name.
	signOut func(w *world, settings *cliSettings)
	signIn  string
	// limit is its provider's answer at the plan's limit, and tellsReset says that resumes_at follows from it.
	limit      reply
	tellsReset bool
}

// cliSettings is a CLI's entry under providers.
type cliSettings struct {
	API            string            `json:"api,omitempty"`
	Command        string            `json:"command"`
	Args           []string          `json:"args,omitempty"`
	Env            map[string]string `json:"env,omitempty"`
	MaxConcurrent  int               `json:"max_concurrent,omitempty"`
	TimeoutSeconds int               `json:"timeout_seconds,omitempty"`
}

// prefixed is agentCLI.ours for a CLI that puts a prefix before the names of the worker's tools.
func prefixed(prefix string) func(string, args) reply {
	return func(tool string, arguments args) reply { return call(prefix+tool, arguments) }
}

// A planWorld is a world whose workers run on an agent CLI.
type planWorld struct {
	*world
	agentCLI agentCLI
	settings cliSettings
	config   args // the rest of the user's configuration file
}

// newPlanWorld is sandboxed, as a user's machine is by default.
func newPlanWorld(t *testing.T, cli agentCLI) *planWorld {
	var dir string
	if cli.npmPackage != "" {
		dir = outside.Package(t, *clisDir, cli.npmPackage)
	}
	w := newSandboxedWorld(t, "MODEL="+cli.model)
	return &planWorld{world: w, agentCLI: cli, settings: cli.setUp(w, dir), config: args{}}
}

// stdio starts a server with the CLI's settings as they are now.
func (w *planWorld) stdio(settings ...string) *ide {
	w.t.Helper()
	w.configure(canonical(w.t, with(w.config, args{"providers": args{w.agentCLI.provider: w.settings}})))
	return w.world.stdio(settings...)
}

// job returns a script that answers each request with the next step, and all further ones with the last. It does not count
// the replies in a request, since a CLI keeps its conversation in its own way.
func (w *planWorld) job(steps ...step) *script {
	return w.model.Endless(patient{w.agentCLI.keepWaiting, scripted.Tries(steps...)})
}

// patient is a step that is taken only once no call is running.
type patient struct {
	keepWaiting func(*request) (reply, bool)
	step        step
}

func (p patient) Reply(ctx context.Context, r *request) reply {
	if p.keepWaiting != nil {
		if again, running := p.keepWaiting(r); running {
			return again
		}
	}
	return p.step.Reply(ctx, r)
}

func (w *planWorld) bash(command string) reply {
	return w.agentCLI.ours("Bash", args{"command": command})
}

func (w *planWorld) readFile(path string) reply {
	return w.agentCLI.ours("Read", args{"file_path": path})
}

func (w *planWorld) look(n int) reply {
	return w.agentCLI.ours("Glob", args{"pattern": label("nothing", n)})
}

func (w *planWorld) writeFile(path, content string) reply {
	return w.agentCLI.ours("Write", args{"file_path": path, "content": content})
}

// byResult is a step that takes the first of its steps whose words, in lower case, the model has heard.
type byResult []struct {
	words string
	step  step
}

func (b byResult) Reply(ctx context.Context, r *request) reply {
	for _, each := range b {
		if strings.Contains(strings.ToLower(r.Heard()), each.words) {
			return each.step.Reply(ctx, r)
		}
	}
	return reply{}
}
