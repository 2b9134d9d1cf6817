package acp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	maxQuote = 1000

	codeSignedOut = -32000
	codeLimit     = -32003
)

var (
	statusInText = text.Regexp(`(?i)\b(?:error:?|status:?|http)\s+([45]\d\d)\b`)
	limitWords   = text.Regexp(`(?i)usage.?limit|rate.?limit|quota|too many requests|(hit|reached) your .{0,30}limit`)
)

// explain returns the error for a request that has failed.
func (c *connection) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fault.New(fault.Unreachable, "%s was ended before it answered", c.program.Command)
	}
	failed, _ := errors.AsType[*sdk.RequestError](err)
	if failed == nil {
		return c.notACP(err.Error())
	}
	// The library reports a connection that has broken as an error of the agent.
	if data := string(failed.Data); strings.Contains(data, "peer disconnected") || strings.Contains(data, "closed pipe") {
		return c.hungUp()
	}
	return c.classify(failed.Code, strings.TrimSpace(failed.Message+" "+string(failed.Data)))
}

// hungUp returns the error for a connection that has broken.
func (c *connection) hungUp() error {
	<-c.rpc.Done()
	if !c.exited.Load() {
		return c.notACP("it printed a line of more than 10 MiB")
	}
	crash := c.process.Crashed()
	if stray := c.stray.Load(); stray != nil {
		crash.Fault.Message += " (it printed " + strconv.Quote(*stray) + ", which is no message of the Agent Client Protocol)"
	}
	return crash
}

func (c *connection) notACP(what string) error {
	return fault.New(fault.Rejected, "%s does not follow the Agent Client Protocol: %s. Update it, and check command and args under providers.%s",
		c.program.Command, what, c.program.Provider)
}

// classify returns the error that an agent has reported. code is that of JSON-RPC, an HTTP status, or 0.
func (c *connection) classify(code int, message string) error {
	message = text.Line(message, maxQuote)
	status := code
	if found := statusInText().FindStringSubmatch(message); found != nil {
		status, _ = strconv.Atoi(found[1])
	}
	if code == codeSignedOut || status == http.StatusUnauthorized {
		return c.signedOut(message)
	}
	failed := fault.FromModel(errors.New(message))
	if status >= http.StatusBadRequest && status < 600 {
		failed = fault.FromResponse(status, nil, message)
	}
	atLimit := code == codeLimit || status == http.StatusTooManyRequests || failed.Kind == fault.Quota || limitWords().MatchString(message)
	if atLimit && failed.Kind != fault.Overflow {
		limit := fault.New(fault.Limit, "%s is at its usage limit: %s", c.program.Command, message)
		limit.RetryAfter = failed.RetryAfter
		return limit
	}
	return fault.New(failed.Kind, "%s failed: %s", c.program.Command, message)
}

func (c *connection) signedOut(message string) error {
	return fault.New(fault.Rejected, "%s is not signed in (%s). %s", c.program.Command, cmp.Or(message, "it says so"), c.signIn)
}

// signInAdvice says how to sign in: by the command that the driver knows, or else in the agent's own words.
func (d Driver) signInAdvice(methods []sdk.AuthMethod) string {
	if d.signIn != "" {
		return "Sign in with: " + d.signIn
	}
	var ways []string
	add := func(name string, description *string) {
		if description != nil {
			name += " (" + *description + ")"
		}
		ways = append(ways, name)
	}
	for _, method := range methods {
		switch {
		case method.Agent != nil:
			add(method.Agent.Name, method.Agent.Description)
		case method.Terminal != nil:
			add(method.Terminal.Name, method.Terminal.Description)
		}
	}
	if len(ways) == 0 {
		return "Run it in a terminal, and sign in"
	}
	return "Sign in to it in a terminal: " + text.Line(strings.Join(ways, ", or "), maxQuote)
}
