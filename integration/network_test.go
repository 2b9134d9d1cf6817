package integration

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// outsideHost serves text where a sandboxed command can reach it only through its proxy, and returns the HOST:PORT.
func (w *world) outsideHost(text string) string {
	if runtime.GOOS != "linux" {
		w.t.Skip("only Linux has a second loopback address")
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(reply, text) }))
	listener, err := new(net.ListenConfig).Listen(w.t.Context(), "tcp", "127.0.0.2:0")
	must(w.t, err)
	must(w.t, server.Listener.Close())
	server.Listener = listener
	server.Start()
	w.t.Cleanup(server.Close)
	return listener.Addr().String()
}

func TestHostsAreApprovedOnceOrForATeam(t *testing.T) {
	w := newSandboxedWorld(t, "MODE=accept_edits")
	first, second := w.outsideHost("first page"), w.outsideHost("second page")
	get := func(host string, domains ...string) reply {
		return call("Bash", args{"command": "curl -fsS " + host, "domains": domains})
	}
	summary := func(host string) string { return "[network: " + host + "] curl -fsS " + host }
	ide := w.stdio()

	once := w.script(get(first, first), bash("curl -fsS "+first), say("ok"))
	ide.start("once", once)
	is(t, ide.decide("once", summary(first), "allow"), done)
	contains(t, w.last(once).Results()[0], "first page")
	contains(t, w.last(once).Results()[1], "refused", first, "domains")

	// The grant for two hosts settles the request for one of them, and serves a command that names none, and a check.
	waiting := w.script(get(second, second), bash("curl -fsS "+first), say("ok"))
	ide.start("waiting", waiting, args{"check": "curl -fsS " + second})
	ide.approval("waiting")
	ide.start("both", w.script(get(first, first, second), say("ok")))
	granted := notes(ide.call("AgentApprove", verdict(ide.approval("both"), "always")))
	contains(t, granted, first, second, "any sandboxed command")
	is(t, ide.wait("waiting"), done)
	contains(t, strings.Join(w.last(waiting).Results(), "\n"), "second page", "first page")

	w.cli("grants", "--withdraw", regexp.MustCompile(`grt-\w+`).FindString(granted))
	ide.start("later", w.script(get(first, first), say("ok")))
	equal(t, "the request after the withdrawal", ide.approval("later").Summary, summary(first))
}
