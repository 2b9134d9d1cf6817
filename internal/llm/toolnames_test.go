package llm

import "testing"

func TestAToolNameThatAModelRefusesChangesOnlyOnTheWire(t *testing.T) {
	refusal := status(400, `{"error":{"message":"function name is invalid, must start with a letter"}}`)
	provider := scripted(refusal, ok(streamChat(fakeReply{calls: []Call{{"c1", "t1pass__get", "{}"}}})))
	r, request := inProcess(provider, labAt(chatAPI), Options{}), task()
	request.Tools[0].Name = "1pass__get"
	equal(t, "the call's name", step(t, r, "lab/m", &request).Calls[0].Name, "1pass__get")
	step(t, r, "lab/m", &request)
	holds(t, provider.last().body, "[tools.0.function.name,messages.2.tool_calls.0.function.name]", `["t1pass__get","t1pass__get"]`)
}
