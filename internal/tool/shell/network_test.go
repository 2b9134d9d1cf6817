//go:build linux

package shell

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/policy"
	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

// serveOutside starts a server that a command can reach only through its proxy, and returns its HOST:PORT.
func (w *world) serveOutside(handler http.Handler) string {
	listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.2:0")
	w.check(err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}} //nolint:gosec // only the test connects
	server.Start()
	w.Cleanup(server.Close)
	return listener.Addr().String()
}

func (w *world) servePage(text string) string {
	return w.serveOutside(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, text) }))
}

// permit replaces the worker's permissions with a mode and allow rules.
func (w *world) permit(mode policy.Mode, allow ...string) {
	rules, err := policy.ParseRules(allow)
	w.check(err)
	w.guard = w.newGuard()
	w.guard.Chain[0].Mode, w.guard.Chain[0].Allow = mode, rules
}

func (w *world) needProgram(name string) {
	_, err := exec.LookPath(name)
	w.need(err)
}

func TestDomainsAreCheckedAndAskedForOnlyWhereTheyCount(t *testing.T) {
	w := newWorld(t)
	w.guard.Chain[0].Deny = []policy.Rule{{Tool: "Network", Content: "denied.test"}}
	given := []string{"B.test.", " a.test:443", "b.test", "denied.test"}
	for _, test := range []struct {
		name                            string
		sandboxed, network, unsandboxed bool
		want                            policy.Hosts
	}{
		{"in the sandbox", true, false, false, "a.test:443, b.test, denied.test"},
		{"with the machine's network", true, true, false, "denied.test"},
		{"when the sandbox is lifted", true, false, true, "denied.test"},
		{"with no sandbox", false, false, false, "denied.test"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w.sandboxed = test.sandboxed
			s := newShell(Options{Network: test.network})
			if got, err := s.domains(w.guard, given, test.unsandboxed); got != test.want {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
	if _, _, err := w.prepare(input{Command: "true", Domains: []string{"https://a.test"}}); err == nil || !strings.Contains(err.Error(), "not a host") {
		t.Errorf("a URL got %v", err)
	}
}

func TestAHintNamesOnlyWhatWouldOpenAHost(t *testing.T) {
	w := newSandbox(t)
	w.needProgram("curl")
	host := w.servePage("the page")
	for _, test := range []struct {
		name       string
		mode       policy.Mode
		allow      []string
		line, want string
		remedy     string
	}{
		{"an allowed host", policy.AcceptEdits, []string{"Network(" + host + ")"}, "curl -sS " + host, "the page", ""},
		{"a host that is not", policy.AcceptEdits, nil, "curl -sS --proxytunnel " + host, `["` + host + `"]`, "domains"},
		{"one that the command does not mention", policy.Bypass, nil, "curl -s " + host + " >/dev/null", host, "domains"},
		{"words that blame the network", policy.AcceptEdits, nil, "curl -s " + host + "; echo unknown host; false", host, "domains"},
		{"where nobody is asked", policy.DontAsk, nil, "curl -sS " + host, "dont_ask", ""},
		{"a host that is down", policy.AcceptEdits, []string{"Network(127.0.0.2)"}, "curl -sS 127.0.0.2:1", "could not be reached", ""},
		{"a program that ignores the proxy", policy.AcceptEdits, nil, "curl -sS --noproxy '*' " + host, "$HTTP_PROXY", "unsandboxed"},
	} {
		t.Run(test.name, func(t *testing.T) {
			w.permit(test.mode, test.allow...)
			got := w.call(input{Command: test.line}).Text
			for _, remedy := range []string{"domains", "unsandboxed"} {
				if !strings.Contains(got, test.want) || strings.Contains(got, remedy) != (remedy == test.remedy) {
					t.Errorf("want %q and the remedy %q, got:\n%s", test.want, test.remedy, got)
				}
			}
		})
	}
}

func TestNoHintNamesUnsandboxedAgainstADenyRule(t *testing.T) {
	w := newSandbox(t)
	w.guard.Chain[0].Deny = []policy.Rule{{Tool: "Unsandboxed"}}
	w.lacks(w.run("touch ~/a", "The sandbox refuses writes"), "unsandboxed")
}

func TestAWithdrawnGrantClosesTheHostToARunningCommand(t *testing.T) {
	w := newSandbox(t)
	g := w.guard
	grants := []policy.Grant{{Kind: policy.Network, Hosts: "a.test"}}
	call := tool.Call{Grants: func(context.Context) ([]policy.Grant, error) { return grants, nil }}
	c := &connection{call: call, box: &sandbox{guard: g}}
	before, _ := c.judge(t.Context(), policy.Host{Name: "a.test", Port: "443"})
	grants = nil
	if after, _ := c.judge(t.Context(), policy.Host{Name: "a.test", Port: "443"}); before.Verdict != policy.Allow || after.Verdict != policy.Ask {
		t.Errorf("got %v, and then %v", before, after)
	}
}
