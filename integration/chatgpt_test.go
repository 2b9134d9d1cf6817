package integration

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/chatgpt/chatgpttest"
)

// chatGPT puts a mock of ChatGPT's sign-in in front of the scripted model.
func (w *world) chatGPT() *chatgpttest.Server {
	model, err := url.Parse(w.model.CLIURL())
	must(w.t, err)
	openAI := chatgpttest.Start(w.t, httputil.NewSingleHostReverseProxy(model))
	w.env = append(w.env, "CHATGPT_MOCK_URL="+openAI.URL)
	return openAI
}

// signIn runs `login chatgpt` with a browser's part played, and returns what it printed after the address.
func (w *world) signIn(openAI *chatgpttest.Server) string {
	w.t.Helper()
	login := w.spawn(w.command("login", "chatgpt"))
	must(w.t, login.In.Close())
	output := bufio.NewReader(login.Out)
	var line string
	for !strings.HasPrefix(line, "http") {
		read, err := output.ReadString('\n')
		must(w.t, err)
		line = strings.TrimSpace(read)
	}
	response, err := http.Get(openAI.Approve(line))
	must(w.t, err)
	response.Body.Close()
	equal(w.t, "exit code", w.exitCode(login), 0)
	rest, err := io.ReadAll(output)
	must(w.t, err)
	return string(rest)
}

func TestWorkersRunOnAChatGPTPlan(t *testing.T) {
	w := newWorld(t, "MODEL=", "BUDGET_USD=1")
	openAI := w.chatGPT()
	w.write("note.txt", "a word from the note")
	w.template("cool", "temperature: 0", "max_output_tokens: 500")

	// The first token is as good as expired, so both servers want to refresh it.
	openAI.With(func(s *chatgpttest.State) { s.Lifetime = time.Minute })
	contains(t, w.signIn(openAI), chatgpttest.Email, "Workers run on chatgpt")
	openAI.With(func(s *chatgpttest.State) { s.Lifetime = time.Hour })
	ide, other := w.stdio(), w.stdio("WORKSPACE="+t.TempDir())
	job := w.script(call("worker.Read", args{"file_path": "note.txt"}), echo())
	ide.start("a", job, as("cool"))
	is(t, other.run("b", w.script(say("ok"))), done)
	a := is(t, ide.wait("a"), done)
	contains(t, a.Response, "a word from the note")
	equal(t, "cost and refreshes", []any{a.Usage.CostUSD, openAI.With(nil).Refreshes}, []any{(*float64)(nil), 1})
	contains(t, notes(ide.call("AgentWait", args{"agents": []string{"a"}})), "does not take temperature", "does not take max_output_tokens")
	contains(t, w.cli("install", "cursor"), "The server is set up")

	openAI.With(func(s *chatgpttest.State) { s.Access, s.Refresh = "", "" })
	revoked := ide.run("c", w.script(say("ok")))
	contains(t, canonical(t, revoked), "provider_error", "login chatgpt")
	report, _, code := w.exec("doctor")
	equal(t, "doctor's exit code", code, 1)
	contains(t, report, "login chatgpt")
	omits(t, canonical(t, revoked)+report+w.cli("export")+w.log.String()+w.read(w.state+"/keys.json"), chatgpttest.TokenPrefix)

	w.signIn(openAI)
	is(t, ide.run("d", w.script(say("ok"))), done)
	w.cli("login", "--remove", "chatgpt")
	omits(t, w.read(w.state+"/chatgpt.json"), chatgpttest.TokenPrefix)
	contains(t, w.stdio().refused("AgentCreate", args{"name": "e", "prompt": w.script()}), "no model is set")
}

func TestEndingInMidRefresh(t *testing.T) {
	t.Parallel()
	// Each world's next call refreshes the sign-in, and the issuer holds its answer back until it is released.
	prepare := func(t *testing.T) (w *world, openAI *chatgpttest.Server, rotated, release chan struct{}) {
		w = newWorld(t, "MODEL=", "DETACH=false")
		openAI = w.chatGPT()
		openAI.With(func(s *chatgpttest.State) { s.Lifetime = time.Minute })
		w.signIn(openAI)
		rotated, release = make(chan struct{}), make(chan struct{})
		openAI.With(func(s *chatgpttest.State) {
			s.Rotated = func() {
				close(rotated)
				select {
				case <-release:
				case <-t.Context().Done():
				}
			}
		})
		return w, openAI, rotated, release
	}
	t.Run("doctor keeps the sign-in", func(t *testing.T) {
		w, openAI, rotated, release := prepare(t)
		doctor := w.spawn(w.command("doctor"))
		receive(t, rotated, "the refresh begins")
		must(t, doctor.Signal(os.Interrupt))
		close(release)
		w.exitCode(doctor)
		contains(t, w.read(w.state+"/chatgpt.json"), openAI.With(nil).Refresh)
	})
	for name, end := range map[string]func(*ide) error{
		"the end of its input": func(c *ide) error { return c.process.In.Close() },
		"a signal":             func(c *ide) error { return c.process.Signal(os.Interrupt) },
	} {
		t.Run("a server keeps the sign-in at "+name, func(t *testing.T) {
			w, openAI, rotated, release := prepare(t)
			ide := w.stdio()
			ide.start("a", w.script(say("ok")))
			receive(t, rotated, "the refresh begins")
			must(t, end(ide))
			select {
			case <-ide.process.Exited():
			case <-time.After(1500 * time.Millisecond): // The issuer is slower than the second in which a server otherwise exits.
			}
			close(release)
			receive(t, ide.process.Exited(), "the server exits")
			contains(t, w.read(w.state+"/chatgpt.json"), openAI.With(nil).Refresh)
		})
	}
	t.Run("a server does not wait long for an issuer that hangs", func(t *testing.T) {
		w, _, rotated, _ := prepare(t)
		ide := w.stdio()
		ide.start("a", w.script(say("ok")))
		receive(t, rotated, "the refresh begins")
		must(t, ide.process.In.Close())
		select {
		case <-ide.process.Exited():
		case <-time.After(25 * time.Second): // The usual patience would outlast the refresh's own time-out.
			t.Error("the server goes on")
		}
	})
}
