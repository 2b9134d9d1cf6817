package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpsubagents/mcp-subagents/internal/tool"
)

func TestHandshake(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		hello := d.connect(t, newScripted(), nil).InitializeResult()
		want := d.version
		if d.transport == "sse" && want == modernVersion {
			want = "2025-11-25"
		}
		equal(t, "version", hello.ProtocolVersion, want)
		equal(t, "instructions", hello.Instructions, "Delegate.")
		equal(t, "listChanged", hello.Capabilities.Tools.ListChanged, true)
	})
}

func TestToolsComeFromTheBackendEachTime(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		session := d.connect(t, newScripted(), nil)
		for _, want := range []string{"ada 1", "ada 2"} {
			list, err := session.ListTools(t.Context(), nil)
			must(t, err)
			zeta, echo := list.Tools[0], list.Tools[1]
			equal(t, "first tool", zeta.Name+", "+zeta.Title+", "+zeta.Description, "Zeta, Last letter, "+want)
			equal(t, "read-only", zeta.Annotations.ReadOnlyHint && !echo.Annotations.ReadOnlyHint, true)
			equal(t, "destructive", *echo.Annotations.DestructiveHint && !*zeta.Annotations.DestructiveHint, true)
			if d.modern() {
				equal(t, "cache scope", list.CacheScope, "private")
			}
		}
	})
}

type failingList struct{ *scripted }

func (failingList) Tools(context.Context, string) ([]tool.Tool, error) {
	return nil, errors.New("bad settings")
}

func TestTheBackendsErrorAnswersAToolList(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		_, err := d.connect(t, failingList{newScripted()}, nil).ListTools(t.Context(), nil)
		contains(t, fmt.Sprint(err), "bad settings")
	})
}

func TestCall(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := newScripted()
		session := d.connect(t, backend, nil)
		const arguments = `{"z":12345678901234567890123,"a":"日本語"}`
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: "Echo", Arguments: json.RawMessage(arguments)})
		must(t, err)
		equal(t, "arguments", string(receive(t, backend.calls).Arguments), arguments)
		equal(t, "text", result.Content[0].(*sdk.TextContent).Text, "for ada")
		contains(t, fmt.Sprint(result.StructuredContent), "a:日本語")
		equal(t, "unknown tool", callText(t, session, "Nope", "{}"), "error: no tool Nope: choose Echo")
		equal(t, "a large call", callText(t, session, "Resume", `{"pad":"`+strings.Repeat("x", 70<<10)+`"}`), "Resume: undecided []")
		equal(t, "answers undone", len(backend.undone), 0)
	})
}

func TestWaitsBlockNoOtherCall(t *testing.T) {
	const waits = 40
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := newScripted()
		session := d.connect(t, backend, nil)
		answers := make(chan string, waits)
		for range waits {
			go func() { answers <- callText(t, session, "Hold", "{}") }()
			receive(t, backend.calls)
		}
		equal(t, "another call", callText(t, session, "Echo", "{}"), "for ada")
		close(backend.release)
		for range waits {
			equal(t, "a wait", receive(t, answers), "for ada")
		}
	})
}

func TestABackendsFaultCostsOnlyItsCall(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := newScripted()
		session := d.connect(t, backend, nil)
		for tool, want := range map[string]string{"Panic": "internal error", "Garble": "not valid JSON"} {
			_, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: struct{}{}})
			contains(t, fmt.Sprint(err), want)
		}
		equal(t, "undone", receive(t, backend.undone), "Garble")
		equal(t, "next call", callText(t, session, "Echo", "{}"), "for ada")
	})
}

func TestACancelledCallIsUndone(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend := newScripted()
		session := d.connect(t, backend, nil)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			<-backend.calls
			cancel()
		}()
		_, err := session.CallTool(ctx, &sdk.CallToolParams{Name: "Hold", Arguments: struct{}{}})
		contains(t, fmt.Sprint(err), "canceled")
		equal(t, "undone", receive(t, backend.undone), "Hold")
		equal(t, "next call", callText(t, session, "Echo", "{}"), "for ada")
		equal(t, "more undone", len(backend.undone), 0)
	})
}

func TestToolChangesReachTheClient(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		backend, notified := newScripted(), make(chan struct{}, 1)
		session := d.connect(t, backend, &sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {
			select {
			case notified <- struct{}{}:
			default:
			}
		}})
		// The SDK subscribes in the background, so the first changes may come before it has.
		for range 10000 {
			backend.changes <- "ada"
			callText(t, session, "Echo", "{}")
			if len(notified) > 0 {
				break
			}
		}
		receive(t, notified)
	})
}
