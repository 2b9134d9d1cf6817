package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

var errInvalidAnswer = errors.New("the answer is not valid JSON")

// newProtocol returns an mcp-go server. It has no tools of its own: each request brings them in a toolSession.
func newProtocol(options Options) *server.MCPServer {
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, result *mcp.ListToolsResult) {
		order := server.ClientSessionFromContext(ctx).(*toolSession).order // mcp-go has sorted the tools by name
		slices.SortFunc(result.Tools, func(a, b mcp.Tool) int { return slices.Index(order, a.Name) - slices.Index(order, b.Name) })
	})
	return server.NewMCPServer(options.Name, options.Version,
		server.WithInstructions(options.Instructions), server.WithToolCapabilities(true), server.WithHooks(hooks))
}

// A toolSession gives mcp-go the session tools of one request, since from protocol 2026-07-28 on no session lasts longer.
type toolSession struct {
	tools map[string]server.ServerTool
	order []string // the names as the backend listed them
}

var _ server.SessionWithTools = (*toolSession)(nil)

func (*toolSession) Initialize()                                          {}
func (*toolSession) Initialized() bool                                    { return true }
func (*toolSession) SessionID() string                                    { return "" }
func (*toolSession) NotificationChannel() chan<- mcp.JSONRPCNotification  { return nil }
func (s *toolSession) GetSessionTools() map[string]server.ServerTool      { return s.tools }
func (s *toolSession) SetSessionTools(tools map[string]server.ServerTool) { s.tools = tools }

// withTools adds a toolSession to ctx, if the request lists or calls tools.
func (x *exchange) withTools(ctx context.Context) (context.Context, error) {
	session := &toolSession{tools: map[string]server.ServerTool{}}
	switch x.request.Method {
	case mcp.MethodToolsCall:
		// The backend gets every name, so that it can answer an unknown one with the valid choices (TestCall).
		name := x.request.Params.Name
		session.tools[name] = server.ServerTool{Tool: mcp.Tool{Name: name}, Handler: x.handleCall}
	case mcp.MethodToolsList:
		if !x.needsRootsRoundTrip(nil) { // otherwise the first call brings the roots
			x.deliverRoots(nil)
		}
		tools, err := x.backend.Tools(ctx, x.name)
		if err != nil {
			return nil, err
		}
		for _, t := range tools {
			session.order = append(session.order, t.Name)
			session.tools[t.Name] = server.ServerTool{Handler: x.handleCall, Tool: mcp.Tool{
				Name: t.Name, Title: t.Annotations.Title, Description: t.Description, RawInputSchema: t.Schema,
				Annotations: mcp.ToolAnnotation{
					ReadOnlyHint: &t.Annotations.ReadOnly, DestructiveHint: &t.Annotations.Destructive,
					IdempotentHint: &t.Annotations.Idempotent, OpenWorldHint: &t.Annotations.OpenWorld,
				},
			}}
		}
	default:
		return ctx, nil
	}
	return x.protocol.WithContext(ctx, session), nil
}

// handleCall is the mcp-go handler of every tool.
func (x *exchange) handleCall(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	request := Request{User: x.name, Tool: call.Params.Name, Arguments: call.Params.RawArguments}
	if meta := call.Params.Meta; meta != nil && meta.ProgressToken != nil {
		p := &progress{exchange: x, token: meta.ProgressToken}
		request.OnWait = p.follow
		defer every(ctx, activityInterval, p.tick)()
	}
	if x.needsRootsRoundTrip(call.Params.InputResponses) {
		return server.NewInputRequestBuilder("").Roots(rootsInput).ToolResult(), nil
	}
	x.deliverRoots(call.Params.InputResponses)

	if x.request.modern() {
		return x.callModern(ctx, request, call.Params.MultiRoundTripParams)
	}
	return toolResult(x.callAndAsk(ctx, request))
}

// callBackend undoes the pending answer, if there is one, and makes the backend's new answer the pending one.
func (x *exchange) callBackend(ctx context.Context, request Request) (Answer, error) {
	x.undoAnswer()
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	answer, err := x.backend.Call(ctx, request)
	x.confirm = answer.Confirm
	x.undo = answer.Undo
	if err == nil && len(answer.Structured) > 0 && !json.Valid(answer.Structured) {
		x.log.Error("an answer is not valid JSON", "tool", request.Tool)
		err = errInvalidAnswer // mcp-go would write an error in its place, and the answer would count as written
	}
	if err != nil {
		x.undoAnswer()
		return Answer{}, err
	}
	return answer, nil
}

// toolResult converts the outcome of callBackend for mcp-go. The backend's errors become tool errors.
func toolResult(answer Answer, err error) (*mcp.CallToolResult, error) {
	if errors.Is(err, errInvalidAnswer) {
		return nil, err
	} else if err != nil {
		return mcp.NewToolResultError(err.Error()), nil
	}
	result := mcp.NewToolResultText(answer.Text)
	result.RawStructuredContent = answer.Structured
	return result, nil
}
