//go:build unix

package shell

import (
	"os"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/proc"
	"github.com/mcpsubagents/mcp-subagents/internal/secret"
)

func TestCommandsGetOnlyListedVariables(t *testing.T) {
	const credential = "made-up-credential"
	kept := []string{
		"LANG=de_DE.UTF-8", "GOFLAGS=-mod=mod", "no_proxy=localhost", "CARGO_PROFILE_DEV_DEBUG=0", "GIT_CONFIG_VALUE_1=Ada",
		"NPM_TOKEN=meant", "ACME_REGION=north", "UV_INDEX_URL=https://ada:meant@index.invalid",
	}
	cleaned := map[string]string{
		"HTTPS_PROXY=http://ada:%@proxy.invalid:3128":       "HTTPS_PROXY=http://proxy.invalid:3128",
		"http_proxy=ada:%@proxy.invalid":                    "http_proxy=proxy.invalid",
		"GOPROXY=https://%@a.invalid,https://b:%@b.invalid": "https://a.invalid,https://b.invalid",
		"MAVEN_OPTS=-Xmx1g -Dhttp.proxyPassword=%":          "MAVEN_OPTS=-Xmx1g ",
	}
	dropped := []string{
		"DEPLOY_CRED=%", "REDIS_URL=redis://:%@cache.invalid", "NPM_CONFIG__AUTH=%", "CARGO_REGISTRY_TOKEN=%", "GOOGLE_LOGIN=%",
		"NODE_LICENCE=%", "GIT_CONFIG_VALUE_0=Authorization: %", "MCP_SUBAGENTS_TOKENS=%", "OPENAI_API_KEY=%-known",
	}
	environ := append([]string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_COUNT=2", "GIT_CONFIG_KEY_0=http.extraHeader", "GIT_CONFIG_KEY_1=user.name",
	}, kept...)
	for variable, want := range cleaned {
		dropped = append(dropped, variable)
		kept = append(kept, want)
	}
	for _, variable := range dropped {
		environ = append(environ, strings.ReplaceAll(variable, "%", credential))
	}
	known := new(secret.Set)
	known.Add(credential + "-known")

	for name, newWorld := range map[string]func(testing.TB, ...string) *world{"sandboxed": newSandbox, "unsandboxed": newWorld} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.options.Host = proc.NewHost(environ, known)
			w.options.EnvPass = []string{"NPM_TOKEN", "ACME_*", "UV_INDEX_URL", "OPENAI_API_KEY", "MCP_SUBAGENTS_TOKENS"}
			w.options.Network = true // else a sandbox has a proxy of its own
			w.lacks(w.run("env", kept...), credential)
			w.run("git config user.name", "Ada")
		})
	}
}
