package llm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mcpsubagents/mcp-subagents/internal/llm/fault"
)

// Whatever is done to a conversation between two calls, a Session must send what a call without one sends.
func TestASessionChangesNoRequest(t *testing.T) {
	edits := []func(r *Request, at int){
		func(*Request, int) {},
		func(r *Request, at int) { r.Messages = append(r.Messages, Message{Role: User, Text: fmt.Sprint(at)}) },
		func(r *Request, at int) { r.Messages[at].Text += "!" },
		func(r *Request, at int) { r.Messages[at].HistoryChanged = true },
		func(r *Request, at int) { r.Messages[at].Failed = true },
		func(r *Request, at int) { r.Messages[at].Model = "lab/other" },
		func(r *Request, at int) {
			r.Messages[at].Images = []Image{{MediaType: "image/png", Data: []byte{byte(at)}}}
		},
		func(r *Request, at int) { r.Messages[at].Images = nil },
		func(r *Request, at int) { r.Messages = r.Messages[:at+1] },
		func(r *Request, at int) {
			r.Messages = slices.Insert(r.Messages, 0, Message{Role: User, Text: fmt.Sprint(at)})
		},
		func(r *Request, at int) { r.System = []string{"", "Be kind."}[at%2] },
		func(r *Request, at int) { r.Tools[0].Description = fmt.Sprint(at) },
		func(r *Request, at int) { r.MaxOutputTokens = at },
	}
	for _, d := range dialects() {
		for _, quirks := range []fault.Quirks{0, fault.StrictTurns} {
			t.Run(fmt.Sprint(d.api, " with quirks ", quirks), func(t *testing.T) {
				random := rand.New(rand.NewPCG(1, uint64(quirks)))
				provider := scripted(ok(d.stream(twoCalls())))
				r, request := inProcess(provider, labAt(d.api), Options{}), task()
				m, _ := r.model("lab/m")
				m.learn(quirks)
				for range 100 {
					request.Messages = slices.Clone(request.Messages)
					edits[random.IntN(len(edits))](&request, random.IntN(len(request.Messages)))
					alone := request
					alone.Session = nil
					alone.Messages = slices.Clone(request.Messages)
					step(t, r, "lab/m", &alone)
					want := provider.last().body.Raw
					step(t, r, "lab/m", &request)
					if got := provider.last().body.Raw; got != want {
						t.Fatalf("with a session:\n%s\nwithout:\n%s", got, want)
					}
				}
			})
		}
	}
}
