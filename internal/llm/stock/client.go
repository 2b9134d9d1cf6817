package stock

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tmc/langchaingo/llms"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
	"github.com/mcpsubagents/mcp-subagents/internal/llm/wire"
)

const maxReplyBytes = 16 << 20

// remedy ends the error for whatever a stock adapter cannot do.
const remedy = "Remove stream: false from this provider under providers, or choose another model."

// api is what differs between the two adapters when they call an endpoint.
type api struct {
	// build returns the adapter. It must set every option that the adapter would else read from the process's variables.
	build func(key string, through *client) (llms.Model, error)
	// replyPath leads to a member that every reply has.
	replyPath string
	// restore puts back into a response what the adapter has lost of the answer. It leaves at least one choice.
	restore func(response *llms.ContentResponse, answer gjson.Result)
}

// at returns a model that builds an adapter for each call, since the key may change between two.
func (a api) at(endpoint *wire.Endpoint, options wire.Options, key Key) wire.ModelFunc {
	return func(ctx context.Context, messages []llms.MessageContent, settings []llms.CallOption) (*llms.ContentResponse, error) {
		current, err := key(ctx)
		if err != nil {
			return nil, err
		}
		through := &client{endpoint: endpoint, replyPath: a.replyPath}
		adapter, err := a.build(current, through)
		if err != nil {
			return nil, err
		}
		response, err := Fit(adapter, options).GenerateContent(ctx, messages, settings...)
		if failed, classified := errors.AsType[*fault.Error](err); classified {
			return nil, explained(failed, wire.NewCall(messages, settings))
		}
		if err != nil {
			failed := fault.New(fault.Rejected, "langchaingo's adapter failed. %s Its error: %v", remedy, err)
			failed.BrokeOff = through.answer.Exists()
			return nil, failed
		}
		a.restore(response, through.answer)
		if reason := response.Choices[0].StopReason; wire.IsFailure(reason) {
			return nil, wire.GaveUp(reason)
		}
		return response, nil
	}
}

// explained adds the remedy to a refusal that no option of the adapter avoids.
func explained(failed *fault.Error, call *wire.Call) *fault.Error {
	switch {
	case failed.Kind != fault.Rejected:
	case failed.Setting == fault.Temperature && !call.HasTemperature:
		failed.Message += " With stream: false, every request has a temperature. " + remedy
	case failed.Quirk == fault.NeedsReasoning:
		failed.Message += " With stream: false, no reasoning is sent back. " + remedy
	}
	return failed
}

// client is the HTTP client of an adapter, for one call. It changes no body.
type client struct {
	endpoint  *wire.Endpoint
	replyPath string
	answer    gjson.Result
}

// baseURL returns the endpoint's without its query, because the adapters append their path to the whole text.
func (c *client) baseURL() string {
	base := *c.endpoint.Base
	base.RawQuery = ""
	base.ForceQuery = false
	base.Fragment = ""
	return base.String()
}

// Do sends the adapter's request to the endpoint. Unless the answer is a reply, it returns a *fault.Error: the adapters
// would take an error that comes with a 200 for an empty reply, and keep neither an error's code nor its Retry-After.
func (c *client) Do(request *http.Request) (*http.Response, error) {
	request.URL.RawQuery = c.endpoint.Base.RawQuery
	response, err := c.endpoint.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	if err != nil {
		return nil, &fault.Error{Kind: fault.Unreachable, Message: "the reply broke off: " + err.Error(), BrokeOff: true}
	}
	body := string(data)
	switch {
	case fault.InBody(body):
		return nil, fault.FromResponse(http.StatusOK, response.Header, body)
	case !gjson.Valid(body) || !gjson.Get(body, c.replyPath).Exists():
		return nil, wire.WrongFormat(wire.Event{Data: body})
	}
	c.answer = gjson.Parse(body)
	response.Body = io.NopCloser(strings.NewReader(body))
	return response, nil
}
