package mcpclient

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

// TestMain lets the test binary stand in for a stdio server that misbehaves on request.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "fake-server" {
		fakeServer(os.Args[2])
		return
	}
	// Closing any httptest server closes the default transport's idle connections, which can fail a parallel test's request.
	http.DefaultTransport = struct{ http.RoundTripper }{http.DefaultTransport}
	m.Run()
}

type fakeRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name, Cursor string
		Arguments    json.RawMessage
	}
}

func fakeServer(behaviour string) {
	if log, err := os.OpenFile("starts", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		_, _ = fmt.Fprintln(log, os.Getpid())
		_ = log.Close()
	}
	switch behaviour {
	case "silent":
		time.Sleep(time.Hour)
	case "crash":
		fmt.Fprintln(os.Stderr, "no database for", os.Getenv("GIVEN"))
		os.Exit(3)
	}
	fmt.Println("a banner that is no JSON")
	lines := bufio.NewScanner(os.Stdin)
	for first := true; lines.Scan(); first = false {
		var request fakeRequest
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		if behaviour == "old" && first && request.Method != "initialize" {
			os.Exit(1)
		}
		if answer := request.answer(behaviour); answer != "" {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", request.ID, answer)
		}
		if request.Params.Name == "last" {
			os.Exit(0)
		}
	}
	if behaviour == "ignores-eof" {
		time.Sleep(time.Hour)
	}
}

func (r fakeRequest) answer(behaviour string) string {
	switch {
	case r.Method == "initialize":
		return `"result":{"protocolVersion":"2025-03-26","capabilities":{"tools":{}},"serverInfo":{"name":"` + behaviour + `","version":"0"}}`
	case r.Method == "tools/list" && behaviour == "endless":
		return fmt.Sprintf(`"result":{"tools":[{"name":"t%d"}],"nextCursor":"%[2]sx"}`, len(r.Params.Cursor), r.Params.Cursor)
	case r.Method == "tools/list" && r.Params.Cursor == "":
		return `"result":{"tools":[{"name":"pid","annotations":{"readOnlyHint":true}},{"name":"env"},{"name":"raw"},` +
			`{"name":"echo","inputSchema":{"properties":{"odd key":{}}}}],"nextCursor":"2"}`
	case r.Method == "tools/list":
		return `"result":{"tools":[{"name":"pid"},{"name":"die"},{"name":"last"},{"name":"freeze"},{"name":"ignore"},{"name":"flood"},{"name":"unknown"}]}`
	}
	say := func(text string) string {
		encoded, _ := json.Marshal(text)
		return fmt.Sprintf(`"result":{"content":[{"type":"text","text":%s}]}`, encoded)
	}
	switch r.Params.Name {
	case "pid", "last":
		return say(fmt.Sprint(os.Getpid()))
	case "env":
		return say(fmt.Sprintf("%s|%d|%s", os.Getenv("GIVEN"), len(os.Getenv("OPENAI_API_KEY")), behaviour))
	case "echo":
		return say(string(r.Params.Arguments))
	case "raw":
		return `"result":` + string(r.Params.Arguments)
	case "ignore":
		return ""
	case "die":
		os.Exit(7)
	case "freeze":
		time.Sleep(time.Hour)
	case "flood":
		for {
			fmt.Print(strings.Repeat("x", 1<<16))
		}
	}
	return `"error":{"code":-32601,"message":"no such thing"}`
}
