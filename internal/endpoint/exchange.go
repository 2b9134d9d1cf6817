package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const progressInterval = 5 * time.Second

// An exchange is one request on its way to an answer.
type exchange struct {
	*session
	request *message
	out     sender
	sealKey []byte
	undo    func() // takes back the answer at hand; nil if there is nothing to take back
}

func newProtocol(options Options) *server.MCPServer {
	return server.NewMCPServer(options.Name, options.Version,
		server.WithInstructions(options.Instructions), server.WithToolCapabilities(true))
}

// run writes the answer, or undoes it. A cancelled request gets none.
func (x *exchange) run(ctx context.Context) (written bool) {
	err := x.out.send(ctx, x.respond(ctx))
	if err == nil {
		return true
	}
	x.discardAnswer()
	if _, unencodable := errors.AsType[*json.MarshalerError](err); unencodable {
		x.log.Error("an answer is not valid JSON", "method", x.request.method, "error", err)
		err = x.out.send(ctx, failure(x.request.id, mcp.INTERNAL_ERROR, "the answer is not valid JSON"))
	}
	return err == nil
}

func (x *exchange) discardAnswer() {
	if undo := x.undo; undo != nil {
		x.undo = nil
		undo()
	}
}

func (x *exchange) respond(ctx context.Context) (response mcp.JSONRPCMessage) {
	defer func() {
		if cause := recover(); cause != nil {
			x.log.Error("a request panicked", "method", x.request.method, "panic", cause, "stack", string(debug.Stack()))
			x.discardAnswer()
			response = failure(x.request.id, mcp.INTERNAL_ERROR, "internal error: the server's log has the cause")
		}
	}()
	switch x.request.method {
	case mcp.MethodToolsList:
		return x.listTools(ctx)
	case mcp.MethodSubscriptionsListen:
		return x.listen(ctx)
	case mcp.MethodToolsCall:
		// Whatever name is called exists, so that the backend can name the choices.
		return x.dispatch(ctx, &view{tools: map[string]server.ServerTool{x.request.params.Name: {Handler: x.callTool}}})
	default:
		return x.dispatch(ctx, &view{})
	}
}

func (x *exchange) dispatch(ctx context.Context, v *view) mcp.JSONRPCMessage {
	if response := x.protocol.HandleMessage(x.protocol.WithContext(ctx, v), x.request.raw); response != nil {
		return response
	}
	return failure(x.request.id, mcp.INVALID_REQUEST, "a message cannot have both a method and a result")
}

func (x *exchange) abilities() abilities {
	if x.request.modern() {
		return abilitiesOf(x.request.params.Meta.ClientCapabilities())
	}
	client, _ := x.handshake()
	return client
}

// listTools fills in mcp-go's empty list, which keeps the backend's order and its errors.
func (x *exchange) listTools(ctx context.Context) mcp.JSONRPCMessage {
	checked := x.dispatch(ctx, &view{})
	response, _ := checked.(mcp.JSONRPCResponse)
	result, ok := response.Result.(mcp.ListToolsResult)
	if !ok {
		return checked
	}
	if !x.mustRequestRoots(nil) { // else the first call brings them
		x.settleRoots(ctx, nil)
	}
	tools, err := x.backend.Tools(ctx, x.user)
	if err != nil {
		return failure(x.request.id, mcp.INTERNAL_ERROR, err.Error())
	}
	result.Tools = make([]mcp.Tool, len(tools))
	for i, t := range tools {
		result.Tools[i] = mcp.Tool{
			Name: t.Name, Title: t.Annotations.Title, Description: t.Description, RawInputSchema: t.Schema,
			Annotations: mcp.ToolAnnotation{
				ReadOnlyHint: &t.Annotations.ReadOnly, DestructiveHint: &t.Annotations.Destructive,
				IdempotentHint: &t.Annotations.Idempotent, OpenWorldHint: &t.Annotations.OpenWorld,
			},
		}
	}
	response.Result = result
	return response
}

// listen serves a subscription. Given a context that has ended, mcp-go checks the request and hands over its
// acknowledgement and its last word at once. What comes between them is sent here, for this user alone.
func (x *exchange) listen(ctx context.Context) mcp.JSONRPCMessage {
	ended, end := context.WithCancel(ctx)
	end()
	v := &view{notifications: make(chan mcp.JSONRPCNotification, 1)}
	response := x.dispatch(ended, v)
	if len(v.notifications) == 0 {
		return response
	}
	acknowledgement := <-v.notifications
	if !x.request.params.Notifications.ToolsListChanged {
		_ = x.out.send(ctx, acknowledgement)
		return response
	}
	acknowledged := make(chan struct{})
	defer x.followTools(ctx, x.user, func(ctx context.Context) {
		<-acknowledged
		_ = x.out.send(ctx, notification(mcp.MethodNotificationToolsListChanged, mcp.NotificationParams{Meta: acknowledgement.Params.Meta}))
	})()
	err := x.out.send(ctx, acknowledgement)
	close(acknowledged)
	if err == nil {
		<-ctx.Done()
	}
	return response
}

func (x *exchange) callTool(ctx context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	if meta := call.Params.Meta; meta != nil && meta.ProgressToken != nil {
		defer x.reportProgress(ctx, meta.ProgressToken)()
	}
	if x.mustRequestRoots(call.Params.InputResponses) {
		return server.NewInputRequestBuilder("").Roots(rootsInput).ToolResult(), nil
	}
	x.settleRoots(ctx, call.Params.InputResponses)

	request := Request{User: x.user, Tool: call.Params.Name, Arguments: call.Params.RawArguments}
	if x.request.modern() {
		return x.callByRoundTrips(ctx, request, call.Params.MultiRoundTripParams), nil
	}
	return toolResult(x.callAndAsk(ctx, request)), nil
}

// call asks the backend for an answer, which takes the place of the one at hand.
func (x *exchange) call(ctx context.Context, request Request) (Answer, error) {
	x.discardAnswer()
	if err := ctx.Err(); err != nil {
		return Answer{}, err
	}
	answer, err := x.backend.Call(ctx, request)
	x.undo = answer.Undo
	if err != nil {
		x.discardAnswer()
		return Answer{}, err
	}
	return answer, nil
}

func toolResult(answer Answer, err error) *mcp.CallToolResult {
	if err != nil {
		return mcp.NewToolResultError(err.Error())
	}
	result := mcp.NewToolResultText(answer.Text)
	result.RawStructuredContent = answer.Structured
	return result
}

func (x *exchange) reportProgress(ctx context.Context, token mcp.ProgressToken) (stop func()) {
	var waited time.Duration
	return every(ctx, progressInterval, func(ctx context.Context) {
		waited += progressInterval
		_ = x.out.send(ctx, notification(mcp.MethodNotificationProgress, mcp.ProgressNotificationParams{
			ProgressToken: token, Progress: waited.Seconds(), Message: fmt.Sprintf("Waiting for %s", waited),
		}))
	})
}

// A view is the session that mcp-go sees for the length of one request.
type view struct {
	tools         map[string]server.ServerTool
	notifications chan mcp.JSONRPCNotification
}

var _ server.SessionWithTools = (*view)(nil)

func (*view) Initialize()                                           {}
func (*view) Initialized() bool                                     { return true }
func (*view) SessionID() string                                     { return "" }
func (v *view) NotificationChannel() chan<- mcp.JSONRPCNotification { return v.notifications }
func (v *view) GetSessionTools() map[string]server.ServerTool       { return v.tools }
func (v *view) SetSessionTools(tools map[string]server.ServerTool)  { v.tools = tools }
