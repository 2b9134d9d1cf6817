package acp

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

// maxRetryWait is the longest that opencode may wait to ask its provider again. A longer wait is a usage limit.
const maxRetryWait = time.Minute

// opencodeAPI is the HTTP server that opencode always runs beside the protocol. Without a password, any local program could
// run commands through it.
type opencodeAPI struct {
	program        cli.Program
	port, password string
}

func newOpencodeAPI(program cli.Program) (opencodeAPI, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return opencodeAPI{}, err
	}
	_, port, _ := net.SplitHostPort(free.Addr().String())
	return opencodeAPI{program: program, port: port, password: rand.Text()}, free.Close()
}

// awaitLimit is a launch's watch. At a usage limit opencode waits for the reset in silence, and only this server tells.
func (a opencodeAPI) awaitLimit(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		for _, status := range a.statuses(ctx) {
			if wait := time.Until(time.UnixMilli(status.Next)); status.Type == "retry" && wait > maxRetryWait {
				return atLimit(a.program, text.Line(status.Message, maxQuote), wait)
			}
		}
	}
}

type opencodeStatus struct {
	Type    string `json:"type"`
	Message string `json:"message"`
	// Next is the time of the next attempt, in Unix milliseconds.
	Next int64 `json:"next"`
}

// statuses returns those of the sessions at work, or none if the server does not tell. Then silence ends as a time-out.
func (a opencodeAPI) statuses(ctx context.Context) (bySession map[string]opencodeStatus) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+a.port+"/session/status", nil)
	if err != nil {
		return nil
	}
	request.SetBasicAuth("opencode", a.password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer func() { _ = response.Body.Close() }()
	_ = json.NewDecoder(response.Body).Decode(&bySession)
	return bySession
}
