package acp

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/cli"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/text"
)

const (
	maxQuote = 1000

	codeSignedOut = -32000
	codeLimit     = -32003
)

var (
	statusInText  = text.Regexp(`(?i)\b(?:error:?|status:?|http)\s+([45]\d\d)\b`)
	providerError = text.Regexp(`(?i)^(API Error: |Error: ([45]\d\d\b|.{0,40}(usage.?limit|rate.?limit|quota|unauthorized))|.{0,40}· please run /login)`)
	limitWords    = text.Regexp(`(?i)usage.?limit|rate.?limit|quota|(hit|reached) your .{0,30}limit`)
	busyWords     = text.Regexp(`(?i)too many requests`)
	signInWords   = text.Regexp(`(?i)unauthorized|(invalid|incorrect) (x-)?api.key|token refresh failed|authentication (failed|required)|run /login`)
	troubleWords  = text.Regexp(`(?i)(cannot|could not|unable to) connect|connection error|service unavailable|bad gateway|internal server error`)
)

// failure is an error as an agent reports it.
type failure struct {
	code    int // that of JSON-RPC, an HTTP status, or 0
	message string
}

// explain returns the error for a request that has failed.
func (c *connection) explain(ctx context.Context, err error) error {
	if noticed, ok := errors.AsType[*fault.Error](context.Cause(ctx)); ok {
		return noticed
	}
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
	return c.classify(failure{code: failed.Code, message: failed.Message + " " + string(failed.Data)})
}

// hungUp returns the error for a connection that has broken.
func (c *connection) hungUp() error {
	<-c.rpc.Done()
	if !c.exited.Load() {
		return c.notACP("it printed a line of more than 10 MiB")
	}
	crash := c.process.Crashed()
	select {
	case line := <-c.stray:
		crash.Fault.Message += " (it printed " + strconv.Quote(line) + ", which is no message of the Agent Client Protocol)"
	default:
	}
	return crash
}

func (c *connection) notACP(what string) error {
	return fault.New(fault.Rejected, "%s does not follow the Agent Client Protocol: %s. "+
		"Update it, and check command and args under providers.%s", c.program.Command, what, c.program.Provider)
}

// classify returns what a failure means.
func (c *connection) classify(reported failure) error {
	message := text.Line(reported.message, maxQuote)
	status := reported.code
	if found := statusInText().FindStringSubmatch(message); found != nil {
		status, _ = strconv.Atoi(found[1])
	}
	if reported.code == codeSignedOut || status == http.StatusUnauthorized || signInWords().MatchString(message) {
		return c.signedOut(message)
	}
	kind := fault.FromModel(errors.New(message)).Kind
	if status >= http.StatusBadRequest && status < 600 {
		kind = fault.FromResponse(status, nil, message).Kind
	}
	wait := fault.FromResponse(http.StatusTooManyRequests, nil, message).RetryAfter
	switch {
	case kind == fault.Overflow:
	case kind == fault.Quota, reported.code == codeLimit, limitWords().MatchString(message):
		return atLimit(c.program, message, wait)
	case wait == 0 && busyWords().MatchString(message): // As a limit with no time, it would wait for a person.
		kind = fault.Unreachable
	case status == http.StatusTooManyRequests, busyWords().MatchString(message):
		return atLimit(c.program, message, wait)
	case troubleWords().MatchString(message):
		kind = fault.Unreachable
	}
	return fault.New(kind, "%s failed: %s", c.program.Command, message)
}

func atLimit(program cli.Program, message string, untilReset time.Duration) error {
	limit := fault.New(fault.Limit, "%s is at its usage limit: %s", program.Command, message)
	limit.RetryAfter = untilReset
	return limit
}

func (c *connection) signedOut(message string) error {
	return fault.New(fault.Rejected, "%s is not signed in (%s). %s", c.program.Command, message, c.signIn)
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
