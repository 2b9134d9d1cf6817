package endpoint

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

type badMessage struct {
	message, id, reason string
	status              int
}

func nested(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }

func badMessages() []badMessage {
	idLast := `{"method":"tools/call","params":{"name":"Echo","id":1,"arguments":{"a":"\"}` +
		strings.Repeat("x", maxMessageBytes) + `"}},"jsonrpc":"2.0", "id" : "a,b}"}`
	return []badMessage{
		{"not json", "null", "not valid JSON", http.StatusBadRequest},
		{`{"jsonrpc":"2.0","id":4,"method":"ping","params":{`, "4", "not valid JSON", http.StatusBadRequest},
		{"42", "null", "JSON object", http.StatusBadRequest},
		{"null", "null", "no method", http.StatusBadRequest},
		{`{"jsonrpc":"2.0","id":3,"method":"ping","result":{}}`, "3", "both a method and a result", http.StatusBadRequest},
		{"[" + ping + "]", "null", "batches", http.StatusBadRequest},
		{`{"jsonrpc":"2.0","id":null,"method":"ping"}`, "null", "string or a number", http.StatusBadRequest},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "null", "string or a number", http.StatusBadRequest},
		{strings.Repeat("[", 100000), "null", "64 levels", http.StatusBadRequest},
		{toolCall(5, "Echo", nested(maxDepth-1)), "5", "64 levels", http.StatusBadRequest},
		{`{"jsonrpc":"2.0","id":6,"result":` + nested(maxDepth) + `}`, "null", "64 levels", http.StatusBadRequest},
		{idLast, `"a,b}"`, "8 MiB", http.StatusRequestEntityTooLarge},
	}
}

func TestMessagesAtTheLimitsAreTaken(t *testing.T) {
	for _, message := range []string{
		toolCall(1, "Echo", nested(maxDepth-2)),
		toolCall(1, "Echo", `"\\\"`+strings.Repeat("[", 1000)+`"`),
		ping + strings.Repeat(" ", maxMessageBytes-len(ping)),
	} {
		var f messageBuffer
		_, _ = f.Write([]byte(message))
		if _, refusal := f.parse(); refusal != nil {
			t.Errorf("%.80s: %s", message, refusal.Error.Message)
		}
	}
}

func TestAnOversizedMessageIsNotKept(t *testing.T) {
	var f messageBuffer
	piece := bytes.Repeat([]byte(`"x`), 1<<19)
	for range 10 {
		_, _ = f.Write([]byte("{"))
		_, _ = f.Write(piece)
	}
	equal(t, "kept", len(f.data)+len(f.member) <= maxMemberBytes, true)
}

func FuzzMessageBuffer(f *testing.F) {
	for _, seed := range []string{ping, `}}{"id":1,"method":"a"}`, `{"id":"\"","method":""}`, toolCall(1, "a", `{"b":["]"]}`), cancellation(1)} {
		f.Add([]byte(seed), uint(3))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint) {
		var whole, pieces messageBuffer
		cut %= uint(len(data) + 1)
		_, _ = whole.Write(data)
		_, _ = pieces.Write(data[:cut])
		_, _ = pieces.Write(data[cut:])
		equal(t, "id in pieces", string(pieces.id), string(whole.id))
		m, refusal := whole.parse()
		equal(t, "either taken or refused", m == nil, refusal != nil)
		if m != nil {
			equal(t, "valid and balanced", json.Valid(data) && whole.depth == 0, true)
		} else if _, err := json.Marshal(refusal); err != nil {
			t.Error(err)
		}
	})
}
