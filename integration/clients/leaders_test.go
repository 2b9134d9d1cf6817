package clients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/mcpsubagents/mcp-subagents/integration/internal/scripted"
)

// These are the clients' own models. Each calls AgentCreate by the name under which the client offers it, and then says
// what the client told it of the result.

const heard = "HEARD: "

func isCreate(name string) bool { return strings.HasSuffix(name, "AgentCreate") }

// leaderPrompt returns a prompt for the scripted model.
func (w *world) leaderPrompt(j job) string {
	return w.model.Endless(scripted.Func(func(r *scripted.Request) scripted.Reply {
		created := slices.ContainsFunc(r.Turns, func(turn scripted.Turn) bool { return len(turn.Calls) > 0 && isCreate(turn.Calls[0].Name) })
		offered := slices.IndexFunc(r.ToolNames(), isCreate)
		switch {
		case created:
			return scripted.Say(heard + strings.Join(r.Results(), "\n"))
		case offered >= 0:
			return scripted.Call(r.Tools[offered].Name, j.arguments)
		case r.Step == 0: // Claude Code offers an MCP tool once the model has looked for it.
			return scripted.Call("ToolSearch", object{"query": "AgentCreate"})
		}
		return scripted.Say(fmt.Sprint("AgentCreate is not among ", r.ToolNames(), " after ", r.Results()))
	})).String()
}

type geminiRequest struct {
	Tools    []struct{ FunctionDeclarations []struct{ Name string } }
	Contents []struct {
		Parts []struct{ FunctionResponse json.RawMessage }
	}
}

// geminiLeader returns the address of a model on the Gemini API.
func (w *world) geminiLeader(j job) string {
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		var request geminiRequest
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(out, err.Error(), http.StatusBadRequest)
			return
		}
		candidate := object{"finishReason": "STOP", "content": object{"role": "model", "parts": []object{request.next(j)}}}
		out.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(out, "data: %s\n\n", jsonText(object{"candidates": []object{candidate}}))
	}))
	w.Cleanup(server.Close)
	return server.URL
}

func (r geminiRequest) next(j job) object {
	for _, content := range r.Contents {
		for _, part := range content.Parts {
			if part.FunctionResponse != nil {
				return object{"text": heard + string(part.FunctionResponse)}
			}
		}
	}
	for _, group := range r.Tools {
		for _, tool := range group.FunctionDeclarations {
			if isCreate(tool.Name) {
				return object{"functionCall": object{"name": tool.Name, "args": j.arguments}}
			}
		}
	}
	return object{"text": fmt.Sprint("AgentCreate is not among ", r.Tools)}
}
