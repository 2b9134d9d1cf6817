package endpoint

import (
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestStdioKeepsArgumentsAndAnswersExact(t *testing.T) {
	backend := newScripted()
	p := startStdio(t, backend, nil)
	const arguments = `{ "n" : 9007199254740993, "n":1.10, "s":"\u00e9" }`
	p.write(toolCall(1<<60+1, "Echo", arguments) + "\r")
	contains(t, p.read(), `"id":1152921504606846977`, `"structuredContent":{"n":9007199254740993,"n":1.10,`)
	equal(t, "arguments", string(receive(t, backend.calls).Arguments), arguments)
}

func TestStdioWaitsAndBurstsBlockNothing(t *testing.T) {
	const waits, burst = 500, 3000
	backend := newScripted()
	p := startStdio(t, backend, nil)
	for id := range waits {
		p.write(toolCall(id, "Hold", "{}"))
	}
	for id := range burst { // nothing is read meanwhile
		p.write(toolCall(waits+id, "Echo", "{}"))
	}
	answered := map[int]bool{}
	collect := func(count int) {
		for range count {
			var answer struct{ ID int }
			must(t, json.Unmarshal([]byte(p.read()), &answer))
			answered[answer.ID] = true
		}
	}
	collect(burst)
	equal(t, "a wait answered early", answered[0], false)
	close(backend.release)
	collect(waits)
	equal(t, "calls answered", len(answered), waits+burst)
}

func TestStdioRefusesBadMessagesAndGoesOn(t *testing.T) {
	backend := newScripted()
	p := startStdio(t, backend, nil)
	for _, bad := range badMessages() {
		p.write("\n \r\n" + bad.message)
		contains(t, p.read(), `"error"`, `"id":`+bad.id, bad.reason)
	}
	p.write(ping)
	contains(t, p.read(), `"id":"ping"`, `"result"`)
	equal(t, "calls made", len(backend.calls), 0)
}

func TestWrongParametersAreRefusedUnderTheirRequestsID(t *testing.T) {
	p := startStdio(t, newScripted(), nil)
	for _, params := range []string{`[]`, `{"name":5}`, `{"name":"Echo","_meta":5}`} {
		p.write(`{"method":"tools/call","params":` + params + `,"jsonrpc":"2.0","id":9}`)
		contains(t, p.read(), `"id":9`, `"error"`)
	}
}

func TestStdioUndoesExactlyWhatWasNotWritten(t *testing.T) {
	for name, test := range map[string]struct {
		act    func(*stdioClient)
		undone int
	}{
		"cancelled after the answer": {func(p *stdioClient) {
			p.write(toolCall(1, "Echo", "{}"))
			p.read()
			p.write(cancellation(1))
		}, 0},
		"cancelled while it waits its turn": {func(p *stdioClient) {
			p.write(ping)
			synctest.Wait()
			p.write(toolCall(1, "Echo", "{}"))
			synctest.Wait()
			p.write(cancellation(1))
			synctest.Wait()
			contains(p.t, p.read(), "ping")
		}, 1},
		"cancelled while its write is blocked": {func(p *stdioClient) {
			p.write(toolCall(1, "Echo", "{}"))
			synctest.Wait()
			p.write(cancellation(1))
			time.Sleep(time.Second)
			p.read()
		}, 1},
		"an id used again": {func(p *stdioClient) {
			p.write(toolCall(1, "Echo", "{}"))
			p.read()
			p.write(toolCall(1, "Hold", "{}"))
			synctest.Wait()
			p.write(cancellation(1))
		}, 1},
		"the output is closed": {func(p *stdioClient) {
			must(p.t, p.out.Close())
			p.write(toolCall(1, "Echo", "{}"))
			contains(p.t, fmt.Sprint(<-p.ended), "writing to the client")
		}, 1},
		"the input ends during a wait": {func(p *stdioClient) {
			p.write(toolCall(1, "Hold", "{}"))
			p.endsPromptly(func() { _ = p.in.Close() })
		}, 1},
		"stopped while nobody reads": {func(p *stdioClient) {
			p.write(toolCall(1, "Echo", "{}"))
			p.write(toolCall(2, "Echo", "{}"))
			p.endsPromptly(p.stop)
		}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				backend := newScripted()
				test.act(startStdio(t, backend, nil))
				synctest.Wait()
				equal(t, "answers undone", len(backend.undone), test.undone)
				equal(t, "answers confirmed", len(backend.confirmed), len(backend.calls)-test.undone)
			})
		})
	}
}

