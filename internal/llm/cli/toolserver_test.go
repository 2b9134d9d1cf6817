package cli

import (
	"bufio"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

func newToolServer(t *testing.T, tools ...string) (*toolServer, *mailbox) {
	box := &mailbox{changed: make(chan struct{}, 1), abort: func() {}}
	s := must(serveTools(toolsNamed(tools...), box, 10*time.Millisecond))
	t.Cleanup(s.close)
	return s, box
}

func TestOnlyTheWorkersCLIIsServed(t *testing.T) {
	s, _ := newToolServer(t, "Read")
	other, _ := newToolServer(t, "Read")
	for name, test := range map[string]struct {
		change func(*http.Request)
		want   int
	}{
		"its token":       {func(*http.Request) {}, http.StatusOK},
		"no token":        {func(r *http.Request) { r.Header.Del("Authorization") }, http.StatusUnauthorized},
		"another's token": {func(r *http.Request) { r.Header.Set("Authorization", "Bearer "+other.address.Token) }, http.StatusUnauthorized},
		"a web page":      {func(r *http.Request) { r.Header.Set("Origin", "https://page.example") }, http.StatusForbidden},
		"a foreign Host":  {func(r *http.Request) { r.Host = "page.example" }, http.StatusForbidden},
	} {
		t.Run(name, func(t *testing.T) {
			request := rpcRequest(t.Context(), s.address, `"id":1,"method":"ping"`)
			test.change(request)
			response := must(http.DefaultClient.Do(request))
			defer func() { _ = response.Body.Close() }()
			if response.StatusCode != test.want {
				t.Errorf("got %d, want %d", response.StatusCode, test.want)
			}
		})
	}
}

func TestTheTokenEndsWithTheCLI(t *testing.T) {
	w := newWorker(t)
	cli := w.prompted()
	cli.say("Done.")
	w.reply()
	w.Seat.Close()
	if body := post(t.Context(), cli.Tools, `"id":1,"method":"ping"`); body != "" {
		t.Errorf("it is still served: %s", body)
	}
}

func TestALongCallIsKeptAlive(t *testing.T) {
	for want, meta := range map[string]string{"notifications/progress": `{"progressToken":7}`, "notifications/message": "{}"} {
		t.Run(want, func(t *testing.T) {
			s, box := newToolServer(t, "Bash")
			request := rpcRequest(t.Context(), s.address, `"id":1,"method":"tools/call","params":{"name":"Bash","_meta":`+meta+`}`)
			response := must((&http.Client{Timeout: time.Minute}).Do(request))
			defer func() { _ = response.Body.Close() }()
			lines := bufio.NewReader(response.Body)
			skipTo := func(part string) {
				for !strings.Contains(must(lines.ReadString('\n')), part) {
					continue
				}
			}
			skipTo(want)
			skipTo(want)
			box.take().calls[0].result <- mcp.NewToolResultText("at last")
			skipTo("at last")
		})
	}
}

func TestALongNameFitsWithAPrefix(t *testing.T) {
	named := func(middle string) string { return strings.Repeat("a", 31) + middle + strings.Repeat("z", 32) }
	s, box := newToolServer(t, named("1"), named("2"), "Read")
	served := s.address.Tools
	if served[0] == served[1] || len("mcp__worker__"+served[1]) > 64 || served[2] != "Read" {
		t.Fatalf("the names are %q", served)
	}
	(&turn{Setup: Setup{Tools: s.address}}).call(t.Context(), served[1], "null")
	<-box.changed
	if call := box.take().calls[0]; call.name != named("2") || call.arguments != "{}" {
		t.Errorf("the call is %+v", call)
	}
}