func (p *stdioClient) endsPromptly(end func()) {
	synctest.Wait()
	start := time.Now()
	end()
	must(p.t, <-p.ended)
	equal(p.t, "ended within half a second", time.Since(start) <= 500*time.Millisecond, true)
}

func TestStdioAnswersALastLineWithoutItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		in := strings.NewReader(toolCall(1, "Echo", "{}"))
		must(t, ServeStdio(t.Context(), newScripted(), testOptions(), Stdio{In: in, Out: &out, User: "ada"}))
		contains(t, out.String(), "for ada")
	})
}

func TestProgressGoesOnlyToCallsThatAsk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := startStdio(t, newScripted(), nil)
		p.write(toolCall(1, "Hold", "{}"))
		p.write(toolCall(2, "Hold", "{}", `"_meta":{"progressToken":9007199254740993}`))
		for n := 1; n <= 120; n++ {
			before := time.Now()
			contains(t, p.read(), "notifications/progress", `"progressToken":9007199254740993`, fmt.Sprintf(`"progress":%d,`, 5*n))
			equal(t, "interval", time.Since(before), 5*time.Second)
		}
	})
}

func TestToolChangesGoOnlyToTheirUserAndToWhoAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newScripted()
		p := startStdio(t, backend, nil)
		silentAfter := func(user string) {
			backend.changes <- user
			synctest.Wait()
			p.write(ping)
			contains(t, p.read(), `"id":"ping"`)
		}
		silentAfter("ada")
		p.write(`{"jsonrpc":"2.0","id":7,"method":"subscriptions/listen","params":{"notifications":{"toolsListChanged":true},` + modernMeta + `}}`)
		contains(t, p.read(), "subscriptions/acknowledged", `subscriptionId":7`)
		silentAfter("bob")
		backend.changes <- "ada"
		contains(t, p.read(), "tools/list_changed", `subscriptionId":7`)
		p.write(cancellation(7))
		synctest.Wait()
		silentAfter("ada")
	})
}

func TestRootsComeOnceBeforeTheFirstCall(t *testing.T) {
	for _, version := range []string{legacyVersion, modernVersion} {
		t.Run(version, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { // where rootsTimeout cannot pass while the client is at work
				backend, got := newScripted(), make(chan string, 2)
				p := startStdio(t, backend, func(paths []string) { got <- fmt.Sprint(paths, len(backend.calls)) })
				dir := filepath.Join(t.TempDir(), "my project")
				uri := "file:///" + strings.ReplaceAll(strings.TrimPrefix(filepath.ToSlash(dir), "/"), " ", "%20") + "/"
				client := newClient(nil)
				client.AddRoots(&sdk.Root{URI: uri}, &sdk.Root{URI: "https://example.test/a"}, &sdk.Root{URI: "file://elsewhere/a"}) //nolint:staticcheck // older clients still use roots
				session := dialect{version: version}.over(t, client, &sdk.IOTransport{Reader: p.out, Writer: p.in})
				for range 2 {
					equal(t, "answer", callText(t, session, "Echo", "{}"), "for ada")
				}
				equal(t, "roots, and calls before them", receive(t, got), "["+dir+"] 0")
				equal(t, "delivered again", len(got), 0)
			})
		})
	}
}

func TestAClientWithoutRootsIsNotWaitedFor(t *testing.T) {
	for capabilities, wait := range map[string]time.Duration{`{}`: 0, `{"roots":{}}`: rootsTimeout} {
		synctest.Test(t, func(t *testing.T) {
			got := make(chan []string, 1)
			p := startStdio(t, newScripted(), func(paths []string) { got <- paths })
			p.hello(capabilities)
			start := time.Now()
			p.write(`{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
			if wait > 0 {
				contains(t, p.read(), "roots/list")
				contains(t, p.read(), "notifications/cancelled")
			}
			contains(t, p.read(), "Zeta")
			equal(t, "wait", time.Since(start), wait)
			equal(t, "roots", len(<-got), 0)
		})
	}
}

func BenchmarkStdioStartAndList(b *testing.B) {
	backend := newScripted()
	for b.Loop() {
		in := strings.NewReader(initialize("{}") + "\n" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		must(b, ServeStdio(b.Context(), backend, testOptions(), Stdio{In: in, Out: io.Discard}))
	}
}

func BenchmarkStdioCall(b *testing.B) {
	backend := newScripted()
	p := startStdio(b, backend, nil)
	call := toolCall(1, "Echo", `{"prompt":"`+strings.Repeat("word ", 200)+`"}`)
	for b.Loop() {
		p.write(call)
		p.read()
		<-backend.calls
	}
}
